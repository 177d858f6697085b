#include "diagnose/registry/related_findings.h"

#include "finding/fingerprint.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

using SignatureFunction = std::string (*)(const Event&);

std::string compute_role_signature(const Finding& finding, Role role, SignatureFunction compute_signature) {
  const Event* event = finding.find_event(role);
  return event == nullptr ? "" : compute_signature(*event);
}

bool have_same_signature(const Finding& left, const Finding& right, Role role,
                         SignatureFunction compute_signature) {
  const std::string left_signature = compute_role_signature(left, role, compute_signature);
  return !left_signature.empty() && left_signature == compute_role_signature(right, role, compute_signature);
}

// Identifies the call through which user code, or else the thread's entry function, entered a library.
std::string compute_library_call_signature(const Event& event) {
  if (std::string managed_signature = compute_managed_signature(event); !managed_signature.empty())
    return managed_signature;
  const Frame* entry_frame = nullptr;
  for (const Frame& frame : event.frames) {
    if (frame.origin == Origin::kUser) return entry_frame == nullptr ? "" : format_source_location(frame);
    if (frame.origin == Origin::kLibrary && !frame.function.empty()) entry_frame = &frame;
  }
  return entry_frame == nullptr ? "" : entry_frame->function;
}

// If a library frees and uses a block within one call, the bug is the same for every calling line.
bool is_within_one_call(const Finding& finding) {
  const std::string free_signature =
      compute_role_signature(finding, Role::kFreed, compute_library_call_signature);
  return !free_signature.empty() &&
         free_signature == compute_role_signature(finding, Role::kUsed, compute_library_call_signature) &&
         finding.find_event(Role::kFreed)->thread == finding.find_event(Role::kUsed)->thread;
}

// The last event of a library conflict is the loading of one of its files.
bool is_same_conflict(const Finding& left, const Finding& right) {
  return left.kind == Kind::kLibraryConflict && right.kind == Kind::kLibraryConflict &&
         left.events.back().frames == right.events.back().frames;
}

}  // namespace

bool is_same_bug(const Finding& left, const Finding& right) {
  return left.fingerprint == right.fingerprint || is_same_conflict(left, right) ||
         (is_within_one_call(left) && is_within_one_call(right) &&
          have_same_signature(left, right, Role::kFreed, compute_native_signature) &&
          have_same_signature(left, right, Role::kUsed, compute_native_signature));
}

bool is_from_same_library_calls(const Finding& earlier, const Finding& later) {
  return !is_within_one_call(later) &&
         have_same_signature(earlier, later, Role::kFreed, compute_library_call_signature) &&
         (later.find_event(Role::kUsed) == nullptr ||
          have_same_signature(earlier, later, Role::kUsed, compute_library_call_signature));
}

}  // namespace whofreed::diagnose
