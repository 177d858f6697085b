// Finds the calls through which a module uses its bundled allocators, if all of them can be redirected.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/allocator_calls.h"
#include "target/memory.h"

namespace whofreed::target {

struct LoadedModule {
  std::string path;
  uint64_t load_bias = 0;
  // If true, at most the module's constructors have run, and `frame_addresses` lists the running frames.
  bool is_initializing = false;
  std::vector<uint64_t> frame_addresses;
};

// Returns the calls in `module`, sorted by address.
//
// Omits each allocator that could receive a block in any other way: if a function is exported, inlined or
// unsupported, or has its address taken.
std::vector<protocol::AllocatorCall> find_allocator_calls(const LoadedModule& module, const Memory& memory);

}  // namespace whofreed::target
