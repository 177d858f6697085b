// Confines what a privileged `inspect` does on behalf of its target to the target's own user and groups.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "os/descriptor.h"

namespace whofreed {

// The default is the user `nobody`.
struct Credentials {
  static constexpr unsigned kNobodyId = 65534;

  uid_t user_id = kNobodyId;
  gid_t group_id = kNobodyId;
  std::vector<gid_t> supplementary_group_ids;
};

// Sets the credentials of the two functions below, for the whole process. It has no effect unless the
// effective user is root, since no other user can switch credentials or read another user's process.
void set_target_credentials(const Credentials& for_reading, const Credentials& for_executing);

// Like open_regular_file, but fails unless the target's user could open `path`.
Descriptor open_file_as_target(const std::filesystem::path& path);

// Irreversibly switches this process to the credentials for executing. Returns false on failure.
[[nodiscard]] bool drop_privileges_to_target();

}  // namespace whofreed
