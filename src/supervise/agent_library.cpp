#include "supervise/agent_library.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <format>
#include <system_error>

#include "runtimes/runtime_modules.h"

namespace whofreed::supervise {

namespace fs = std::filesystem;

AgentLibrary::AgentLibrary(bool has_gpu_layer) {
  const fs::path library_directory = fs::read_symlink("/proc/self/exe").parent_path().parent_path() /
                                     (has_gpu_layer ? "lib/whofreed/gpu" : "lib/whofreed");
  preload_path_ = library_directory / runtimes::kAgentFileName;
  if (access(preload_path_.c_str(), R_OK) != 0) {
    throw std::system_error(errno, std::generic_category(),
                            std::format("whofreed is not fully installed: {}", preload_path_));
  }
  // The dynamic loader splits LD_PRELOAD at spaces and colons and expands `$`, with no quoting syntax, so
  // such a path is passed through a directory descriptor in /proc.
  if (preload_path_.find_first_of(" :$") == std::string::npos) return;
  directory_fd_ = Descriptor(open(library_directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  preload_path_ = std::format("/proc/{}/fd/{}/{}", getpid(), directory_fd_.get(), runtimes::kAgentFileName);
}

}  // namespace whofreed::supervise
