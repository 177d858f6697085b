#include "agent/hooks/allocator_detection.h"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <utility>

#include "agent/base/lock.h"
#include "agent/base/module_observer.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/hooks/allocator_redirection.h"
#include "agent/hooks/allocator_traits.h"
#include "agent/stacks/modules.h"
#include "agent/thread/runtime.h"
#include "agent/thread/supervisor_client.h"
#include "arch/caller.h"
#include "arch/fibonacci_hash.h"

extern "C" void* __sbrk(intptr_t increment) noexcept;

namespace whofreed::agent::hooks {
namespace {

// A scalable allocator maps megabytes at once. The buffers of code generators stay below that.
constexpr size_t kMinArenaBytes = 2 * kMiB;
// The threshold for code that can have no other source of memory.
constexpr size_t kMinChunkBytes = 64 * kKiB;

enum class MemorySource : uint8_t { kChunk, kArena, kProgramBreak };

struct MemoryRequest {
  uintptr_t caller_pc;
  MemorySource source;
};

struct DetectionState {
  // The hashes of the requests that have been examined, direct-mapped.
  std::array<std::atomic<uint64_t>, 256> examined_requests{};
  // The requests of constructors that ran before the agent's.
  std::array<MemoryRequest, 32> early_requests{};
  std::atomic<size_t> early_request_count = 0;
  std::atomic<bool> has_started = false;
};
constinit DetectionState detection;

bool is_runtime_image(const ElfImage& image) {
  return runtime::is_runtime_module(image.get_file_name()) ||
         process.state_header->python.module_range.contains(image.get_address_range().start);
}

// Returns the end of the module's path. The directory often names the package.
std::string_view get_short_path(const ElfImage& image) {
  std::string_view path = image.get_path();
  const size_t name_start = path.rfind('/');
  if (name_start == std::string_view::npos || name_start == 0) return image.get_file_name();
  path.remove_prefix(path.rfind('/', name_start - 1) + 1);
  return path.size() <= protocol::Message().text.size() && !path.starts_with('.') ? path
                                                                                  : image.get_file_name();
}

// Requires LockId::kImports.
void report_allocator(const ElfImage& image, bool is_detected) {
  using enum protocol::CoverageGap;
  if (redirect_bundled_allocators(image)) {
    supervisor_client::report_coverage_gap(kRedirectedAllocator, get_short_path(image));
  } else if (is_detected && !exports_garbage_collector(image)) {
    supervisor_client::report_coverage_gap(kBundledAllocator, get_short_path(image));
  }
}

bool is_allocator_request(const ElfImage& image, MemorySource source) {
  if (source == MemorySource::kProgramBreak) return true;
  const AllocatorTraits traits = read_allocator_traits(image);
  const bool is_arena = source == MemorySource::kArena;
  return traits.avoids_malloc || (is_arena && traits.has_thread_caches) ||
         (traits.may_be_rust && (is_arena || traits.lacks_aligned_malloc) && contains_rust_code(image));
}

// Requires LockId::kImports. handle_private_allocators names the startup modules that export malloc.
void examine_request(const MemoryRequest& request) {
  const std::optional<ElfImage> image = ElfImage::find_containing(request.caller_pc);
  if (!image || is_runtime_image(*image)) return;
  if ((!detection.has_started || image->is_main_executable()) && image->find_symbol("malloc") != nullptr)
    return;
  if (is_allocator_request(*image, request.source)) report_allocator(*image, true);
}

void on_memory_request(const MemoryRequest& request) {
  if (Lock::is_any_held_by_current_thread()) return;
  const uint64_t hash =
      arch::compute_fibonacci_hash(request.caller_pc ^ (uint64_t{stacks::modules::generation} << 48)) +
      std::to_underlying(request.source);
  std::atomic<uint64_t>& examined_request = detection.examined_requests[hash >> 56];
  if (examined_request.exchange(hash, std::memory_order_relaxed) == hash) return;
  if (!detection.has_started) {
    if (const size_t index = detection.early_request_count++; index < detection.early_requests.size())
      detection.early_requests[index] = request;
  } else if (process.is_supervised && !is_vfork_child()) {
    const Lock lock(LockId::kImports);
    examine_request(request);
  }
}

void examine_loaded_module(const ElfImage& image) {
  if (!detection.has_started) {
    for (const MemoryRequest& request : detection.early_requests) {
      if (request.caller_pc != 0) examine_request(request);
    }
    detection.has_started = true;
  }
  if (is_runtime_image(image) ||
      (process.is_loading_startup_modules && image.find_symbol("malloc") != nullptr))
    return;
  const AllocatorTraits traits = read_allocator_traits(image);
  const bool has_static_arena = traits.may_be_rust && traits.lacks_aligned_malloc &&
                                compute_zero_initialized_bytes(image) >= kMinChunkBytes &&
                                contains_rust_code(image);
  const bool is_detected = has_static_arena || traits.interposes_sbrk;
  // Redirect an allocator before its first use, which may be its first mapping.
  if (is_detected || traits.has_thread_caches) report_allocator(image, is_detected);
}

constexpr ModuleObserver kAllocatorObserver{.on_load = examine_loaded_module};
WHOFREED_REGISTER_MODULE_OBSERVER(kAllocatorObserver);

}  // namespace

void detect_allocator_mapping(uintptr_t caller_pc, size_t size, int protection, int flags) {
  constexpr int kRelevantFlags = MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED | MAP_STACK | MAP_GROWSDOWN;
  if (size >= kMinChunkBytes && protection == (PROT_READ | PROT_WRITE) &&
      (flags & kRelevantFlags) == (MAP_PRIVATE | MAP_ANONYMOUS))
    on_memory_request({caller_pc, size >= kMinArenaBytes ? MemorySource::kArena : MemorySource::kChunk});
}

// glibc's own allocator calls __sbrk.
WHOFREED_HOOK void* sbrk(intptr_t increment) noexcept {
  if (increment > 0) on_memory_request({arch::get_caller().get_pc(), MemorySource::kProgramBreak});
  return __sbrk(increment);
}

}  // namespace whofreed::agent::hooks
