#include "agent/cpython/lifecycle.h"

#include "agent/base/process.h"
#include "agent/cpython/api.h"
#include "agent/cpython/api_calls.h"
#include "agent/cpython/gil_check.h"
#include "agent/cpython/interpreter_stress.h"
#include "agent/cpython/refcount_check_scheduler.h"
#include "agent/cpython/static_refcount_watchpoint.h"
#include "agent/cpython/type_dealloc_hooks.h"
#include "agent/thread/leak_check.h"
#include "agent/thread/thread_state.h"
#include "debug/log.h"
#include "runtimes/cpython/paths.h"
#include "runtimes/cpython/strings.h"

namespace whofreed::agent::cpython {

constinit std::atomic<Phase> phase = Phase::kNotStarted;
constinit thread_local uint8_t thread_context = 0;

namespace {

namespace context = protocol::context;

struct LifecycleState {
  std::atomic<bool> has_finalized = false;
  uintptr_t finalizing_thread = 0;  // valid in Phase::kExiting
  // The list that the program sees as gc.callbacks. It has the lifetime of the interpreter.
  Object user_callbacks = 0;
};
constinit LifecycleState lifecycle;

Object get_none() {
  const Object none_object = api::none.get_address();
  api::incref(none_object);
  return none_object;
}

void call_user_callbacks(Object arguments) {
  for (ssize_t i = 0; i < api::get_list_size(lifecycle.user_callbacks); ++i) {
    const Object callback = api::get_list_item(lifecycle.user_callbacks, i);
    api::incref(callback);
    const StrongRef callback_reference(callback);
    if (StrongRef(api::call_object(callback, arguments)).get() == 0) api::write_unraisable(callback);
  }
}

// A blocked thread cannot send a message, so the supervisor reads a copy from the thread's record.
void set_thread_context(uint8_t context_bits) {
  thread_context = context_bits;
  if (current_thread_state != nullptr)
    get_process_state().threads[current_thread_state->number].context = context_bits;
}

Object on_collection(Object /*self*/, Object arguments) {
  constexpr long kOldestGeneration = 2;
  if (api::compare_string(api::get_tuple_item(arguments, 0), "start") == 0) {
    call_user_callbacks(arguments);
    const auto is_full_collection = [](Object collection_info) {
      return api::to_long(api::get_dict_item(collection_info, "generation")) == kOldestGeneration;
    };
    if (api::is_initialized() != 0 &&
        refcount_check::should_check(is_full_collection, api::get_tuple_item(arguments, 1))) {
      refcount_check::on_collection_start();
    }
    set_thread_context(thread_context | context::kCollecting);
  } else {
    set_thread_context(thread_context & ~context::kCollecting);
    refcount_check::on_collection_end();
    call_user_callbacks(arguments);
  }
  return get_none();
}

// Registered first, so it runs after the program's own atexit functions.
Object on_exit(Object /*self*/, Object /*arguments*/) {
  refcount_check::on_shutdown();
  // Finalization abandons much memory on purpose, so leaks are checked before it.
  request_leak_check();
  lifecycle.finalizing_thread = arch::read_pthread_self();
  phase = Phase::kExiting;
  return get_none();
}

// The collector keeps calling its original list, which then contains only on_collection. gc.callbacks is
// rebound to `user_callbacks`, so that the program sees only its own entries.
void install_gc_callback() {
  static constexpr MethodDefinition kOnCollection{"whofreed", on_collection};
  const StrongRef gc_module(api::import_module("gc"));
  if (gc_module.get() == 0) return;
  const StrongRef callbacks(api::get_attribute(gc_module.get(), "callbacks"));

  if (callbacks.get() == 0) return;
  lifecycle.user_callbacks = api::make_list(0);
  if (api::get_list_size(callbacks.get()) == 0)
    api::set_attribute(gc_module.get(), "callbacks", lifecycle.user_callbacks);
  enable_interpreter_stress(gc_module.get());
  // A full collection empties the free lists.
  const StrongRef collect(api::get_attribute(gc_module.get(), "collect"));
  if (bypasses_free_lists() && collect.get() != 0) api::decref(api::call_object(collect.get(), 0));
  api::append_list_item(callbacks.get(), StrongRef(api::make_function(&kOnCollection, 0, 0)).get());
}

void install_atexit_hook() {
  static constexpr MethodDefinition kOnExit{"whofreed", on_exit};
  const Object modules = api::get_sys_attribute("modules");
  const bool was_imported = modules == 0 || api::get_dict_item(modules, "atexit") != 0;
  const StrongRef atexit_module(api::import_module("atexit"));
  if (atexit_module.get() == 0) return;
  const StrongRef register_function(api::get_attribute(atexit_module.get(), "register"));
  if (register_function.get() != 0)
    api::decref(call_with_argument(register_function.get(), api::make_function(&kOnExit, 0, 0)));
  // Programs test that they import no unnecessary module, so undo the import. Before 3.10 the module owns the
  // registered functions and must stay loaded.
  if (!was_imported && interpreter.layout->minor_version >= 10) api::remove_dict_item(modules, "atexit");
}

bool can_import() {
  // In 3.6, Py_IsInitialized returns true before the import system is ready.
  const Object path_hooks = api::is_initialized() != 0 ? api::get_sys_attribute("path_hooks") : 0;
  if (path_hooks == 0 || api::get_list_size(path_hooks) <= 0) return false;
  // An import that starts inside importlib's own code corrupts its locks.

  LocalFrameWalker walker(
      kLocalMemory, *interpreter.layout,
      LocalFrameWalker::read_innermost_frame(kLocalMemory, *interpreter.layout, get_own_thread_state()));
  if (walker.is_done()) return true;
  const StringData file_name =
      locate_code_fields(kLocalMemory, *interpreter.layout, walker.read_next_frame().code).file;
  return !is_importlib_file({reinterpret_cast<const char*>(file_name.data), file_name.byte_count});
}

int start_checks(void* /*unused*/) {
  if (api::is_initialized() != 0) {
    find_thread_state_pointer();
    enable_python_call_hooks();
  }
  if (!can_import()) {
    api::clear_error();
    phase = Phase::kNotStarted;
    return 0;
  }
  install_type_dealloc_hooks();
  install_gc_callback();
  api::clear_error();
  install_atexit_hook();
  api::clear_error();
  refcount_check::initialize();
  set_static_refcount_watchpoint();

  phase = Phase::kRunning;
  WHOFREED_LOG("CPython checks started");
  return 0;
}

}  // namespace

void schedule_checks() {
  Phase observed_phase = phase.load(std::memory_order_relaxed);
  if (observed_phase == Phase::kScheduled || observed_phase == Phase::kRunning ||
      (observed_phase == Phase::kExiting && !lifecycle.has_finalized))
    return;
  if (api::is_initialized() == 0 || !process.is_supervised ||
      !phase.compare_exchange_strong(observed_phase, Phase::kScheduled))
    return;
  lifecycle.has_finalized = false;
  if (!schedule_at_safe_point(start_checks)) phase = Phase::kNotStarted;
}

void stop_checks() {
  disable_python_call_hooks();
  reset_gil_check();
  lifecycle.has_finalized = false;
  phase = Phase::kNotStarted;
}

uint8_t get_shutdown_context() {
  if (!has_interpreter()) return lifecycle.has_finalized ? context::kFinalized : 0;
  if (api::is_initialized() != 0) return 0;
  if (api::get_first_interpreter() == 0) {
    lifecycle.has_finalized = true;
    return context::kFinalized;
  }
  // After finalization, an uninitialized interpreter is a new one that is starting.
  return lifecycle.has_finalized ? 0 : context::kFinalizing;
}

bool was_finalized_by_other_thread() {
  return phase == Phase::kExiting && lifecycle.finalizing_thread != arch::read_pthread_self();
}

ScopedUnloadGuard::ScopedUnloadGuard(const void* handle)
    : is_active_(has_interpreter() && (get_shutdown_context() == context::kFinalized ||
                                       handle == interpreter.image.get_link_map())) {
  if (is_active_) std::atomic_ref(interpreter.is_accessible).store(false);
}

ScopedUnloadGuard::~ScopedUnloadGuard() {
  if (is_active_ && interpreter.layout != nullptr) std::atomic_ref(interpreter.is_accessible).store(true);
}

}  // namespace whofreed::agent::cpython
