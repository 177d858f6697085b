// Builds findings. Each function is pure: it reads no process and no file.
#pragma once

#include <vector>

#include "diagnose/error_description.h"
#include "diagnose/waits/thread_activity.h"

namespace whofreed::diagnose {

// Returns whether the stacks of `error` show that the program did nothing wrong.
bool is_false_positive(const ErrorDescription& error);

Finding diagnose_error(const ErrorDescription& error);

// For a process that `signal_number` terminated before the agent could report it.
Finding diagnose_unreported_crash(int signal_number);

// `threads` are those that responded, with the most relevant process first.
Finding diagnose_hang(std::vector<ThreadDescription> threads, size_t unresponsive_thread_count,
                      double timeout_seconds);

}  // namespace whofreed::diagnose
