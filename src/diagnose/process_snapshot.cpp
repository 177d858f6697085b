#include "diagnose/process_snapshot.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "diagnose/causes/cause_search.h"
#include "diagnose/kinds/deadlock.h"
#include "diagnose/waits/callback_context.h"
#include "diagnose/waits/wait_decoder.h"
#include "finding/frame_search.h"
#include "target/event_builder.h"
#include "target/live_threads.h"
#include "target/stack_reader.h"

namespace whofreed::diagnose {

ProcessSnapshot::ProcessSnapshot(target::Process& process, std::vector<target::ThreadSample> threads)
    : process_(process),
      threads_(std::move(threads)),
      python_threads_(process.get_heap(), threads_),
      gil_owner_(python_threads_.find_gil_owner()),
      is_collecting_(python_threads_.is_collecting()),
      stacks_(threads_.size()),
      descriptions_(threads_.size()) {
  target::find_namespace_ids(process.get_heap().get_memory(), threads_);
  target::ThreadTable thread_table(process);
  waits_ = decode_waits({process, thread_table, threads_, python_threads_});
  for (const target::ThreadSample& thread : threads_) {
    identities_.push_back(thread_table.identify_thread(thread));
    agent_collecting_flags_.push_back(
        (thread_table.find_record(thread).context & protocol::context::kCollecting) != 0);
  }
}

void ProcessSnapshot::capture_stacks() {
  for (size_t i = 0; i < threads_.size(); ++i) get_stack(i);
}

void ProcessSnapshot::update_stacks_from_registers(const std::vector<target::ThreadSample>& stopped_threads) {
  for (const target::ThreadSample& thread : stopped_threads) {
    const size_t index = std::ranges::find(threads_, thread.id, &target::ThreadSample::id) - threads_.begin();
    if (index == threads_.size() || !thread.has_all_registers) continue;
    stacks_[index] = target::read_live_stack(process_, thread, python_threads_.get_thread_state(index));
    descriptions_[index].reset();
  }
}

const target::RawStack& ProcessSnapshot::get_stack(size_t thread_index) {
  return stacks_[thread_index]
             ? *stacks_[thread_index]
             : stacks_[thread_index].emplace(target::read_live_stack(
                   process_, threads_[thread_index], python_threads_.get_thread_state(thread_index)));
}

const ThreadDescription& ProcessSnapshot::describe_thread(size_t thread_index) {
  if (descriptions_[thread_index]) return *descriptions_[thread_index];
  Event event =
      target::make_event(process_, Role::kBlocked, identities_[thread_index], get_stack(thread_index));
  const Wait& wait = waits_[thread_index];
  ThreadActivity activity{.reason = wait.reason,
                          .is_owner_confirmed = wait.is_owner_confirmed,
                          .is_orphaned = wait.is_orphaned,
                          .holds_gil = gil_owner_ == thread_index,
                          .is_collecting = agent_collecting_flags_[thread_index] ||
                                           (is_collecting_ == true && has_collector_frame(event))};
  for (const size_t owner : wait.owners)
    activity.owners.push_back(owner == thread_index ? std::nullopt : std::optional(identities_[owner]));
  event.thread_id = threads_[thread_index].id;
  event.detail = format_activity(activity);
  return descriptions_[thread_index].emplace(std::move(event), std::move(activity));
}

std::optional<Deadlock> ProcessSnapshot::detect_deadlock(DeadlockCheckMode mode) {
  return find_deadlock(waits_, mode, [&](size_t thread_index) {
    return find_callback_context(describe_thread(thread_index)) != CallbackContext::kNone;
  });
}

Finding ProcessSnapshot::make_deadlock_finding(const Deadlock& deadlock) {
  constexpr size_t kMaxDeadlockThreads = 8;
  std::vector<ThreadDescription> threads;
  threads.reserve(deadlock.thread_indices.size());
  for (const size_t thread_index : deadlock.thread_indices) threads.push_back(describe_thread(thread_index));
  // If no owner is recorded, it must be one of the other threads that are blocked in user code.
  for (size_t i = 0; i < waits_.size() && !deadlock.is_cycle && threads.size() < kMaxDeadlockThreads; ++i) {
    if (!waits_[i].is_blocked_indefinitely) continue;
    const ThreadDescription& candidate = describe_thread(i);
    const auto has_same_stack = [&](const ThreadDescription& other) {
      return other.event.frames == candidate.event.frames;
    };
    if (find_innermost_user_frame(candidate.event) != nullptr &&
        std::ranges::none_of(threads, has_same_stack))
      threads.push_back(candidate);
  }
  const size_t chain_length = deadlock.thread_indices.size();
  Finding finding = diagnose_deadlock(std::span(threads).first(chain_length), deadlock.is_cycle,
                                      std::span(threads).subspan(chain_length));
  if (!deadlock.is_proven) {
    finding.remarks.emplace_back(
        "Hint only: one of these locks can be released by any thread or signal handler, so the program may "
        "yet continue.");
  }
  add_cause(find_cause(deadlock.thread_indices, deadlock.is_proven), finding);
  finding.process = process_.get_id();
  finding.program = process_.get_program();
  return finding;
}

Cause ProcessSnapshot::find_cause(std::span<const size_t> thread_indices, bool is_deadlock) {
  const auto get_event = [this](size_t index) -> const Event& { return describe_thread(index).event; };
  return find_wait_cause(process_, {threads_, waits_, get_event}, thread_indices, is_deadlock);
}

Cause ProcessSnapshot::find_hang_cause() {
  return find_cause(std::views::iota(size_t{0}, threads_.size()) | std::ranges::to<std::vector>(), false);
}

std::vector<ThreadDescription> ProcessSnapshot::describe_threads() {
  std::vector<target::RawStack> stacks;
  stacks.reserve(stacks_.size());
  for (size_t i = 0; i < stacks_.size(); ++i) stacks.push_back(get_stack(i));
  process_.get_symbolizer().get_module_cache().preload_modules(stacks);
  std::vector<ThreadDescription> descriptions;
  descriptions.reserve(threads_.size());
  for (size_t i = 0; i < threads_.size(); ++i) descriptions.push_back(describe_thread(i));
  return descriptions;
}

std::vector<Event> ProcessSnapshot::get_thread_events() {
  return describe_threads() | std::views::transform(&ThreadDescription::event) |
         std::ranges::to<std::vector>();
}

std::vector<std::string> ProcessSnapshot::describe_interpreter_state() const {
  if (!python_threads_.has_interpreter()) return {};
  const protocol::Interpreter& interpreter = process_.get_heap().get_header().python;
  std::string gil_description =
      gil_owner_ ? "its GIL is held by " + identities_[*gil_owner_].label : "no thread holds its GIL";
  if (interpreter.free_threaded != 0) gil_description = "it is free-threaded";
  std::vector<std::string> sentences{
      std::format("It runs CPython 3.{}, and {}.", interpreter.minor_version, gil_description)};
  if (interpreter.runtime_address == 0)
    return {std::format("It runs CPython 3.{}.", interpreter.minor_version)};
  if (is_collecting_)
    sentences.emplace_back(*is_collecting_ ? "A garbage collection is in progress."
                                           : "The garbage collector is idle.");
  return sentences;
}

}  // namespace whofreed::diagnose
