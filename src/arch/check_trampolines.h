// Check trampolines: assembly stubs that intercept a library's calls to an imported function.
//
// A trampoline compares one word of memory with a thread-local expected value. If they are equal, it jumps to
// the target. Otherwise it first calls a handler, preserving all argument registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arch/caller.h"

namespace whofreed::arch {

inline constexpr size_t kCheckTrampolineCount = 2048;
inline constexpr size_t kCheckTrampolineBytes = 48;
// Entering a trampoline at this offset skips the comparison and always calls the handler.
inline constexpr size_t kCheckTrampolineHandlerOffset = 33;

struct TrampolineCondition {
  const uintptr_t* checked_word;
  uintptr_t expected;
  bool was_entered = true;  // set by every trampoline
};

// The assembly below repeats these values.
static_assert(kCheckTrampolineCount == 2048 && kCheckTrampolineBytes == 48 &&
              kCheckTrampolineHandlerOffset == 33);
static_assert(offsetof(TrampolineCondition, checked_word) == 0 &&
              offsetof(TrampolineCondition, expected) == 8 &&
              offsetof(TrampolineCondition, was_entered) == 16 && sizeof(bool) == 1);
static_assert(sizeof(Caller) == 16 && offsetof(Caller, fp) == 8, "the handler receives it in rdx and rcx");

}  // namespace whofreed::arch

// Defines `name`, the first of kCheckTrampolineCount stubs. `condition` is a thread-local TrampolineCondition
// and `targets` is an array of addresses. `handler` receives the trampoline index, the first argument of the
// call and a Caller.
// clang-format off
#define WHOFREED_DEFINE_CHECK_TRAMPOLINES(name, condition, targets, handler)                                 \
  extern "C" [[gnu::visibility("hidden")]] void name();                                                      \
  asm(".pushsection .text\n.balign 16\n.globl " #name "\n.hidden " #name "\n" #name ":\n"                    \
      ".cfi_startproc\n.set trampoline_index, 0\n.rept 2048\n"                                               \
      "0: movq " #condition "@gottpoff(%rip), %r11\n movq %fs:(%r11), %r10\n movq (%r10), %r10\n"            \
      "movb $1, %fs:16(%r11)\n cmpq %fs:8(%r11), %r10\n jne 1f\n"                                            \
      "jmp *" #targets "+8*trampoline_index(%rip)\n"                                                         \
      ".org 0b+33\n1: movl $trampoline_index, %r11d\n jmp 2f\n .org 0b+48, 0xcc\n"                           \
      ".set trampoline_index, trampoline_index+1\n.endr\n"                                                   \
      "2: pushq %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\n"                                        \
      "movq %rsp, %rbp\n.cfi_def_cfa_register rbp\n"                                                         \
      ".irp r,rdi,rsi,rdx,rcx,r8,r9,rax,r11\n pushq %\\r\n.endr\n subq $128, %rsp\n"                         \
      ".irp n,0,1,2,3,4,5,6,7\n movups %xmm\\n, 16*\\n(%rsp)\n.endr\n"                                       \
      "movq %rdi, %rsi\n movq %r11, %rdi\n leaq 16(%rbp), %rdx\n movq (%rbp), %rcx\n"                        \
      "call " #handler "\n"                                                                                  \
      ".irp n,0,1,2,3,4,5,6,7\n movups 16*\\n(%rsp), %xmm\\n\n.endr\n addq $128, %rsp\n"                     \
      ".irp r,r11,rax,r9,r8,rcx,rdx,rsi,rdi\n popq %\\r\n.endr\n"                                            \
      "popq %rbp\n.cfi_def_cfa rsp, 8\n.cfi_restore rbp\n"                                                   \
      "leaq " #targets "(%rip), %r10\n jmp *(%r10,%r11,8)\n.cfi_endproc\n.popsection")
// clang-format on
