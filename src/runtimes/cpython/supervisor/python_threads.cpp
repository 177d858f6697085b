#include "runtimes/cpython/supervisor/python_threads.h"

#include <algorithm>

#include "arch/pthread_address.h"
#include "runtimes/cpython/debug_offsets.h"
#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/supervisor/python_frames.h"
#include "runtimes/cpython/supervisor/python_objects.h"

namespace whofreed::target {

PythonThreads::PythonThreads(const HeapReader& heap, std::span<const ThreadSample> threads)
    : heap_(heap), memory_(heap.get_memory()), layout_(heap.get_python_layout()), threads_(threads) {
  for (size_t i = 0; i < threads.size(); ++i)
    thread_states_.push_back(has_interpreter() ? find_thread_state(i) : 0);
}

uint64_t PythonThreads::get_python_thread_id(size_t thread_index) const {
  return arch::get_pthread_address(threads_[thread_index].thread_pointer);
}

std::vector<uint64_t> PythonThreads::read_stack_words(size_t thread_index) const {
  constexpr size_t kScannedStackWords = 256;
  return memory_.read_array<uint64_t>(threads_[thread_index].registers.get_sp(), kScannedStackWords);
}

// CPython stores each PyThreadState under a pthread key, and the evaluation loop keeps the pointer on the
// stack.
uint64_t PythonThreads::find_thread_state(size_t thread_index) const {
  // Covers glibc's `struct pthread`, which contains the thread-specific data.
  constexpr size_t kThreadDescriptorWords = 288;
  using Walker = cpython::FrameWalker<Memory>;
  const uint64_t pthread_address = get_python_thread_id(thread_index);
  if (pthread_address == 0) return 0;
  const auto is_thread_state = [&](uint64_t word) {
    return is_plausible_pointer(word) && word - pthread_address >= kThreadDescriptorWords * arch::kWordSize &&
           memory_.read<uint64_t>(word + layout_->thread.id) == pthread_address &&
           is_plausible_pointer(memory_.read<uint64_t>(word + layout_->thread.interpreter));
  };
  const auto has_code_frame = [&](uint64_t word) {
    if (!is_thread_state(word)) return false;
    Walker walker(memory_, *layout_, Walker::read_innermost_frame(memory_, *layout_, word));
    return !walker.is_done() && read_python_type_name(heap_, walker.read_next_frame().code) == "code";
  };
  const auto descriptor_words = memory_.read_array<uint64_t>(pthread_address, kThreadDescriptorWords);
  if (const auto match = std::ranges::find_if(descriptor_words, has_code_frame);
      match != descriptor_words.end())
    return *match;
  const std::vector<uint64_t> stack = read_stack_words(thread_index);
  if (const auto match = std::ranges::find_if(stack, has_code_frame); match != stack.end()) return *match;
  const auto match = std::ranges::find_if(descriptor_words, is_thread_state);
  return match == descriptor_words.end() ? 0 : *match;
}

bool PythonThreads::owns_gil(size_t thread_index) const {
  if (layout_->thread.status != cpython::kAbsent) {
    const uint64_t state = thread_states_[thread_index];
    return state != 0 && (memory_.read<uint32_t>(state + layout_->thread.status) & cpython::kActiveFlag) != 0;
  }
  const auto current_state = memory_.read<uint64_t>(heap_.get_header().python.runtime_address +
                                                    layout_->globals.runtime_thread_state);
  const auto owner_id = memory_.read<uint64_t>(current_state + layout_->thread.id);
  return owner_id != 0 && owner_id == get_python_thread_id(thread_index);
}

std::optional<size_t> PythonThreads::find_gil_owner() const {
  if (!has_interpreter() || layout_->free_threaded) return std::nullopt;
  std::vector<size_t> owners;
  for (size_t i = 0; i < threads_.size(); ++i) {
    if (owns_gil(i)) owners.push_back(i);
  }
  // There can be several owners if subinterpreters have their own GILs.
  return owners.size() == 1 ? std::optional(owners.front()) : std::nullopt;
}

std::optional<bool> PythonThreads::is_collecting() const {
  const auto state = std::ranges::find_if(thread_states_, [](uint64_t candidate) { return candidate != 0; });
  if (state == thread_states_.end()) return std::nullopt;
  const auto read_flag = [&](uint64_t base, uint64_t offset) {
    return base == 0 ? std::nullopt : std::optional(memory_.read<int32_t>(base + offset) == 1);
  };
  const uint64_t runtime = heap_.get_header().python.runtime_address;
  const auto interpreter = memory_.read<uint64_t>(*state + layout_->thread.interpreter);
  const cpython::GlobalOffsets& globals = layout_->globals;
  if (cpython::has_debug_offsets(*layout_))
    return read_flag(interpreter,
                     cpython::DebugOffsetsReader(memory_, runtime).read_collecting_offset(*layout_));
  if (globals.interpreter_collecting != cpython::kAbsent)
    return read_flag(interpreter, globals.interpreter_collecting);
  if (globals.runtime_collecting != cpython::kAbsent) return read_flag(runtime, globals.runtime_collecting);
  return std::nullopt;
}

bool PythonThreads::is_in_condition_wait(size_t thread_index) const {
  if (thread_states_[thread_index] == 0) return false;
  const std::vector<RawManagedFrame> innermost_frames =
      read_python_stack(memory_, *layout_, thread_states_[thread_index], 2);
  return std::ranges::any_of(innermost_frames, [](const RawManagedFrame& frame) {
    return frame.file.ends_with("threading.py") &&
           (frame.function == "wait" || frame.function == "Condition.wait");
  });
}

}  // namespace whofreed::target
