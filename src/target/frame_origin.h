// Distinguishes the native code of runtimes and installed libraries from the user's own.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed::target {

bool is_runtime_frame(const Frame& frame);

// Returns whether the module or source file at `path` belongs to an installed package.
bool is_installed_path(const std::string& path);

}  // namespace whofreed::target
