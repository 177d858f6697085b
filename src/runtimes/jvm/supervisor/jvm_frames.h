// Symbolizes Java frames, including inlined methods, from HotSpot's metadata.
#pragma once

#include <vector>

#include "finding/finding.h"
#include "runtimes/jvm/code_cache.h"
#include "target/memory.h"

namespace whofreed::target {

// Returns the frames at `location`, innermost first, or an empty vector for a stub. Frame::module is the
// package, and Frame::file has no directory.
std::vector<Frame> symbolize_java_frames(const Memory& memory, const jvm::Layout& layout,
                                         const runtimes::JitLocation& location);

}  // namespace whofreed::target
