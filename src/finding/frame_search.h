// Selects the frames that best identify the location of an event.
#pragma once

#include <span>
#include <string_view>

#include "finding/finding.h"

namespace whofreed {

// Returns the native frames above the innermost managed frame.
std::span<const Frame> get_top_native_frames(const Event& event);

// Returns the native frame that performed the operation, skipping allocator and reference-count wrappers.
// Returns null if there is none.
const Frame* find_responsible_frame(const Event& event);

// Returns whether every frame above the innermost managed frame belongs to the runtime.
bool is_runtime_internal(const Event& event);

// Returns whether the function name of any frame contains one of `substrings`.
bool has_function_containing(const Event& event, std::initializer_list<std::string_view> substrings);
const Frame* find_innermost_user_frame(const Event& event);
const Frame* find_innermost_managed_frame(const Event& event);

}  // namespace whofreed
