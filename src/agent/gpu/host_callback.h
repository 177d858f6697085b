// Observes a driver's completion callback, through which the program can learn that work has finished.
#pragma once

#include "agent/gpu/interceptor.h"

namespace whofreed::agent::gpu {

struct CallbackSignature {
  size_t callback_index;  // among the call's arguments; the user data is the next one
  size_t data_position;   // of the user data among the callback's arguments, at most 2
};

// Forwards `call`. Before its callback runs, logs as complete the work that precedes the call on `stream`, or
// that precedes `event`. If both are 0, that is all work.
Word forward_with_callback(Call call, CallbackSignature signature, Word stream, Word event = 0);

}  // namespace whofreed::agent::gpu
