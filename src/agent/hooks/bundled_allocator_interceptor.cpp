#include "agent/hooks/bundled_allocator_interceptor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <optional>

#include "agent/base/process.h"
#include "agent/heap/heap.h"

namespace whofreed::agent::hooks {
namespace {

using protocol::AllocatorCall;
using protocol::AllocatorFunction;
using protocol::AllocatorOperation;
using protocol::AllocatorSignature;
using protocol::InterceptedFunction;

constexpr size_t kDefaultBlockAlignment = alignof(std::max_align_t);

// Indexed like AllocatorSignature's fields, so element 0 stands for an absent argument.
using AllocatorArguments = std::array<uintptr_t, protocol::kMaxAllocatorArguments + 1>;

struct BlockRequest {
  size_t size;
  size_t alignment;
  bool is_zeroed;
};

uintptr_t call_original(const AllocatorFunction& function, const AllocatorArguments& arguments) {
  return reinterpret_cast<uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t)>(function.address)(
      arguments[1], arguments[2], arguments[3], arguments[4]);
}

bool is_instrumented_block(uintptr_t block) {
  return process.address_map.contains(block) || arch::is_noncanonical(block);
}

// Returns nullopt for invalid arguments, and for an explicit arena, which may have its own source of memory.
std::optional<BlockRequest> decode_request(const AllocatorSignature& signature,
                                           const AllocatorArguments& arguments) {
  constexpr uint32_t kLogAlignmentMask = 0x3f;
  constexpr uint32_t kZeroFlag = 0x40;
  constexpr unsigned kArenaShift = 20;
  const auto flags = static_cast<uint32_t>(arguments[signature.flags_argument]);
  BlockRequest request{.size = arguments[signature.size_argument],
                       .alignment = signature.alignment_argument != 0
                                        ? arguments[signature.alignment_argument]
                                        : size_t{1} << (flags & kLogAlignmentMask),
                       .is_zeroed = signature.is_zeroed || (flags & kZeroFlag) != 0};
  const bool overflows =
      signature.count_argument != 0 &&
      __builtin_mul_overflow(request.size, arguments[signature.count_argument], &request.size);
  const bool has_arena = signature.operation == AllocatorOperation::kAllocate && flags >> kArenaShift != 0;
  if (overflows || has_arena || !std::has_single_bit(request.alignment)) return std::nullopt;
  // mimalloc aligns such a block to its size, and its Rust binding relies on that.
  if (std::has_single_bit(request.size) && request.size <= kPageSize)
    request.alignment = std::max(request.alignment, request.size);
  return request;
}

// Returns null instead of a block from the fallback allocator, which would look like the original's.
void* allocate_instrumented_block(const BlockRequest& request, arch::Caller caller) {
  void* block = nullptr;
  if (request.alignment > kDefaultBlockAlignment) {
    block = heap::allocate_aligned(request.size, request.alignment, caller);
    if (block != nullptr && request.is_zeroed) std::memset(block, 0, request.size);
  } else {
    block = request.is_zeroed ? heap::allocate_zeroed(1, request.size, caller, InterceptedFunction::kCalloc)
                              : heap::allocate(request.size, caller, InterceptedFunction::kMalloc);
  }
  if (is_instrumented_block(reinterpret_cast<uintptr_t>(block))) return block;
  heap::deallocate(block, caller, InterceptedFunction::kFree);
  return nullptr;
}

// Allocates and frees a small block in the original allocator, so that its own crashes still occur: in the
// initialization of a thread, after a fork, or at exit.
void exercise_original(const AllocatorCall& call) {
  const auto make_arguments = [](const AllocatorSignature& signature) {
    AllocatorArguments arguments{};
    arguments[signature.size_argument] = arguments[signature.alignment_argument] = kDefaultBlockAlignment;
    arguments[signature.count_argument] = 1;
    return arguments;
  };
  AllocatorArguments free_arguments = make_arguments(call.free_function.signature);
  free_arguments[1] = call_original(call.function, make_arguments(call.function.signature));
  if (free_arguments[1] != 0) call_original(call.free_function, free_arguments);
}

void* move_block(void* block, const BlockRequest& request, arch::Caller caller) {
  void* new_block = allocate_instrumented_block(request, caller);
  if (new_block == nullptr || block == nullptr) return new_block;
  if (heap::is_live_block_start(block))
    std::memcpy(new_block, block, std::min(request.size, heap::get_usable_size(block)));
  heap::deallocate(block, caller, InterceptedFunction::kRealloc);
  return new_block;
}

}  // namespace

uintptr_t intercept_allocator_call(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                                   const RedirectedCall& redirected) {
  const AllocatorCall& call = redirected.call;
  const arch::Caller caller = arch::get_caller();
  const AllocatorArguments arguments{0, first, second, third, fourth};
  const AllocatorSignature& signature = call.function.signature;
  void* block =
      signature.operation == AllocatorOperation::kAllocate ? nullptr : reinterpret_cast<void*>(first);
  if (block != nullptr ? !is_instrumented_block(first) : !redirected.may_allocate)
    return call_original(call.function, arguments);
  if (signature.operation == AllocatorOperation::kGetUsableSize) return heap::get_usable_size(block);
  if (signature.operation == AllocatorOperation::kFree ||
      (signature.frees_at_size_zero && block != nullptr && arguments[signature.size_argument] == 0)) {
    heap::deallocate(block, caller, InterceptedFunction::kFree);
    return 0;
  }
  if (signature.operation == AllocatorOperation::kAllocate) exercise_original(call);
  const std::optional<BlockRequest> request = decode_request(signature, arguments);
  const void* new_block = request ? move_block(block, *request, caller) : nullptr;
  if (new_block == nullptr && block == nullptr) return call_original(call.function, arguments);
  return reinterpret_cast<uintptr_t>(new_block);
}

}  // namespace whofreed::agent::hooks
