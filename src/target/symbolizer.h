// Symbolizes a RawStack, and merges its native and managed frames into one stack.
#pragma once

#include <filesystem>
#include <vector>

#include "finding/finding.h"
#include "target/module_cache.h"
#include "target/raw_stack.h"
#include "target/source_files.h"

namespace whofreed::target {

// One instance is shared by a whole run, so that each file is read once for all processes.
class Symbolizer {
 public:
  // Selects the managed frames that include their source line.
  enum class SourceLinePolicy : uint8_t { kUserFrames, kAllFrames };

  // Build ids are sent to the servers in DEBUGINFOD_URLS only if `debuginfod` is true.
  explicit Symbolizer(bool debuginfod = false, SourceLinePolicy source_policy = SourceLinePolicy::kUserFrames)
      : module_cache_(debuginfod), source_policy_(source_policy) {}

  // Relative source paths are resolved against `working_directory`.
  Event make_event(Role role, Thread thread, const RawStack& stack,
                   const std::filesystem::path& working_directory);
  ModuleCache& get_module_cache() { return module_cache_; }

 private:
  std::vector<Frame> symbolize_stack(const RawStack& stack, const std::filesystem::path& working_directory);
  void add_jit_frame(Frame frame, const std::filesystem::path& working_directory, std::vector<Frame>& out);
  void add_native_frames(const RawNativeFrame& raw_frame, std::vector<Frame>& out);
  void add_managed_frame(const RawManagedFrame& raw_frame, const std::filesystem::path& working_directory,
                         std::vector<Frame>& out);

  ModuleCache module_cache_;
  SourceLinePolicy source_policy_;
  SourceFiles source_files_;
};

}  // namespace whofreed::target
