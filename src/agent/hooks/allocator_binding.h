// Binds every lookup of malloc to the agent, and reports the allocators that cannot be replaced.
#pragma once

namespace whofreed::agent::hooks {

// Patches libc's symbol table to point to the agent. dlsym on libc's handle, as in ctypes.CDLL("libc.so.6"),
// and RTLD_DEEPBIND both bypass a preload, and would otherwise pass the agent's blocks to glibc's free.
void bind_libc_allocator_to_agent();

void handle_private_allocators();

}  // namespace whofreed::agent::hooks
