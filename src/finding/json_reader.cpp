// Parses a saved report, which is untrusted input.

#include <format>
#include <nlohmann/json.hpp>

#include "finding/json.h"
#include "finding/json_migration.h"

namespace whofreed {
namespace {

using Json = nlohmann::ordered_json;

// Returns nullopt if `key` is absent or null. Only the fields of the public contract are required.
template <class T>
std::optional<T> parse_optional_field(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

std::string parse_string_field(const Json& json, const char* key) {
  return parse_optional_field<std::string>(json, key).value_or("");
}

template <class Enum>
Enum parse_enum_field(const Json& json, const char* key) {
  const auto& name = json.at(key).get_ref<const std::string&>();
  if (const std::optional<Enum> value = parse_enum<Enum>(name)) return *value;
  throw std::runtime_error(
      std::format("its {} '{:.40}' is unknown; a newer whofreed may have written it", key, name));
}

template <class T>
std::vector<T> parse_array_field(const Json& json, const char* key, T (*convert)(const Json&)) {
  std::vector<T> items;
  if (!json.contains(key)) return items;
  for (const Json& item : json.at(key).get_ref<const Json::array_t&>()) items.push_back(convert(item));
  return items;
}

std::string parse_string(const Json& json) { return json; }

Frame parse_frame(const Json& json) {
  return {.language = parse_enum_field<Language>(json, "language"),
          .origin = json.contains("origin") ? parse_enum_field<Origin>(json, "origin") : Origin::kLibrary,
          .function = parse_string_field(json, "function"),
          .module = parse_string_field(json, "module"),
          .offset = json.value("offset", uint64_t{0}),
          .file = parse_string_field(json, "file"),
          .line = parse_optional_field<int>(json, "line").value_or(0),
          .source = parse_string_field(json, "source"),
          .inlined = json.value("inlined", false),
          .after_gap = json.value("after_gap", false),
          .handle = parse_string_field(json, "handle")};
}

Thread parse_thread(const Json& json, const char* label_key, const char* number_key) {
  const std::optional<int> number = parse_optional_field<int>(json, number_key);
  return {.number = number.value_or(Thread::kUnknownNumber),
          .label = json.value(label_key, Thread().label),
          .is_number_inferred = !number};
}

Event parse_event(const Json& json) {
  const bool is_waiting = !parse_string_field(json, "waits_for").empty();
  return {.role = parse_enum_field<Role>(json, "role"),
          .thread = parse_thread(json, "thread", "thread_number"),
          .detail = parse_string_field(json, "detail"),
          .truncated = json.value("truncated", false),
          .frames = parse_array_field(json, "frames", parse_frame),
          .waits_for =
              is_waiting ? std::optional(parse_thread(json, "waits_for", "waits_for_number")) : std::nullopt,
          .thread_id = json.value("thread_id", 0),
          .count = parse_optional_field<int>(json, "count"),
          .label = parse_string_field(json, "label"),
          .stream = parse_string_field(json, "stream"),
          .before_free = json.value("before_free", false)};
}

std::vector<Event> parse_events(const Json& json, const char* key) {
  std::vector<Event> events = parse_array_field(json, key, parse_event);
  infer_thread_numbers(events);
  return events;
}

MemorySample parse_memory_sample(const Json& json) { return {json.at("seconds"), json.at("bytes")}; }

Finding parse_finding(const Json& json) {
  return {.kind = parse_enum_field<Kind>(json, "kind"),
          .severity = parse_enum_field<Severity>(json, "severity"),
          .summary = json.at("summary"),
          .fingerprint = json.at("fingerprint"),
          .events = parse_events(json, "events"),
          .remarks = parse_array_field(json, "remarks", parse_string),
          .remedy = parse_string_field(json, "remedy"),
          .block_size = parse_optional_field<uint64_t>(json, "block_size"),
          .object_type = parse_optional_field<std::string>(json, "object_type"),
          .program = parse_string_field(json, "program"),
          .process = json.value("process", 0),
          .count = json.value("count", uint64_t{1}),
          .partial = json.value("partial", false),
          .watch = parse_optional_field<std::string>(json, "watch"),
          .growth = parse_array_field(json, "growth", parse_memory_sample),
          .own_bytes = parse_optional_field<uint64_t>(json, "own_bytes"),
          .labels = parse_array_field(json, "labels", parse_string),
          .reports = json.value("reports", uint64_t{1}),
          .suppressed_by = parse_string_field(json, "suppressed_by")};
}

Report parse_report(const Json& json) {
  if (!json.contains("version") || !json.at("version").is_number_integer() ||
      (json.at("version") <= kReportFormatVersion && !json.contains("findings")))
    throw std::runtime_error("it is JSON, but not a whofreed report");
  if (json.at("version") > kReportFormatVersion)
    throw std::runtime_error(
        std::format("it has format version {}, and this whofreed reads up to {}; use a newer one",
                    json.at("version").dump(), kReportFormatVersion));
  const Json& outcome = json.at("outcome");
  const Json& coverage = json.at("coverage");
  return {.mode = json.contains("mode") ? parse_enum_field<Mode>(json, "mode") : Mode::kRun,
          .outcome = {parse_optional_field<int>(outcome, "exit_code"),
                      parse_optional_field<int>(outcome, "signal"), outcome.value("timed_out", false),
                      outcome.value("halted", false), outcome.value("running", false)},
          .coverage = {coverage.at("processes"), parse_array_field(coverage, "unwatched", parse_string),
                       coverage.value("allocations", uint64_t{0}),
                       coverage.value("guarded_allocations", uint64_t{0})},
          .findings = parse_array_field(json, "findings", parse_finding),
          .state = parse_array_field(json, "state", parse_string),
          .threads = parse_events(json, "threads"),
          .suppressed = parse_array_field(json, "suppressed", parse_finding),
          .unused_suppressions = parse_array_field(json, "unused_suppressions", parse_string)};
}

// Bounds the parser's costs: copying a value recurses, adding a member searches the object linearly, and a
// value of two bytes takes many times that in memory. A report is far below each limit.
void validate_complexity(std::string_view text) {
  constexpr size_t kMaxDepth = 64;
  constexpr size_t kMaxMemberCount = 256;
  constexpr size_t kMinBytesPerValue = 8;
  const size_t max_value_count = (size_t{1} << 20) + (text.size() / kMinBytesPerValue);
  const auto require_at_most = [](size_t count, size_t max_count, std::string_view unit) {
    if (count > max_count)
      throw std::runtime_error(
          std::format("it is not a whofreed report: it has more than {} {}", max_count, unit));
  };
  std::vector<size_t> member_counts;  // of each open array or object
  size_t value_count = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (const char character : text) {
    if (is_in_string) {
      is_in_string = is_escaped || character != '"';
      is_escaped = !is_escaped && character == '\\';
    } else if (character == '"') {
      is_in_string = true;
    } else if (character == '[' || character == '{') {
      member_counts.push_back(0);
      ++value_count;
      require_at_most(member_counts.size(), kMaxDepth, "levels of nesting");
    } else if (character == ',') {
      require_at_most(++value_count, max_value_count, "values");
    } else if (character == ':' && !member_counts.empty()) {
      require_at_most(++member_counts.back(), kMaxMemberCount, "members in one object");
    } else if ((character == ']' || character == '}') && !member_counts.empty()) {
      member_counts.pop_back();
    }
  }
}

}  // namespace

Report report_from_json(std::string_view text) {
  validate_complexity(text);
  try {
    return parse_report(Json::parse(text));
  } catch (const Json::parse_error& error) {
    if (text.empty()) throw std::runtime_error("it is empty");
    throw std::runtime_error(error.byte > text.size()
                                 ? "it is truncated"
                                 : std::format("it is not JSON, from byte {} on", error.byte));
  } catch (const Json::exception& error) {
    const std::string_view error_message = error.what();
    throw std::runtime_error(std::format("it is not a valid whofreed report:{}",
                                         error_message.substr(error_message.find(']') + 1)));
  }
}

}  // namespace whofreed
