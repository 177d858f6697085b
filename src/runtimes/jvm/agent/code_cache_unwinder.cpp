// Unwinds HotSpot's compiled and interpreted frames in the target.
#include <atomic>

#include "agent/base/local_memory.h"
#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/jit/jit_unwinder.h"
#include "runtimes/descriptor.h"
#include "runtimes/jvm/code_cache.h"

namespace whofreed::agent::jit {
namespace {

struct JvmState {
  const void* field_table = nullptr;
  const void* type_table = nullptr;
  jvm::Layout layout{};
  std::atomic<bool> has_layout = false;
};
constinit JvmState jvm_state;

void find_jvm_tables(const ElfImage& image) {
  if (!jvm::kDescriptor.is_jit_module(image.get_file_name())) return;
  jvm_state.type_table = image.find_symbol_address<const void*>(jvm::kTypeTableSymbol);
  jvm_state.field_table = image.find_symbol_address<const void*>(jvm::kFieldTableSymbol);
}

// The JVM's static constructors populate the tables, so they are read only after it has generated code.
const jvm::Layout& get_jvm_layout() {
  if (!jvm_state.has_layout && jvm_state.field_table != nullptr) {
    const Lock lock(LockId::kModules);
    if (!jvm_state.has_layout)
      jvm_state.layout = jvm::read_layout(kLocalMemory, reinterpret_cast<uintptr_t>(jvm_state.field_table),
                                          reinterpret_cast<uintptr_t>(jvm_state.type_table));
    jvm_state.has_layout = true;
  }
  return jvm_state.layout;
}

constexpr ModuleObserver kJvmObserver{.on_first_frame = find_jvm_tables};
WHOFREED_REGISTER_MODULE_OBSERVER(kJvmObserver);

constexpr JitUnwinder kJvmUnwinder{
    .contains_address =
        [](uintptr_t pc) { return jvm::find_code_blob(kLocalMemory, jvm_state.layout, pc) != 0; },
    .describe_code = [](uintptr_t pc) { return jvm::describe_code(kLocalMemory, get_jvm_layout(), pc); }};
WHOFREED_REGISTER_JIT_UNWINDER(kJvmUnwinder);

}  // namespace
}  // namespace whofreed::agent::jit
