#include "diagnose/refcounts/unbalanced_releases.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "finding/frame_search.h"

namespace whofreed::diagnose {
namespace {

// The net changes at one Python line, or in one function of an embedding program.
struct LocationBalance {
  int native_change = 0;
  int interpreter_change = 0;
  UnbalancedRelease last_release;
  int spare_count_at_release = 0;
  int returnable_count_at_release = 0;
};

// Returns whether `event` is in Python code that native code called, and to which it may return a reference.
bool is_under_native_caller(const Event& event) {
  return std::ranges::any_of(event.frames, [](const Frame& frame) {
    return frame.language == Language::kNative && frame.origin != Origin::kRuntime;
  });
}

// Returns whether the use shows that a counted reference outlived the object, as opposed to a plain pointer.
bool is_counted_reference_lost(const Finding& finding) {
  const Event* use_event = finding.find_event(Role::kUsed);
  return finding.kind == Kind::kOverRelease || (use_event != nullptr && is_runtime_internal(*use_event));
}

// Replays a history. The interpreter's own changes are assumed correct.
class HistoryReplay {
 public:
  explicit HistoryReplay(const Event* allocation_event) {
    if (allocation_event == nullptr) return;
    allocation_key_ = compute_location_key(*allocation_event);
    is_allocation_native_ = is_under_native_caller(*allocation_event);
    interpreter_change_ = is_runtime_internal(*allocation_event) ? 1 : 0;
  }

  void apply_event(const SymbolizedRefcountEvent& entry) {
    if (entry.change > 0 && entry.event.count == 1) return;  // initializes the allocation's reference
    if (is_runtime_internal(entry.event)) {
      balances_[compute_location_key(entry.event)].interpreter_change += entry.change;
      interpreter_change_ += entry.change;
      if (is_under_native_caller(entry.event)) callback_change_ += entry.change;
      return;
    }
    if (entry.change < 0 && entry.occurs_in_normal_lifetime) {
      ++normal_release_count_;
      return;
    }
    const bool is_from_referrer = entry.change < 0 && entry.referrer_allocation;
    const Event& event = is_from_referrer ? *entry.referrer_allocation : entry.event;
    LocationBalance& balance = balances_[compute_location_key(event)];
    if (entry.change < 0) {
      if (is_from_referrer || !balance.last_release.is_from_referrer)
        balance.last_release = {&event, is_from_referrer};
      balance.spare_count_at_release = count_spare_references(balance);
      balance.returnable_count_at_release = std::max(0, callback_change_ + (is_allocation_native_ ? 1 : 0));
    }
    balance.native_change += entry.change;
  }

  // The allocation's reference, and those that a callback acquired, are usually passed on without a trace.
  // They may explain a release, unless several referrers from one site made it. If a counted reference was
  // lost, it suffices that the release is repeated, or absent from the lifetimes of the site's other objects.
  [[nodiscard]] std::vector<UnbalancedRelease> get_releases(bool is_reference_lost,
                                                            bool has_other_lifetimes) const {
    std::vector<UnbalancedRelease> releases;
    for (const auto& [key, balance] : balances_) {
      const bool is_allocation = key == allocation_key_;
      UnbalancedRelease release = balance.last_release;
      release.deficit = -balance.native_change - (is_allocation ? 1 : 0);
      if (release.deficit <= 0) continue;
      const bool is_repeated = release.deficit > 1;
      const bool is_suspicious =
          is_reference_lost ? is_repeated || has_other_lifetimes : is_repeated && release.is_from_referrer;
      release.is_proven = release.deficit > balance.spare_count_at_release +
                                                (is_suspicious ? 0 : balance.returnable_count_at_release);
      releases.push_back(release);
    }
    return releases;
  }

 private:
  // Counts the references that native code acquired outside `excluded` and still has. One was returned
  // to the interpreter if that released it at the same location, and has released more than it acquired.
  [[nodiscard]] int count_spare_references(const LocationBalance& excluded) const {
    int acquired_count = 0;
    int returned_count = 0;
    for (const LocationBalance& balance : balances_ | std::views::values) {
      if (&balance == &excluded || balance.native_change <= 0) continue;
      acquired_count += balance.native_change;
      returned_count += std::clamp(-balance.interpreter_change, 0, balance.native_change);
    }
    returned_count = std::clamp(-interpreter_change_, 0, returned_count);
    return std::max(0, acquired_count - returned_count - normal_release_count_);
  }

  std::map<std::string, LocationBalance> balances_;
  std::optional<std::string> allocation_key_;
  bool is_allocation_native_ = true;
  int interpreter_change_ = 0;
  int callback_change_ = 0;  // the part of `interpreter_change_` that was made under a native caller
  int normal_release_count_ = 0;
};

}  // namespace

std::vector<UnbalancedRelease> find_unbalanced_releases(const Finding& finding,
                                                        const std::vector<SymbolizedRefcountEvent>& history) {
  HistoryReplay replay(finding.find_event(Role::kAllocated));
  for (const SymbolizedRefcountEvent& entry : history) replay.apply_event(entry);
  std::vector<UnbalancedRelease> releases =
      replay.get_releases(is_counted_reference_lost(finding),
                          std::ranges::any_of(history, &SymbolizedRefcountEvent::occurs_in_normal_lifetime));
  std::ranges::stable_sort(releases, std::greater(), [](const UnbalancedRelease& release) {
    return std::pair(release.is_proven, release.deficit);
  });
  return releases;
}

}  // namespace whofreed::diagnose
