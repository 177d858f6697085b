#include "agent/thread/signal_stack.h"

#include <array>

#include "agent/thread/per_thread.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline thread {
namespace {

using SignalStack = std::array<char, 128 * kKiB>;

constinit PerThread<SignalStack> signal_stacks;
WHOFREED_REGISTER_PER_THREAD(signal_stacks);

}  // namespace

void install_agent_signal_stack(ThreadState& thread) {
  SignalStack& memory = signal_stacks.get_state(thread);
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  arch::invoke_system_call(SYS_sigaltstack, &stack, nullptr);
}

bool is_agent_signal_stack(ThreadState& thread, const stack_t& stack) {
  return stack.ss_sp == signal_stacks.get_state(thread).data();
}

}  // namespace whofreed::agent::inline thread
