// An ErrorInfo with everything else that was read from the process: the complete input of a diagnosis.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/error_info.h"
#include "finding/finding.h"
#include "protocol/stack_records.h"
#include "target/mappings.h"

namespace whofreed::diagnose {

struct AbortInfo {
  enum Reason : uint8_t {
    kUnknown,
    kException,
    kTerminate,
    kRustPanic,
    kRustAllocationFailure,
    kAssertion,
    kPythonFatalError
  };

  Reason reason = kUnknown;
  std::string detail;  // the exception type, or Python's fatal error message
};

// How the block was freed.
struct FreeOperation {
  protocol::InterceptedFunction function = protocol::InterceptedFunction::kUnnamed;
  bool is_in_weakref_callback = false;
};

struct ErrorDescription {
  ErrorInfo info;
  std::optional<Event> use_event;
  std::optional<Event> free_event;
  std::optional<Event> allocation_event;
  std::optional<Event> culprit_event;
  std::optional<Event> protection_event;  // the mprotect behind a crash
  std::vector<Event> neighbor_events;     // the allocations of live blocks that an overflow reached
  FreeOperation free_operation;
  bool is_during_shutdown = false;         // the interpreter's finalization had begun at the use
  bool is_after_shutdown = false;          // and had completed
  std::optional<target::Mapping> mapping;  // contains the address of a crash or an invalid free
  AbortInfo abort_info;

  [[nodiscard]] bool is_cross_thread() const {
    return use_event && free_event && use_event->thread != free_event->thread;
  }
};

// Returns whether `function` frees a block by moving its contents to another address.
constexpr bool is_resize_function(protocol::InterceptedFunction function) {
  using enum protocol::InterceptedFunction;
  return function == kRealloc || function == kPyMemRealloc || function == kPyObjectRealloc ||
         function == kMremap;
}

}  // namespace whofreed::diagnose
