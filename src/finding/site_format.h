// Formats the location of a frame or an event.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed {

// Returns `GDALClose`, or `libgdal.so.32+0x1f3a` if `frame` has no symbol.
std::string format_frame_name(const Frame& frame);

// Returns `job.py:6`, or an empty string if `frame` has no line information.
std::string format_source_location(const Frame& frame);

// Returns the responsible function and the user's source location, as `GDALClose (job.py:6)`.
std::string describe_site(const Event& event);

}  // namespace whofreed
