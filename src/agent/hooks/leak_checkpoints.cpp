// Implements whofreed_check_leaks of whofreed.h, and tells the supervisor where a forked child's own
// allocation sites begin.
#include <pthread.h>

#include <array>
#include <charconv>

#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/leak_check.h"

namespace whofreed::agent::hooks {
namespace {

// Depot ids increase, so the id of a new, unique string separates the parent's records from the child's.
void mark_fork_in_depot() {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), read_clock_ns()).ptr;
  request_leak_check({protocol::LeakCheck::kForked, stacks::depot::insert_string({text.data(), end})});
}

// initialize_agent registers the fork handler that releases the depot's lock, so that one runs first.
[[gnu::constructor]] void register_leak_fork_handler() {
  if (initialize_agent() && process.settings.leaks != 0) pthread_atfork(nullptr, nullptr, mark_fork_in_depot);
}

}  // namespace

WHOFREED_HOOK void whofreed_check_leaks() { request_leak_check({protocol::LeakCheck::kCheckpoint}); }

}  // namespace whofreed::agent::hooks
