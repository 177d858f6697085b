// Under --leaks, makes a Go program that uses cgo exit through the agent, so that it is checked.
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/base/module_observer.h"
#include "agent/base/process.h"
#include "agent/base/signals.h"
#include "arch/absolute_jump.h"
#include "arch/go_exit.h"

extern "C" [[gnu::used, gnu::visibility("hidden")]] void whofreed_on_go_exit(int exit_status) {
  // Go's signal handler expects a stack that it knows.
  whofreed::agent::change_signal_mask(SIG_BLOCK, ~whofreed::agent::kFaultSignals);
  _exit(exit_status);
}
WHOFREED_DEFINE_GO_EXIT_STUB(whofreed_go_exit_stub, whofreed_on_go_exit);

namespace whofreed::agent::hooks {
namespace {

// The function is found by its code, because Go programs are often stripped.
void redirect_go_exit(const ElfImage& image) {
  using Code = std::array<uint64_t, 2>;
  if (process.settings.leaks == 0 || !image.is_main_executable() ||
      image.find_symbol("crosscall2") == nullptr)
    return;
  for (const Elf64_Phdr& segment : image.get_segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const std::span text(reinterpret_cast<Code*>(image.get_load_bias() + segment.p_vaddr),
                         segment.p_filesz / sizeof(Code));
    const auto function = std::ranges::find(text, arch::kGoExitCode);
    if (function == text.end()) continue;
    const Code jump_code = arch::encode_absolute_jump(reinterpret_cast<uintptr_t>(&whofreed_go_exit_stub));
    if (image.overwrite_word((*function)[1], jump_code[1]))
      image.overwrite_word((*function)[0], jump_code[0]);
  }
}

constexpr ModuleObserver kGoExitObserver{.on_load = redirect_go_exit};
WHOFREED_REGISTER_MODULE_OBSERVER(kGoExitObserver);

}  // namespace
}  // namespace whofreed::agent::hooks
