// Recognizes the C API calls that violate their precondition, but cannot do harm in the loaded release.
#pragma once

#include "agent/cpython/api.h"
#include "runtimes/cpython/api.h"

namespace whofreed::agent::cpython {

// In both, `first_argument` is that of a function with `effect`.
bool is_harmless_without_gil(ApiEffect effect, Object first_argument);
bool is_harmless_after_shutdown(ApiEffect effect, Object first_argument);

}  // namespace whofreed::agent::cpython
