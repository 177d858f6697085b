// A kernel receives the address of a freed pool block, which the pool has handed out again since.
#include <cstdio>

#include "torch_pool_double.h"

extern "C" {
void set_up_launcher(uint64_t* segment, size_t size);
void launch_with_address(void* address);
}

void c10::reportMemoryUsageToProfiler(void* /*block*/, int64_t /*size*/, size_t /*allocated*/,
                                      size_t /*reserved*/, Device /*device*/) {}

int main() {
  constexpr size_t kSegmentSize = 16 * c10::kPoolBlockSize;
  uint64_t segment = 0;
  set_up_launcher(&segment, kSegmentSize);
  c10::add_pool_segment(segment, kSegmentSize);
  c10::Allocator& allocator = *c10::cuda::CUDACachingAllocator::allocator;

  // NOLINTNEXTLINE(misc-const-correctness): modified unless FIXED is defined
  c10::DataPtr temporary = allocator.allocate(1);  // allocated
#ifndef FIXED
  temporary.context.reset();  // freed
#endif
  const c10::DataPtr scratch = allocator.allocate(1);  // reused
  launch_with_address(scratch.data);
  launch_with_address(temporary.data);  // used
  std::printf("%zu\n", c10::count_free_blocks());
}
