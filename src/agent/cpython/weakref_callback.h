// Recognizes a call of a weak reference's callback among the calling thread's innermost Python frames.
#pragma once

namespace whofreed::agent::cpython {

bool is_in_weakref_callback();

}  // namespace whofreed::agent::cpython
