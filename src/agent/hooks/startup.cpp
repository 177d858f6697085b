// Starts the agent in two steps: the layers on the first intercepted call, and the rest in the agent's
// constructor, where libc and the dynamic loader are safe to call.
#include <unistd.h>

#include "agent/base/mapped_ranges.h"
#include "agent/base/module_observer.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/hooks/allocator_binding.h"
#include "agent/hooks/fork_interceptors.h"
#include "agent/hooks/labels.h"
#include "agent/hooks/libc_binding.h"
#include "agent/hooks/settings_loader.h"
#include "agent/hooks/signal_actions.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/supervisor_client.h"
#include "agent/thread/supervisor_connection.h"
#include "agent/thread/supervisor_mailbox.h"
#include "agent/thread/thread_state.h"
#include "debug/log.h"
#include "protocol/environment.h"

namespace whofreed::agent::hooks {
namespace {

void initialize_layers() {
  load_settings();
  WHOFREED_LOG("agent starting: supervised ", process.is_supervised.load(), ", exact ",
               process.settings.exact, ", address map at ", debug::Hex{process.address_map.base});
  if (!stacks::depot::initialize_index() || !map_process_state()) return;
  install_signal_handlers();
  mapped_ranges::add_loaded_modules();
  bind_libc_allocator_to_agent();
  register_fork_handlers();
}

[[gnu::constructor]] void finish_startup() {
  const bool is_instrumented = initialize_agent();
  real::resolve_all_functions();
  supervisor_client::send_start_notification();
  // The program may close the relay that it has inherited.
  if (SupervisorConnection::has_used_relay()) supervisor_mailbox::open_mailbox();
  if (!is_instrumented) {
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kNoAddressSpace);
    return;
  }
  get_or_create_thread_state();
  set_label(protocol::find_variable(environ, kLabelVariable));
  handle_private_allocators();
  bind_optional_interceptors();
  if (process.is_supervised) notify_startup_modules();
  WHOFREED_LOG("agent started");
}

}  // namespace
}  // namespace whofreed::agent::hooks

constinit void (*const whofreed::agent::base::startup_callback)() = hooks::initialize_layers;
