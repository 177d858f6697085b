#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/early_finalizer.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

std::string format_invalid_pointer(const ErrorDescription& error, uint64_t address) {
  if (error.info.block) {
    const int64_t offset = error.info.block->compute_offset(address);
    return std::format("a pointer {} bytes {} the start of {}", std::abs(offset),
                       offset < 0 ? "before" : "past", format_block(error));
  }
  const std::optional<target::Mapping>& mapping = error.mapping;
  if (!mapping) return "a pointer to unmapped memory";
  if (mapping->path == "[stack]") return "a pointer into the stack";
  if (mapping->path.starts_with('/')) {
    return std::format("a pointer into {}", mapping->path.substr(mapping->path.rfind('/') + 1));
  }
  return "a pointer that is not the start of any block";
}

}  // namespace

Finding diagnose_double_free(const ErrorDescription& error, const DoubleFreeError& double_free) {
  Finding finding = make_base_finding(Kind::kDoubleFree, error);
  finding.summary =
      std::format("{} {} {} that {} had already freed{}", format_location(error, error.use_event.value()),
                  double_free.is_resize ? "resized" : "freed", format_block(error),
                  error.free_event ? format_location(error, *error.free_event) : "another thread",
                  format_free_context(error));
  finding.events.front().detail = double_free.is_resize ? "resized it" : "freed it again";
  finding.remedy =
      "Two code paths each assume that they own the block. Free it in only one of them, or set the pointer "
      "to null at the first free.";
  attribute_to_finalizer(error, finding);
  return finding;
}

Finding diagnose_invalid_free(const ErrorDescription& error, const InvalidFreeError& invalid_free) {
  Finding finding = make_base_finding(Kind::kInvalidFree, error);
  finding.summary = std::format("{} freed {}", describe_site(error.use_event.value()),
                                format_invalid_pointer(error, invalid_free.address));
  finding.events.front().detail = "tried to free it";
  finding.remedy = error.info.block ? "Free the exact pointer that the allocator returned. Keep a copy of "
                                      "it if the code advances the pointer, and match new[] with delete[]."
                                    : "Only a pointer returned by malloc may be freed. Copy borrowed, "
                                      "static or stack data before passing it to code that takes ownership.";
  return finding;
}

}  // namespace whofreed::diagnose
