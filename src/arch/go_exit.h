// The Go runtime's exit function, which makes the system call itself, and a stub that replaces it.
#pragma once

#include <array>
#include <cstdint>

namespace whofreed::arch {

// `mov 8(%rsp), %edi; mov $SYS_exit_group, %eax; syscall; ret`, and the linker's padding. Functions are
// aligned to at least the size of this array.
inline constexpr std::array<uint64_t, 2> kGoExitCode{0x0000'e7b8'0824'7c8b, 0xcccc'cccc'c305'0f00};

}  // namespace whofreed::arch

// Defines `name`, which calls `handler(exit_status)` on a stack of its own, because a goroutine's is too
// small for C code. `handler` must not return. Any further thread that enters spins until the process exits.
// clang-format off
#define WHOFREED_DEFINE_GO_EXIT_STUB(name, handler)                                                          \
  extern "C" [[gnu::visibility("hidden")]] void name();                                                      \
  asm(".pushsection .bss\n.balign 16\n1: .skip 65536\n2: .skip 4\n.popsection\n"                             \
      ".pushsection .text\n.globl " #name "\n.hidden " #name "\n" #name ":\n"                                \
      ".cfi_startproc\n.cfi_undefined rip\n"                                                                 \
      "3: pause\n lock btsl $0, 2b(%rip)\n jc 3b\n"                                                          \
      "movl 8(%rsp), %edi\n leaq 2b(%rip), %rsp\n call " #handler "\n"                                       \
      ".cfi_endproc\n.popsection")
// clang-format on
