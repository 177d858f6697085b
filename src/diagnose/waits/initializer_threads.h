// Finds the thread that is running a one-time initialization, whose lock records no owner.
//
// Some thread must be running it, so a unique matching stack proves which. If zero or several stacks match,
// the result is empty.
#pragma once

#include <span>
#include <vector>

#include "target/process.h"

namespace whofreed::diagnose {

std::vector<size_t> find_static_initializer_thread(target::Process& process,
                                                   std::span<const target::ThreadSample> threads,
                                                   uint64_t guard_address);
// Thread `waiter_index` may be waiting on `flag_address` in pthread_once, which std::call_once also uses.
std::vector<size_t> find_once_routine_thread(target::Process& process,
                                             std::span<const target::ThreadSample> threads,
                                             size_t waiter_index, uint64_t flag_address);

}  // namespace whofreed::diagnose
