// The list of supported runtimes.
#pragma once

#include <cstdint>

// Each row names a directory in src/runtimes, which is also a namespace, and its Language enumerator. The
// directory defines kDescriptor (runtimes/descriptor.h) and kSupport (target/runtime_support.h).
#define WHOFREED_RUNTIMES(X) \
  X(cpython, kPython)        \
  X(dotnet, kDotnet)         \
  X(jvm, kJava)

namespace whofreed {

// Reports store Descriptor::language_name, so the numeric values may change.
#define WHOFREED_LANGUAGE(runtime, enumerator) enumerator,
enum class Language : uint8_t { kNative, WHOFREED_RUNTIMES(WHOFREED_LANGUAGE) };
#undef WHOFREED_LANGUAGE

}  // namespace whofreed
