// The registry of loaded modules. A module is registered when one of its frames is first unwound.
#pragma once

#include <atomic>
#include <cstdint>

#include "agent/base/elf_image.h"
#include "protocol/blocks.h"

namespace whofreed::agent::stacks::modules {

struct Module {
  protocol::Range address_range;  // size 0 once unloaded
  uintptr_t load_bias;
  uintptr_t eh_frame_header;
  const link_map* link_map_entry;
  protocol::DepotId record_id;
  bool is_runtime;
  bool is_user_executable;
};

// Incremented when a module is unloaded or JIT code is replaced, to invalidate caches keyed by code address.
extern constinit std::atomic<uint32_t> generation;

// Both return null if no module contains `pc`. The first considers only registered modules and takes no lock.
const Module* find_registered_module(uintptr_t pc);
const Module* find_or_register_module(uintptr_t pc);

void for_each_registered_module(void (*visitor)(const ElfImage&));

// Call after dlclose. Notifies the module observers of each registered module that is no longer loaded.
void unregister_unloaded_modules(protocol::CallSiteInfo dlclose_site);

}  // namespace whofreed::agent::stacks::modules
