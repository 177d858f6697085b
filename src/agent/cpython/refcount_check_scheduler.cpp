#include "agent/cpython/refcount_check_scheduler.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "agent/cpython/gc_tracked_objects.h"
#include "agent/cpython/lifecycle.h"
#include "agent/cpython/premature_clear_check.h"
#include "agent/cpython/refcount_check.h"
#include "agent/cpython/traverse_attribution.h"
#include "agent/thread/thread_state.h"
#include "protocol/time_budget.h"

namespace whofreed::agent::cpython::refcount_check {
namespace {

using protocol::TimeBudget;

// Each kind of check may take 1 / `time_divisor` of the elapsed time. Checks of all objects may take
// `reserve_ns` more.
struct Limits {
  int64_t time_divisor;
  int64_t reserve_ns;
};
constexpr Limits kDefaultLimits{100, 8'000'000};
constexpr Limits kExactLimits{10, 3'000'000'000};
// Young collections are too frequent to check each one, and only full collections may use the reserve.
constexpr int64_t kYoungIntervalNs = 3'000'000'000;
constexpr int64_t kYoungScanBurstNs = 12'000'000;
constexpr int64_t kYoungCheckBurstNs = 3'000'000;
// In effect unlimited, because one check of a large heap can take seconds.
constexpr int64_t kFullCheckBurstNs = 3'600'000'000'000;

struct Schedule {
  bool has_generation_lists = false;
  TimeBudget full_check_budget{{kDefaultLimits.time_divisor, kFullCheckBurstNs}};
  TimeBudget young_scan_budget{{kDefaultLimits.time_divisor, kYoungScanBurstNs}};
  TimeBudget young_check_budget{{kDefaultLimits.time_divisor, kYoungCheckBurstNs}};
  std::atomic<bool> is_young_check_scheduled = false;
  int64_t last_check_time_ns = 0;
  int64_t last_check_duration_ns = 0;
};
constinit Schedule schedule;

const Limits& get_limits() { return process.settings.exact != 0 ? kExactLimits : kDefaultLimits; }

bool can_check() { return schedule.has_generation_lists && process.is_supervised; }

void check_all_objects(bool is_before_collection) {
  if (!can_check()) return;
  const TimeBudget::ScopedTimer timer(schedule.full_check_budget, CLOCK_THREAD_CPUTIME_ID);
  check_objects(TrackedObjects(TrackedObjects::kAll).get_objects(), is_before_collection);
  schedule.last_check_time_ns = read_clock_ns();
  schedule.last_check_duration_ns = timer.get_elapsed_ns();
}

// A young weak reference is the only object that an old object comes to point to without being modified.
// Returns such a target if its tp_traverse visits the weak reference, so that the check includes it, or 0.
Object find_target_visiting_weakref(std::span<const Object> young_objects) {
  const uintptr_t weakref_type = api::weakref_type.get_address();
  for (const Object object : young_objects) {
    if (get_object_reader().get_type(object) != weakref_type) continue;
    const Object target = arch::safe_load(object + interpreter.layout->object.weakref_target);
    const uintptr_t type = get_object_reader().get_type(target);
    if (get_object_reader().get_refcount(target) <= 0 || !get_object_reader().has_flag(type, kHaveGcFlag) ||
        get_object_reader().has_flag(type, kTypeSubclassFlag) ||
        traverse_attribution::find_traverse_function(target) == 0) {
      continue;
    }
    bool visits_weakref = false;
    traverse_object(target, [&](Object referent) {
      visits_weakref = referent == object;
      return !visits_weakref;
    });
    if (visits_weakref) return target;
  }
  return 0;
}

bool has_extension_traverse(Object object) {
  const uintptr_t function = traverse_attribution::find_traverse_function(object);
  return function != 0 && !interpreter.address_range.contains(function);
}

// Scanning the young objects for weak references is cheap and frequent. Their visits are counted only if the
// scan finds a target or young_check_budget allows it.
int check_young_objects(void* /*unused*/) {
  schedule.is_young_check_scheduled = false;
  if (phase != Phase::kRunning || get_current_context() != 0) return 0;
  std::optional<TimeBudget::ScopedTimer> timer(std::in_place, schedule.young_scan_budget,
                                               CLOCK_THREAD_CPUTIME_ID);
  TrackedObjects young_objects(TrackedObjects::kYoung);
  const Object target = find_target_visiting_weakref(young_objects.get_objects());
  if (target == 0 && !schedule.young_check_budget.is_available()) return 0;
  // An extension's tp_traverse may apply work that another thread deferred. Outside a collection, that would
  // hide the crash that it causes inside one.
  if (is_multithreaded) young_objects.remove_objects_if(has_extension_traverse);
  if (target == 0) {
    timer.emplace(schedule.young_check_budget, CLOCK_THREAD_CPUTIME_ID);
  } else if (!std::ranges::contains(young_objects.get_objects(), target)) {
    young_objects.add_object(target);
  }
  check_objects(young_objects.get_objects(), false);
  return 0;
}

}  // namespace

void initialize() {
  schedule.has_generation_lists =
      !interpreter.layout->free_threaded && TrackedObjects::find_generation_lists();
  schedule.is_young_check_scheduled = false;  // an earlier interpreter may have dropped the pending call
  traverse_attribution::initialize();
  schedule.full_check_budget.reset(get_limits().time_divisor, get_limits().reserve_ns);
  schedule.young_scan_budget.reset(get_limits().time_divisor, kYoungScanBurstNs);
  schedule.young_check_budget.reset(get_limits().time_divisor, kYoungCheckBurstNs);
  schedule.last_check_time_ns = read_clock_ns();
}

void on_new_code_location() {
  // Only the main thread runs pending calls, and other threads slow down while one is queued.
  if (current_thread_state->number != 1 || phase != Phase::kRunning || !can_check() ||
      !schedule.young_scan_budget.is_available() || schedule.is_young_check_scheduled.exchange(true))
    return;
  if (!schedule_at_safe_point(check_young_objects)) schedule.is_young_check_scheduled = false;
}

bool should_check(bool (*is_full_collection)(Object collection_info), Object collection_info) {
  if (schedule.full_check_budget.is_available(get_limits().reserve_ns + schedule.last_check_duration_ns) &&
      read_clock_ns() - schedule.last_check_time_ns > kYoungIntervalNs)
    return true;
  return schedule.full_check_budget.is_available() && is_full_collection(collection_info);
}

void on_collection_start() { check_all_objects(true); }
void on_collection_end() { premature_clear_check::check_survivors(); }
void on_shutdown() { check_all_objects(false); }

}  // namespace whofreed::agent::cpython::refcount_check
