// Saves and restores the emulated signal mask wherever libc saves and restores the real one: in a sigjmp_buf
// and in a ucontext_t. It is stored in the last word of their sigset_t, which the kernel's mask does not
// reach.
#include <ucontext.h>

#include <csetjmp>
#include <iterator>
#include <utility>

#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/base/signals.h"
#include "agent/thread/signal_mask.h"

namespace whofreed::agent::hooks {
namespace {

// Distinguishes a saved mask from the other contents of a context that the kernel or the program has built.
constexpr uint64_t kSavedMaskMarker = 0x77'66'6d'61'73'6b'00'00;
static_assert((kSavedMaskMarker & kFaultSignals) == 0);

constinit NextFunction<int(__jmp_buf_tag*, int)> next_sigsetjmp{"__sigsetjmp"};
constinit NextFunction<int(ucontext_t*)> next_getcontext{"getcontext"};
constinit NextFunction<int(const ucontext_t*)> next_setcontext{"setcontext"};
constinit NextFunction<int(ucontext_t*, const ucontext_t*)> next_swapcontext{"swapcontext"};
constinit NextFunction<void(__jmp_buf_tag*, int)> next_siglongjmp{"siglongjmp"};
constinit NextFunction<void(__jmp_buf_tag*, int)> next_longjmp_chk{"__longjmp_chk"};

void save_emulated_mask(sigset_t& set) { std::end(set.__val)[-1] = kSavedMaskMarker | get_emulated_mask(); }

void restore_emulated_mask(const sigset_t& set) {
  const uint64_t saved_word = std::end(set.__val)[-1];
  set_emulated_mask((saved_word & ~kFaultSignals) == kSavedMaskMarker ? saved_word : 0, get_kernel_mask(set));
}

[[noreturn]] void jump_to_buffer(NextFunction<void(__jmp_buf_tag*, int)>& function, __jmp_buf_tag* buffer,
                                 int value) {
  if (buffer->__mask_was_saved != 0) restore_emulated_mask(buffer->__saved_mask);
  function(buffer, value);
  std::unreachable();
}

}  // namespace

// The functions that save a context must end in a tail call, because they save their caller's registers. They
// have other names here, so that the compiler does not treat them as returning twice.
WHOFREED_HOOK int save_jump_buffer(__jmp_buf_tag* buffer, int saves_mask) asm("__sigsetjmp");
WHOFREED_HOOK int save_jump_buffer(__jmp_buf_tag* buffer, int saves_mask) {
  if (saves_mask != 0) save_emulated_mask(buffer->__saved_mask);
  [[clang::musttail]] return next_sigsetjmp.resolve_function()(buffer, saves_mask);
}

WHOFREED_HOOK int save_context(ucontext_t* context) asm("getcontext");
WHOFREED_HOOK int save_context(ucontext_t* context) {
  save_emulated_mask(context->uc_sigmask);
  [[clang::musttail]] return next_getcontext.resolve_function()(context);
}

WHOFREED_HOOK int swap_context(ucontext_t* old_context, const ucontext_t* context) asm("swapcontext");
WHOFREED_HOOK int swap_context(ucontext_t* old_context, const ucontext_t* context) {
  save_emulated_mask(old_context->uc_sigmask);
  restore_emulated_mask(context->uc_sigmask);
  [[clang::musttail]] return next_swapcontext.resolve_function()(old_context, context);
}

WHOFREED_HOOK int setcontext(const ucontext_t* context) noexcept {
  restore_emulated_mask(context->uc_sigmask);
  return next_setcontext(context);
}

WHOFREED_HOOK void siglongjmp(sigjmp_buf buffer, int value) noexcept {
  jump_to_buffer(next_siglongjmp, buffer, value);
}
WHOFREED_HOOK void longjmp(jmp_buf buffer, int value) noexcept { siglongjmp(buffer, value); }
WHOFREED_HOOK void _longjmp(jmp_buf buffer, int value) noexcept { siglongjmp(buffer, value); }
WHOFREED_HOOK void __longjmp_chk(sigjmp_buf buffer, int value) noexcept {
  jump_to_buffer(next_longjmp_chk, buffer, value);
}

}  // namespace whofreed::agent::hooks
