// Stores the findings of a run, deduplicates them, and demotes secondary errors to notes.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

#include "diagnose/error_info.h"
#include "diagnose/registry/crash_causes.h"
#include "diagnose/registry/reachable_blocks.h"
#include "finding/suppression.h"

namespace whofreed::diagnose {

// One report of an error.
struct Occurrence {
  bool is_synchronous = true;      // detected at the faulting instruction or call
  uint64_t deduplication_key = 0;  // if not 0, identifies repeats instead of the block's stacks
  uint32_t repeat_count = 1;       // the number of repeats that this report stands for
};

class FindingRegistry {
 public:
  explicit FindingRegistry(std::span<const Suppression> suppressions = {}) : suppressions_(suppressions) {}

  // If `error_info` duplicates an existing finding, increments that finding's count and returns its index.
  // The caller can then skip symbolization.
  std::optional<size_t> count_duplicate(pid_t process_id, const ErrorInfo& error_info,
                                        const Occurrence& occurrence);

  // Returns the finding's index, and whether the finding is new or has just gained its use event.
  std::pair<size_t, bool> add_finding(Finding finding, const ErrorInfo& error_info,
                                      const Occurrence& occurrence, const target::HeapReader& heap);
  // Adds a finding that no agent reported. Returns its index, or nullopt if it is a duplicate.
  std::optional<size_t> add_finding(Finding finding);
  void add_hang(Finding finding, const std::vector<pid_t>& process_ids);

  // Call after exec, or when `process_id` is reused.
  void invalidate_process(pid_t process_id) { processes_.erase(process_id); }

  [[nodiscard]] bool is_deadlocked(pid_t process_id) const;
  // Returns whether the process has had an error from which execution cannot resume.
  [[nodiscard]] bool is_unrecoverable(pid_t process_id) const;

  [[nodiscard]] std::vector<Finding>& get_findings() { return findings_; }

 private:
  using SitePair = std::pair<uint64_t, uint64_t>;
  static std::optional<SitePair> get_site_pair(const ErrorInfo& error_info, const Occurrence& occurrence);

  struct ProcessFindings {
    std::map<SitePair, size_t> finding_by_sites;
    ReachableBlocks reachable_blocks;
    std::map<size_t, StaleBlock> latest_block_by_finding;
    std::vector<size_t> error_indices;
    bool is_unrecoverable = false;
    bool is_deadlocked = false;
  };

  [[nodiscard]] std::optional<size_t> find_duplicate(const Finding& finding) const;
  [[nodiscard]] bool has_unsuppressed_error(const ProcessFindings& process) const;
  // `crash` is null for a deadlock.
  [[nodiscard]] bool has_earlier_cause(const ProcessFindings& process, const Finding& finding,
                                       const CrashError* crash) const;
  [[nodiscard]] bool is_secondary_error(const ProcessFindings& process, const Finding& finding,
                                        const ErrorInfo& error_info) const;

  std::span<const Suppression> suppressions_;
  std::vector<Finding> findings_;
  std::map<pid_t, ProcessFindings> processes_;
};

}  // namespace whofreed::diagnose
