// Process-wide agent state and its initialization.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <string_view>

#include "protocol/address_map.h"
#include "protocol/clock.h"
#include "protocol/process_state.h"
#include "protocol/settings.h"

namespace whofreed::agent::inline base {

using arch::kPageSize;
using arch::kWordSize;
using protocol::kKiB;
using protocol::kMiB;
using protocol::read_clock_ns;

struct Process {
  protocol::AddressMap address_map;
  protocol::StateHeader* state_header = nullptr;  // null until ProcessState is mapped
  protocol::Settings settings;
  std::string_view settings_text;  // value of kSettingsVariable
  uint64_t tag_mask = ~uint64_t{0};
  pid_t pid = 0;
  uint16_t label_index = 0;
  // If true, the process has a seccomp filter or may install one unobserved, so optional requests are
  // omitted.
  bool is_sandboxed = false;
  // If false, no supervisor is connected, and freed blocks are neither poisoned nor protected.
  std::atomic<bool> is_supervised = false;
  bool has_begun_startup = false;
  // True while the module observers are notified of the modules that the executable was linked with.
  bool is_loading_startup_modules = false;
};

// Constant-initialized, because other libraries' constructors allocate before the agent's constructor runs.
extern constinit Process process;

inline protocol::ProcessState& get_process_state() {
  return *reinterpret_cast<protocol::ProcessState*>(process.address_map.get_state_address());
}

// Initializes the layers and calls map_process_state. The top layer defines it. It cannot be registered by a
// constructor, because the first allocation may precede every constructor.
extern constinit void (*const startup_callback)();

// Runs `startup_callback` on the first call. Returns false if the agent's tables could not be mapped; the
// process then runs uninstrumented.
bool initialize_agent();

// Maps ProcessState and sets `process.state_header`, which enables the heap. Returns false on failure.
bool map_process_state();

// A vfork child shares its parent's address space, so it must not modify agent state.
bool is_vfork_child();

}  // namespace whofreed::agent::inline base
