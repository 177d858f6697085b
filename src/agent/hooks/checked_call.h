// Calls a libc function or a system call after checking its pointer arguments.
#pragma once

#include <string_view>

#include "agent/hooks/kernel_arguments.h"
#include "agent/thread/signal_mask.h"
#include "arch/safe_load.h"

namespace whofreed::agent::hooks {

// Returns the index of the argument of kind `s` in `signature`, or -1.
consteval int find_mask_index(std::string_view signature) { return static_cast<int>(signature.find('s')); }

struct CallSignature {
  consteval CallSignature(const char* name, const char* kinds)
      : function_name(name), argument_kinds(kinds), mask_index(find_mask_index(kinds)) {}

  const char* function_name;
  const char* argument_kinds;
  int mask_index;
};

// Checks `arguments`, and returns the result of `call`, which must use them.
template <class Call>
long invoke_checked(const CallSignature& signature, CallArguments& arguments, Call call) {
  check_arguments(signature.argument_kinds, arguments, signature.function_name);
  if (signature.mask_index < 0 || arguments[signature.mask_index] == 0) return call();
  const ScopedWaitMask wait_mask(arch::safe_load(arguments[signature.mask_index]));
  return call();
}

}  // namespace whofreed::agent::hooks
