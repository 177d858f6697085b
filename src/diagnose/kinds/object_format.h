// Names the block, handle or Python object that an error concerns.
#pragma once

#include <string>

#include "diagnose/error_description.h"

namespace whofreed::diagnose {

// Returns the contract handle type of the block, or an empty string.
std::string find_handle_type(const ErrorDescription& error);

// Returns a phrase such as `a numpy.ndarray`, `None` or `the type Point`.
std::string format_python_object(const std::optional<target::PythonObject>& object);

// Describes the object or handle in the block if there is one, and otherwise its size: `a 96-byte block`.
std::string format_block(const ErrorDescription& error);

}  // namespace whofreed::diagnose
