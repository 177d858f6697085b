// SSE2 byte vectors and the spin-loop pause instruction.
#pragma once

#include <emmintrin.h>

#include <cstdint>

namespace whofreed::arch {

using ByteVector = int8_t __attribute__((vector_size(16)));

// Returns one bit per lane of the comparison result `lanes`.
inline uint32_t to_lane_mask(ByteVector lanes) { return _mm_movemask_epi8(reinterpret_cast<__m128i>(lanes)); }

inline void pause_cpu() { _mm_pause(); }

}  // namespace whofreed::arch
