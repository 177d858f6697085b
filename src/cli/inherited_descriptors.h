// Releases the supervisor's copies of the command's descriptors, so that a peer gets EOF or EPIPE as soon as
// the command closes its own.
#pragma once

#include <vector>

#include "config/settings.h"

namespace whofreed::cli {

// Returns the descriptors that the command will inherit, except those that the supervisor needs: standard
// error, the destination of --json, and gdb's standard streams.
std::vector<int> list_releasable_descriptors(const config::Settings& settings);

// Redirects `descriptors` to /dev/null, which keeps their numbers from being reused.
void release_descriptors(const std::vector<int>& descriptors);

}  // namespace whofreed::cli
