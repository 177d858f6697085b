// Calls a function through a seeded random sequence of stack frames of every kind that the unwinder supports.
#pragma once

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <random>

namespace whofreed::random_call_path {

struct PathState {
  PathState() noexcept = default;

  std::mt19937 generator{7};
  int remaining_depth = 0;
  void (*innermost_function)() = nullptr;
  volatile int sink = 0;  // written after each call, to prevent a tail call
};
inline PathState path;

inline void call_random_function();

// Each of these functions produces a different kind of frame for the unwinder.
// NOLINTBEGIN(misc-no-recursion)
template <size_t kLocalBytes, size_t kAlignment, bool kUsesAlloca>
[[gnu::noinline]] void call_with_locals() {
  alignas(kAlignment) std::array<volatile char, kLocalBytes> locals;
  locals[0] = 1;
  if constexpr (kUsesAlloca) static_cast<volatile char*>(alloca(1 + (path.generator() % 64)))[0] = 1;
  call_random_function();
  path.sink = locals[0] != 0 ? 1 : 0;
}

inline void call_through_libc() {
  std::array pair{1, 2};
  std::qsort(pair.data(), pair.size(), sizeof(int),
             [](const void*, const void*) { return (call_random_function(), 0); });
}

inline void call_through_signal_handler() { path.sink = std::raise(SIGUSR1); }

inline void call_random_function() {
  static constexpr std::array kFrameVariants{call_with_locals<8, 8, false>,
                                             call_with_locals<9, 8, false>,
                                             call_with_locals<70'000, 8, false>,
                                             call_with_locals<64, 128, false>,
                                             call_with_locals<8, 8, true>,
                                             call_with_locals<64, 128, true>,
                                             call_through_libc,
                                             call_through_signal_handler};
  (path.remaining_depth-- == 0 ? path.innermost_function
                               : kFrameVariants.at(path.generator() % kFrameVariants.size()))();
  path.sink = 0;
}
// NOLINTEND(misc-no-recursion)

// Calls `function` below up to five random steps, each of which adds at least two frames.
inline void call_through_random_frames(void (*function)()) {
  struct sigaction action{};
  action.sa_handler = [](int) { call_random_function(); };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  path.innermost_function = function;
  path.remaining_depth = static_cast<int>(path.generator() % 6);
  call_random_function();
}

// Returns whether the agent's `recorded_offset` denotes `frame_address`, which is from backtrace(). A
// recorded offset is the return address minus 1, or the exact address of an interrupted instruction.
inline bool is_same_frame(void* frame_address, uint64_t recorded_offset) {
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(frame_address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  return reinterpret_cast<uintptr_t>(frame_address) - module->l_addr - recorded_offset <= 1;
}

}  // namespace whofreed::random_call_path
