#include <format>

#include "diagnose/kinds/base_finding.h"
#include "diagnose/kinds/error_diagnoses.h"
#include "diagnose/kinds/event_format.h"
#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"

namespace whofreed::diagnose {
namespace {

std::string format_count(uint64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void describe_reached_neighbors(const ErrorDescription& error, const HeapOverflowError& overflow,
                                Finding& finding) {
  const size_t neighbor_count = overflow.reached_neighbors.size();
  if (neighbor_count == 0) return;
  for (Event event : error.neighbor_events) {
    event.detail = "a block that the write reached";
    finding.events.push_back(std::move(event));
  }
  // The extent is unknown if the write ended inside the last neighbor, or just before it.
  const size_t overwritten_count = neighbor_count - (overflow.is_extent_unknown ? 1 : 0);
  finding.remarks.push_back(overwritten_count == 0
                                ? "The write reached the start of the next block, which is live and may have "
                                  "been overwritten. An underflow "
                                  "of that block can leave the same marks."
                                : std::format("The write overwrote at least {} after it.",
                                              format_count(overwritten_count, "live block")));
}

}  // namespace

Finding diagnose_heap_overflow(const ErrorDescription& error, const HeapOverflowError& overflow) {
  Finding finding = make_base_finding(Kind::kHeapOverflow, error);
  const std::string_view edge = overflow.is_underflow ? "before the start" : "past the end";
  const std::string block =
      std::format("{} from {}", format_block(error),
                  error.allocation_event ? describe_site(*error.allocation_event) : "the heap");
  finding.partial = !overflow.access || !error.use_event;
  if (overflow.access && error.use_event && error.info.block) {
    const std::string_view verb = overflow.access->type == arch::MemoryAccess::kWrite ? "wrote" : "read";
    finding.summary = std::format("{} {} {} of {}", describe_site(*error.use_event), verb, edge, block);
    finding.events.front().detail =
        std::format("{} {} at offset {}", verb, format_count(overflow.access->byte_count, "byte"),
                    error.info.block->compute_offset(overflow.access->address));
  } else {
    finding.summary = std::format("a write went {}{} {} of {}", overflow.is_extent_unknown ? "at least " : "",
                                  format_count(overflow.byte_count, "byte"), edge, block);
    describe_reached_neighbors(error, overflow, finding);
    if (overflow.is_underflow && error.info.block && error.info.block->in_span) {
      finding.remarks.emplace_back(
          "Hint only: a write that skipped the first bytes past the end of the preceding block leaves the "
          "same marks.");
    }
    finding.remarks.emplace_back("The write was detected afterwards. `whofreed hunt` finds its instruction.");
  }
  finding.remedy =
      overflow.is_underflow
          ? "Check for a negative index, such as -1 for a missing value, before it is used on this block."
          : "Compare the size at the allocation with the largest index or length that is used on this block. "
            "Often it "
            "omits a terminator, an element's size or an edge case, or the data grew after the size was "
            "computed.";
  return finding;
}

}  // namespace whofreed::diagnose
