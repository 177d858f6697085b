#include "diagnose/refcounts/refcount_history.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "diagnose/refcounts/unbalanced_releases.h"
#include "finding/fingerprint.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "text/join.h"

namespace whofreed::diagnose {
namespace {

constexpr size_t kMaxShownRefcountEvents = 24;
constexpr size_t kMaxShownCandidates = 6;

// A decref cancels the latest unpaired incref if both have the same thread and user source line.
std::vector<const SymbolizedRefcountEvent*> find_unpaired_events(
    const std::vector<SymbolizedRefcountEvent>& history) {
  const auto compute_pairing_key = [](const SymbolizedRefcountEvent& entry) {
    const Frame* frame = find_innermost_user_frame(entry.event);
    return std::pair(entry.event.thread.number,
                     frame != nullptr ? format_source_location(*frame) : compute_location_key(entry.event));
  };
  std::vector<const SymbolizedRefcountEvent*> unpaired_events;
  for (const SymbolizedRefcountEvent& entry : history) {
    const bool cancels_previous = entry.change < 0 && &entry != &history.back() && !unpaired_events.empty() &&
                                  unpaired_events.back()->change > 0 &&
                                  compute_pairing_key(*unpaired_events.back()) == compute_pairing_key(entry);
    cancels_previous ? unpaired_events.pop_back() : unpaired_events.push_back(&entry);
  }
  return unpaired_events;
}

void add_culprit(Finding& finding, const std::vector<UnbalancedRelease>& releases) {
  if (releases.empty()) return;
  const UnbalancedRelease& release = releases.front();
  if (!release.is_proven) {
    // Without other evidence of an over-release, the likelier bug is a pointer that holds no reference.
    if (finding.kind != Kind::kOverRelease) return;
    const auto describe_release = [](const UnbalancedRelease& candidate) {
      return describe_site(*candidate.event);
    };
    finding.remarks.push_back(std::format(
        "Hint only: the history proves no culprit. These released references that were acquired elsewhere: "
        "{}.",
        join_strings(
            releases | std::views::take(kMaxShownCandidates) | std::views::transform(describe_release),
            ", ")));
    return;
  }
  Event culprit = *release.event;
  culprit.role = Role::kCulprit;
  culprit.count.reset();
  culprit.detail = release.is_from_referrer ? "created an object that references it" : "released it";
  finding.kind = Kind::kOverRelease;
  finding.summary =
      std::format("{} {}released a reference that it did not own; then {}", describe_site(culprit),
                  release.is_from_referrer ? "created an object that " : "", finding.summary);
  finding.remedy =
      "Acquire a reference with Py_INCREF before storing the object or passing it to a function that steals "
      "it, or remove the release.";
  if (releases.size() > 1 && releases[1].is_proven)
    finding.remarks.emplace_back("Other code also released more references than it acquired.");
  finding.events.insert(finding.events.begin(), std::move(culprit));
}

}  // namespace

std::string compute_location_key(const Event& event) {
  if (std::string signature = compute_managed_signature(event); !signature.empty()) return signature;
  const Frame* responsible_frame = find_responsible_frame(event);
  return responsible_frame == nullptr ? "" : format_frame_name(*responsible_frame);
}

void add_refcount_history(Finding& finding, const std::vector<SymbolizedRefcountEvent>& history) {
  if (finding.find_event(Role::kCulprit) == nullptr)
    add_culprit(finding, find_unbalanced_releases(finding, history));
  const std::vector<const SymbolizedRefcountEvent*> shown_events = find_unpaired_events(history);
  const size_t skipped_count = shown_events.size() - std::min(shown_events.size(), kMaxShownRefcountEvents);
  for (size_t i = skipped_count; i < shown_events.size(); ++i)
    finding.events.push_back(shown_events[i]->event);
  if (const size_t omitted_count = history.size() - shown_events.size() + skipped_count; omitted_count != 0) {
    finding.remarks.push_back(
        std::format("{} more reference count changes, balanced or earlier, are not shown.", omitted_count));
  }
}

}  // namespace whofreed::diagnose
