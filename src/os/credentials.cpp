#include "os/credentials.h"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include <optional>

namespace whofreed {
namespace {

// Each is nullopt if the process's own credentials apply.
struct TargetCredentials {
  std::optional<Credentials> for_reading;
  std::optional<Credentials> for_executing;
};

TargetCredentials& get_target_credentials() {
  static TargetCredentials credentials;
  return credentials;
}

bool set_supplementary_groups(const Credentials& credentials) {
  return setgroups(credentials.supplementary_group_ids.size(), credentials.supplementary_group_ids.data()) ==
         0;
}

bool set_filesystem_credentials(const Credentials& credentials) {
  const bool has_groups = set_supplementary_groups(credentials);
  setfsgid(credentials.group_id);
  setfsuid(credentials.user_id);
  // These calls return the previous id even on failure, so only a second call shows the result.
  const gid_t group_id = setfsgid(credentials.group_id);
  const uid_t user_id = setfsuid(credentials.user_id);
  return has_groups && group_id == credentials.group_id && user_id == credentials.user_id;
}

}  // namespace

void set_target_credentials(const Credentials& for_reading, const Credentials& for_executing) {
  if (geteuid() != 0) return;
  if (for_reading.user_id != 0) get_target_credentials().for_reading = for_reading;
  if (for_executing.user_id != 0) get_target_credentials().for_executing = for_executing;
}

Descriptor open_file_as_target(const std::filesystem::path& path) {
  const std::optional<Credentials>& credentials = get_target_credentials().for_reading;
  if (!credentials || geteuid() != 0) return open_regular_file(path);
  std::vector<gid_t> own_group_ids(getgroups(0, nullptr));
  if (getgroups(static_cast<int>(own_group_ids.size()), own_group_ids.data()) < 0) return {};
  Descriptor file = set_filesystem_credentials(*credentials) ? open_regular_file(path) : Descriptor();
  set_filesystem_credentials({geteuid(), getegid(), own_group_ids});
  return file;
}

bool drop_privileges_to_target() {
  const std::optional<Credentials>& credentials = get_target_credentials().for_executing;
  return !credentials ||
         (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && set_supplementary_groups(*credentials) &&
          setgid(credentials->group_id) == 0 && setuid(credentials->user_id) == 0);
}

}  // namespace whofreed
