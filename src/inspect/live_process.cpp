#include <sys/stat.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <system_error>
#include <thread>

#include "diagnose/finding_registry.h"
#include "inspect/inspect.h"
#include "inspect/snapshot_report.h"
#include "os/credentials.h"
#include "os/file_reader.h"
#include "target/live_threads.h"
#include "target/thread_stop.h"

namespace whofreed::inspect {
namespace {

using namespace std::chrono_literals;
using diagnose::DeadlockCheckMode;

constexpr auto kPollInterval = 2ms;
// A wait that is not part of a proven cycle must last this long to be reported.
constexpr auto kDeadlockConfirmationInterval = 1s;

std::string describe_access_error(pid_t pid, int error) {
  const std::string status_path = std::format("/proc/{}/status", pid);
  if (const uint64_t tracer_pid = read_number_from_file(status_path, "TracerPid:").value_or(0);
      tracer_pid != 0)
    return std::format("process {} is already tracing it", tracer_pid);
  if (geteuid() != 0 && read_number_from_file(status_path, "Uid:") != geteuid())
    return "it belongs to another user; try sudo";
  if (read_number_from_file("/proc/sys/kernel/yama/ptrace_scope").value_or(0) != 0)
    return "kernel.yama.ptrace_scope forbids that; try sudo";
  return std::format("{}; it may have cleared its dumpable flag, or a container may need CAP_SYS_PTRACE",
                     std::generic_category().message(error));
}

// Returns `nobody` for a process that has fewer privileges than its user id has here: one with another root
// directory or user namespace, or root without some of this process's capabilities.
Credentials read_process_credentials(pid_t pid) {
  constexpr size_t kEffectiveIdIndex = 1;
  const auto is_shared = [&](std::string_view entry) {
    struct stat target_status{};
    struct stat own_status{};
    return stat(std::format("/proc/{}/{}", pid, entry).c_str(), &target_status) == 0 &&
           stat(std::format("/proc/self/{}", entry).c_str(), &own_status) == 0 &&
           target_status.st_dev == own_status.st_dev && target_status.st_ino == own_status.st_ino;
  };
  const std::vector<uint64_t> user_ids = read_status_numbers(pid, "Uid:");
  const std::vector<uint64_t> group_ids = read_status_numbers(pid, "Gid:");
  const std::vector<uint64_t> capabilities = read_status_numbers(pid, "CapEff:", std::ios::hex);
  if (user_ids.empty() || group_ids.empty() || capabilities.empty() || !is_shared("root")) return {};
  const uint64_t own_capabilities = read_status_numbers(getpid(), "CapEff:", std::ios::hex).at(0);
  if (user_ids.at(kEffectiveIdIndex) == 0 &&
      ((own_capabilities & ~capabilities.front()) != 0 ||
       (access("/proc/self/ns/user", F_OK) == 0 && !is_shared("ns/user"))))
    return {};
  return {static_cast<uid_t>(user_ids.at(kEffectiveIdIndex)),
          static_cast<gid_t>(group_ids.at(kEffectiveIdIndex)),
          std::ranges::to<std::vector<gid_t>>(read_status_numbers(pid, "Groups:"))};
}

// For a process in a container, prefixes the mapped paths with /proc/PID/root.
target::Mappings read_process_mappings(pid_t pid, int maps_fd) {
  namespace fs = std::filesystem;
  const std::string root_directory = std::format("/proc/{}/root", pid);
  std::vector<target::Mapping> mappings = target::Mappings::from_descriptor(maps_fd).get_all();
  std::error_code filesystem_error;
  if (fs::equivalent(root_directory, "/", filesystem_error) || filesystem_error)
    return target::Mappings(mappings);
  for (target::Mapping& mapping : mappings) {
    if (mapping.path.starts_with('/') && fs::exists(root_directory + mapping.path, filesystem_error))
      mapping.path.insert(0, root_directory);
  }
  return target::Mappings(mappings);
}

// Samples the threads twice, `sample_interval` apart, into `snapshot`. Returns the errno value if a thread
// could not be stopped, otherwise 0.
int capture_snapshot(target::Process& process, std::chrono::milliseconds sample_interval,
                     std::optional<diagnose::ProcessSnapshot>& snapshot) {
  std::vector<target::ThreadSample> threads = target::sample_threads(process.get_id());
  std::this_thread::sleep_for(sample_interval);
  target::resample_threads(process.get_id(), threads);
  target::find_thread_pointers(process.get_heap().get_memory(), threads);
  const target::ThreadStop thread_stop(threads);
  snapshot.emplace(process, std::move(threads)).capture_stacks();
  return thread_stop.get_error();
}

}  // namespace

Report inspect_process(pid_t pid, const config::Settings& settings) {
  if (target::sample_threads(pid).empty())
    throw std::runtime_error(
        std::format("cannot inspect {}: there is no such process, or it has terminated", pid));
  const Credentials credentials = read_process_credentials(pid);
  set_target_credentials(credentials, credentials);
  const Descriptor maps_file = target::open_process_file(pid, "maps");
  const Descriptor memory_file = target::open_process_file(pid, "mem");
  const int memory_open_error = memory_file ? 0 : errno;
  const target::LiveMemory memory(memory_file.get());
  target::Symbolizer symbolizer(settings.debuginfod, target::Symbolizer::SourceLinePolicy::kAllFrames);
  target::Process process(
      target::ProcessIdentity::from_pid(pid), memory,
      [&] { return read_process_mappings(pid, maps_file.get()); }, {}, symbolizer);

  std::optional<diagnose::ProcessSnapshot> snapshot;
  int stop_error = capture_snapshot(process, kPollInterval, snapshot);
  if (!snapshot->detect_deadlock(DeadlockCheckMode::kPolling) &&
      snapshot->detect_deadlock(DeadlockCheckMode::kAfterTimeout)) {
    std::this_thread::sleep_for(kDeadlockConfirmationInterval / 20.0);
    stop_error = capture_snapshot(process, kDeadlockConfirmationInterval, snapshot);
  }
  const bool has_terminated = target::sample_threads(pid).empty();
  Report report = make_snapshot_report(process, *snapshot);
  diagnose::FindingRegistry registry(settings.suppressions);
  if (const auto deadlock = snapshot->detect_deadlock(DeadlockCheckMode::kAfterTimeout);
      deadlock && !has_terminated) {
    Finding finding = snapshot->make_deadlock_finding(*deadlock);
    // Unlike at --timeout, nothing here shows that the wait is longer than the program intends.
    if (!deadlock->is_proven) finding.severity = Severity::kNote;
    registry.add_finding(std::move(finding));
  }
  report.findings = std::move(registry.get_findings());
  partition_suppressed_findings(settings.suppressions, report);
  std::vector<std::string>& coverage_gaps = report.coverage.unwatched;
  if (has_terminated) {
    coverage_gaps.emplace_back("The process terminated during inspection, so this report may be incomplete.");
  } else if (memory_open_error != 0) {
    coverage_gaps.push_back(std::format("The process's memory could not be read, so there are no stacks: {}.",
                                        describe_access_error(pid, memory_open_error)));
    report.coverage.processes = 0;
    report.outcome.exit_code = kInternalErrorExitCode;
  } else if (stop_error != 0) {
    coverage_gaps.push_back(
        std::format("The process could not be stopped, so its running threads have no native frames: {}.",
                    describe_access_error(pid, stop_error)));
  }
  for (const target::Module& module : process.get_modules()) {
    if (module.path.ends_with(target::kDeletedSuffix) && !module.path.starts_with("/memfd:"))
      coverage_gaps.push_back(target::describe_unavailable_module(module.path, false));
    if (module.path.starts_with("/proc/") && module.path.ends_with("/libcoreclr.so"))
      coverage_gaps.emplace_back(
          ".NET methods have no names, because that requires running a library of the container; run "
          "whofreed inside the container.");
  }
  return report;
}

}  // namespace whofreed::inspect
