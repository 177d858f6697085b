// Runs the subset of classic BPF that the kernel accepts in a seccomp filter.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <span>

namespace whofreed::agent::inline base {

// Returns the result of `program` for the input `words`. An invalid program returns 0.
uint32_t run_bpf_program(std::span<const sock_filter> program, std::span<const uint32_t> words);

}  // namespace whofreed::agent::inline base
