#include "agent/cpython/allocator_hooks.h"

#include <string_view>

#include "agent/base/process.h"
#include "agent/cpython/gil_check.h"
#include "agent/cpython/interpreter.h"
#include "agent/heap/heap.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::cpython {
namespace {

using arch::get_caller;
using protocol::InterceptedFunction;

// CPython's PyMemAllocatorEx.
struct Allocator {
  void* context;
  void* (*allocate)(void*, size_t);
  void* (*allocate_zeroed)(void*, size_t, size_t);
  void* (*reallocate)(void*, void*, size_t);
  void (*release)(void*, void*);
};

// The context of the debug hooks that `-X dev` installs.
struct DebugHooks {
  char api_id;
  Allocator wrapped_allocator;
};

enum Domain : uint8_t { kMemory = 1, kObject = 2 };

// Frees and reallocates the few blocks that pymalloc allocated before it was replaced.
constinit Allocator pymalloc{};

bool is_pymalloc_block(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  return !process.address_map.contains(address) && !arch::is_noncanonical(address);
}

template <InterceptedFunction kFunction>
[[gnu::always_inline]] inline arch::Caller check_gil(arch::Caller caller) {
  check_allocation(to_function_name(kFunction).data(), caller);
  return caller;
}

// Python's allocators treat a request for 0 bytes as one for 1.
constexpr size_t to_python_size(size_t size) { return size == 0 ? 1 : size; }

// NOLINTBEGIN(modernize-avoid-c-style-cast): the check reports substituted template arguments as casts
template <InterceptedFunction kAllocate, InterceptedFunction kReallocate, InterceptedFunction kRelease>
constexpr Allocator kInstrumentedAllocator{
    .context = nullptr,
    .allocate =
        [](void*, size_t size) {
          return heap::allocate(to_python_size(size), check_gil<kAllocate>(get_caller()), kAllocate);
        },
    .allocate_zeroed =
        [](void*, size_t element_count, size_t element_size) {
          if (element_count == 0 || element_size == 0) element_count = element_size = 1;
          return heap::allocate_zeroed(element_count, element_size, check_gil<kAllocate>(get_caller()),
                                       kAllocate);
        },
    .reallocate =
        [](void*, void* block, size_t size) {
          if (block != nullptr && is_pymalloc_block(block))
            return pymalloc.reallocate(pymalloc.context, block, size);
          return heap::reallocate(block, to_python_size(size), check_gil<kReallocate>(get_caller()),
                                  kReallocate);
        },
    .release =
        [](void*, void* block) {
          if (!is_pymalloc_block(block)) [[likely]] {
            heap::deallocate(block, check_gil<kRelease>(get_caller()), kRelease);
          } else if (block != nullptr) {
            pymalloc.release(pymalloc.context, block);
          }
        },
};
// NOLINTEND(modernize-avoid-c-style-cast)

// Versions before 3.7 cannot report the name, so it is assumed to be pymalloc until the first replacement.
std::string_view get_allocator_name(const ElfImage& image) {
  for (const char* symbol_name : {"_PyMem_GetCurrentAllocatorName", "_PyMem_GetAllocatorsName"}) {
    if (const auto get_name = image.find_symbol_address<const char* (*)()>(symbol_name)) {
      const char* name = get_name();
      return name == nullptr ? "" : name;
    }
  }
  return pymalloc.release == nullptr ? "pymalloc" : "";
}

void replace_allocator(const ElfImage& image, Domain domain, const Allocator& replacement) {
  const auto get_allocator = image.find_symbol_address<void (*)(int, Allocator*)>("PyMem_GetAllocator");
  const auto set_allocator = image.find_symbol_address<void (*)(int, const Allocator*)>("PyMem_SetAllocator");
  if (get_allocator == nullptr || set_allocator == nullptr) return;
  Allocator current_allocator{};
  get_allocator(domain, &current_allocator);
  auto* debug_hooks = static_cast<DebugHooks*>(current_allocator.context);
  Allocator& original = debug_hooks != nullptr ? debug_hooks->wrapped_allocator : current_allocator;
  if (original.release == replacement.release) return;
  if (debug_hooks != nullptr && debug_hooks->api_id != (domain == kObject ? 'o' : 'm')) return;
  pymalloc = original;
  original = replacement;
  if (debug_hooks == nullptr) set_allocator(domain, &current_allocator);
}

}  // namespace

void on_anonymous_mmap(uintptr_t caller_pc, size_t size) {
  constexpr size_t kMinArenaBytes = 256 * kKiB;
  const protocol::Interpreter& interpreter_info = process.state_header->python;
  if (size < kMinArenaBytes || !interpreter_info.module_range.contains(caller_pc) ||
      interpreter_info.free_threaded != 0)
    return;
  const std::string_view name = get_allocator_name(interpreter.image);
  if (name.starts_with("mimalloc"))
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kPythonAllocator, "mimalloc");
  if (!name.starts_with("pymalloc")) return;
  replace_allocator(
      interpreter.image, kMemory,
      kInstrumentedAllocator<InterceptedFunction::kPyMemMalloc, InterceptedFunction::kPyMemRealloc,
                             InterceptedFunction::kPyMemFree>);
  replace_allocator(
      interpreter.image, kObject,
      kInstrumentedAllocator<InterceptedFunction::kPyObjectMalloc, InterceptedFunction::kPyObjectRealloc,
                             InterceptedFunction::kPyObjectFree>);
}

}  // namespace whofreed::agent::cpython
