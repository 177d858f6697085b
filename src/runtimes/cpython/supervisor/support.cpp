#include "target/runtime_support.h"

namespace whofreed::cpython {

// CPython generates no frames outside its modules, and runs finalizers on the thread that drops the object.
constinit const target::RuntimeSupport kSupport{.descriptor = &kDescriptor};

}  // namespace whofreed::cpython
