#include <gmock/gmock.h>

#include "report/text.h"
#include "sample_errors.h"

namespace whofreed {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(TextReport, PrintsSummaryFirstAndOmitsRuntimeFrames) {
  EXPECT_EQ(report::render_finding(make_use_after_free_finding(), {}),
            R"(
whofreed: use-after-free: Band::size (job.py:7) read an 80-byte block that Map::close (job.py:6) had freed

  used by the main thread (read 4 bytes at offset 24)
      memcpy
      Band::size  libmaps.so
    > <module>    job.py:7
          step()
  freed by the main thread
      free
      Map::close  libmaps.so
    > <module>    job.py:6
          step()
  allocated by the main thread
      malloc
      Map::open   libmaps.so
    > <module>    job.py:3
          step()

  Native code kept a pointer into an object that was released at job.py:6. Keep that object alive
  and open until the last use: hold it in a variable, or in the object that depends on it.

)");
}

TEST(TextReport, EscapesControlCharactersInFunctionNames) {
  const Finding finding{.events = {make_event(Role::kUsed, "memcpy", "name\x1b[2J\n\xc2\x9b\xff{}", 7)}};
  const std::string text = report::render_finding(finding, {});
  EXPECT_THAT(text, HasSubstr(R"(name\x1b[2J\x0a\x9b)"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

TEST(TextReport, AppendsKernelIdUnlessItIsTheThreadNumber) {
  const Report report{.state = {"state"},
                      .threads = {{.thread = make_thread(Thread::kMainNumber), .thread_id = 1},
                                  {.thread = make_thread(23), .thread_id = 2},
                                  {.thread = make_thread(700), .thread_id = 700}}};
  EXPECT_THAT(report::render_report(report, {}),
              HasSubstr("  the main thread [1] \n  thread 23 [2] \n  thread 700 \n"));
}

}  // namespace
}  // namespace whofreed
