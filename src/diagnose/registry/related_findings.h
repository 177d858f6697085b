// Decides from their stacks whether two findings show the same bug.
#pragma once

#include "finding/finding.h"

namespace whofreed::diagnose {

// Both findings must have a fingerprint.
bool is_same_bug(const Finding& left, const Finding& right);

// Returns whether one library call freed the blocks of both findings, and one other call used them, as
// happens to the member blocks of a released object.
bool is_from_same_library_calls(const Finding& earlier, const Finding& later);

}  // namespace whofreed::diagnose
