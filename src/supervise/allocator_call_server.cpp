#include "supervise/allocator_call_server.h"

#include <algorithm>

#include "target/allocator_call_search.h"
#include "target/process.h"

namespace whofreed::supervise {
namespace {

target::LoadedModule describe_requested_module(target::Process& process, const protocol::Message& message) {
  const target::UnwoundFrame start = process.get_unwinder().locate_address(message.address);
  target::LoadedModule module{.path = start.path, .load_bias = message.address - start.offset};
  // Either the dynamic loader has called the module's constructor, or the program has not started yet.
  const std::vector<target::UnwoundFrame> frames =
      process.get_unwinder().unwind_stack(message.signal.registers);
  const auto is_in_loader = [](const target::UnwoundFrame& frame) { return frame.path.contains("/ld-"); };
  const auto is_constructor_call = [&](const target::UnwoundFrame& callee,
                                       const target::UnwoundFrame& caller) {
    return callee.path == module.path && is_in_loader(caller);
  };
  module.is_initializing = std::ranges::adjacent_find(frames, is_constructor_call) != frames.end() ||
                           (!frames.empty() && is_in_loader(frames.back()));
  for (const target::UnwoundFrame& frame : frames) module.frame_addresses.push_back(frame.pc);
  return module;
}

}  // namespace

void AllocatorCallServer::serve_request(const AgentRequest& request, target::Symbolizer& symbolizer) {
  using protocol::AllocatorCall;
  const uint64_t address = request.message.address;
  std::vector<AllocatorCall>& calls = calls_by_process_[request.pid];
  if (!std::ranges::contains(calls, address, &AllocatorCall::address)) {
    const target::LiveMemory memory(request.descriptors[0].get());
    target::Process process(request.pid, memory, request.descriptors[1].get(),
                            {request.message.address_map_base}, symbolizer);
    calls = target::find_allocator_calls(describe_requested_module(process, request.message), memory);
  }
  const auto next_call = std::ranges::upper_bound(calls, address, {}, &AllocatorCall::address);
  const AllocatorCall call = next_call != calls.end() ? *next_call : AllocatorCall{};
  if (call.remaining_count == 0) calls_by_process_.erase(request.pid);
  request.send_reply({.allocator_call = call});
}

}  // namespace whofreed::supervise
