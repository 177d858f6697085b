#include "finding/json.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "sample_errors.h"

namespace whofreed {
namespace {

TEST(ReportJson, RoundTripsThroughJsonAndRejectsTruncatedInput) {
  const std::string serialized = to_json({.mode = Mode::kExact,
                                          .outcome = {.signal = 9},
                                          .coverage = {2, {"a coverage gap"}},
                                          .findings = {make_use_after_free_finding()}});
  EXPECT_EQ(to_json(report_from_json(serialized)), serialized);
  EXPECT_ANY_THROW(report_from_json(serialized.substr(0, serialized.size() / 2)));
}

TEST(ReportJson, ReplacesInvalidUtf8) {
  const Finding finding{.events = {make_event(Role::kUsed, "memcpy", "name\x1b[2J\n\xc2\x9b\xff{}", 7)}};
  const auto json = nlohmann::json::parse(to_json({.findings = {finding}}));
  EXPECT_EQ(json["findings"][0]["events"][0]["frames"][1]["function"], "name\x1b[2J\n\u009b\ufffd{}");
}

TEST(ReportJson, PreservesThreadNumbers) {
  const Report report =
      report_from_json(to_json({.threads = {{.thread = make_thread(5), .waits_for = make_thread(7)}}}));
  EXPECT_EQ(report.threads.at(0).thread.number, 5);
  EXPECT_EQ(report.threads.at(0).waits_for.value().number, 7);
}

TEST(ReportJson, InfersThreadNumbersFromLabelsWithoutSavingThem) {
  auto json = nlohmann::json::parse(to_json({}));
  json["threads"] = nlohmann::json::parse(R"([
    {"role": "blocked", "thread": "the main thread", "thread_id": 90, "waits_for": "thread 91 \"io\"", "truncated": false, "frames": []},
    {"role": "blocked", "thread": "thread 91 \"io\"", "thread_id": 91, "waits_for": "the main thread", "truncated": false, "frames": []},
    {"role": "blocked", "thread": "thread 23", "thread_id": 2, "waits_for": "an absent thread", "truncated": false, "frames": []}])");
  const Report report = report_from_json(json.dump());
  const std::vector<Event>& events = report.threads;
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[0].waits_for, events[1].thread);
  EXPECT_EQ(events[1].waits_for, events[0].thread);
  EXPECT_NE(events[0].thread, events[2].thread);
  EXPECT_EQ(std::ranges::count(events, events[2].waits_for.value(), &Event::thread), 0);
  EXPECT_EQ(events[1].thread.number, 91);
  EXPECT_NE(events[2].thread.number, 2);
  EXPECT_EQ(nlohmann::json::parse(to_json(report)), json);
}

}  // namespace
}  // namespace whofreed
