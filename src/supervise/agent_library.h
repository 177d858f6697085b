// Locates the agent library and provides a path to it that is valid in LD_PRELOAD.
#pragma once

#include <string>

#include "os/descriptor.h"

namespace whofreed::supervise {

// Must outlive the command, because the path may refer to `directory_fd_`.
class AgentLibrary {
 public:
  explicit AgentLibrary(bool has_gpu_layer);
  [[nodiscard]] const std::string& get_preload_path() const { return preload_path_; }

 private:
  Descriptor directory_fd_;
  std::string preload_path_;
};

}  // namespace whofreed::supervise
