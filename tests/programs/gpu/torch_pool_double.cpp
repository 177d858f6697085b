// A test double of PyTorch's libc10_cuda.so, with the same symbols and layouts. Its pool has blocks of one
// size, and always hands out the lowest free one.
#include "torch_pool_double.h"

#include <set>

namespace c10 {
namespace {

constexpr Device kCudaDevice{1, 0};
std::set<char*> free_blocks;

void free_block(void* block) {
  reportMemoryUsageToProfiler(block, -kPoolBlockSize, 0, 0, kCudaDevice);
  free_blocks.insert(static_cast<char*>(block));
}

struct CachingAllocator : Allocator {
  DataPtr allocate(size_t /*size*/) override {
    char* block = free_blocks.extract(free_blocks.begin()).value();
    reportMemoryUsageToProfiler(block, kPoolBlockSize, 0, 0, kCudaDevice);
    return {block, {block, free_block}, kCudaDevice};
  }
} caching_allocator;

}  // namespace

Allocator* cuda::CUDACachingAllocator::allocator = &caching_allocator;

void add_pool_segment(uint64_t address, size_t size) {
  for (size_t offset = 0; offset < size; offset += kPoolBlockSize)
    free_blocks.insert(reinterpret_cast<char*>(address + offset));
}

size_t count_free_blocks() { return free_blocks.size(); }

}  // namespace c10
