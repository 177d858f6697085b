#include "diagnose/diagnoses.h"

#include <gmock/gmock.h>

#include <csignal>

#include "sample_errors.h"

namespace whofreed {
namespace {

using diagnose::diagnose_error;
using diagnose::ErrorDescription;
using protocol::InterceptedFunction;
using testing::HasSubstr;
using testing::Not;

TEST(Diagnosis, SummaryNamesThreadsOnlyIfTheirNumbersDiffer) {
  ErrorDescription description = make_use_after_free_description();
  description.free_event->thread = make_thread(2, "closer");
  const Finding finding = diagnose_error(description);
  EXPECT_THAT(finding.summary, HasSubstr("Map::close (job.py:6) in thread 2 \"closer\" had freed"));
  EXPECT_THAT(finding.remedy, HasSubstr("One thread freed"));
  description.use_event->thread = make_thread(2, "renamed");
  EXPECT_THAT(diagnose_error(description).summary, Not(HasSubstr("thread")));
}

TEST(Diagnosis, FreeOperationDependsOnInterceptedFunctionAndNotOnFrameName) {
  ErrorDescription description = make_use_after_free_description();
  const auto get_summary = [&](InterceptedFunction function) {
    description.free_operation.function = function;
    return diagnose_error(description).summary;
  };
  for (const char* frame_name : {"widget_dealloc", "mremap", "dlclose"}) {
    description.free_event->frames.front().function = frame_name;
    EXPECT_THAT(get_summary(InterceptedFunction::kUnnamed),
                testing::EndsWith("block that Map::close (job.py:6) had freed"));
  }
  for (const InterceptedFunction function :
       {InterceptedFunction::kRealloc, InterceptedFunction::kPyMemRealloc,
        InterceptedFunction::kPyObjectRealloc, InterceptedFunction::kMremap})
    EXPECT_THAT(get_summary(function), HasSubstr("had moved by resizing it"));
  EXPECT_THAT(get_summary(InterceptedFunction::kDlclose),
              HasSubstr("library that Map::close (job.py:6) had unloaded"));
}

TEST(Diagnosis, DoubleFreeIsAResizeOnlyIfClassifiedAsOne) {
  ErrorDescription description = make_use_after_free_description();
  description.use_event->frames.front().function = "widget_dealloc";
  description.info.details = diagnose::DoubleFreeError{.is_resize = false};
  EXPECT_EQ(diagnose_error(description).events.at(0).detail, "freed it again");
  description.info.details = diagnose::DoubleFreeError{.is_resize = true};
  EXPECT_EQ(diagnose_error(description).events.at(0).detail, "resized it");
}

TEST(Diagnosis, FinalizerThreadIsRecognizedByNameAndNotByLabel) {
  ErrorDescription description = make_use_after_free_description();
  description.free_event->thread = {.number = 6, .name = ".NET Finalizer", .label = "another thread"};
  EXPECT_THAT(diagnose_error(description).summary, testing::StartsWith("the finalizer thread released"));
  description.free_event->thread = {.number = 6, .label = "thread 6 \".NET Finalizer\""};
  EXPECT_THAT(diagnose_error(description).summary, Not(HasSubstr("the finalizer thread")));
}

TEST(Diagnosis, BlockFreedAtShutdownIsUseAfterShutdownOnlyLaterOrInAnotherThread) {
  ErrorDescription description = make_use_after_free_description();
  description.info.block->context = protocol::context::kFinalizing;
  EXPECT_EQ(diagnose_error(description).kind, Kind::kUseAfterFree);
  description.is_after_shutdown = true;
  EXPECT_EQ(diagnose_error(description).kind, Kind::kUseAfterShutdown);
  description.is_after_shutdown = false;
  description.use_event->thread = make_thread(2);
  EXPECT_EQ(diagnose_error(description).kind, Kind::kUseAfterShutdown);
}

TEST(Diagnosis, AmbiguousBlockMatchAddsHintRemark) {
  ErrorDescription description = make_use_after_free_description();
  description.info.details =
      diagnose::UseAfterFreeError{.detection = diagnose::UseAfterFreeError::Detection::kPointerTag,
                                  .tagged_pointer = diagnose::TaggedPointer{.is_ambiguous = true}};
  const Finding finding = diagnose_error(description);
  EXPECT_THAT(finding.remarks, testing::ElementsAre(HasSubstr("Hint")));
  EXPECT_TRUE(finding.partial);
}

TEST(Diagnosis, ObjectWithEmptyTypeNameIsCalledAnObject) {
  ErrorDescription description = make_use_after_free_description();
  description.info.object = target::PythonObject{};
  EXPECT_THAT(diagnose_error(description).summary, HasSubstr("read an object that"));
}

TEST(Diagnosis, DistinguishesNullDereferenceFromStackOverflow) {
  const auto get_summary = [](uint64_t fault_address) {
    protocol::Signal signal{.number = SIGSEGV, .code = SEGV_MAPERR, .address = fault_address};
    signal.registers.values[arch::kStackPointer] = 0x7000'0000;
    return diagnose_error({.info = {diagnose::CrashError{signal, arch::MemoryAccess{}}},
                           .use_event = make_use_after_free_description().use_event})
        .summary;
  };
  EXPECT_THAT(get_summary(8), HasSubstr("read through a null pointer (SIGSEGV)"));
  EXPECT_THAT(get_summary(0x6fff'fff8), HasSubstr("overflowed the stack"));
}

}  // namespace
}  // namespace whofreed
