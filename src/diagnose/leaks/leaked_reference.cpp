#include "diagnose/leaks/leaked_reference.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "diagnose/refcounts/refcount_history.h"
#include "finding/frame_search.h"
#include "runtimes/cpython/paths.h"
#include "target/event_builder.h"

namespace whofreed::diagnose {
namespace {

using RefcountHistory = std::vector<protocol::RefcountEvent>;

// The changes that one call into native code made, over all of its executions.
struct CallBalance {
  int64_t net_change = 0;
  std::vector<Event> unpaired_increments;
};

// Returns an empty key for the interpreter's own changes, which are assumed correct. A managed location is
// one instruction, so it tells the calls of one line apart.
std::string compute_call_key(protocol::CallSiteInfo call_site, const Event& event) {
  if (is_runtime_internal(event)) return {};
  return call_site.get_managed_location_id() != 0 ? std::to_string(call_site.get_managed_location_id())
                                                  : "native " + compute_location_key(event);
}

class HistoryAnalyzer {
 public:
  explicit HistoryAnalyzer(target::Process& process) : process_(process) {
    for (const protocol::RefcountEvent& event : process.get_heap().read_refcount_events()) {
      RefcountHistory& history = histories_[event.block];
      // Only the latest uninterrupted sequence of changes can be summed.
      if (!history.empty() && history.back().refcount != event.refcount - event.delta) history.clear();
      history.push_back(event);
      if (event.refcount == 0) deallocated_histories_.push_back(std::exchange(history, {}));
    }
  }

  std::optional<LeakedReference> analyze_object(const target::LeakedObject& object) {
    const RefcountHistory& history = histories_[object.block_address];
    const std::optional<target::Block> block = process_.get_heap().find_block(object.block_address);
    const int64_t initial_refcount = history.empty() ? 1 : history.front().refcount - history.front().delta;
    const bool has_log_wrapped =
        process_.get_heap().get_header().refcount_event_count > protocol::kRefcountEventCapacity;
    if (!block || (history.empty() && has_log_wrapped) ||
        std::cmp_not_equal(history.empty() ? 1 : history.back().refcount, object.refcount))
      return std::nullopt;
    // If the history is incomplete, the references from before its start may be the leaked ones.
    const int64_t excess_count =
        int64_t{object.refcount} - object.referrer_count - (initial_refcount == 1 ? 0 : initial_refcount);
    std::map<std::string, CallBalance> balances = compute_balances(history);
    if (initial_refcount == 1) add_first_reference(block->allocation_site, history, balances);
    std::vector<std::pair<std::string, CallBalance>> calls(balances.begin(), balances.end());
    int64_t native_change = 0;
    for (const auto& [key, balance] : calls) native_change += balance.net_change;
    std::erase_if(calls, [](const auto& call) { return call.second.net_change <= 0; });
    if (calls.size() > 1) erase_harmless_calls(calls);
    std::ranges::stable_sort(calls, std::greater(), [](const auto& call) { return call.second.net_change; });

    LeakedReference result;
    int64_t other_calls_change = 0;
    for (const auto& [key, balance] : calls) {
      if (!result.acquisitions.empty()) other_calls_change += balance.net_change;
      result.acquisitions.push_back(balance.unpaired_increments.back());
    }
    result.is_proven = !calls.empty() && other_calls_change < excess_count && native_change >= excess_count;
    return result;
  }

 private:
  struct SymbolizedSite {
    Event event;
    std::string call_key;
  };

  const SymbolizedSite& symbolize_site(protocol::CallSiteInfo call_site) {
    const auto [entry, is_new] = sites_by_stack_.try_emplace(call_site.get_stack_key());
    SymbolizedSite& site = entry->second;
    if (!is_new) return site;
    site.event = target::make_recorded_event(process_, Role::kRefcount, call_site);
    site.call_key = compute_call_key(call_site, site.event);
    return site;
  }

