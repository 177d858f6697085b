// The calls of a module's bundled allocator, which the supervisor finds and the agent redirects.
#pragma once

#include <cstddef>
#include <cstdint>

namespace whofreed::protocol {

inline constexpr size_t kMaxAllocatorCalls = 120;
inline constexpr size_t kMaxAllocatorArguments = 4;

// Every operation but kAllocate takes the block as its first argument.
enum class AllocatorOperation : uint8_t { kNone, kAllocate, kReallocate, kFree, kGetUsableSize };

// Argument indices are 1-based, and 0 means that there is no such argument.
struct AllocatorSignature {
  AllocatorOperation operation = AllocatorOperation::kNone;
  uint8_t size_argument = 0;
  uint8_t count_argument = 0;
  uint8_t alignment_argument = 0;
  uint8_t flags_argument = 0;  // jemalloc's MALLOCX_ flags
  bool is_zeroed = false;
  bool frees_at_size_zero = false;  // a kReallocate to 0 bytes frees the block and returns null
};

struct AllocatorFunction {
  uint64_t address = 0;
  AllocatorSignature signature;
};

struct AllocatorCall {
  uint64_t address = 0;  // of a direct branch instruction, or of a GOT entry
  AllocatorFunction function;
  AllocatorFunction free_function;  // of the same allocator
  uint16_t remaining_count = 0;     // the module's calls at higher addresses
  uint8_t instruction_length = 0;   // 0 for a GOT entry; an instruction ends in its 32-bit displacement
  bool is_module_covered = false;   // the calls cover every allocator that was found in the module
};
static_assert(sizeof(AllocatorCall) == 48);

}  // namespace whofreed::protocol
