// Intercepts functions that only newer versions of glibc have. The agent cannot export them: a program that
// detects one with dlsym or a weak symbol would then call it where it cannot work. So if libc has the
// function, its symbol and the existing references to it are redirected.
#pragma once

#include <cstdint>

#include "agent/base/registry.h"

namespace whofreed::agent::hooks {

struct OptionalInterceptor {
  const char* (*get_name)();
  // Stores libc's `original` definition, and returns the address of the interceptor.
  uintptr_t (*bind_original)(uintptr_t original);
};

WHOFREED_DECLARE_REGISTRY(optional_interceptors, const OptionalInterceptor)

// `next_function` is the NextFunction that `interceptor` calls.
#define WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(interceptor, next_function) \
  static constexpr OptionalInterceptor interceptor##_binding{              \
      [] { return (next_function).get_name(); },                           \
      [](uintptr_t original) {                                             \
        (next_function).set_function(original);                            \
        return reinterpret_cast<uintptr_t>(interceptor);                   \
      }};                                                                  \
  WHOFREED_REGISTER(optional_interceptors, const OptionalInterceptor, interceptor##_binding)

// Call it once, when the modules that the executable was linked with are relocated.
void bind_optional_interceptors();

}  // namespace whofreed::agent::hooks
