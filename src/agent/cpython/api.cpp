#include "agent/cpython/api.h"

namespace whofreed::agent::cpython {

bool schedule_at_safe_point(int (*callback)(void*)) {
  // While exit functions run, Py_AddPendingCall in 3.8 prints a traceback.
  const int finishing_offset = interpreter.layout->globals.runtime_finishing;
  if (finishing_offset != kAbsent &&
      arch::safe_load<int32_t>(process.state_header->python.runtime_address + finishing_offset) != 0)
    return false;
  return api::add_pending_call(callback, nullptr) == 0;
}

uintptr_t find_export(const char* name) {
  const void* address = nullptr;
  ElfImage::for_each_until([&](const ElfImage& image) {
    if (image.is_main_executable() || image.get_link_map() == interpreter.image.get_link_map())
      address = image.find_symbol_address<const void*>(name);
    return address != nullptr;
  });
  return reinterpret_cast<uintptr_t>(address);
}

}  // namespace whofreed::agent::cpython
