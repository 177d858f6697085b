// Intercepts exec* and posix_spawn to keep the agent in the new program's environment, and to report the
// program to the supervisor. This code may run after vfork, so it uses only stack memory.
#pragma once

#include "agent/hooks/launch_environment.h"

namespace whofreed::agent::hooks {

// Returns whether an agent in a new program could run and reach the supervisor. If not, reports the coverage
// gap for `program_name`.
bool can_supervise_new_program(const char* program_name);

// As execve, but bypasses other libraries' definitions, which may themselves call syscall().
int execute_program_directly(const char* path, StringArray arguments, StringArray environment);

// As execveat.
int execute_program_at(int directory_descriptor, const char* path, StringArray arguments,
                       StringArray environment, int flags);

}  // namespace whofreed::agent::hooks
