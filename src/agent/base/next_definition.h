// Finds the definition that an interceptor forwards to, as dlsym(RTLD_NEXT) does. Unlike dlsym it takes no
// lock and does not allocate, so the first call may be in a signal handler, after vfork or inside an
// allocator.
#pragma once

#include <atomic>
#include <cstdint>

namespace whofreed::agent::inline base {

// Returns the address of `name` in the first module after the agent that defines it, or 0.
uintptr_t find_next_definition(const char* name);

template <class Function>
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* name) : name_(name) {}

  [[nodiscard]] const char* get_name() const { return name_; }

  // Returns null if no module defines the function.
  Function* resolve_function() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = reinterpret_cast<Function*>(find_next_definition(name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

  void set_function(uintptr_t address) { function_ = reinterpret_cast<Function*>(address); }

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return resolve_function()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace whofreed::agent::inline base
