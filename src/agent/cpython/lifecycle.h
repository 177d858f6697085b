// Tracks the interpreter's state through initialization, garbage collections and finalization.
#pragma once

#include <atomic>
#include <cstdint>

#include "protocol/python_events.h"

namespace whofreed::agent::cpython {

enum class Phase : uint8_t { kNotStarted, kScheduled, kRunning, kExiting };

extern constinit std::atomic<Phase> phase;
extern constinit thread_local uint8_t thread_context;

// Called from allocation hooks while Python code runs. Schedules the start of the checks for the
// interpreter's next safe point, and again if the interpreter is finalized and reinitialized.
void schedule_checks();

// Call when the interpreter's module has been unloaded. The checks start again if another is loaded.
void stop_checks();

uint8_t get_shutdown_context();
// Requires a finalized interpreter.
bool was_finalized_by_other_thread();

// The dynamic linker frees memory after it has unmapped a module, and before dlclose returns. For its
// lifetime, this keeps stack capture away from an interpreter that closing `handle` may unload.
class ScopedUnloadGuard {
 public:
  explicit ScopedUnloadGuard(const void* handle);
  ~ScopedUnloadGuard();
  ScopedUnloadGuard(const ScopedUnloadGuard&) = delete;
  ScopedUnloadGuard& operator=(const ScopedUnloadGuard&) = delete;

 private:
  bool is_active_;
};

// Returns the protocol::context bits of the calling thread.
inline uint8_t get_current_context() {
  if (phase.load(std::memory_order_relaxed) == Phase::kExiting) [[unlikely]] {
    return thread_context | get_shutdown_context();
  }
  return thread_context;
}

}  // namespace whofreed::agent::cpython
