#include "diagnose/kinds/deadlock.h"

#include <algorithm>
#include <format>

#include "diagnose/waits/callback_context.h"
#include "finding/site_format.h"
#include "text/join.h"

namespace whofreed::diagnose {
namespace {

bool is_waiting_in_finalizer(const ThreadDescription& thread) {
  const CallbackContext context = find_callback_context(thread);
  return context == CallbackContext::kFinalizer || context == CallbackContext::kGarbageCollection;
}

// `context` must not be kNone.
std::string_view format_callback_context(CallbackContext context, bool is_collecting) {
  if (context == CallbackContext::kFinalizer)
    return is_collecting ? "a finalizer, during a garbage collection" : "a finalizer";
  return context == CallbackContext::kGarbageCollection ? "a garbage collection"
                                                        : "a callback from native code";
}

std::string format_deadlock_remedy(std::span<const ThreadDescription> chain, bool is_cycle) {
  if (std::ranges::any_of(chain,
                          [](auto& thread) { return thread.activity.reason.type == WaitType::kGil; })) {
    return "A thread blocks while it holds the GIL, on something that needs the GIL first. Release the GIL "
           "around that wait (Py_BEGIN_ALLOW_THREADS, gil_scoped_release, allow_threads), or never enter "
           "Python with the other lock held.";
  }
  if (std::ranges::any_of(chain, is_waiting_in_finalizer)) {
    return "A finalizer can run in any thread and interrupt any code, so it must not wait for a lock. Close "
           "the object explicitly before it becomes unreachable, or have the finalizer only queue the work.";
  }
  if (std::ranges::any_of(chain, [](auto& thread) { return thread.activity.is_orphaned; })) {
    return "The owner exited with the lock held, or the process forked while another thread held it. Start "
           "child processes before threads or by spawning, or acquire the lock in a pthread_atfork handler.";
  }
  if (chain.size() == 1 && is_cycle)
    return "The lock cannot be acquired twice. Release it first, or use a recursive lock.";
  return "Acquire the locks in the same order everywhere, and hold none while waiting for another thread.";
}

}  // namespace

Finding diagnose_deadlock(std::span<const ThreadDescription> chain, bool is_cycle,
                          std::span<const ThreadDescription> possible_owners) {
  Finding finding{.kind = Kind::kDeadlock, .remedy = format_deadlock_remedy(chain, is_cycle)};
  std::vector<std::string> clauses;
  for (size_t i = 0; i < chain.size(); ++i) {
    const ThreadActivity& activity = chain[i].activity;
    Event& event = finding.events.emplace_back(chain[i].event);
    if (i + 1 < chain.size() || is_cycle) event.waits_for = chain[(i + 1) % chain.size()].event.thread;
    clauses.push_back(
        std::format("{}, in {}, {}", event.thread.label, describe_site(event), format_wait(activity)));
    if (const CallbackContext context = find_callback_context(chain[i]); context != CallbackContext::kNone)
      finding.remarks.push_back(std::format("The wait of {} began in {}.", event.thread.label,
                                            format_callback_context(context, activity.is_collecting)));
  }
  for (const auto& [event, activity] : possible_owners) {
    finding.events.push_back(event);
    if (possible_owners.size() == 1)
      clauses.push_back(std::format("meanwhile {}, in {}, {}", event.thread.label, describe_site(event),
                                    format_activity(activity)));
  }
  finding.summary = join_strings(clauses, "; ");
  if (!is_cycle)
    finding.remarks.emplace_back(
        "The last of these waits has no recorded owner, and no running thread can end it.");
  return finding;
}

}  // namespace whofreed::diagnose
