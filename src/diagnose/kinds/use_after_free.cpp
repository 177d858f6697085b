#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/early_finalizer.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "diagnose/kinds/object_format.h"
#include "finding/fingerprint.h"
#include "finding/frame_search.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

using Detection = UseAfterFreeError::Detection;

bool is_freed_by_resize(const ErrorDescription& error) {
  return is_resize_function(error.free_operation.function);
}

bool is_freed_by_unloading(const ErrorDescription& error) {
  return error.free_operation.function == protocol::InterceptedFunction::kDlclose;
}

std::string_view format_free_operation(const ErrorDescription& error) {
  if (is_freed_by_resize(error)) return "moved by resizing it";
  if (is_freed_by_unloading(error)) return "unloaded";
  return error.info.is_use_after_unmap() ? "unmapped" : "freed";
}

std::string format_access(const Event& use_event, const UseAfterFreeError& use) {
  if (use.detection == Detection::kSystemCallArgument && !use_event.frames.empty())
    return std::format("called {}() with", use_event.frames.front().function);
  if (use.detection == Detection::kPointerTag) return "used a pointer from";
  return std::string(use.access ? get_access_verb(*use.access) : "used");
}

std::string format_use_detail(const UseAfterFreeError& use) {
  if (!use.offset) return {};
  if (use.detection == Detection::kPointerTag)
    return std::format("the pointer was at offset {}", *use.offset);
  if (!use.access || use.access->byte_count == 0 || use.access->type == arch::MemoryAccess::kJump) return {};
  return std::format("{} {} byte{} at offset {}",
                     use.access->type == arch::MemoryAccess::kWrite ? "wrote" : "read",
                     use.access->byte_count, use.access->byte_count == 1 ? "" : "s", *use.offset);
}

std::string format_use_after_free_remedy(const ErrorDescription& error) {
  if (!error.free_event)
    return "Run again with --exact, which stops at the first access and knows the block's history.";
  if (is_freed_by_resize(error)) {
    return "Resizing moved the data, and a pointer to the old address was kept. Fetch the pointer again "
           "after anything that can resize the buffer, or forbid resizing while the pointer is held.";
  }
  if (is_freed_by_unloading(error)) {
    return "A pointer into the library was still in use. Remove its callbacks, objects and threads before "
           "closing it, or load it with RTLD_NODELETE.";
  }
  if (error.info.is_use_after_unmap()) {
    return "Keep the mapping open for as long as any array, view or pointer refers to it, or copy the data "
           "out before closing it.";
  }
  if (error.is_cross_thread()) {
    return "One thread freed the block while another still needed it. Make the free wait for that thread, or "
           "give each thread a reference of its own.";
  }
  const Frame* user_frame = find_innermost_user_frame(*error.free_event);
  if (user_frame == nullptr || user_frame->language == Language::kNative) {
    return "Free the block only after its last use, or clear the pointers to it when it is freed.";
  }
  if (error.use_event &&
      compute_managed_signature(*error.use_event) == compute_managed_signature(*error.free_event)) {
    return "The free and the use are within one call, so the bug is in the native code and not in its "
           "caller. Try a newer release of it, or send its maintainers this report.";
  }
  if (error.info.object) {
    return std::format(
        "The object's last reference was released at {}, but native code still pointed to it. Keep a "
        "reference of your own until the last use, or have that code acquire one.",
        format_source_location(*user_frame));
  }
  return std::format(
      "Native code kept a pointer into an object that was released at {}. Keep that object alive and open "
      "until the last use: hold it in a variable, or in the object that depends on it.",
      format_source_location(*user_frame));
}

}  // namespace

Finding diagnose_use_after_free(const ErrorDescription& error, const UseAfterFreeError& use) {
  Finding finding = make_base_finding(Kind::kUseAfterFree, error);
  const std::string free_location =
      error.free_event ? format_location(error, *error.free_event) : "unknown code";
  if (error.use_event) {
    finding.summary = std::format("{} {} {} that {} had {}{}", format_location(error, *error.use_event),
                                  format_access(*error.use_event, use), format_block(error), free_location,
                                  format_free_operation(error), format_free_context(error));
    finding.events.front().detail = format_use_detail(use);
  } else {
    finding.summary =
        std::format("{} was written to after {} had {} it{}", format_block(error), free_location,
                    is_freed_by_resize(error) ? "moved" : "freed", format_free_context(error));
    finding.remarks.emplace_back(
        "The write was detected afterwards. Run again with --exact to see its instruction.");
  }
  if (!error.info.block) {
    finding.remarks.emplace_back(
        "The block had already been reused, so its allocation and free stacks are unknown.");
  }
  if (use.tagged_pointer && use.tagged_pointer->is_ambiguous) {
    finding.remarks.emplace_back(
        "Hint only: another freed block contained the same pointer. Run again with --exact to confirm this "
        "one.");
  }
  if (use.detection == Detection::kDeferredRelease)
    finding.remarks.emplace_back("The shield had deferred that release, so the call was safe.");
  finding.remedy = format_use_after_free_remedy(error);
  attribute_to_finalizer(error, finding);
  return finding;
}

}  // namespace whofreed::diagnose
