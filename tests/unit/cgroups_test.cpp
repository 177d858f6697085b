#include "supervise/cgroups.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace whofreed {
namespace {

TEST(MemoryCgroup, ReadsLimitAndOomKillCountFromCgroupV2) {
  const auto root_directory =
      std::filesystem::temp_directory_path() / ("whofreed-cgroup-" + std::to_string(getpid()));
  std::filesystem::create_directories(root_directory / "jobs/one/leaf");
  std::ofstream(root_directory / "jobs/memory.max") << "1000\n";
  std::ofstream(root_directory / "jobs/memory.events") << "oom_kill 9\n";
  std::ofstream(root_directory / "jobs/one/memory.max") << "max\n";
  std::ofstream(root_directory / "jobs/one/memory.events") << "max 70\noom 5\noom_kill 2\noom_group_kill 1\n";
  const supervise::MemoryCgroup cgroup("1:cpu:/other\n0::/jobs/one/leaf\n", root_directory);
  EXPECT_EQ(cgroup.read_memory_limit(), 1000);
  EXPECT_EQ(cgroup.read_oom_kill_count(), 2);
  std::filesystem::remove_all(root_directory);
}

}  // namespace
}  // namespace whofreed
