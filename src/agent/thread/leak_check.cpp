#include "agent/thread/leak_check.h"

#include <bit>

#include "agent/base/process.h"
#include "agent/thread/supervisor_client.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline thread {

void request_leak_check(protocol::LeakCheck check) {
  if (process.settings.leaks == 0 || process.state_header == nullptr || is_vfork_child()) return;
  // A seccomp filter that the agent has not observed might forbid the socket.
  if (process.is_sandboxed && arch::system_call_hook == nullptr) return;
  supervisor_client::send_request(protocol::MessageType::kLeakCheck, std::bit_cast<uint64_t>(check));
}

}  // namespace whofreed::agent::inline thread
