#include "agent/heap/sampler.h"

#include <algorithm>

#include "protocol/time_budget.h"

namespace whofreed::agent::heap {
namespace {

// The estimated cost of guarding one block: a page fault, three system calls and a copy.
constexpr int64_t kGuardCostNs = 6'000;

struct SamplingState {
  // The burst sizes cover all allocation sites of a short script. The budgets are separate, so that
  // allocations in library code cannot exhaust `user_budget`.
  protocol::TimeBudget user_budget{{.divisor = 70, .burst_ns = 2000 * kGuardCostNs}};
  protocol::TimeBudget library_budget{{.divisor = 70, .burst_ns = 1000 * kGuardCostNs}};
  protocol::TimeBudget suspect_budget{{.divisor = 20, .burst_ns = 10'000 * kGuardCostNs}};
  std::array<std::atomic<uint64_t>, 8> suspect_sites{};
};
constinit SamplingState sampling;

bool is_suspect_site(uint64_t site_key) {
  return std::ranges::any_of(sampling.suspect_sites, [&](uint64_t key) { return key == site_key; });
}

}  // namespace

void Sampler::add_suspect_site(protocol::CallSiteInfo allocation_site) {
  if (!is_suspect_site(allocation_site.get_stack_key()))
    sampling.suspect_sites[suspect_count++ % sampling.suspect_sites.size()] = allocation_site.get_stack_key();
}

bool Sampler::try_consume_budget(stacks::CapturedCallSite allocation_site, bool is_due) {
  if (suspect_count != 0 && is_suspect_site(allocation_site.info.get_stack_key()) &&
      sampling.suspect_budget.try_consume_time(kGuardCostNs))
    return true;
  return is_due && (allocation_site.priority == stacks::SamplingPriority::kUser ? sampling.user_budget
                                                                                : sampling.library_budget)
                       .try_consume_time(kGuardCostNs);
}

}  // namespace whofreed::agent::heap
