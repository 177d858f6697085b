#include "agent/base/process.h"

#include <sys/random.h>

#include "agent/base/pages.h"
#include "agent/base/seccomp_filters.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline base {

constinit Process process;

namespace {

using protocol::AddressMap;

// Randomizes the base of the address map, so that heap addresses keep the unpredictability of kernel ASLR.
AddressMap choose_address_map() {
  uint32_t random_value = 0;
  arch::invoke_system_call(SYS_getrandom, &random_value, sizeof random_value, GRND_NONBLOCK);
  return {AddressMap::kMinBase +
          ((random_value % AddressMap::kBaseCandidateCount) * AddressMap::kBaseAlignment)};
}

}  // namespace

// Needs no lock: creating a thread allocates, so the first call precedes the creation of a second thread.
bool initialize_agent() {
  if (!process.has_begun_startup) {
    process.has_begun_startup = true;
    process.pid = static_cast<pid_t>(arch::invoke_system_call(SYS_getpid));
    seccomp::set_thread_filter_mask(0);
    process.address_map = choose_address_map();
    startup_callback();
  }
  return process.state_header != nullptr;
}

bool map_process_state() {
  if (!map_fixed(process.address_map.get_state_address(),
                 round_up(sizeof(protocol::ProcessState), kPageSize)))
    return false;
  get_process_state().header.magic = protocol::StateHeader::kMagic;
  process.state_header = &get_process_state().header;
  return true;
}

bool is_vfork_child() { return arch::invoke_system_call(SYS_getpid) != process.pid; }

}  // namespace whofreed::agent::inline base
