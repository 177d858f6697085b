#include "supervise/oom_monitor.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <format>

#include "diagnose/kinds/leak.h"
#include "supervise/system_memory.h"
#include "target/live_threads.h"

namespace whofreed::supervise {
namespace {

void add_sample(std::vector<MemorySample>& samples, MemorySample sample) {
  constexpr size_t kMaxSamples = 64;
  const uint64_t previous_bytes = samples.empty() ? 0 : samples.back().bytes;
  if (std::max(previous_bytes, sample.bytes) - std::min(previous_bytes, sample.bytes) <= previous_bytes / 20)
    return;
  if (samples.size() == kMaxSamples)
    std::erase_if(samples, [index = 0](const MemorySample&) mutable { return index++ % 2 == 1; });
  samples.push_back(sample);
}

bool may_have_been_killed(const target::TaskStatus& status) {
  return status.wait_status == 0 ? status.state != 'Z'
                                 : WIFSIGNALED(status.wait_status) && WTERMSIG(status.wait_status) == SIGKILL;
}

}  // namespace

void OomMonitor::on_process_start(pid_t pid, protocol::AddressMap /*address_map*/) {
  MonitoredProcess& monitored =
      processes_[pid] = {.history = {.process = target::ProcessIdentity::from_pid(pid)}};
  sample_process(monitored);
}

bool OomMonitor::sample_process(MonitoredProcess& monitored) {
  const pid_t pid = monitored.history.process.id;
  // An exiting process no longer lists its cgroup, so read the membership before the status.
  const std::string membership = MemoryCgroup::read_membership(pid);
  const target::TaskStatus status = target::read_task_status(std::format("/proc/{}", pid));
  if (status.state == 'X' || status.exiting)
    return status.state == 'Z' && status.wait_status == 0 && target::list_thread_ids(pid).size() > 1;
  monitored.cgroup_membership = membership;
  monitored.resident_bytes = status.resident_bytes;
  add_sample(monitored.history.rss_samples,
             {std::chrono::duration<double>(Clock::now() - start_time_).count(), status.resident_bytes});
  if (!cgroups_.contains(membership)) {
    const MemoryCgroup cgroup(membership);
    cgroups_.emplace(membership, CgroupState{cgroup, cgroup.read_oom_kill_count()});
  }
  return true;
}

protocol::Reply OomMonitor::handle_request(AgentRequest& request, target::Process& process) {
  const uint64_t heap_bytes = request.message.address;
  MonitoredProcess& monitored = processes_[process.get_id()];
  monitored.history.process = process.get_identity();
  sample_process(monitored);
  const uint64_t capacity_bytes =
      std::min(read_available_memory() + monitored.resident_bytes,
               MemoryCgroup(monitored.cgroup_membership).read_memory_limit().value_or(UINT64_MAX));
  // A heap profile takes milliseconds, so it is collected only when `heap_bytes` approaches `capacity_bytes`.
  const bool is_near_limit = heap_bytes >= capacity_bytes / 16 / processes_.size();
  if (is_near_limit) monitored.history.heap_profile = target::collect_heap_profile(process);
  // A scan is slow, and its own memory may count toward the limit. The heap grows by a quarter between
  // requests, so one of them falls in this interval.
  const double used_fraction =
      static_cast<double>(monitored.resident_bytes) / static_cast<double>(capacity_bytes);
  if (context_.state.settings.leaks && used_fraction >= 0.5 / static_cast<double>(processes_.size()) &&
      used_fraction <= 0.75 && monitored.resident_bytes >= 2 * monitored.scanned_resident_bytes) {
    monitored.scanned_resident_bytes = monitored.resident_bytes;
    monitored.leaks = leak_scanner_.find_leaks(request);
  }
  return {.block = heap_bytes + (is_near_limit ? heap_bytes / 4 : heap_bytes)};
}

void OomMonitor::poll_processes() {
  if (context_.state.is_command_killed()) return;
  target::Symbolizer& symbolizer = context_.state.symbolizer;
  for (const MonitoredProcess& killed : find_oom_kills()) {
    const diagnose::MemoryUsageHistory& history = killed.history;
    Finding finding =
        diagnose::diagnose_oom_kill(history, diagnose::symbolize_largest_sites(history, symbolizer));
    if (killed.leaks) {
      diagnose::add_leak_section(finding,
                                 diagnose::symbolize_leaks(*killed.leaks, history.process, symbolizer));
    } else if (!context_.state.settings.leaks) {
      finding.remedy += " With --leaks, this finding also says how much of the memory was unreachable.";
    }
    if (context_.publisher.add_finding(std::move(finding)) && context_.halt_controller.should_halt())
      context_.halt_controller.halt_command();
  }
}

std::vector<OomMonitor::MonitoredProcess> OomMonitor::find_oom_kills() {
  std::map<std::string, uint64_t> new_kill_counts;
  const auto update_kill_counts = [&] {
    for (auto& [membership, cgroup_state] : cgroups_) {
      const uint64_t previous_count =
          std::exchange(cgroup_state.oom_kill_count, cgroup_state.cgroup.read_oom_kill_count());
      new_kill_counts[membership] +=
          cgroup_state.oom_kill_count - std::min(cgroup_state.oom_kill_count, previous_count);
    }
  };
  // The kernel increments oom_kill before it sends SIGKILL, so give the killed process time to be scheduled.
  update_kill_counts();
  if (std::ranges::any_of(new_kill_counts, [](auto& entry) { return entry.second != 0; })) usleep(20'000);
  std::vector<MonitoredProcess> terminated_processes;
  for (auto& [pid, monitored] : std::exchange(processes_, {})) {
    if (sample_process(monitored)) {
      processes_.emplace(pid, std::move(monitored));
    } else if (may_have_been_killed(target::read_task_status(std::format("/proc/{}", pid)))) {
      terminated_processes.push_back(std::move(monitored));
    }
  }
  if (!terminated_processes.empty()) update_kill_counts();
  // The OOM killer selects the process with the largest RSS.
  std::ranges::sort(terminated_processes, std::greater(), &MonitoredProcess::resident_bytes);
  std::vector<MonitoredProcess> killed_processes;
  for (MonitoredProcess& monitored : terminated_processes) {
    if (new_kill_counts[monitored.cgroup_membership] == 0) continue;
    --new_kill_counts[monitored.cgroup_membership];
    monitored.history.cgroup_limit = cgroups_.at(monitored.cgroup_membership).cgroup.read_memory_limit();
    killed_processes.push_back(std::move(monitored));
  }
  return killed_processes;
}

void OomMonitor::complete_finding(Finding& finding, const AgentRequest& request) const {
  if (const auto found = processes_.find(request.pid); found != processes_.end())
    finding.growth = found->second.history.rss_samples;
  // The process is about to terminate, so it is scanned even without --leaks.
  if (const auto leaks = leak_scanner_.find_leaks(request))
    diagnose::add_leak_section(
        finding, diagnose::symbolize_leaks(*leaks, target::ProcessIdentity::from_pid(request.pid),
                                           context_.state.symbolizer));
}

}  // namespace whofreed::supervise
