// Keeps the agent's state consistent in a child process, however it is created.
#pragma once

#include <cstdint>

namespace whofreed::agent::hooks {

void register_fork_handlers();

// Surrounds a clone system call that runs no fork handlers. The parent and the child both call
// `finish_clone`.
class RawClone {
 public:
  // Returns false if the child shares state with its parent, suspends it or gets other thread-local storage.
  static bool is_like_fork(uint64_t clone_flags);

  explicit RawClone(uint64_t clone_flags);
  void finish_clone(bool is_child) const;

 private:
  bool has_opened_relay_;
};

}  // namespace whofreed::agent::hooks
