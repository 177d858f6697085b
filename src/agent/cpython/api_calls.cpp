#include "agent/cpython/api_calls.h"

#include <array>
#include <atomic>

#include "agent/base/got_patcher.h"
#include "agent/base/module_set.h"
#include "agent/cpython/dealloc_hooks.h"
#include "agent/cpython/gil_check.h"
#include "agent/cpython/interpreter.h"
#include "agent/cpython/numpy_cache.h"
#include "agent/stacks/modules.h"
#include "arch/check_trampolines.h"
#include "runtimes/cpython/api.h"

using whofreed::arch::kCheckTrampolineCount;

extern "C" {
[[gnu::used]] constinit std::array<uintptr_t, kCheckTrampolineCount> whofreed_check_targets{};
}
WHOFREED_DEFINE_CHECK_TRAMPOLINES(whofreed_check_trampolines, whofreed_gil_condition, whofreed_check_targets,
                                  whofreed_on_check_failure);

namespace whofreed::agent::cpython {
namespace {

struct CallHooks {
  std::array<ApiFunction, kCheckTrampolineCount> trampoline_functions{};
  size_t trampoline_count = 0;
  ModuleSet redirected_modules;
  std::atomic<bool> is_enabled = false;
};
constinit CallHooks call_hooks;

uintptr_t get_or_create_trampoline(const char* name, uintptr_t target, ApiPrecondition precondition) {
  size_t i = 0;
  while (i < call_hooks.trampoline_count &&
         (whofreed_check_targets[i] != target || call_hooks.trampoline_functions[i].name != name))
    ++i;
  if (i == kCheckTrampolineCount) return 0;
  call_hooks.trampoline_functions[i] = {name, precondition, get_effect(name)};
  whofreed_check_targets[i] = target;
  call_hooks.trampoline_count = std::max(call_hooks.trampoline_count, i + 1);
  // A thread state swap must reach the handler even when the GIL is held.
  const size_t entry_offset =
      precondition == ApiPrecondition::kSwapsState ? arch::kCheckTrampolineHandlerOffset : 0;
  return reinterpret_cast<uintptr_t>(&whofreed_check_trampolines) + (i * arch::kCheckTrampolineBytes) +
         entry_offset;
}

uintptr_t redirect_python_call(const ElfImage& image, const ImportEntry& import) {
  const std::string_view name = import.name;
  const ApiPrecondition precondition = get_precondition(name);
  if (precondition == ApiPrecondition::kNone || (import.is_address_taken && is_slot_function(name))) return 0;
  const Elf64_Sym* symbol = interpreter.image.find_symbol(import.name);
  if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return 0;
  const uintptr_t target = interpreter.image.get_load_bias() + symbol->st_value;
  // Any other address is already one of the agent's trampolines, or another tool's hook.
  if (import.current_target != target &&
      (import.is_address_taken || !image.get_address_range().contains(import.current_target)))
    return 0;

  uintptr_t replacement = get_dealloc_hook(name, target);
  if (replacement == 0) replacement = numpy::get_capsule_hook(name, target);
  return get_or_create_trampoline(interpreter.image.get_symbol_name(*symbol),
                                  replacement != 0 ? replacement : target, precondition);
}

}  // namespace

void enable_python_call_hooks() {
  if (call_hooks.is_enabled.exchange(true)) return;
  stacks::modules::for_each_registered_module(install_python_call_hooks);
}

void disable_python_call_hooks() { call_hooks.is_enabled = false; }

bool are_python_call_hooks_enabled() { return call_hooks.is_enabled; }

void install_python_call_hooks(const ElfImage& image) {
  if (call_hooks.is_enabled && interpreter.layout != nullptr)
    call_hooks.redirected_modules.add_with_dependencies(
        image, [](const ElfImage& new_image) { redirect_imports(new_image, redirect_python_call); });
}

extern "C" [[gnu::used]] void whofreed_on_check_failure(size_t trampoline_index, uintptr_t first_argument,
                                                        arch::Caller caller) {
  check_api_call(call_hooks.trampoline_functions[trampoline_index], first_argument, caller);
}

}  // namespace whofreed::agent::cpython
