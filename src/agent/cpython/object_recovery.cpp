#include "agent/cpython/object_recovery.h"

#include <cstring>

#include "agent/stacks/modules.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::cpython {

void pin_refcount(Object object) {
  if (interpreter.layout == nullptr) return;
  const size_t refcount_bytes = interpreter.layout->minor_version < 12 ? sizeof(int64_t) : sizeof(int32_t);
  std::memcpy(reinterpret_cast<void*>(object), &kPinnedRefcount, refcount_bytes);
}

bool recover_static_object(Object object) {
  if (process.address_map.contains(object) || stacks::modules::find_registered_module(object) == nullptr ||
      api::is_initialized() == 0)
    return false;
  supervisor_client::send_request({.check = protocol::PythonCheck::kStaticDeallocated, .object = object});
  pin_refcount(object);
  return true;
}

}  // namespace whofreed::agent::cpython
