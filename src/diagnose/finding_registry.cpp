#include "diagnose/finding_registry.h"

#include <algorithm>

#include "diagnose/registry/related_findings.h"
#include "finding/fingerprint.h"

namespace whofreed::diagnose {
namespace {

bool involves_freed_block(const ErrorInfo& error_info) {
  return error_info.block && error_info.block->is_freed && !error_info.is<UninitializedPointerError>() &&
         !error_info.is<InvalidFreeError>();
}

bool lacks_use(const Finding& finding) {
  return finding.find_event(Role::kUsed) == nullptr && finding.find_event(Role::kCulprit) == nullptr;
}

void demote_to_note(Finding& finding) {
  finding.severity = Severity::kNote;
  finding.remarks.insert(finding.remarks.begin(),
                         "This is probably a consequence of an earlier finding. Fix that one first.");
  finding.remedy.clear();
}

}  // namespace

std::optional<FindingRegistry::SitePair> FindingRegistry::get_site_pair(const ErrorInfo& error_info,
                                                                        const Occurrence& occurrence) {
  if (occurrence.deduplication_key != 0) return SitePair{UINT64_MAX, occurrence.deduplication_key};
  if (error_info.block && error_info.is<HeapOverflowError>())
    return SitePair{error_info.block->allocation_site.get_stack_key(), UINT64_MAX};
  if (!involves_freed_block(error_info)) return std::nullopt;
  return SitePair{error_info.block->allocation_site.get_stack_key(),
                  error_info.block->free_site.get_stack_key()};
}

std::optional<size_t> FindingRegistry::count_duplicate(pid_t process_id, const ErrorInfo& error_info,
                                                       const Occurrence& occurrence) {
  const ProcessFindings& process = processes_[process_id];
  const std::optional<SitePair> sites = get_site_pair(error_info, occurrence);
  if (!sites) return std::nullopt;
  std::optional<size_t> index;
  if (const auto site_entry = process.finding_by_sites.find(*sites);
      site_entry != process.finding_by_sites.end()) {
    index = site_entry->second;
  } else if (error_info.block) {
    const ReachableBlocks::Entry* entry = process.reachable_blocks.find_entry(*error_info.block);
    if (entry != nullptr && entry->was_freed) index = entry->finding_index;
  }
  if (!index || (lacks_use(findings_[*index]) && occurrence.is_synchronous)) return std::nullopt;
  findings_[*index].count += std::max(occurrence.repeat_count, 1U);
  return index;
}

std::optional<size_t> FindingRegistry::find_duplicate(const Finding& finding) const {
  const auto found = std::ranges::find_if(
      findings_, [&](const Finding& existing) { return is_same_bug(existing, finding); });
  return found == findings_.end() ? std::nullopt : std::optional<size_t>(found - findings_.begin());
}

// Suppressed findings are ignored, so that they do not hide a later crash or hang.
bool FindingRegistry::has_unsuppressed_error(const ProcessFindings& process) const {
  return std::ranges::any_of(process.error_indices,
                             [&](size_t index) { return findings_[index].suppressed_by.empty(); });
}

bool FindingRegistry::has_earlier_cause(const ProcessFindings& process, const Finding& finding,
                                        const CrashError* crash) const {
  return std::ranges::any_of(process.error_indices, [&](size_t index) {
    const Finding& earlier = findings_[index];
    if (!earlier.suppressed_by.empty()) return false;
    const auto block = process.latest_block_by_finding.find(index);
    if (crash != nullptr && block != process.latest_block_by_finding.end() &&
        block->second.contains_invalid_pointer(*crash))
      return true;
    return std::ranges::any_of(finding.events, [&](const Event& event) {
      return is_in_reported_call(earlier, event) ||
             (crash != nullptr && is_interpreter_failure_after(earlier, event, *crash));
    });
  });
}

bool FindingRegistry::is_secondary_error(const ProcessFindings& process, const Finding& finding,
                                         const ErrorInfo& error_info) const {
  if (process.error_indices.empty()) return false;
  if (finding.get_symptom() == Kind::kCrash)
    return has_earlier_cause(process, finding, error_info.get_if<CrashError>());
  if (error_info.block && process.reachable_blocks.find_entry(*error_info.block) != nullptr) return true;
  // A C API call after shutdown goes on to access the finalized interpreter's remaining state.
  if (finding.kind == Kind::kUseAfterShutdown && !error_info.is<PythonCheckError>() &&
      findings_[process.error_indices.back()].kind == Kind::kUseAfterShutdown) {
    return true;
  }
  if (error_info.get_tagged_pointer() && !error_info.block) return true;
  return std::ranges::any_of(process.error_indices, [&](size_t earlier_index) {
    return is_from_same_library_calls(findings_[earlier_index], finding);
  });
}

std::pair<size_t, bool> FindingRegistry::add_finding(Finding finding, const ErrorInfo& error_info,
                                                     const Occurrence& occurrence,
                                                     const target::HeapReader& heap) {
  ProcessFindings& process = processes_[finding.process];
  if (const auto* use = error_info.get_if<UninitializedPointerError>(); use != nullptr && use->is_dereference)
    process.is_unrecoverable = true;
  finding.fingerprint = compute_fingerprint(finding);
  apply_suppressions(suppressions_, finding);
  std::optional<size_t> index = find_duplicate(finding);
  bool is_new = !index;
  if (!index) {
    if (is_secondary_error(process, finding, error_info)) {
      demote_to_note(finding);
      if (!has_unsuppressed_error(process))
        finding.suppressed_by = findings_[process.error_indices.back()].suppressed_by;
    }
    index = findings_.size();
    findings_.push_back(std::move(finding));
  } else if (Finding& existing = findings_[*index]; lacks_use(existing) && !lacks_use(finding)) {
    finding.count += existing.count;
    finding.severity = existing.severity;
    finding.labels = existing.labels;
    existing = std::move(finding);
    is_new = true;
  } else {
    ++existing.count;
  }
  if (findings_[*index].get_symptom() != Kind::kCrash &&
      !std::ranges::contains(process.error_indices, *index)) {
    process.error_indices.push_back(*index);
  }
  if (const std::optional<SitePair> sites = get_site_pair(error_info, occurrence))
    process.finding_by_sites[*sites] = *index;
  if (involves_freed_block(error_info) || (error_info.block && error_info.is<PythonCheckError>()))
    process.reachable_blocks.record_from(heap, *error_info.block, *index);
  if (involves_freed_block(error_info) && error_info.is<UseAfterFreeError>())
    process.latest_block_by_finding[*index] = StaleBlock::read_from(heap, *error_info.block);
  if (const auto* overflow = error_info.get_if<HeapOverflowError>();
      overflow != nullptr && !overflow->reached_neighbors.empty()) {
    const uint64_t start = overflow->reached_neighbors.front().range.start;
    process.latest_block_by_finding[*index] =
        StaleBlock::read_from(heap, {.range = {start, overflow->reached_neighbors.back().range.end() - start},
                                     .contents_address = start});
  }
  return {*index, is_new};
}

std::optional<size_t> FindingRegistry::add_finding(Finding finding) {
  ProcessFindings& process = processes_[finding.process];
  finding.fingerprint = compute_fingerprint(finding);
  apply_suppressions(suppressions_, finding);
  process.is_deadlocked = process.is_deadlocked || finding.get_symptom() == Kind::kDeadlock;
  if (const std::optional<size_t> existing_index = find_duplicate(finding)) {
    ++findings_[*existing_index].count;
    return std::nullopt;
  }
  if (finding.get_symptom() == Kind::kDeadlock && has_earlier_cause(process, finding, nullptr))
    demote_to_note(finding);
  findings_.push_back(std::move(finding));
  return findings_.size() - 1;
}

void FindingRegistry::add_hang(Finding finding, const std::vector<pid_t>& process_ids) {
  if (std::ranges::any_of(process_ids, [&](pid_t process_id) { return is_deadlocked(process_id); })) return;
  if (std::ranges::any_of(process_ids,
                          [&](pid_t process_id) { return has_unsuppressed_error(processes_[process_id]); })) {
    demote_to_note(finding);
  }
  add_finding(std::move(finding));
}

bool FindingRegistry::is_deadlocked(pid_t process_id) const {
  const auto found = processes_.find(process_id);
  return found != processes_.end() && found->second.is_deadlocked;
}

bool FindingRegistry::is_unrecoverable(pid_t process_id) const {
  const auto found = processes_.find(process_id);
  return found != processes_.end() && found->second.is_unrecoverable;
}

}  // namespace whofreed::diagnose
