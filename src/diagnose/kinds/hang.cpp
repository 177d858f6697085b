#include <algorithm>
#include <format>

#include "diagnose/diagnoses.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

struct ThreadGroup {
  ThreadDescription first_thread;
  size_t duplicate_count = 0;
};

// Merges threads with identical stacks and activities, such as the idle workers of a thread pool.
std::vector<ThreadGroup> group_by_stack(std::vector<ThreadDescription> threads) {
  std::vector<ThreadGroup> groups;
  for (ThreadDescription& thread : threads) {
    const auto matching_group = std::ranges::find_if(groups, [&](const ThreadGroup& group) {
      return group.first_thread.event.frames == thread.event.frames &&
             group.first_thread.activity == thread.activity;
    });
    if (matching_group != groups.end()) {
      ++matching_group->duplicate_count;
    } else {
      groups.push_back({std::move(thread)});
    }
  }
  return groups;
}

}  // namespace

Finding diagnose_hang(std::vector<ThreadDescription> threads, size_t unresponsive_thread_count,
                      double timeout_seconds) {
  std::vector<ThreadGroup> groups = group_by_stack(std::move(threads));
  std::ranges::stable_partition(groups, [](const ThreadGroup& group) {
    return find_innermost_user_frame(group.first_thread.event) != nullptr;
  });
  Finding finding{.kind = Kind::kHang,
                  .summary = std::format("the command was still running after {:g} s", timeout_seconds)};
  if (!groups.empty()) {
    const auto& [event, activity] = groups.front().first_thread;
    finding.summary += std::format(", with {} in {}", event.thread.label, describe_site(event));
    if (activity != ThreadActivity{}) finding.summary += ", where it " + format_activity(activity);
  }
  for (ThreadGroup& group : groups) {
    Event& event = finding.events.emplace_back(std::move(group.first_thread.event));
    if (group.duplicate_count != 0)
      event.detail += std::format("; {} more with the same stack", group.duplicate_count);
  }
  if (unresponsive_thread_count != 0) {
    finding.remarks.push_back(
        std::format("{} more could not be inspected, being stopped, uninstrumented or blocked in the "
                    "kernel.",
                    unresponsive_thread_count == 1 ? "One thread"
                                                   : std::format("{} threads", unresponsive_thread_count)));
  }
  finding.remedy =
      "If the command needs more time, increase --timeout. Otherwise, the stacks show what each thread is "
      "waiting for.";
  return finding;
}

}  // namespace whofreed::diagnose
