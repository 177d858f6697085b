#include "runtimes/cpython/supervisor/python_locks.h"

#include <algorithm>

#include "runtimes/cpython/lines.h"
#include "runtimes/cpython/strings.h"
#include "runtimes/cpython/supervisor/python_objects.h"

namespace whofreed::target {
namespace {

constexpr int kInstructionBytes = 2;

// Returns the opcode that looks up __enter__: SETUP_WITH, BEFORE_WITH from 3.11, and LOAD_SPECIAL from 3.14.
constexpr uint8_t get_with_opcode(unsigned minor_version) {
  if (minor_version < 11) return 143;
  if (minor_version < 13) return 53;
  if (minor_version == 13) return 2;
  return minor_version == 14 ? 95 : 94;
}

}  // namespace

std::optional<PythonLocks::Lock> PythonLocks::read_lock(uint64_t object) const {
  const std::string type_name = read_python_type_name(heap_, object);
  if (type_name == "_thread.lock") return Lock{.object = object};
  if (type_name == "_thread.RLock") return Lock{.object = object, .is_reentrant = true};
  if (type_name == "_queue.SimpleQueue") return Lock{.object = object, .is_queue = true};
  return std::nullopt;
}

std::optional<PythonLocks::Lock> PythonLocks::find_lock_by_semaphore(size_t thread_index,
                                                                     uint64_t semaphore) const {
  const int state_offset = layout_.object.header_size + cpython::kLockStateOffset;
  // Case 1: the lock object embeds a PyMutex, on which the waiter is parked.
  if (auto lock = read_lock(read_word(semaphore + cpython::kParkedAddressOffset) - state_offset)) return lock;
  // Case 2: the lock object points to the semaphore. The waiter's stack refers to the object, to an argument
  // array that starts with it, or to a method that is bound to it.
  std::vector<uint64_t> words = threads_.read_stack_words(thread_index);
  const size_t stack_word_count = words.size();
  for (size_t i = 0; i < words.size(); ++i) {
    const uint64_t word = words[i];
    if (!is_plausible_pointer(word)) continue;
    if (read_word(word + state_offset) == semaphore) {
      if (auto lock = read_lock(word)) return lock;
    }
    if (i < stack_word_count)
      words.insert(words.end(), {read_word(word), read_word(word + layout_.object.method_self)});
  }
  return std::nullopt;
}

// In a running frame, only the stack values below the innermost handler's depth are guaranteed to be live.
std::vector<uint64_t> PythonLocks::read_block_stack_values(const cpython::RawFrame& frame) const {
  const auto read_values = [&](uint64_t value_stack, size_t stack_depth) {
    constexpr size_t kMaxStackValues = 1024;
    return memory_.read_array<uint64_t>(value_stack, std::min(stack_depth, kMaxStackValues));
  };
  if (layout_.frame.try_blocks != cpython::kAbsent) {
    const uint64_t block_count = memory_.read<uint32_t>(frame.address + layout_.frame.try_block_count);
    if (block_count == 0) return {};
    const uint64_t innermost_block =
        frame.address + layout_.frame.try_blocks + ((block_count - 1) * cpython::kTryBlockSize);
    return read_values(read_word(frame.address + layout_.frame.value_stack),
                       memory_.read<uint32_t>(innermost_block + cpython::kTryBlockStackDepthOffset));
  }
  const cpython::StringData table =
      cpython::locate_bytes(memory_, layout_, read_word(frame.code + layout_.code.exception_table));
  const uint64_t local_count = memory_.read<uint32_t>(frame.code + layout_.code.local_count);
  return read_values(
      frame.address + layout_.frame.locals + (local_count * arch::kWordSize),
      cpython::find_handler_stack_depth(memory_.read_bytes(table.data, table.byte_count), frame.position));
}

// A `with` block keeps the lock's bound __exit__ method on the value stack, or from 3.14 the lock itself.
bool PythonLocks::is_in_with_block(uint64_t thread_state, const Lock& lock) const {
  constexpr size_t kMaxScannedFrames = 1024;
  using Walker = cpython::FrameWalker<Memory>;
  const auto refers_to_lock = [&](uint64_t reference) {
    const uint64_t value = reference & ~cpython::kStackRefTagMask;
    if (layout_.minor_version >= 14) return value == lock.object;
    return read_word(value + layout_.object.method_self) == lock.object &&
           read_python_type_name(heap_, value).starts_with("builtin_");
  };
  Walker walker(memory_, layout_, Walker::read_innermost_frame(memory_, layout_, thread_state));
  for (size_t frame_count = 0; !walker.is_done() && frame_count < kMaxScannedFrames; ++frame_count) {
    if (std::ranges::any_of(read_block_stack_values(walker.read_next_frame()), refers_to_lock)) return true;
  }
  return false;
}

bool PythonLocks::is_entering_with_block(size_t thread_index) const {
  using Walker = cpython::FrameWalker<Memory>;
  Walker walker(memory_, layout_,
                Walker::read_innermost_frame(memory_, layout_, threads_.get_thread_state(thread_index)));
  if (walker.is_done()) return false;
  const cpython::RawFrame frame = walker.read_next_frame();
  uint64_t instruction_address = read_word(frame.address + layout_.frame.position);
  if (layout_.code.bytecode == cpython::kAbsent) {
    // co_code is the seventh pointer before co_filename. The position is a byte offset before 3.10.
    const uint64_t bytecode = read_word(frame.code + layout_.code.file - (7 * arch::kWordSize));
    instruction_address = bytecode + layout_.object.bytes_data +
                          (int64_t{frame.position} * (layout_.minor_version < 10 ? 1 : kInstructionBytes));
  }
  // From 3.14, the call is a separate instruction after the lookup.
  if (layout_.minor_version >= 14) instruction_address -= kInstructionBytes;
  return memory_.read<uint8_t>(instruction_address) == get_with_opcode(layout_.minor_version);
}

std::vector<size_t> PythonLocks::find_owners(const Lock& lock) const {
  const uint64_t owner_address = lock.object + layout_.object.header_size + cpython::kRLockOwnerOffset;
  std::vector<size_t> owners;
  for (size_t i = 0; i < threads_.get_thread_count(); ++i) {
    const uint64_t thread_state = threads_.get_thread_state(i);
    if (thread_state == 0) continue;
    if (lock.is_reentrant ? read_word(owner_address) == threads_.get_python_thread_id(i)
                          : is_in_with_block(thread_state, lock))
      owners.push_back(i);
  }
  return owners;
}

std::optional<size_t> PythonLocks::find_joined_thread(uint64_t semaphore,
                                                      const std::optional<Lock>& lock) const {
  // Before 3.13, join waits for a lock that is released when the thread exits. From 3.13, it is parked on an
  // event in the thread's handle.
  const bool waits_for_lock = layout_.thread.exit_lock_weakref != cpython::kAbsent;
  if (lock.has_value() != waits_for_lock) return std::nullopt;
  const auto is_joined = [&](size_t thread_index) {
    if (lock) {
      const uint64_t weakref =
          read_word(threads_.get_thread_state(thread_index) + layout_.thread.exit_lock_weakref);
      return read_word(weakref + layout_.object.weakref_target) == lock->object;
    }
    const uint64_t event_word = read_word(semaphore + cpython::kParkedAddressOffset) & ~(arch::kWordSize - 1);
    return read_word(event_word + cpython::kJoinedThreadIdOffset) ==
           threads_.get_python_thread_id(thread_index);
  };
  for (size_t i = 0; i < threads_.get_thread_count(); ++i) {
    if (threads_.get_thread_state(i) != 0 && is_joined(i)) return i;
  }
  return std::nullopt;
}

}  // namespace whofreed::target
