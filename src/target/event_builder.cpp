#include "target/event_builder.h"

#include "target/stack_reader.h"
#include "target/thread_table.h"

namespace whofreed::target {

Event make_event(const Process& process, Role role, Thread thread, const RawStack& stack) {
  return process.get_symbolizer().make_event(role, std::move(thread), stack,
                                             process.get_identity().working_directory);
}

Event make_recorded_event(Process& process, Role role, protocol::CallSiteInfo call_site, size_t skip_count) {
  RawStack stack = load_recorded_stack(process, call_site, skip_count);
  // A reference count change is recorded in the fault handler, so the first frame is the sigreturn
  // trampoline.
  if (role == Role::kRefcount && !stack.native_frames.empty())
    stack.native_frames.erase(stack.native_frames.begin());
  return make_event(process, role, ThreadTable(process).identify_thread(call_site.get_thread_number()),
                    stack);
}

Event make_function_event(Process& process, Role role, uint64_t address) {
  const UnwoundFrame frame = process.get_unwinder().locate_address(address);
  Event event =
      make_event(process, role, {}, {.native_frames = {{.path = frame.path, .offset = frame.offset}}});
  std::erase_if(event.frames, [](const Frame& event_frame) { return event_frame.inlined; });
  return event;
}

Event make_live_event(Process& process, Role role, const protocol::Message& message,
                      const arch::Registers& registers) {
  const ThreadSample sender{.id = message.thread_id, .registers = registers, .has_all_registers = true};
  RawStack stack = read_live_stack(process, sender, message.python_thread_state);
  stack.called_function_name = message.get_name();
  ThreadTable threads(process);
  return make_event(process, role,
                    message.thread_number != 0 ? threads.identify_thread(message.thread_number)
                                               : threads.identify_thread(sender),
                    stack);
}

}  // namespace whofreed::target
