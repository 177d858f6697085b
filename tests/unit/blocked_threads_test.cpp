// Tests the diagnoses of blocked threads.
#include <gmock/gmock.h>

#include "diagnose/diagnoses.h"
#include "diagnose/kinds/deadlock.h"
#include "diagnose/waits/callback_context.h"
#include "sample_errors.h"

namespace whofreed {
namespace {

using diagnose::CallbackContext;
using diagnose::ThreadActivity;
using diagnose::ThreadDescription;
using diagnose::WaitType;
using testing::ElementsAre;
using testing::HasSubstr;

ThreadDescription make_blocked_thread(int number, ThreadActivity activity,
                                      const std::string& function = "acquire") {
  Event event = make_event(Role::kBlocked, "futex", function, 7);
  event.thread = make_thread(number);
  return {event, std::move(activity)};
}

TEST(ThreadActivity, FormatsOwnersAndInterpreterState) {
  EXPECT_EQ(format_activity(ThreadActivity{{WaitType::kMutex}, {std::nullopt}}),
            "waits for a mutex that it itself holds");
  EXPECT_EQ(format_activity(ThreadActivity{{WaitType::kGil}, {make_thread(2)}}),
            "waits for the GIL, which thread 2 holds");
  EXPECT_EQ(format_activity(ThreadActivity{{WaitType::kRwlockReaders}, {make_thread(2), make_thread(3)}}),
            "waits for a read-write lock that thread 2, like thread 3 holds for reading");
  EXPECT_EQ(
      format_activity(ThreadActivity{.reason = {WaitType::kPythonLock},
                                     .owners = {make_thread(2)},
                                     .is_owner_confirmed = false,
                                     .holds_gil = true,
                                     .is_collecting = true}),
      "holds the GIL and waits for a Python lock that thread 2 acquired last, during a garbage collection");
}

TEST(CallbackContext, DependsOnStackAndActivityAndNotOnDetailText) {
  ThreadDescription thread = make_blocked_thread(2, {});
  thread.event.detail = "waits for a mutex, during a garbage collection";
  EXPECT_EQ(find_callback_context(thread), CallbackContext::kNone);
  EXPECT_EQ(find_callback_context(make_blocked_thread(2, {.is_collecting = true})),
            CallbackContext::kGarbageCollection);
  EXPECT_EQ(find_callback_context(make_blocked_thread(2, {.is_collecting = true}, "__del__")),
            CallbackContext::kFinalizer);
  EXPECT_EQ(find_callback_context(make_blocked_thread(2, {}, "PyGILState_Ensure")),
            CallbackContext::kNativeCallback);
}

TEST(DeadlockDiagnosis, LinksCycleAndAttributesItToFinalizer) {
  const std::array chain{
      make_blocked_thread(
          2, {.reason = {WaitType::kMutex}, .owners = {make_thread(3)}, .is_collecting = true}, "__del__"),
      make_blocked_thread(3, {{WaitType::kMutex}, {make_thread(2)}})};
  const Finding finding = diagnose::diagnose_deadlock(chain, true, {});
  EXPECT_EQ(finding.events.at(0).waits_for, make_thread(3));
  EXPECT_EQ(finding.events.at(1).waits_for, make_thread(2));
  EXPECT_THAT(finding.remarks,
              ElementsAre("The wait of thread 2 began in a finalizer, during a garbage collection."));
  EXPECT_THAT(finding.remedy, HasSubstr("A finalizer can run"));
}

TEST(DeadlockDiagnosis, NativeCallbackIsNotTreatedAsFinalizer) {
  const std::array chain{make_blocked_thread(2, {{WaitType::kMutex}, {std::nullopt}}, "PyGILState_Ensure")};
  EXPECT_THAT(diagnose::diagnose_deadlock(chain, true, {}).remedy, HasSubstr("cannot be acquired twice"));
}

TEST(HangDiagnosis, GroupsThreadsByStackAndActivity) {
  const ThreadActivity join{{WaitType::kJoin}, {make_thread(9, "a;b")}};
  const Finding finding =
      diagnose::diagnose_hang({make_blocked_thread(2, join), make_blocked_thread(3, {{WaitType::kSleep}}),
                               make_blocked_thread(4, join)},
                              0, 5);
  ASSERT_EQ(finding.events.size(), 2);
  EXPECT_THAT(finding.events[0].detail, HasSubstr("1 more with the same stack"));
  EXPECT_THAT(finding.summary, testing::EndsWith("where it waits for thread 9 \"a;b\" to exit"));
}

TEST(HangDiagnosis, SummaryOmitsUnknownActivity) {
  EXPECT_THAT(diagnose::diagnose_hang({make_blocked_thread(2, {}), make_blocked_thread(3, {})}, 0, 5).summary,
              testing::EndsWith("with thread 2 in acquire (job.py:7)"));
}

}  // namespace
}  // namespace whofreed
