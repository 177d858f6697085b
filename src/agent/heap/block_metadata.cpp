#include "agent/heap/block_metadata.h"

#include "agent/base/signals.h"
#include "agent/heap/sampler.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::heap {

void report_checksum_mismatch(protocol::AllocationMetadata& metadata, uintptr_t start) {
  // The write may be an overflow that went on into a live block.
  if (supervisor_client::send_request(protocol::MessageType::kChecksumMismatch, start).action ==
      protocol::Action::kTerminate)
    terminate_with_signal(SIGABRT);
  metadata.is_recovered = 1;
  Sampler::add_suspect_site(metadata.allocation_site);
}

}  // namespace whofreed::agent::heap
