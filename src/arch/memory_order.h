// Memory barriers that cost no instruction under the total store order of x86-64.
#pragma once

#include <atomic>

namespace whofreed::arch {

// Other threads observe the stores before this call earlier than the stores after it.
inline void order_stores() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace whofreed::arch
