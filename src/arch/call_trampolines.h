// Call trampolines: assembly stubs that call a target function and keep their own frame while it runs.
//
// Each trampoline has a unique return address, which identifies the target even after the target has made a
// tail call. A frame separates the target from its stack arguments, so the trampoline copies them. If their
// size has no known bound, it jumps to the target instead and leaves no frame.
#pragma once

#include <cpuid.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "arch/caller.h"

namespace whofreed::arch {

inline constexpr size_t kCallTrampolineCount = 1024;
inline constexpr size_t kCallTrampolineBytes = 32;

// The result of `entry_handler`.
enum class TrampolineAction : uint8_t {
  kCall,  // requires TrampolineCallFrame::reserve_stack_arguments
  kJump,  // `exit_handler` is not called
  kSkip,  // returns 0 to the caller
};

// The stack frame of a trampoline, as passed to `entry_handler` and `exit_handler`.
struct TrampolineCallFrame {
  uint64_t handler_data;  // not used by the trampoline
  uint64_t needs_exit_handler;
  uint64_t stack_argument_words;
  uint64_t callee_sp;
  uint64_t register_arguments[6];  // NOLINT(modernize-avoid-c-arrays): matches the assembly below
  uint64_t padding;
  uint64_t trampoline_index;
  uint64_t saved_fp;
  uint64_t trampoline_return_address;
  uint64_t caller_fp;
  uint64_t caller_return_address;

  // `index` is zero-based and counts only integer and pointer arguments.
  [[nodiscard]] uint64_t get_argument(size_t index) const {
    return index < std::size(register_arguments)
               ? register_arguments[index]
               : reinterpret_cast<const uint64_t*>(this + 1)[index - std::size(register_arguments)];
  }

  // Returns the registers from which a stack capture starts, with the trampoline as the innermost frame.
  [[nodiscard]] Caller get_caller() const { return {reinterpret_cast<uintptr_t>(&caller_fp), saved_fp}; }

  // Returns the registers of the code that called the trampoline. Its stack arguments start at `sp`.
  [[nodiscard]] Caller get_original_caller() const {
    return {reinterpret_cast<uintptr_t>(this + 1), caller_fp};
  }

