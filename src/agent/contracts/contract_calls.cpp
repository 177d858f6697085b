#include "agent/contracts/contract_calls.h"

#include <cerrno>

#include "agent/base/got_patcher.h"
#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/base/process.h"
#include "agent/contracts/shield.h"
#include "agent/stacks/frame_size.h"
#include "arch/call_trampolines.h"

using whofreed::arch::kCallTrampolineCount;
using whofreed::arch::TrampolineAction;
using whofreed::arch::TrampolineCallFrame;

extern "C" {
[[gnu::used]] constinit std::array<uintptr_t, kCallTrampolineCount> whofreed_call_targets{};
[[gnu::used]] constinit bool whofreed_has_xsave = false;
}

WHOFREED_DEFINE_CALL_TRAMPOLINES(whofreed_call_trampolines, whofreed_call_targets, whofreed_has_xsave,
                                 whofreed_on_call_entry, whofreed_on_call_exit);

namespace whofreed::agent::contracts {
namespace {

// Bounds the stack space that a trampoline uses for its copy of the arguments.
constexpr size_t kMaxCopiedFrameBytes = 2048;

// Indexed like whofreed_call_targets, and modified under LockId::kImports.
struct TrampolineTable {
  std::array<const Function*, kCallTrampolineCount> functions{};
  size_t count = 0;
};
constinit TrampolineTable trampolines;

uintptr_t get_trampoline_address(size_t trampoline_index) {
  return reinterpret_cast<uintptr_t>(&whofreed_call_trampolines) +
         (trampoline_index * arch::kCallTrampolineBytes);
}

// Requires LockId::kImports. Returns `target` itself if it already is a trampoline, or if all trampolines are
// in use.
uintptr_t get_or_create_trampoline(const Function& function, uintptr_t target) {
  size_t i = 0;
  while (i < trampolines.count && whofreed_call_targets[i] != target) ++i;
  if (i == kCallTrampolineCount || find_contract_trampoline(target).function != nullptr) return target;
  if (i == trampolines.count) {
    if (i == 0) whofreed_has_xsave = arch::is_xsave_enabled();
    trampolines.functions[i] = &function;
    whofreed_call_targets[trampolines.count++] = target;
  }
  return get_trampoline_address(i);
}

// The function at `getter_address` returns a struct whose first member returns the function table for a
// version.
void redirect_table(std::string_view getter_name, uintptr_t getter_address) {
  using TableGetter = uint64_t* (*)(uint32_t version);
  uint64_t* table = (*reinterpret_cast<const TableGetter* (*)()>(getter_address)())(1);
  const std::optional<ElfImage> image = ElfImage::find_containing(reinterpret_cast<uintptr_t>(table));
  if (!image) return;
  for (const Function& function : get_functions()) {
    uint64_t& entry = table[function.table_index];
    if (function.type->table_getter_name == getter_name &&
        image->get_address_range().contains(arch::safe_load(reinterpret_cast<uintptr_t>(&entry))))
      image->overwrite_word(entry, get_or_create_trampoline(function, entry));
  }
}

uintptr_t bind_function(const Function& function, uintptr_t target) {
  if (function.type->table_getter_name.empty()) return get_or_create_trampoline(function, target);
  redirect_table(function.type->table_getter_name, target);
  return target;
}

uintptr_t redirect_contract_call(const ElfImage& image, const ImportEntry& import) {
  const Function* function = import.is_function ? find_function(import.name) : nullptr;
  const uintptr_t target = function != nullptr ? resolve_import_target(image, import) : 0;
  return target == 0 ? 0 : bind_function(*function, target);
}

void redirect_contract_imports(const ElfImage& image) {
  if (!get_functions().empty()) redirect_imports(image, redirect_contract_call);
}

uintptr_t redirect_contract_lookup(const SymbolLookup& lookup) {
  const Function* function = find_function(lookup.name);
  // A contract's prefix pattern may also match a variable, for which `target` is 0.
  const uintptr_t target = function != nullptr ? lookup.resolve_function() : 0;
  if (target == 0) return 0;
  const Lock lock(LockId::kImports);
  return bind_function(*function, target);
}

// A contract gives no signatures, but stack arguments always lie within the caller's frame. Returns the
// number of bytes to copy, or nullopt if the trampoline must jump to `function`.
std::optional<size_t> find_stack_argument_bound(const Function& function, const TrampolineCallFrame& call) {
  const std::optional<size_t> frame_size = stacks::measure_frame_size(call.get_original_caller());
  if (frame_size && *frame_size <= kMaxCopiedFrameBytes) return frame_size;
  return function.role == ContractToken::kRelease ? std::optional<size_t>(0) : std::nullopt;
}

TrampolineAction prepare_call(TrampolineCallFrame& call) {
  const ContractTrampoline trampoline = find_contract_trampoline(call.trampoline_return_address);
  call.needs_exit_handler = process.settings.shield_megabytes;
  if (process.settings.shield_megabytes != 0 && !shield::on_call_entry(trampoline, call))
    return TrampolineAction::kSkip;
  const std::optional<size_t> argument_bytes = find_stack_argument_bound(*trampoline.function, call);
  if (!argument_bytes) return TrampolineAction::kJump;
  call.reserve_stack_arguments(*argument_bytes);
  return TrampolineAction::kCall;
}

constexpr ModuleObserver kContractImportObserver{.on_load = redirect_contract_imports,
                                                 .on_dlsym = redirect_contract_lookup};
WHOFREED_REGISTER_MODULE_OBSERVER(kContractImportObserver);

}  // namespace

ContractTrampoline find_contract_trampoline(uintptr_t pc) {
  const size_t trampoline_index = (pc - get_trampoline_address(0)) / arch::kCallTrampolineBytes;
  return trampoline_index < kCallTrampolineCount
             ? ContractTrampoline{trampolines.functions[trampoline_index],
                                  whofreed_call_targets[trampoline_index],
                                  get_trampoline_address(trampoline_index)}
             : ContractTrampoline{};
}

extern "C" [[gnu::used]] TrampolineAction whofreed_on_call_entry(TrampolineCallFrame& call) {
  const int saved_errno = errno;
  const TrampolineAction action = prepare_call(call);
  errno = saved_errno;
  return action;
}

extern "C" [[gnu::used]] void whofreed_on_call_exit(const TrampolineCallFrame& call, uint64_t result) {
  const int saved_errno = errno;
  shield::on_call_exit(find_contract_trampoline(call.trampoline_return_address), call, result);
  errno = saved_errno;
}

}  // namespace whofreed::agent::contracts
