// Intercepts the C functions behind a framework's Python functions and types. All of it requires the GIL.
#pragma once

#include <initializer_list>

#include "agent/cpython/api.h"
#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu {

// Returns the object at the path of attributes `names` in `module`, or 0. It does not import `module`, and
// returns a reference that its parent keeps alive.
cpython::Object find_python_object(const char* module, std::initializer_list<const char*> names);

// `function` is a builtin function, a Cython function, or the descriptor of a method or of a getter.
// Returns false for anything else.
bool intercept_python_function(cpython::Object function, const Interceptor& interceptor,
                               protocol::GpuFramework framework);

// Runs `interceptor` for the finalizer of `type`, or else for its deallocator.
void intercept_python_destructor(cpython::Object type, const Interceptor& interceptor,
                                 protocol::GpuFramework framework);

// Returns 0 unless `object` is an int that fits.
Word to_address(cpython::Object object);

// The handler for a function that returns a block's address as an int.
Word log_exposed_address(const Call& call);

}  // namespace whofreed::agent::gpu
