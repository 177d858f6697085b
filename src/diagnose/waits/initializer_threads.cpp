#include "diagnose/waits/initializer_threads.h"

#include <algorithm>

#include "arch/instruction.h"
#include "runtimes/runtime_modules.h"
#include "target/elf_file.h"

namespace whofreed::diagnose {
namespace {

using target::ThreadSample;
using UnwoundFrames = std::vector<target::UnwoundFrame>;

template <class Predicate>
std::vector<size_t> find_unique_matching_thread(target::Process& process,
                                                std::span<const ThreadSample> threads, Predicate matches) {
  std::vector<size_t> matching_threads;
  for (size_t i = 0; i < threads.size(); ++i) {
    const UnwoundFrames frames = process.get_unwinder().unwind_thread(threads[i]);
    for (size_t depth = 1;
         depth < frames.size() && (matching_threads.empty() || matching_threads.back() != i); ++depth) {
      if (matches(threads[i], frames, depth)) matching_threads.push_back(i);
    }
  }
  return matching_threads.size() == 1 ? matching_threads : std::vector<size_t>{};
}

protocol::Range find_function_range(const target::UnwoundFrame& frame) {
  protocol::Range function_range{};
  target::ElfFile(frame.path).find_function_ranges(frame.offset, {&function_range, 1});
  return {function_range.start + (frame.pc - frame.offset), function_range.size};
}

// Counts the frames of syscall(), which the agent intercepts, then __cxa_guard_acquire and its caller.
size_t count_waiter_frames(const UnwoundFrames& frames) {
  const auto acquire_frame = std::find_if(
      frames.begin() + 1, frames.end(),
      [](const target::UnwoundFrame& frame) { return !frame.path.ends_with(runtimes::kAgentFileName); });
  return acquire_frame - frames.begin() + 2;
}

}  // namespace

// The initializer call closely follows the __cxa_guard_acquire call, whose argument is `guard_address`.
std::vector<size_t> find_static_initializer_thread(target::Process& process,
                                                   std::span<const ThreadSample> threads,
                                                   uint64_t guard_address) {
  constexpr uint64_t kCodeScanBytes = 512;
  const target::Memory& memory = process.get_heap().get_memory();
  return find_unique_matching_thread(
      process, threads, [&](const ThreadSample& thread, const UnwoundFrames& frames, size_t depth) {
        if (depth < count_waiter_frames(frames) && thread.system_call &&
            thread.system_call->arguments[0] == guard_address)
          return false;
        const uint64_t scan_start = frames[depth].pc - kCodeScanBytes;
        const auto constants =
            arch::find_address_loads(memory.read_array<uint8_t>(scan_start, kCodeScanBytes), scan_start);
        return std::ranges::any_of(constants, [&](const arch::AddressLoad& constant) {
          return (constant.is_indirect ? memory.read<uint64_t>(constant.value) : constant.value) ==
                     guard_address &&
                 find_function_range(frames[depth]).contains(constant.instruction_address);
        });
      });
}

// The same glibc function waits and calls the once routine. Its frame stores `flag_address` for the
// cancellation handler.
std::vector<size_t> find_once_routine_thread(target::Process& process, std::span<const ThreadSample> threads,
                                             size_t waiter_index, uint64_t flag_address) {
  constexpr size_t kMaxFrameScanWords = 32;
  const target::Memory& memory = process.get_heap().get_memory();
  const protocol::Range once_function_range =
      find_function_range(process.get_unwinder().locate_address(threads[waiter_index].registers.get_pc()));
  // Other futex callers go through syscall(), whose code is smaller than this.
  if (once_function_range.size < 128) return {};
  return find_unique_matching_thread(
      process, threads, [&](const ThreadSample& /*thread*/, const UnwoundFrames& frames, size_t depth) {
        if (!once_function_range.contains(frames[depth].pc) || depth + 1 == frames.size()) return false;
        const size_t word_count =
            std::min((frames[depth + 1].sp - frames[depth].sp) / arch::kWordSize, kMaxFrameScanWords);
        return std::ranges::contains(memory.read_array<uint64_t>(frames[depth].sp, word_count), flag_address);
      });
}

}  // namespace whofreed::diagnose
