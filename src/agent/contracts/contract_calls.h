// Redirects calls of contract functions through trampolines, whether the dynamic linker or dlsym bound them.
#pragma once

#include <cstdint>

#include "agent/contracts/contract_table.h"

namespace whofreed::agent::contracts {

struct ContractTrampoline {
  const Function* function = nullptr;  // null if the address is in no trampoline
  uintptr_t target = 0;
  uintptr_t entry_address = 0;
};

ContractTrampoline find_contract_trampoline(uintptr_t pc);

}  // namespace whofreed::agent::contracts
