#include "diagnose/kinds/leak.h"

#include <format>
#include <ranges>

#include "diagnose/kinds/object_format.h"
#include "finding/site_format.h"
#include "text/byte_count.h"

namespace whofreed::diagnose {
namespace {

std::string format_counted_noun(uint64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Returns a phrase such as `500 blocks` or `499 list objects`.
std::string format_lost_roots(const Leak& leak) {
  return format_counted_noun(leak.counts.root_count,
                             leak.object ? leak.object->type_name + " object" : "block");
}

std::string format_lost_bytes(const Leak& leak) {
  return format_byte_count(leak.counts.root_bytes + leak.counts.indirect_bytes);
}

void describe_leaked_blocks(Finding& finding, const Leak& leak, const std::string& site) {
  finding.summary = std::format("{} allocated {} that nothing points to, and lost {}", site,
                                format_lost_roots(leak), format_lost_bytes(leak));
  finding.remedy =
      "Free each block before the last pointer to it is overwritten or goes out of scope. If a library "
      "returns "
      "the block, call that library's function for releasing it.";
}

void describe_leaked_references(Finding& finding, const Leak& leak, const std::string& site) {
  const std::optional<LeakedReference>& reference = leak.reference;
  const target::LossCounts& counts = leak.counts;
  const std::string objects =
      counts.object_count == 1
          ? format_python_object(leak.object)
          : format_counted_noun(counts.object_count, leak.object.value().type_name + " object");
  finding.summary = std::format("{} to {} that {} allocated {} never released",
                                format_counted_noun(counts.excess_reference_count, "reference"), objects,
                                site, counts.excess_reference_count == 1 ? "was" : "were");
  finding.remarks.push_back(
      counts.root_count == 0
          ? "The reference counts exceed the pointers that exist, so the memory will never be freed."
          : std::format("Nothing reaches {}, and {} are lost.", format_lost_roots(leak),
                        format_lost_bytes(leak)));
  finding.remedy =
      "Native code that creates or receives the object lacks a Py_DECREF on one of its paths, or has an "
      "extra "
      "Py_INCREF.";
  if (!reference) {
    finding.remedy += " `whofreed hunt --leaks` looks for the code that took the reference.";
    return;
  }
  if (reference->is_proven) {
    Event& culprit = finding.events.emplace_back(reference->acquisitions.front());
    culprit.role = Role::kCulprit;
    culprit.count.reset();
    culprit.detail = "took the reference";
    finding.summary = std::format("{} took a reference and did not release it; {}", describe_site(culprit),
                                  finding.summary);
    finding.remedy =
        "Release that reference with Py_DECREF on every path. If an object stores it, release it in that "
        "object's deallocator.";
  } else if (!reference->acquisitions.empty()) {
    finding.remarks.emplace_back(
        "Hint only: each call in the history kept a reference, but may have returned or stored it "
        "correctly.");
  }
  constexpr size_t kMaxShownAcquisitions = 8;
  finding.events.append_range(reference->acquisitions | std::views::take(kMaxShownAcquisitions));
}

}  // namespace

Finding diagnose_leak(const LeakDescription& description) {
  const Leak& leak = description.leak;
  Finding finding{.kind = Kind::kLeak, .events = {description.allocation_event}};
  const std::string site = describe_site(description.allocation_event);
  if (leak.object) {
    finding.object_type = leak.object->type_name;
    describe_leaked_references(finding, leak, site);
  } else {
    describe_leaked_blocks(finding, leak, site);
  }
  if (leak.watched_site) finding.watch = std::format("{:x}", leak.watched_site->get_bits());
  if (leak.counts.indirect_count != 0)
    finding.remarks.push_back(std::format("That includes {} in {} that only they point to.",
                                          format_byte_count(leak.counts.indirect_bytes),
                                          format_counted_noun(leak.counts.indirect_count, "other block")));
  return finding;
}

void add_leak_section(Finding& finding, std::span<const LeakDescription> leaks) {
  constexpr size_t kMaxShownLeaks = 3;
  uint64_t lost_bytes = 0;
  for (const LeakDescription& description : leaks)
    lost_bytes += description.leak.counts.root_bytes + description.leak.counts.indirect_bytes;
  if (lost_bytes == 0) {
    finding.remarks.emplace_back("The last scan for unreachable blocks found no repeated loss.");
    return;
  }
  for (const auto& [leak, allocation_event] : leaks | std::views::take(kMaxShownLeaks)) {
    if (leak.counts.root_count == 0) continue;
    finding.events.emplace_back(allocation_event).detail =
        std::format("leaked {} through {}", format_lost_bytes(leak), format_lost_roots(leak));
  }
  finding.remarks.push_back(
      std::format("At the last scan, {} had leaked: that memory was unreachable. {} had lost the most, {}.",
                  format_byte_count(lost_bytes), describe_site(leaks.front().allocation_event),
                  format_lost_bytes(leaks.front().leak)));
}

}  // namespace whofreed::diagnose
