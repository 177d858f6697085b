#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {

Finding diagnose_uninitialized_use(const ErrorDescription& error, const UninitializedPointerError& use) {
  Finding finding = make_base_finding(Kind::kUninitializedUse, error);
  const auto [offset, is_dereference] = use;
  finding.summary = std::format("{} {} an uninitialized pointer, at offset {} of {} from {}",
                                describe_site(error.use_event.value()),
                                is_dereference ? "dereferenced" : "freed", offset, format_block(error),
                                error.allocation_event ? describe_site(*error.allocation_event) : "the heap");
  finding.events.front().detail = std::format("the field is at offset {} ({:#x})", offset, offset);
  if (is_dereference) {
    finding.remarks.emplace_back(
        "Execution could not continue with a correct value. Without whofreed the field holds the memory's "
        "previous contents, which may be a harmless zero; --no-fill makes it zero.");
  }
  finding.remedy =
      "Initialize the field where the object is constructed. Often it is set by a later step that an error, "
      "a cancellation or a race between threads skipped.";
  return finding;
}

}  // namespace whofreed::diagnose
