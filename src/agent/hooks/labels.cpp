// Implements whofreed_label of whofreed.h.
#include "agent/hooks/labels.h"

#include <cstring>

#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/heap/lifetime_observer.h"
#include "agent/stacks/stack_depot.h"

namespace whofreed::agent::hooks {

void set_label(const char* text) {
  if (process.state_header == nullptr) return;
  heap::flush_lifetime_observers();
  const size_t length = text == nullptr ? 0 : strnlen(text, protocol::kMaxLabelLength);
  if (length == 0) {
    process.label_index = 0;
    return;
  }
  const protocol::DepotId id = stacks::depot::insert_string({text, length});
  if (id == get_process_state().labels[process.label_index]) return;
  static constinit std::atomic<uint32_t> label_count = 0;
  const auto label_index = static_cast<uint16_t>(1 + (label_count++ % UINT16_MAX));
  get_process_state().labels[label_index] = id;
  process.label_index = label_index;
}

WHOFREED_HOOK void whofreed_label(const char* text) { set_label(text); }

}  // namespace whofreed::agent::hooks