  // Native code that creates an object owns its first reference, unless the interpreter is the next to use
  // the object: then the reference was returned or stored.
  void add_first_reference(protocol::CallSiteInfo allocation_site, const RefcountHistory& history,
                           std::map<std::string, CallBalance>& balances) {
    Event creation = target::make_recorded_event(process_, Role::kAllocated, allocation_site);
    const std::string call_key = compute_call_key(allocation_site, creation);
    if (call_key.empty()) return;
    const auto next_use = std::ranges::find_if(history, [&](const protocol::RefcountEvent& change) {
      return symbolize_site(change.call_site).call_key != call_key;
    });
    CallBalance& balance = balances[call_key];
    if (next_use == history.end() || !symbolize_site(next_use->call_site).call_key.empty())
      ++balance.net_change;
    // A function of the interpreter, such as PyList_Append, takes a reference for its container.
    const auto is_taken_by_interpreter = [](const Event& increment) {
      return cpython::is_interpreter_module(increment.frames.front().module);
    };
    if (!std::ranges::all_of(balance.unpaired_increments, is_taken_by_interpreter)) return;
    creation.role = Role::kRefcount;
    creation.detail = "+1 to 1";
    creation.count = 1;
    balance.unpaired_increments = {std::move(creation)};
  }

  std::map<std::string, CallBalance> compute_balances(const RefcountHistory& history) {
    constexpr size_t kMaxUnpairedIncrements = 16;
    std::map<std::string, CallBalance> balances;
    for (const protocol::RefcountEvent& change : history) {
      const SymbolizedSite& site = symbolize_site(change.call_site);
      if (site.call_key.empty()) continue;
      CallBalance& balance = balances[site.call_key];
      balance.net_change += change.delta;
      const auto unpaired_count =
          static_cast<size_t>(std::clamp<int64_t>(balance.net_change, 0, kMaxUnpairedIncrements));
      if (unpaired_count > balance.unpaired_increments.size()) {
        Event& event = balance.unpaired_increments.emplace_back(site.event);
        event.detail = std::format("+1 to {}", change.refcount);
        event.count = change.refcount;
      }
      balance.unpaired_increments.resize(unpaired_count);
    }
    return balances;
  }

  // A call that also kept a reference to an object that was later deallocated has handed that reference on.
  void erase_harmless_calls(std::vector<std::pair<std::string, CallBalance>>& calls) {
    constexpr size_t kMaxComparedHistories = 64;
    for (const RefcountHistory& history : deallocated_histories_ | std::views::take(kMaxComparedHistories)) {
      const std::map<std::string, CallBalance> balances = compute_balances(history);
      std::erase_if(calls, [&](const auto& call) {
        const auto balance = balances.find(call.first);
        return balance != balances.end() && balance->second.net_change >= call.second.net_change;
      });
    }
  }

  target::Process& process_;
  std::map<uint64_t, RefcountHistory> histories_;
  std::vector<RefcountHistory> deallocated_histories_;
  std::map<uint64_t, SymbolizedSite> sites_by_stack_;
};

}  // namespace

std::optional<LeakedReference> find_leaked_reference(target::Process& process,
                                                     std::span<const target::LeakedObject> objects) {
  constexpr size_t kMaxAnalyzedObjects = 16;
  if (std::ranges::none_of(objects, &target::LeakedObject::has_watchpoint)) return std::nullopt;
  HistoryAnalyzer analyzer(process);
  std::optional<LeakedReference> result;
  size_t analyzed_count = 0;
  // The log is a ring buffer, so the last objects have the most complete histories.
  for (const target::LeakedObject& object : objects | std::views::reverse) {
    std::optional<LeakedReference> reference =
        object.has_watchpoint ? analyzer.analyze_object(object) : std::nullopt;
    if (!reference) continue;
    result = std::move(reference);
    if (result->is_proven || ++analyzed_count == kMaxAnalyzedObjects) break;
  }
  return result;
}

}  // namespace whofreed::diagnose
