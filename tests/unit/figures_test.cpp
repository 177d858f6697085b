#include "report/figures.h"

#include <gmock/gmock.h>

namespace whofreed {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Timeline, AssignsLanesByThreadNumber) {
  Finding finding{.events = {{.role = Role::kFreed, .thread = {.number = 2, .label = "worker"}},
                             {.role = Role::kUsed, .thread = {.number = 3, .label = "worker"}}}};
  EXPECT_THAT(report::render_timeline(finding, ""), HasSubstr(R"(viewBox="0 0 900 136")"));
  finding.events.back().thread = {.number = 2, .label = "renamed worker"};
  EXPECT_THAT(report::render_timeline(finding, ""), HasSubstr(R"(viewBox="0 0 900 68")"));
}

TEST(WaitForGraph, LinksThreadsByNumber) {
  Finding finding{
      .kind = Kind::kDeadlock,
      .events = {{.role = Role::kBlocked, .thread = make_thread(2), .waits_for = make_thread(3, "renamed")},
                 {.role = Role::kBlocked, .thread = make_thread(3)}}};
  EXPECT_THAT(report::render_wait_for_graph(finding), HasSubstr(R"(class="arrow")"));
  finding.events.front().waits_for->number = 4;
  EXPECT_THAT(report::render_wait_for_graph(finding), Not(HasSubstr(R"(class="arrow")")));
}

}  // namespace
}  // namespace whofreed
