// Owner records for read locks and semaphores, whose owners glibc does not track.
#pragma once

#include <semaphore.h>

#include <array>
#include <cstdint>

namespace whofreed::protocol {

// The read locks that a thread acquired most recently. Locks beyond the capacity are not recorded.
using ReadLocks = std::array<uintptr_t, 4>;

// Overlays a sem_t, of which glibc uses only the first half. CPython implements its locks with semaphores.
class SemaphoreOwnerRecord {
 public:
  void set_last_acquirer(int32_t thread_id) { owner_word_ = kMagic | static_cast<uint32_t>(thread_id); }
  // Returns a thread id, or 0 if no agent has written to this semaphore.
  [[nodiscard]] int32_t get_last_acquirer() const {
    return (owner_word_ ^ kMagic) >> 32 == 0 ? static_cast<int32_t>(owner_word_) : 0;
  }

 private:
  static constexpr uint64_t kMagic = uint64_t{0x77'66'74'6b} << 32;

  [[maybe_unused]] std::array<uint64_t, 3> preceding_words_;
  uint64_t owner_word_;
};
static_assert(sizeof(SemaphoreOwnerRecord) == sizeof(sem_t));

}  // namespace whofreed::protocol
