// Tells a pointer in a struct argument from a leftover in its padding.
//
// Such leftovers come from the stack. So the stack is zeroed when a thread changes its current stream, and
// from then on only the first appearance of an address counts.
#pragma once

#include <cstdint>

namespace whofreed::agent::gpu {

// Zeroes the calling thread's stack below the caller, and forgets the addresses that it has seen.
void scrub_stack();

// Whether `address` is in the part that the calling thread zeroed last, and its words can still be told
// apart.
bool is_on_scrubbed_stack(uintptr_t address);

// Notes that `word` may now be on the calling thread's stack. Returns true if it is new since the scrub.
bool note_stack_word(uintptr_t word);

}  // namespace whofreed::agent::gpu