  // Makes the trampoline copy `bytes` of the caller's stack. An argument's alignment does not exceed its
  // size, so the copy is aligned like the original up to `bytes`.
  void reserve_stack_arguments(size_t bytes) {
    constexpr size_t kAbiAlignment = 16;
    const size_t source_alignment = size_t{1} << std::countr_zero(get_original_caller().sp);
    const size_t alignment = std::max(kAbiAlignment, std::min(source_alignment, std::bit_floor(bytes)));
    stack_argument_words = bytes / sizeof(uint64_t);
    callee_sp = (reinterpret_cast<uintptr_t>(this) - bytes) & ~(alignment - 1);
  }
};

// The assembly below repeats these values. The frame starts 96 bytes below the frame pointer.
static_assert(kCallTrampolineCount == 1024 && kCallTrampolineBytes == 32);
static_assert(offsetof(TrampolineCallFrame, needs_exit_handler) == 8 &&
              offsetof(TrampolineCallFrame, stack_argument_words) == 16 &&
              offsetof(TrampolineCallFrame, callee_sp) == 24 &&
              offsetof(TrampolineCallFrame, register_arguments) == 32 &&
              offsetof(TrampolineCallFrame, trampoline_index) == 88 &&
              offsetof(TrampolineCallFrame, saved_fp) == 96 && sizeof(TrampolineCallFrame) == 128);

// Returns whether the kernel has enabled XSAVE, which x86-64-v2 does not require.
inline bool is_xsave_enabled() {
  std::array<unsigned, 4> registers{};
  __get_cpuid(1, registers.data(), &registers[1], &registers[2], &registers[3]);
  return (registers[2] & bit_OSXSAVE) != 0;
}

// Defines `name`, the first of kCallTrampolineCount stubs. Stub N passes its TrampolineCallFrame to
// `entry_handler`, and then calls or jumps to `targets[N]`. After a call, it passes the frame and rax to
// `exit_handler` if `needs_exit_handler` is nonzero. The byte `has_xsave` holds is_xsave_enabled().
//
// Only r11 is changed on the way in and out. Label 5 calls the handler in r11, returns its result in r11, and
// preserves all other registers. Those include the x87 stack and the upper halves of the vector registers,
// which libc's string functions clear. The XSAVE mask 0x47 selects x87, SSE, AVX and ZMM_Hi256, whose area
// ends at byte 1664.
// clang-format off
#define WHOFREED_DEFINE_CALL_TRAMPOLINES(name, targets, has_xsave, entry_handler, exit_handler)              \
  extern "C" [[gnu::visibility("hidden")]] void name();                                                      \
  asm(".pushsection .text\n"                                                                                 \
      ".macro enter_frame\n.cfi_startproc\n pushq %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\n"      \
      "movq %rsp, %rbp\n.cfi_def_cfa_register rbp\n.endm\n"                                                  \
      ".macro leave_frame\n leave\n.cfi_def_cfa rsp, 8\n.cfi_restore rbp\n.endm\n"                           \
      ".balign 32\n.globl " #name "\n.hidden " #name "\n" #name ":\n"                                        \
      ".set trampoline_index, 0\n.rept 1024\n"                                                               \
      "enter_frame\n movl $trampoline_index, %r11d\n call 1f\n leave_frame\n jmp *%r11\n.cfi_endproc\n"      \
      ".balign 32, 0xcc\n.set trampoline_index, trampoline_index+1\n.endr\n"                                 \
      /* Returns in r11 the address at which the stub continues: the target, or label 4. */                  \
      "1: enter_frame\n"                                                                                     \
      ".irp r,r11,r11,r9,r8,rcx,rdx,rsi,rdi\n pushq %\\r\n.endr\n.rept 4\n pushq $0\n.endr\n"                \
      "leaq " #entry_handler "(%rip), %r11\n call 5f\n cmpb $1, %r11b\n ja 2f\n"                             \
      "movq -8(%rbp), %r11\n leaq " #targets "(%rip), %rdi\n movq (%rdi,%r11,8), %r11\n"                     \
      "movq -64(%rbp), %rdi\n je 3f\n"                                                                       \
      "movq -72(%rbp), %rsp\n movq %rsp, %rdi\n leaq 32(%rbp), %rsi\n movq -80(%rbp), %rcx\n rep movsq\n"    \
      "movq -64(%rbp), %rdi\n movq -56(%rbp), %rsi\n movq -40(%rbp), %rcx\n call *%r11\n"                    \
      "cmpq $0, -88(%rbp)\n je 6f\n leaq " #exit_handler "(%rip), %r11\n call 5f\n jmp 6f\n"                 \
      "2: xorl %eax, %eax\n"                                                                                 \
      "6: leaq 4f(%rip), %r11\n"                                                                             \
      "3: leave_frame\n"                                                                                     \
      "4: ret\n.cfi_endproc\n"                                                                               \
      "5: enter_frame\n"                                                                                     \
      ".irp r,rax,rdx,rcx,rsi,rdi,r8,r9,r10\n pushq %\\r\n.endr\n subq $1664, %rsp\n andq $-64, %rsp\n"      \
      "movq (%rbp), %rdi\n subq $96, %rdi\n movq %rax, %rsi\n"                                               \
      "cmpb $0, " #has_xsave "(%rip)\n jne 7f\n"                                                             \
      "fxsave64 (%rsp)\n call *%r11\n movl %eax, %r11d\n fxrstor64 (%rsp)\n jmp 8f\n"                        \
      "7: xorl %edx, %edx\n.irp n,0,1,2,3,4,5,6,7\n movq %rdx, 512+8*\\n(%rsp)\n.endr\n"                     \
      "movl $0x47, %eax\n xsave64 (%rsp)\n call *%r11\n movl %eax, %r11d\n"                                  \
      "xorl %edx, %edx\n movl $0x47, %eax\n xrstor64 (%rsp)\n"                                               \
      "8: leaq -64(%rbp), %rsp\n.irp r,r10,r9,r8,rdi,rsi,rcx,rdx,rax\n popq %\\r\n.endr\n"                   \
      "leave_frame\n ret\n.cfi_endproc\n"                                                                    \
      ".purgem enter_frame\n.purgem leave_frame\n.popsection")
// clang-format on

}  // namespace whofreed::arch
