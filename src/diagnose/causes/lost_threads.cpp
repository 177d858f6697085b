#include "diagnose/causes/lost_threads.h"

#include <algorithm>
#include <set>

#include "arch/pthread_address.h"
#include "finding/frame_search.h"
#include "runtimes/cpython/paths.h"
#include "runtimes/runtime_modules.h"
#include "target/event_builder.h"
#include "target/thread_table.h"

namespace whofreed::diagnose {
namespace {

// Returns the innermost module of `event` other than the C and C++ libraries, or an empty string.
std::string find_calling_module(const Event& event) {
  const auto frame = std::ranges::find_if(event.frames, [](const Frame& candidate) {
    return !candidate.module.empty() && (!runtimes::is_runtime_module(candidate.module) ||
                                         cpython::is_interpreter_module(candidate.module));
  });
  return frame == event.frames.end() ? "" : frame->module;
}

// Every stack of a Python program has interpreter frames, so the interpreter counts only as the direct
// caller.
bool is_called_from_module(const Event& event, const std::string& module) {
  if (module.empty()) return false;
  return cpython::is_interpreter_module(module)
             ? find_calling_module(event) == module
             : std::ranges::contains(get_top_native_frames(event), module, &Frame::module);
}

}  // namespace

LostThreads::LostThreads(target::Process& process) : process_(process) {
  const target::HeapReader& heap = process.get_heap();
  histories_ = heap.get_memory().read_array<protocol::ThreadHistory>(
      heap.get_address_map().get_state_address() + offsetof(protocol::ProcessState, thread_histories),
      std::min<size_t>(heap.get_header().thread_count, protocol::kMaxThreadRecords));
  // Threads are numbered as they start, so those of the child follow the last lost one.
  for (size_t number = 1; number < histories_.size(); ++number) {
    const bool is_lost = histories_[number].fork_site.get_thread_number() != 0;
    if (is_lost) child_numbers_.clear();
    (is_lost ? lost_numbers_ : child_numbers_).push_back(number);
  }
  for (const uint16_t number : lost_numbers_)
    std::erase(child_numbers_, histories_[number].fork_site.get_thread_number());
}

// Mutexes, read-write locks and the agent's semaphore records all keep the owner's id near the futex.
std::optional<uint16_t> LostThreads::find_lock_owner(uint64_t futex_address) const {
  constexpr size_t kLockWordCount = 8;
  const target::HeapReader& heap = process_.get_heap();
  const auto lock_words = heap.get_memory().read_array<int32_t>(futex_address, kLockWordCount);
  for (const uint16_t number : lost_numbers_) {
    const auto record = heap.get_memory().read<protocol::ThreadRecord>(
        heap.get_address_map().get_state_address() + offsetof(protocol::ProcessState, threads) +
        (number * sizeof(protocol::ThreadRecord)));
    if (record.id != 0 && std::ranges::contains(lock_words, record.id)) return number;
  }
  return std::nullopt;
}

std::optional<uint16_t> LostThreads::find_by_pthread_address(uint64_t address) const {
  const auto number = std::ranges::find_if(lost_numbers_, [&](uint16_t candidate) {
    const uint64_t start = histories_[candidate].pthread_address;
    return start != 0 && address - start < arch::kPthreadStructBytes;
  });
  return number == lost_numbers_.end() ? std::nullopt : std::optional(*number);
}

// Returns the first of `numbers` whose thread was started by a module that `event` is executing.
std::optional<uint16_t> LostThreads::find_started_by(const Event& event,
                                                     const std::vector<uint16_t>& numbers) const {
  std::set<protocol::DepotId> visited_stacks{0};
  for (const uint16_t number : numbers) {
    const protocol::CallSiteInfo site = histories_[number].creation_site;
    if (visited_stacks.insert(site.get_native_stack_id()).second &&
        is_called_from_module(
            event, find_calling_module(target::make_recorded_event(process_, Role::kAllocated, site))))
      return number;
  }
  return std::nullopt;
}

ForkCause LostThreads::make_cause(uint16_t thread_number, bool is_proven) const {
  const protocol::ThreadHistory& history = histories_[thread_number];
  ForkCause cause{.fork_event = target::make_recorded_event(process_, Role::kCulprit, history.fork_site),
                  .lost_thread = target::ThreadTable(process_).identify_thread(thread_number),
                  .is_proven = is_proven};
  // In the child, the forking thread is the main thread.
  if (thread_number == Thread::kMainNumber) cause.lost_thread.label = "the parent's main thread";
  if (history.creation_site.get_thread_number() != 0)
    cause.creation_event = target::make_recorded_event(process_, Role::kAllocated, history.creation_site);
  return cause;
}

// At a fork, glibc moves the other threads' stacks, which contain their descriptors, to its cache. It later
// unmaps them or gives them to new threads.
std::optional<ForkCause> LostThreads::explain_error(const Event& event,
                                                    const arch::Registers& registers) const {
  const bool is_joining =
      has_function_containing(event, {"pthread_join", "pthread_clockjoin", "pthread_detach", "thread::join",
                                      "thread::detach", "Thread::join", "Thread>::join"});
  const bool is_in_thread_function =
      !event.frames.empty() && event.frames.front().function.contains("pthread_");
  if (!is_joining && !is_in_thread_function) return std::nullopt;
  for (const uint64_t value : registers.values) {
    const auto number = find_by_pthread_address(value);
    if (number && std::ranges::none_of(child_numbers_, [&](uint16_t child_number) {
          return histories_[child_number].pthread_address == histories_[*number].pthread_address;
        }))
      return make_cause(*number, true);
  }
  const auto number = is_joining ? find_started_by(event, lost_numbers_) : std::nullopt;
  return number.transform([&](uint16_t lost_number) { return make_cause(lost_number, false); });
}

std::optional<ForkCause> LostThreads::explain_wait(const Event& event, const Wait& wait,
                                                   uint64_t futex_address) const {
  if (!wait.is_blocked_indefinitely || wait.is_process_shared) return std::nullopt;
  if (const auto owner = wait.is_orphaned ? find_lock_owner(futex_address) : std::nullopt)
    return make_cause(*owner, wait.is_owner_confirmed);
  std::optional<uint16_t> number;
  if (wait.reason.type == WaitType::kJoin) {
    // A new thread has the descriptor of the lost one, so the join may be meant for either.
    if (find_started_by(event, lost_numbers_)) number = find_by_pthread_address(futex_address);
  } else if (wait.owners.empty() && !find_started_by(event, child_numbers_)) {
    number = find_started_by(event, lost_numbers_);
  }
  return number.transform([&](uint16_t lost_number) { return make_cause(lost_number, false); });
}

}  // namespace whofreed::diagnose
