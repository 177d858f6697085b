// The declarations of c10 that the test double of PyTorch's pool shares with its client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

struct DataPtr {
  void* data;
  std::unique_ptr<void, void (*)(void*)> context;
  Device device;
};

struct Allocator {
  virtual ~Allocator() = default;
  virtual DataPtr allocate(size_t size) = 0;
};

// In PyTorch, libc10.so defines it. Here the client does.
// NOLINTNEXTLINE(readability-identifier-naming)
void reportMemoryUsageToProfiler(void* block, int64_t size, size_t allocated, size_t reserved, Device device);

namespace cuda::CUDACachingAllocator {
extern Allocator* allocator;
}  // namespace cuda::CUDACachingAllocator

inline constexpr int64_t kPoolBlockSize = 4096;
void add_pool_segment(uint64_t address, size_t size);
size_t count_free_blocks();

}  // namespace c10
