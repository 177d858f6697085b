// Finds CPython in the process, regardless of how it was linked or loaded.
#pragma once

#include <atomic>
#include <cstdint>

#include "agent/base/elf_image.h"
#include "agent/base/local_memory.h"
#include "agent/base/process.h"
#include "arch/current_thread.h"
#include "runtimes/cpython/layout.h"

namespace whofreed::agent::cpython {

// The layouts and decoders that the agent shares with the supervisor.
using namespace whofreed::cpython;

struct Interpreter {
  const Layout* layout = nullptr;  // null if the version is unknown
  ElfImage image{nullptr};
  uintptr_t (*get_running_thread_state)() = nullptr;
  uintptr_t (*get_bound_thread_state)() = nullptr;
  size_t layout_index = 0;          // in cpython::kLayouts
  uint32_t generation = 0;          // differs for each interpreter loaded
  protocol::Range address_range{};  // of `image`
  bool is_accessible = false;       // set last; cleared while a dlclose may unmap `image`
};

extern constinit Interpreter interpreter;

// Sets `interpreter` if `image` contains the first one in the process.
void detect_interpreter(const ElfImage& image);
// Clears `interpreter` and returns true if it was in the unloaded module at `address_range`.
bool invalidate_interpreter(protocol::Range address_range);

// Returns whether an interpreter with a known layout is loaded, and may be accessed.
inline bool has_interpreter() {
  return std::atomic_ref(interpreter.is_accessible).load(std::memory_order_acquire);
}

// Returns the calling thread's PyThreadState, whether or not it holds the GIL, or 0 if it has none.
uintptr_t get_own_thread_state();

inline uintptr_t get_own_thread_state(const Layout& layout) {
  // `running_state` is correct with subinterpreters, but before 3.12 it may belong to another thread.
  const uintptr_t running_state = interpreter.get_running_thread_state();

  if (running_state != 0 && arch::safe_load(running_state + layout.thread.id) == arch::read_pthread_self())
      [[likely]] {
    return running_state;
  }
  return interpreter.get_bound_thread_state();
}

}  // namespace whofreed::agent::cpython
