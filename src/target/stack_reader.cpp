#include "target/stack_reader.h"

#include <algorithm>

#include "runtimes/cpython/supervisor/python_frames.h"
#include "runtimes/runtime_modules.h"
#include "target/recorded_stacks.h"

namespace whofreed::target {
namespace {

constexpr size_t kMaxManagedFrames = 1024;

bool is_agent_module(std::string_view path) { return path.ends_with(runtimes::kAgentFileName); }

void symbolize_jit_frames(Process& process, RawStack& stack) {
  for (RawNativeFrame& frame : stack.native_frames) {
    if (frame.jit_location)
      frame.jit_frames = process.get_unwinder().symbolize_jit_location(*frame.jit_location);
  }
}

}  // namespace

RawStack read_live_stack(Process& process, const ThreadSample& thread, uint64_t python_thread_state) {
  const HeapReader& heap = process.get_heap();
  const std::vector<UnwoundFrame> frames = process.get_unwinder().unwind_thread(thread);
  RawStack stack;
  for (const UnwoundFrame& frame : frames) {
    if (is_agent_module(frame.path)) continue;
    stack.native_frames.push_back({.path = frame.path,
                                   .offset = frame.offset,
                                   .in_eval_loop = heap.get_header().python.is_in_eval_loop(frame.pc)});
    if (frame.jit_location.pc != 0 || frame.jit_location.method != 0)
      stack.native_frames.back().jit_location = frame.jit_location;
  }
  symbolize_jit_frames(process, stack);
  if (const cpython::Layout* layout = heap.get_python_layout(); layout != nullptr && python_thread_state != 0)
    stack.managed_frames =
        read_python_stack(heap.get_memory(), *layout, python_thread_state, kMaxManagedFrames);
  stack.truncated =
      frames.size() >= Unwinder::kMaxFrameCount || stack.managed_frames.size() >= kMaxManagedFrames;
  return stack;
}

RawStack load_recorded_stack(Process& process, protocol::CallSiteInfo call_site, size_t skip_count) {
  RawStack stack = read_recorded_stack(process.get_heap(), call_site);
  std::vector<RawNativeFrame>& frames = stack.native_frames;
  frames.erase(frames.begin(), frames.begin() + static_cast<long>(std::min(skip_count, frames.size())));
  std::erase_if(frames, [](const RawNativeFrame& frame) { return is_agent_module(frame.path); });
  symbolize_jit_frames(process, stack);
  return stack;
}

}  // namespace whofreed::target
