#include "agent/heap/fallback_allocator.h"

#include "agent/base/elf_image.h"
#include "agent/base/process.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::heap::fallback_allocator {
namespace {

struct FallbackState {
  GlibcFunctions glibc;
  Functions functions;
  std::atomic<bool> glibc_heap_detected = false;
};
constinit FallbackState fallback;

// A library may have bound to glibc's allocator before the agent redirected its symbols.
bool is_glibc_heap_in_use() {
  if (!fallback.glibc_heap_detected) {
    const struct mallinfo heap_info = get_glibc().get_info();
    fallback.glibc_heap_detected = heap_info.arena != 0 || heap_info.hblkhd != 0;
  }
  return fallback.glibc_heap_detected;
}

}  // namespace

const GlibcFunctions& get_glibc() {
  GlibcFunctions& glibc = fallback.glibc;
  if (glibc.release != nullptr) return glibc;
  ElfImage::for_each_until([&](const ElfImage& image) {
    if (image.find_symbol("gnu_get_libc_version") == nullptr) return false;
    const auto resolve_function = [&]<class Pointer>(Pointer& function, const char* name) {
      function = image.find_symbol_address<Pointer>(name);
    };
    resolve_function(glibc.allocate_aligned, "memalign");
    resolve_function(glibc.allocate_zeroed, "calloc");
    resolve_function(glibc.get_usable_size, "malloc_usable_size");
    resolve_function(glibc.get_info, "mallinfo");
    resolve_function(glibc.set_option, "mallopt");
    resolve_function(glibc.release, "free");
    return true;
  });
  return glibc;
}

void set_functions(const Functions& functions) { fallback.functions = functions; }

void* allocate(size_t bytes, size_t alignment, bool zero_fill) {
  void* block =
      zero_fill ? get_glibc().allocate_zeroed(1, bytes) : get_glibc().allocate_aligned(alignment, bytes);
  if (block != nullptr) {
    fallback.glibc_heap_detected = true;
    if (process.state_header != nullptr)
      supervisor_client::report_coverage_gap(protocol::CoverageGap::kHeapExhausted);
  }
  return block;
}

bool may_own_block(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (process.state_header == nullptr) return true;
  if (process.address_map.contains(address) || arch::is_noncanonical(address) || address % kWordSize != 0)
    return false;
  if (fallback.functions.release != nullptr) return true;
  return is_glibc_heap_in_use() && !ElfImage::find_containing(address);
}

void deallocate(void* block) {
  (fallback.functions.release != nullptr && !is_glibc_heap_in_use() ? fallback.functions.release
                                                                    : get_glibc().release)(block);
}

size_t get_usable_size(void* block) {
  return (fallback.functions.get_usable_size != nullptr && !is_glibc_heap_in_use()
              ? fallback.functions.get_usable_size
              : get_glibc().get_usable_size)(block);
}

}  // namespace whofreed::agent::heap::fallback_allocator
