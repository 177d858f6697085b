// The argument of a kLeakCheck message, which is stored in Message::address.
#pragma once

#include <cstdint>

#include "protocol/blocks.h"

namespace whofreed::protocol {

struct LeakCheck {
  enum Reason : uint32_t {  // NOLINT(performance-enum-size): padding would be indeterminate in a bit_cast
    kFinal,                 // the process or its interpreter is about to terminate
    kCheckpoint,            // the program asks for the leaks since its previous checkpoint
    kForked,                // nothing is scanned; sets `fork_depot_id`
  };

  Reason reason = kFinal;
  // The records of the stack depot with a lower id were inherited from the parent process.
  DepotId fork_depot_id = 0;
};
static_assert(sizeof(LeakCheck) == sizeof(uint64_t));

}  // namespace whofreed::protocol
