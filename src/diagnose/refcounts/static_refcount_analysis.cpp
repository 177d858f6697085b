#include "diagnose/refcounts/static_refcount_analysis.h"

#include <algorithm>
#include <format>
#include <map>
#include <tuple>

#include "diagnose/refcounts/refcount_history.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

constexpr size_t kMaxShownDeltas = 8;

struct StaticRefcountDelta {
  int64_t net_change = 0;
  uint64_t last_sequence_number = 0;
  const SymbolizedRefcountDelta* representative = nullptr;  // most negative; prefers extension stacks

  [[nodiscard]] bool is_released_by_extension() const {
    return representative->change < 0 && !is_runtime_internal(representative->event);
  }
};

// Unlike the analysis of a heap object, this includes the interpreter's changes: when a function returns a
// borrowed reference as if it were new, the interpreter performs the unbalanced decref.
std::vector<StaticRefcountDelta> aggregate_by_location(
    const std::vector<SymbolizedRefcountDelta>& stack_deltas) {
  const auto get_rank = [](const SymbolizedRefcountDelta& stack_delta) {
    return std::tuple(!is_runtime_internal(stack_delta.event), -stack_delta.change);
  };
  std::map<std::string, StaticRefcountDelta> deltas_by_location;
  for (const SymbolizedRefcountDelta& stack_delta : stack_deltas) {
    StaticRefcountDelta& location_delta = deltas_by_location[compute_location_key(stack_delta.event)];
    location_delta.net_change += stack_delta.change;
    location_delta.last_sequence_number =
        std::max(location_delta.last_sequence_number, stack_delta.last_sequence_number);
    if (location_delta.representative == nullptr ||
        get_rank(stack_delta) > get_rank(*location_delta.representative))
      location_delta.representative = &stack_delta;
  }
  std::vector<StaticRefcountDelta> location_deltas;
  for (const auto& [location_key, location_delta] : deltas_by_location) {
    if (location_delta.net_change != 0) location_deltas.push_back(location_delta);
  }
  std::ranges::stable_sort(location_deltas, std::greater(), [](const StaticRefcountDelta& location_delta) {
    return std::abs(location_delta.net_change);
  });
  return location_deltas;
}

// One line may release the references that another line stored, so each positive delta cancels the negative
// delta of equal size that follows it soonest. One negative delta always remains, because the unbalanced
// decrefs equal the valid references that they consumed.
std::vector<StaticRefcountDelta> find_unmatched_deltas(
    const std::vector<StaticRefcountDelta>& location_deltas) {
  std::vector<StaticRefcountDelta> negative_deltas = location_deltas;
  std::erase_if(negative_deltas,
                [](const StaticRefcountDelta& location_delta) { return location_delta.net_change > 0; });
  for (const StaticRefcountDelta& positive_delta : location_deltas) {
    const auto compute_match_cost = [&](const StaticRefcountDelta& negative_delta) {
      return std::tuple(std::abs(negative_delta.net_change + positive_delta.net_change) >
                            1 + (positive_delta.net_change / 100),
                        negative_delta.is_released_by_extension(),
                        negative_delta.last_sequence_number - positive_delta.last_sequence_number);
    };
    const auto best_match = std::ranges::min_element(negative_deltas, {}, compute_match_cost);
    if (positive_delta.net_change > 0 && negative_deltas.size() > 1 &&
        !std::get<0>(compute_match_cost(*best_match)))
      negative_deltas.erase(best_match);
  }
  return negative_deltas;
}

}  // namespace

void add_underflow_analysis(Finding& finding, const std::vector<SymbolizedRefcountDelta>& stack_deltas,
                            uint64_t total_change_count) {
  const std::vector<StaticRefcountDelta> location_deltas = aggregate_by_location(stack_deltas);
  for (size_t i = 0; i < location_deltas.size() && i < kMaxShownDeltas; ++i) {
    finding.events.push_back(location_deltas[i].representative->event);
    finding.events.back().detail = std::format("{:+} net", location_deltas[i].net_change);
  }
  // Unbalanced decrefs continue until the underflow, unlike the release of references created by an import.
  std::vector<StaticRefcountDelta> candidates = find_unmatched_deltas(location_deltas);
  const auto is_recent = [&](const StaticRefcountDelta& location_delta) {
    return location_delta.last_sequence_number >= total_change_count - (total_change_count / 4);
  };
  if (finding.find_event(Role::kUsed) != nullptr) std::ranges::stable_partition(candidates, is_recent);
  if (candidates.empty()) return;
  const StaticRefcountDelta& best_candidate = candidates.front();
  Event culprit = best_candidate.representative->event;
  culprit.role = Role::kCulprit;
  culprit.detail = std::format("released it {} times too often", -best_candidate.net_change);
  finding.summary = std::format("{} released references that were never acquired; then {}",
                                describe_site(culprit), finding.summary);
  finding.remedy =
      best_candidate.is_released_by_extension()
          ? "Acquire a reference there with Py_INCREF before releasing the object, or remove the release."
          : "A native function that this line calls returns or stores the object without a reference. It "
            "needs a Py_INCREF, or a macro such as Py_RETURN_NONE.";
  if (candidates.size() > 1 && is_recent(candidates[1]) &&
      2 * candidates[1].net_change < best_candidate.net_change)
    finding.remarks.emplace_back("Hint only: another location released about as many references.");
  finding.events.insert(finding.events.begin(), std::move(culprit));
}

}  // namespace whofreed::diagnose
