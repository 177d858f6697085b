// Recognizes the functions of a bundled jemalloc or mimalloc by their names.
#pragma once

#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "protocol/allocator_calls.h"
#include "target/module_code.h"

namespace whofreed::target {

// A symbol table that contains none of these has no known allocator.
inline constexpr std::array<std::string_view, 2> kAllocatorMarkerNames{"sdallocx", "mi_free"};

struct AllocatorSymbol {
  enum Role : uint8_t {
    kEntryPoint,   // the agent can replace it; see `signature`
    kBlockless,    // a public function that neither receives nor returns a block
    kUnsupported,  // only the allocator's public functions may refer to it
    kInternal,     // the allocator's own static functions may refer to it too
  };

  Role role = kUnsupported;
  protocol::AllocatorSignature signature;
};

struct BundledAllocator {
  std::map<uint64_t, AllocatorSymbol> symbols;  // by address
  // Returns whether `function`, which is not in `symbols`, may be one of the allocator's static functions.
  bool (*may_own_function)(const ModuleCode::Function& function) = nullptr;
  // Whether the kInternal functions call the entry points for their own blocks.
  bool calls_entry_points = false;
  // If not 0, a small internal function that is still called only if the allocator's files were compiled
  // separately. Link-time optimization inlines it, as it may have inlined any entry point.
  uint64_t separate_compilation_marker = 0;
  bool is_link_time_optimized = false;
};

std::vector<BundledAllocator> find_bundled_allocators(const ModuleCode& code);

}  // namespace whofreed::target
