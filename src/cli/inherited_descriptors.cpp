#include "cli/inherited_descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/path_pattern.h"
#include "os/descriptor.h"
#include "supervise/spawn.h"

namespace whofreed::cli {

std::vector<int> list_releasable_descriptors(const config::Settings& settings) {
  struct stat json_status{};
  const bool has_json_file =
      settings.json_path && stat(expand_path_pattern(*settings.json_path).c_str(), &json_status) == 0;
  std::vector<int> descriptors = supervise::list_own_descriptors();
  std::erase_if(descriptors, [&](int descriptor) {
    struct stat file_status{};
    const bool is_inherited = fcntl(descriptor, F_GETFD) == 0 && fstat(descriptor, &file_status) == 0;
    return !is_inherited || descriptor == STDERR_FILENO ||
           (settings.attach_debugger && descriptor < STDERR_FILENO) ||
           (has_json_file && file_status.st_dev == json_status.st_dev &&
            file_status.st_ino == json_status.st_ino);
  });
  return descriptors;
}

void release_descriptors(const std::vector<int>& descriptors) {
  const Descriptor null_device(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (null_device.get() < 0) return;
  for (const int descriptor : descriptors) dup2(null_device.get(), descriptor);
}

}  // namespace whofreed::cli
