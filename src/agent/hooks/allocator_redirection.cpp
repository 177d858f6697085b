#include "agent/hooks/allocator_redirection.h"

#include <algorithm>
#include <array>
#include <new>
#include <span>

#include "agent/base/pages.h"
#include "agent/base/process.h"
#include "agent/hooks/bundled_allocator_interceptor.h"
#include "agent/thread/supervisor_client.h"
#include "arch/branch_redirection.h"

namespace whofreed::agent::hooks {
namespace {

using protocol::AllocatorCall;

// Mapped within branch distance of the module, and never unmapped once in use. Only `thunks` is executable.
struct ThunkTable {
  std::array<arch::ContextThunk, protocol::kMaxAllocatorCalls> thunks;
  alignas(kPageSize) std::array<RedirectedCall, protocol::kMaxAllocatorCalls> calls;
  size_t count = 0;
};
constexpr size_t kThunkTableBytes = round_up(sizeof(ThunkTable), kPageSize);

struct SearchedModule {
  protocol::Range range;
  const ThunkTable* table;  // null if the module is not redirected
};

// Modified under LockId::kImports. A module that has been evicted is searched again, and then left unchanged
// and named as a coverage gap.
struct SearchHistory {
  std::array<SearchedModule, 256> modules{};
  size_t count = 0;
};
constinit SearchHistory search_history;

uintptr_t read_call_target(const AllocatorCall& call) {
  return call.instruction_length == 0 ? arch::safe_load(call.address)
                                      : arch::read_branch_target(call.address + call.instruction_length);
}

ThunkTable* map_thunk_table(protocol::Range module_range) {
  constexpr uintptr_t kSearchStride = 2 * kMiB;
  const uintptr_t start = module_range.start & ~(kPageSize - 1);
  for (uintptr_t distance = kSearchStride;
       distance < start && distance + module_range.size + kPageSize < arch::kMaxBranchDistance;
       distance += kSearchStride) {
    if (map_fixed(start - distance, kThunkTableBytes))
      return new (reinterpret_cast<void*>(start - distance)) ThunkTable;
  }
  return nullptr;
}

AllocatorCall request_next_call(uintptr_t address) {
  return supervisor_client::send_request(protocol::MessageType::kFindAllocatorCall, address).allocator_call;
}

// Returns false unless the list that starts at `call` is complete and matches the loaded code.
bool receive_calls(AllocatorCall call, protocol::Range module_range, ThunkTable& table) {
  for (; table.count < table.calls.size(); call = request_next_call(call.address)) {
    if (!module_range.contains(call.address) || read_call_target(call) != call.function.address) return false;
    table.thunks[table.count].context = &table.calls[table.count];
    table.thunks[table.count].target = reinterpret_cast<uintptr_t>(&intercept_allocator_call);
    table.calls[table.count++].call = call;
    if (call.remaining_count == 0) return true;
  }
  return false;
}

bool set_code_protection(protocol::Range range, int protection) {
  const uintptr_t start = range.start & ~(kPageSize - 1);
  return arch::invoke_system_call(SYS_mprotect, start, range.end() - start, protection) == 0;
}

bool redirect_call(const ElfImage& image, const AllocatorCall& call, uintptr_t thunk_address) {
  if (call.instruction_length == 0)
    return image.overwrite_word(*reinterpret_cast<uint64_t*>(call.address), thunk_address);
  const protocol::Range instruction{call.address, call.instruction_length};
  if (!set_code_protection(instruction, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  arch::write_branch_target(instruction.start, instruction.end(), thunk_address);
  set_code_protection(instruction, PROT_READ | PROT_EXEC);
  return true;
}

const ThunkTable* search_and_redirect(const ElfImage& image) {
  const protocol::Range module_range = image.get_address_range();
  const AllocatorCall first_call = request_next_call(module_range.start);
  ThunkTable* table = first_call.address != 0 ? map_thunk_table(module_range) : nullptr;
  if (table == nullptr) return nullptr;
  const auto table_address = reinterpret_cast<uintptr_t>(table);
  if (!receive_calls(first_call, module_range, *table) ||
      !set_code_protection({table_address, sizeof table->thunks}, PROT_READ | PROT_EXEC)) {
    unmap_pages(table_address, kThunkTableBytes);
    return nullptr;
  }
  for (size_t i = 0; i < table->count; ++i) {
    if (!redirect_call(image, table->calls[i].call, reinterpret_cast<uintptr_t>(&table->thunks[i])))
      return nullptr;
  }
  // No call may return an instrumented block until every call that can receive one is redirected.
  for (RedirectedCall& redirected : std::span(table->calls.data(), table->count))
    redirected.may_allocate = true;
  return table;
}

}  // namespace

bool redirect_bundled_allocators(const ElfImage& image) {
  const protocol::Range range = image.get_address_range();
  // A module that was unloaded and loaded again at the same address has its original code.
  const auto is_current = [&](const SearchedModule& module) {
    return module.range.start == range.start && module.range.size == range.size &&
           (module.table == nullptr || read_call_target(module.table->calls[0].call) ==
                                           reinterpret_cast<uintptr_t>(module.table->thunks.data()));
  };
  auto* module = std::ranges::find_if(search_history.modules, is_current);
  if (module == search_history.modules.end()) {
    module = &search_history.modules[search_history.count++ % search_history.modules.size()];
    *module = {range, search_and_redirect(image)};
  }
  return module->table != nullptr && module->table->calls[0].call.is_module_covered;
}

}  // namespace whofreed::agent::hooks
