#include "agent/gpu/cupy.h"

#include "agent/gpu/pool_blocks.h"
#include "agent/gpu/python_functions.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::gpu::cupy {
namespace {

namespace api = cpython::api;
using cpython::Object;
using cpython::StrongRef;
using protocol::GpuMemory;

Word read_address_attribute(Object object, const char* name) {
  return object == 0 ? 0 : to_address(StrongRef(api::get_attribute(object, name)).get());
}

// A pool's malloc returns a pointer object, whose `mem` returns the block to the pool when it is destroyed.
template <GpuMemory kMemory>
PoolBlock allocate_block(const Call& call) {
  const Object pointer = call.forward();
  if (pointer == 0) return {};
  const StrongRef memory(api::get_attribute(pointer, "mem"));
  const Word address = read_address_attribute(memory.get(), "ptr");
  const protocol::Range range{address, address == 0 ? 0 : read_address_attribute(memory.get(), "size")};
  api::clear_error();
  if (range.size != 0) log_pool_allocation(call, kMemory, range, memory.get());
  return {range, {pointer}, [](const PoolBlock& block) { api::decref(block.handle[0]); }};
}

Word allocate_device_block(const Call& call) {
  return allocate_outside_quarantine(call, allocate_block<GpuMemory::kDevicePool>, [] { api::clear_error(); })
      .handle[0];
}

Word allocate_pinned_block(const Call& call) {
  return allocate_block<GpuMemory::kPinnedPool>(call).handle[0];
}

template <GpuMemory kMemory>
void log_destruction(const Call& call) {
  log_owned_pool_free(call, kMemory, call.arguments[0]);
}

struct Pool {
  const char* module;
  const char* pool_type;
  const char* block_type;
  Interceptor allocator;
  Interceptor destructor;
};

constexpr std::array kPools{
    Pool{"cupy.cuda.memory",
         "MemoryPool",
         "PooledMemory",
         {"MemoryPool.malloc", allocate_device_block},
         {"PooledMemory.free", before_call<log_destruction<GpuMemory::kDevicePool>>}},
    Pool{"cupy.cuda.pinned_memory",
         "PinnedMemoryPool",
         "PooledPinnedMemory",
         {"PinnedMemoryPool.malloc", allocate_pinned_block},
         {"PooledPinnedMemory.free", before_call<log_destruction<GpuMemory::kPinnedPool>>}},
};

constexpr Interceptor kAddressGetter{"MemoryPointer.ptr", log_exposed_address};

}  // namespace

void intercept_python_objects() {
  // A pool's module is fully initialized once cupy.cuda has imported its type.
  if (find_python_object("cupy.cuda", {"MemoryPool"}) == 0 ||
      find_python_object("cupy.cuda", {"PinnedMemoryPool"}) == 0) {
    return;
  }
  intercept_python_function(find_python_object("cupy.cuda", {"MemoryPointer", "ptr"}), kAddressGetter,
                            protocol::GpuFramework::kCuPy);
  for (const Pool& pool : kPools) {
    const Object block_type = find_python_object(pool.module, {pool.block_type});
    if (block_type != 0 &&
        intercept_python_function(find_python_object(pool.module, {pool.pool_type, "malloc"}), pool.allocator,
                                  protocol::GpuFramework::kCuPy)) {
      intercept_python_destructor(block_type, pool.destructor, protocol::GpuFramework::kCuPy);
    } else {
      supervisor_client::report_coverage_gap(protocol::CoverageGap::kGpuPool, pool.module);
    }
  }
}

}  // namespace whofreed::agent::gpu::cupy
