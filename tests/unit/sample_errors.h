// Builds the inputs of diagnoses without a live target.
#pragma once

#include "diagnose/diagnoses.h"

namespace whofreed {

inline Event make_event(Role role, const std::string& entry_function, const std::string& function, int line) {
  return {
      .role = role,
      .thread = make_thread(Thread::kMainNumber),
      .frames = {{.origin = Origin::kRuntime, .function = entry_function},
                 {.function = function, .module = "libmaps.so"},
                 {.origin = Origin::kRuntime, .function = "_PyEval_EvalFrameDefault", .module = "python3"},
                 {.language = Language::kPython,
                  .origin = Origin::kUser,
                  .function = "<module>",
                  .file = "/app/job.py",
                  .line = line,
                  .source = "step()"}}};
}

inline diagnose::ErrorDescription make_use_after_free_description() {
  return {
      .info = {.details =
                   diagnose::UseAfterFreeError{.offset = 24, .access = arch::MemoryAccess{.byte_count = 4}},
               .block = target::Block{.range = {0x1000, 80}, .is_freed = true, .contents_address = 0x1000}},
      .use_event = make_event(Role::kUsed, "memcpy", "Band::size", 7),
      .free_event = make_event(Role::kFreed, "free", "Map::close", 6),
      .allocation_event = make_event(Role::kAllocated, "malloc", "Map::open", 3)};
}

inline Finding make_use_after_free_finding() {
  return diagnose::diagnose_error(make_use_after_free_description());
}

}  // namespace whofreed
