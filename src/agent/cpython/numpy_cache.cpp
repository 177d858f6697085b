#include "agent/cpython/numpy_cache.h"

#include <array>

#include "agent/base/process.h"
#include "agent/heap/heap.h"
#include "agent/thread/supervisor_client.h"
#include "arch/absolute_jump.h"

namespace whofreed::agent::cpython::numpy {
namespace {

// NumPy's PyDataMem_Handler.
struct DataMemoryHandler {
  std::array<char, 127> name;
  uint8_t version;
  void* context;
  std::array<void*, 3> allocators;
  void (*release)(void* context, void* block, size_t bytes);
};

using CapsuleNewFunction = uintptr_t (*)(void*, const char*, void*);
constinit CapsuleNewFunction original_capsule_new = nullptr;

// NumPy's allocators use malloc when the cache is empty, and only the replaced free function fills the cache.
void free_array_data(void* /*context*/, void* block, size_t /*bytes*/) {
  heap::deallocate(block, arch::get_caller(), heap::InterceptedFunction::kFree);
}
void free_legacy_array_data(void* block) {
  heap::deallocate(block, arch::get_caller(), heap::InterceptedFunction::kFree);
}

uintptr_t on_capsule_new(void* pointer, const char* name, void* destructor) {
  auto* handler = static_cast<DataMemoryHandler*>(pointer);
  if (name != nullptr && std::string_view(name) == "mem_handler" && handler->version == 1 &&
      std::string_view(handler->name.data()) == "default_allocator") {
    handler->release = free_array_data;
  }
  return original_capsule_new(pointer, name, destructor);
}

}  // namespace

uintptr_t get_capsule_hook(std::string_view name, uintptr_t original_address) {
  if (process.settings.exact == 0 || name != "PyCapsule_New") return 0;
  original_capsule_new = reinterpret_cast<CapsuleNewFunction>(original_address);
  return reinterpret_cast<uintptr_t>(&on_capsule_new);
}

void on_extension_load(const ElfImage& extension) {
  const std::string_view file_name = extension.get_file_name();
  if (process.settings.exact == 0 ||
      !(file_name.starts_with("_multiarray_umath.") || file_name.starts_with("multiarray.")))
    return;
  const auto find_function = [&](std::string_view name) {
    return supervisor_client::send_request(protocol::MessageType::kFindFunction,
                                           extension.get_address_range().start, name)
        .block;
  };
  const uintptr_t function_address =
      find_function("PyDataMem_UserFREE") == 0 ? find_function("npy_free_cache") : 0;
  if (function_address == 0) return;
  auto* code = reinterpret_cast<uint64_t*>(function_address);
  const std::array<uint64_t, 2> jump_code =
      arch::encode_absolute_jump(reinterpret_cast<uintptr_t>(&free_legacy_array_data));
  if (function_address % sizeof jump_code == 0 && extension.overwrite_word(code[1], jump_code[1]))
    extension.overwrite_word(code[0], jump_code[0]);
}

}  // namespace whofreed::agent::cpython::numpy
