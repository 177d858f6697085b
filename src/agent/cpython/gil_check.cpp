#include "agent/cpython/gil_check.h"

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <span>

#include "agent/cpython/api.h"
#include "agent/cpython/harmless_calls.h"
#include "agent/cpython/lifecycle.h"
#include "agent/stacks/capture.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/thread_state.h"
#include "arch/fibonacci_hash.h"

namespace {
constexpr uintptr_t kNullThreadState = 0;
constexpr whofreed::arch::TrampolineCondition kForceSlowPath{&kNullThreadState, 1};
}  // namespace

extern "C" {
[[gnu::used]] constinit thread_local whofreed::arch::TrampolineCondition whofreed_gil_condition =
    kForceSlowPath;
void* __tls_get_addr(const std::array<size_t, 2>* module_and_offset);
}

namespace whofreed::agent::cpython {

constinit thread_local bool has_locked_interpreter_mutex = false;

namespace {

using protocol::PythonCheck;

struct OccurrenceCounter {
  uint64_t call_site_key;
  uint32_t occurrence_count;
};

// A thread's whofreed_gil_condition. The thread may have exited, and its storage may have been reused.
struct ConditionRecord {
  arch::TrampolineCondition* condition;
  const uintptr_t* checked_word;
};

struct GilCheck {
  // Before 3.12 one global pointer stores the running thread state. From 3.12 the pointer is thread-local.
  const uintptr_t* global_state_pointer = nullptr;
  std::array<size_t, 2> state_pointer_tls_index{};
  std::array<OccurrenceCounter, 256> occurrence_counters{};
  std::array<ConditionRecord, 1024> conditions_by_thread_number{};
};
constinit GilCheck gil_check;

struct ThreadGilState {
  uintptr_t adopted_thread_state = 0;  // created by another thread, run by this one
  bool is_swapped_out = false;
  bool has_called_gil_state_ensure = false;
  // One interval without the GIL is one bug, regardless of how many calls it makes.
  bool has_reported_violation = false;
};
constinit thread_local ThreadGilState thread_gil;

std::span<const uintptr_t> make_word_span(uintptr_t start, size_t size) {
  return {reinterpret_cast<const uintptr_t*>(start), size / kWordSize};
}

// Several words equal `running_state`, but PyThreadState_Swap changes only one of them.
const uintptr_t* find_global_state_pointer(uintptr_t running_state) {
  const char* symbol_name = interpreter.layout->minor_version == 6 ? "_PyThreadState_Current" : "_PyRuntime";
  const Elf64_Sym* symbol = interpreter.image.find_symbol(symbol_name);
  if (symbol == nullptr) return nullptr;
  for (const uintptr_t& word : make_word_span(find_export(symbol_name), symbol->st_size)) {
    if (word != running_state) continue;
    api::swap_thread_state(0);
    const bool was_cleared = std::atomic_ref(word).load(std::memory_order_relaxed) == 0;
    api::swap_thread_state(running_state);
    if (was_cleared) return &word;
  }
  return nullptr;
}

std::array<size_t, 2> find_state_pointer_tls_index(uintptr_t running_state) {
  std::array<size_t, 2> tls_index{};
  dlinfo(const_cast<link_map*>(interpreter.image.get_link_map()), RTLD_DI_TLS_MODID, tls_index.data());
  for (const Elf64_Phdr& segment : interpreter.image.get_segments()) {
    if (segment.p_type != PT_TLS || tls_index[0] == 0) continue;
    const auto words =
        make_word_span(reinterpret_cast<uintptr_t>(__tls_get_addr(&tls_index)), segment.p_memsz);
    if (std::ranges::count(words, running_state) != 1) continue;
    return {tls_index[0], (std::ranges::find(words, running_state) - words.begin()) * kWordSize};
  }
  return {};
}

void enable_fast_path(const uintptr_t* state_pointer, uintptr_t running_state) {
  if (current_thread_state == nullptr) return;
  auto& records = gil_check.conditions_by_thread_number;
  records[current_thread_state->number % records.size()] = {&whofreed_gil_condition, state_pointer};
  whofreed_gil_condition = {state_pointer, running_state};
}

// On success, also sets whofreed_gil_condition, so that the thread's next calls take the fast path.
bool is_gil_held(uintptr_t running_state) {
  if (running_state == 0) return false;

  const bool is_global = interpreter.layout->minor_version < 12;
  if (is_global && running_state != thread_gil.adopted_thread_state &&
      arch::safe_load(running_state + interpreter.layout->thread.id) != arch::read_pthread_self())
    return false;
  const uintptr_t* state_pointer = gil_check.global_state_pointer;
  if (!is_global && gil_check.state_pointer_tls_index[0] != 0)
    state_pointer = static_cast<const uintptr_t*>(__tls_get_addr(&gil_check.state_pointer_tls_index));
  if (state_pointer != nullptr) enable_fast_path(state_pointer, running_state);
  thread_gil.has_reported_violation = false;
  thread_gil.is_swapped_out = false;
  return true;
}

// Limits the report rate of a bug in a hot loop: after the first kBatchSize occurrences, they are reported in
// batches of kBatchSize. Returns the number of occurrences to report now.
uint32_t count_occurrences_to_report(uint64_t call_site_key) {
  constexpr uint32_t kBatchSize = 1024;
  OccurrenceCounter& counter =
      gil_check.occurrence_counters[arch::compute_fibonacci_hash(call_site_key) >> 56];
  if (counter.call_site_key != call_site_key) counter = {call_site_key, 0};
  const uint32_t occurrence_count = ++counter.occurrence_count;
  if (occurrence_count <= kBatchSize) return 1;
  return occurrence_count % kBatchSize == 0 ? kBatchSize : 0;
}

void report_violation(PythonCheck check, const char* function_name, uint64_t call_site_key,
                      uintptr_t running_state) {
  thread_gil.has_reported_violation = true;
  whofreed_gil_condition = kForceSlowPath;
  const uint32_t repeat_count = count_occurrences_to_report(call_site_key);
  if (repeat_count == 0) return;
  const protocol::Reply reply =
      supervisor_client::send_request({.check = check,
                                       .is_proven = static_cast<uint8_t>(!has_locked_interpreter_mutex),
                                       .repeat_count = repeat_count,
                                       .deduplication_key = call_site_key},
                                      function_name);
  if (reply.action == protocol::Action::kDismiss) thread_gil.adopted_thread_state = running_state;
}

}  // namespace

void reset_gil_check() {
  whofreed_gil_condition = kForceSlowPath;
  for (const auto [condition, checked_word] : gil_check.conditions_by_thread_number) {
    if (condition != nullptr &&
        arch::safe_load(reinterpret_cast<uintptr_t>(condition)) == reinterpret_cast<uintptr_t>(checked_word))
      *condition = kForceSlowPath;
  }
  gil_check = {};
}

void find_thread_state_pointer() {
  const uintptr_t running_state = interpreter.get_running_thread_state();
  gil_check.global_state_pointer =
      interpreter.layout->minor_version < 12 ? find_global_state_pointer(running_state) : nullptr;
  if (interpreter.layout->minor_version >= 12)
    gil_check.state_pointer_tls_index = find_state_pointer_tls_index(running_state);
}

void check_api_call(const ApiFunction& function, uintptr_t first_argument, arch::Caller caller) {
  if (interpreter.layout == nullptr) return;
  const auto [function_name, precondition, effect] = function;
  if (effect == ApiEffect::kEnsureGil) thread_gil.has_called_gil_state_ensure = true;
  if (precondition == ApiPrecondition::kAttachesState || precondition == ApiPrecondition::kSwapsState) {
    thread_gil.adopted_thread_state = first_argument;
    thread_gil.is_swapped_out =
        precondition == ApiPrecondition::kSwapsState && interpreter.layout->minor_version < 12;
    thread_gil.has_reported_violation = false;
    if (thread_gil.is_swapped_out) whofreed_gil_condition = kForceSlowPath;
    return;
  }
  if (get_shutdown_context() == protocol::context::kFinalized) {
    if (!thread_gil.has_reported_violation && !is_harmless_after_shutdown(effect, first_argument))
      report_violation(PythonCheck::kCallAfterShutdown, function_name, caller.get_pc(), 0);
    return;
  }
  if (precondition != ApiPrecondition::kGil) return;
  const uintptr_t running_state = interpreter.get_running_thread_state();
  // During initialization and finalization, the thread may legitimately have no thread state.
  if (is_gil_held(running_state) || thread_gil.has_reported_violation || thread_gil.is_swapped_out ||
      api::is_initialized() == 0 || is_harmless_without_gil(effect, first_argument))
    return;
  const bool may_use_running_state = running_state != 0 && interpreter.get_bound_thread_state() == 0;
  // A thread that has acquired the GIL, and never with a state of its own, attached another thread's state
  // through a call that is not hooked.
  if (may_use_running_state && has_locked_interpreter_mutex && !thread_gil.has_called_gil_state_ensure) {
    thread_gil.adopted_thread_state = running_state;
    return;
  }
  report_violation(may_use_running_state ? PythonCheck::kMaybeMissingGil : PythonCheck::kMissingGil,
                   function_name, caller.get_pc(), running_state);
}

void check_allocation_slow_path(const char* function_name, arch::Caller caller) {
  const Phase current_phase = phase.load(std::memory_order_relaxed);
  if (current_phase != Phase::kRunning || interpreter.layout == nullptr) return;
  const uintptr_t running_state = interpreter.get_running_thread_state();
  if (is_gil_held(running_state) || thread_gil.has_reported_violation || thread_gil.is_swapped_out ||
      (running_state != 0 && interpreter.get_bound_thread_state() == 0))
    return;
  // PyGILState_Check makes the final decision. It always returns 1 once subinterpreters exist.
  ThreadState* thread = get_or_create_thread_state();
  if (api::is_initialized() == 0 || api::check_gil_state() != 0 || thread == nullptr) return;
  report_violation(PythonCheck::kMissingGil, function_name,
                   stacks::capture_call_site(*thread, caller, protocol::InterceptedFunction::kMalloc)
                       .info.get_native_stack_id(),
                   running_state);
}

}  // namespace whofreed::agent::cpython
