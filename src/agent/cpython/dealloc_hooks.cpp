#include "agent/cpython/dealloc_hooks.h"

#include "agent/cpython/api.h"
#include "agent/cpython/lifecycle.h"
#include "agent/cpython/object_recovery.h"
#include "agent/cpython/refcount_check.h"
#include "agent/heap/heap.h"
#include "agent/heap/recovery.h"
#include "agent/stacks/capture.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/thread_state.h"

namespace whofreed::agent::cpython {
namespace {

using protocol::PythonCheck;
using ObjectFunction = void (*)(Object);

struct OriginalFunctions {
  ObjectFunction dealloc = nullptr;
  ObjectFunction untrack = nullptr;
  ObjectFunction track = nullptr;
};
constinit OriginalFunctions originals;

void on_dealloc(Object object) {
  if (heap::recovery::is_freed_address(object)) [[unlikely]] {
    supervisor_client::send_request({.check = PythonCheck::kDoubleDeallocation, .object = object});
    heap::recovery::restore_block(object);
    pin_refcount(object);
  } else if (!recover_static_object(object)) {
    refcount_check::on_dealloc(object);
    originals.dealloc(object);
  }
}

// An extension's own free list hides a deallocation from the heap, but its tp_dealloc starts by calling
// PyObject_GC_UnTrack.
void on_untrack(Object object) {
  const arch::Caller caller = arch::get_caller();
  protocol::AllocationMetadata* metadata =
      get_object_reader().get_refcount(object) == 0 ? heap::find_live_block(object).metadata : nullptr;
  if (metadata != nullptr && metadata->context == 0 && get_or_create_thread_state() != nullptr) {
    metadata->free_site =
        stacks::capture_call_site(*current_thread_state, caller, protocol::InterceptedFunction::kPyUntrack)
            .info;
    metadata->context = get_current_context() | protocol::context::kDeallocated;
  }
  originals.untrack(object);
}

void on_track(Object object) {
  if (protocol::AllocationMetadata* metadata = heap::find_live_block(object).metadata) metadata->context = 0;
  originals.track(object);
}

uintptr_t register_hook(ObjectFunction& original, uintptr_t original_address, ObjectFunction replacement) {
  original = reinterpret_cast<ObjectFunction>(original_address);
  return reinterpret_cast<uintptr_t>(replacement);
}

}  // namespace

uintptr_t get_dealloc_hook(std::string_view name, uintptr_t original_address) {
  if (interpreter.layout->free_threaded) return 0;
  if (name == "_Py_Dealloc") return register_hook(originals.dealloc, original_address, on_dealloc);
  if (process.settings.exact == 0) return 0;
  if (name == "PyObject_GC_UnTrack") return register_hook(originals.untrack, original_address, on_untrack);
  return name == "PyObject_GC_Track" ? register_hook(originals.track, original_address, on_track) : 0;
}

}  // namespace whofreed::agent::cpython
