#include "finding/fingerprint.h"

#include <algorithm>
#include <format>
#include <set>

#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "text/join.h"

namespace whofreed {
namespace {

// FNV-1a. Saved reports require the value to be stable across builds, which std::hash does not guarantee.
uint64_t compute_stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100'0000'01b3;
  return hash;
}

std::string compute_event_signature(const Event* event) {
  return event == nullptr ? "" : compute_native_signature(*event) + compute_managed_signature(*event);
}

}  // namespace

std::string compute_native_signature(const Event& event) {
  constexpr size_t kMaxSignatureFrames = 3;
  std::string signature;
  size_t frame_count = 0;
  // Inlined frames and line numbers of a library are available only where its debug files are installed.
  // Runtime frames are skipped because the interpreter's call path to a function changes as it specializes.
  for (const Frame& frame : get_top_native_frames(event)) {
    const bool has_stable_lines = frame.origin == Origin::kUser || frame.has_embedded_line_info;
    if (frame.origin == Origin::kRuntime || (frame.inlined && !has_stable_lines)) continue;
    signature += (frame.function.empty() ? format_frame_name(frame) : frame.function) +
                 (has_stable_lines ? format_source_location(frame) : "") + ";";
    if (++frame_count == kMaxSignatureFrames) break;
  }
  return signature;
}

std::string compute_managed_signature(const Event& event) {
  std::string signature;
  const Frame* user_frame = find_innermost_user_frame(event);
  for (const Frame& frame : event.frames) {
    if (frame.language == Language::kNative || (!signature.empty() && &frame != user_frame)) continue;
    signature += (frame.line != 0 || frame.language == Language::kPython ? format_source_location(frame)
                                                                         : frame.function) +
                 ";";
  }
  return signature;
}

std::string compute_fingerprint(const Finding& finding) {
  // A suppression of an error keeps matching when a library conflict is found to be its cause.
  const Kind kind = finding.get_symptom();
  std::string hash_input;
  if (const Event* culprit_event = finding.find_event(Role::kCulprit);
      kind == Kind::kTraverseMismatch && culprit_event != nullptr && !culprit_event->frames.empty()) {
    hash_input = std::format("culprit|{}", format_frame_name(culprit_event->frames.back()));
  } else if (kind == Kind::kMissingGil ||
             (kind == Kind::kUseAfterShutdown && finding.find_event(Role::kFreed) == nullptr)) {
    // The bug is in the native function, regardless of its callers and of which C API call was detected.
    const auto frames =
        finding.events.empty() ? std::span<const Frame>() : std::span(finding.events.front().frames);
    const auto caller_frame = std::ranges::find_if(
        frames, [](const Frame& frame) { return frame.origin != Origin::kRuntime && !frame.inlined; });
    hash_input = std::format("{}|{}", get_enum_name(kind),
                             caller_frame == frames.end() ? "" : format_frame_name(*caller_frame));
  } else if (kind == Kind::kOverRelease && finding.find_event(Role::kFreed) == nullptr) {
    hash_input = std::format("drained|{}|{}", finding.object_type.value_or(""),
                             compute_event_signature(finding.find_event(Role::kAllocated)));
  } else if (kind == Kind::kHeapOverflow) {
    // Only a guard page gives the instruction, so the allocation alone identifies the bug.
    hash_input =
        std::format("heap-overflow|{}", compute_event_signature(finding.find_event(Role::kAllocated)));
  } else if (kind == Kind::kDeadlock) {
    // The set is sorted because detection can start at any thread of the cycle.
    std::multiset<std::string> wait_signatures;
    for (const Event& event : finding.events) {
      if (event.role == Role::kBlocked) wait_signatures.insert(compute_event_signature(&event));
    }
    hash_input = std::format("deadlock|{}", join_strings(wait_signatures, "|"));
  } else if (const Event* free_event = finding.find_event(Role::kFreed)) {
    hash_input = std::format("dead|{}|{}", compute_event_signature(finding.find_event(Role::kAllocated)),
                             compute_event_signature(free_event));
  } else {
    const Event* first_event = finding.events.empty() ? nullptr : &finding.events.front();
    const Frame* responsible_frame = first_event == nullptr ? nullptr : find_responsible_frame(*first_event);
    // A hung thread is sampled at a different instruction in each run, so prefer its managed location.
    const bool use_managed_signature =
        kind == Kind::kHang && first_event != nullptr && !compute_managed_signature(*first_event).empty();
    hash_input =
        std::format("{}|{}|{}", get_enum_name(kind),
                    use_managed_signature ? compute_managed_signature(*first_event)
                                          : compute_event_signature(first_event),
                    responsible_frame == nullptr || use_managed_signature || responsible_frame->inlined
                        ? ""
                        : responsible_frame->function);
  }
  return std::format("{:016x}", compute_stable_hash(hash_input));
}

}  // namespace whofreed
