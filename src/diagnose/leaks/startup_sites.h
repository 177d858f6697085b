// Recognizes the allocation stacks whose losses are not errors: they cannot recur, or belong to a runtime.
#pragma once

#include "finding/finding.h"
#include "target/raw_stack.h"

namespace whofreed::diagnose {

// Returns whether `frame` is in a language runtime, or in the C or C++ library.
bool is_runtime_code(const target::RawNativeFrame& frame);

// Returns whether `stack` has no frame of the program or of a library, native or managed.
bool is_runtime_stack(const target::RawStack& stack);

// Returns whether `stack` is in a Python import or in the dynamic loader, which runs libraries' constructors.
bool is_startup_stack(const target::RawStack& stack);

// Returns whether Python code or the interpreter is in `stack`.
bool is_python_stack(const target::RawStack& stack);

// Returns whether `event` is in a constructor of the executable, or in a routine of pthread_once.
bool is_initializer_event(const Event& event);

}  // namespace whofreed::diagnose
