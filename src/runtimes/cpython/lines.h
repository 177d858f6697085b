// Decodes the line table, in any of CPython's three formats, and the exception table of a code object.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {

// Returns the source line of the instruction at `position`. An instruction without a line gets the preceding
// line.
int find_line_number(LineTableFormat format, std::string_view table, int32_t first_line, int32_t position);

// Returns the number of stack values that remain after an exception at `position`. `table` is the exception
// table, which exists from 3.11.
size_t find_handler_stack_depth(std::string_view table, int32_t position);

}  // namespace whofreed::cpython
