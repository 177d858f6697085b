#include "finding/finding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtimes/descriptor.h"

namespace whofreed {
namespace {

template <class Enum, class... Names>
std::string_view select_name(Enum value, Names... names) {
  return std::array<std::string_view, sizeof...(names) + 1>{names...}.at(std::to_underlying(value));
}

}  // namespace

std::string_view get_enum_name(Kind kind) {
  return select_name(kind, "use-after-free", "double-free", "invalid-free", "uninitialized-use",
                     "use-after-return", "over-release", "traverse-mismatch", "missing-gil",
                     "use-after-shutdown", "deadlock", "hang", "out-of-memory", "crash", "heap-overflow",
                     "leak", "library-conflict");
}
std::string_view get_enum_name(Severity severity) { return select_name(severity, "error", "note"); }
std::string_view get_enum_name(Role role) {
  return select_name(role, "used", "freed", "allocated", "refcount", "culprit", "blocked", "reused");
}
std::string_view get_enum_name(Language language) {
  if (language == Language::kNative) return "native";
  const runtimes::Descriptor* descriptor = runtimes::find_descriptor(language);
  return descriptor != nullptr ? descriptor->language_name : "";
}
std::string_view get_enum_name(Origin origin) { return select_name(origin, "runtime", "library", "user"); }
std::string_view get_enum_name(Mode mode) {
  return select_name(mode, "run", "exact", "hunt", "inspect", "merged");
}

bool Finding::add_label(const std::string& label) {
  constexpr size_t kMaxLabels = 10'000;
  if (label.empty() || labels.size() >= kMaxLabels || std::ranges::contains(labels, label)) return false;
  labels.push_back(label);
  return true;
}

const Event* Finding::find_event(Role role) const {
  const auto found = std::ranges::find(events, role, &Event::role);
  return found == events.end() ? nullptr : &*found;
}

size_t Report::count_findings(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

}  // namespace whofreed
