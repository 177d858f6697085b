// Serializes a report. docs/report-format.md describes the format.

#include <nlohmann/json.hpp>

#include "finding/json.h"

namespace whofreed {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
void set_unless_empty(Json& object, const char* key, const T& value) {
  if (value != T{}) object[key] = value;
}

template <class T>
Json serialize_optional(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

template <class T>
Json serialize_array(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(convert(item));
  return array;
}

Json serialize_frame(const Frame& frame) {
  Json json{{"language", get_enum_name(frame.language)},
            {"function", frame.function.empty() ? Json(nullptr) : Json(frame.function)},
            {"origin", get_enum_name(frame.origin)}};
  set_unless_empty(json, "module", frame.module);
  set_unless_empty(json, "offset", frame.offset);
  set_unless_empty(json, "file", frame.file);
  set_unless_empty(json, "line", frame.line);
  set_unless_empty(json, "source", frame.source);
  set_unless_empty(json, "inlined", frame.inlined);
  set_unless_empty(json, "after_gap", frame.after_gap);
  set_unless_empty(json, "handle", frame.handle);
  return json;
}

Json serialize_event(const Event& event) {
  Json json{
      {"role", get_enum_name(event.role)}, {"thread", event.thread.label}, {"truncated", event.truncated}};
  if (!event.thread.is_number_inferred) json["thread_number"] = event.thread.number;
  set_unless_empty(json, "detail", event.detail);
  if (event.waits_for) {
    json["waits_for"] = event.waits_for->label;
    if (!event.waits_for->is_number_inferred) json["waits_for_number"] = event.waits_for->number;
  }
  set_unless_empty(json, "thread_id", event.thread_id);
  set_unless_empty(json, "label", event.label);
  set_unless_empty(json, "stream", event.stream);
  set_unless_empty(json, "before_free", event.before_free);
  if (event.count) json["count"] = *event.count;
  json["frames"] = serialize_array(event.frames, serialize_frame);
  return json;
}

Json serialize_memory_sample(const MemorySample& sample) {
  return {{"seconds", sample.seconds}, {"bytes", sample.bytes}};
}

Json serialize_finding(const Finding& finding) {
  return {{"kind", get_enum_name(finding.kind)},
          {"severity", get_enum_name(finding.severity)},
          {"summary", finding.summary},
          {"fingerprint", finding.fingerprint},
          {"count", finding.count},
          {"partial", finding.partial},
          {"watch", serialize_optional(finding.watch)},
          {"program", finding.program},
          {"process", finding.process},
          {"block_size", serialize_optional(finding.block_size)},
          {"object_type", serialize_optional(finding.object_type)},
          {"growth", serialize_array(finding.growth, serialize_memory_sample)},
          {"own_bytes", serialize_optional(finding.own_bytes)},
          {"labels", finding.labels},
          {"reports", finding.reports},
          {"suppressed_by", finding.suppressed_by.empty() ? Json() : Json(finding.suppressed_by)},
          {"remarks", finding.remarks},
          {"remedy", finding.remedy},
          {"events", serialize_array(finding.events, serialize_event)}};
}

}  // namespace

std::string to_json(const Report& report) {
  const Json json{{"version", kReportFormatVersion},
                  {"mode", get_enum_name(report.mode)},
                  {"outcome",
                   {{"exit_code", serialize_optional(report.outcome.exit_code)},
                    {"signal", serialize_optional(report.outcome.signal)},
                    {"timed_out", report.outcome.timed_out},
                    {"halted", report.outcome.halted},
                    {"running", report.outcome.running}}},
                  {"coverage",
                   {{"processes", report.coverage.processes},
                    {"unwatched", report.coverage.unwatched},
                    {"allocations", report.coverage.allocations},
                    {"guarded_allocations", report.coverage.guarded_allocations}}},
                  {"findings", serialize_array(report.findings, serialize_finding)},
                  {"suppressed", serialize_array(report.suppressed, serialize_finding)},
                  {"unused_suppressions", report.unused_suppressions},
                  {"state", report.state},
                  {"threads", serialize_array(report.threads, serialize_event)}};
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace whofreed
