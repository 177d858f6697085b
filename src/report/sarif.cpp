// Renders SARIF 2.1.0 for code scanning services.

#include <filesystem>
#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "report/control_characters.h"
#include "report/folding.h"
#include "report/formats.h"

namespace whofreed::report {
namespace {

using Json = nlohmann::json;

// Escapes brackets and braces, which SARIF interprets as links and placeholders.
Json make_message(const std::string& text) {
  std::string escaped;
  for (const char c : escape_control_characters(text)) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", escaped}};
}

// Code scanning services resolve URIs against the repository, so a `path` under the working directory becomes
// relative.
std::string to_uri(std::string_view path) {
  static const std::string working_directory = std::filesystem::current_path() / "";
  if (path.starts_with(working_directory)) path.remove_prefix(working_directory.size());
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool is_unreserved =
        std::isalnum(c) != 0 || std::string_view("/-._~").contains(static_cast<char>(c));
    uri += is_unreserved ? std::string(1, static_cast<char>(c)) : std::format("%{:02X}", c);
  }
  return uri;
}

Json make_physical_location(std::string_view path, int line) {
  return {{"artifactLocation", {{"uri", to_uri(path)}}}, {"region", {{"startLine", line}}}};
}

Json make_location(const Frame& frame) {
  Json location;
  location["logicalLocations"][0]["name"] = escape_control_characters(format_frame_name(frame));
  if (frame.file.empty() || frame.file.starts_with('<') || frame.line < 1) return location;
  location["physicalLocation"] = make_physical_location(frame.file, frame.line);
  return location;
}

const Frame* find_primary_frame(const Event& event) {
  const Frame* user_frame = find_innermost_user_frame(event);
  return user_frame != nullptr ? user_frame : find_responsible_frame(event);
}

// Returns the binary that stands for the location of a `finding` that has no source line.
std::string get_fallback_artifact(const Finding& finding) {
  for (const Event& event : finding.events) {
    if (const Frame* frame = find_primary_frame(event); frame != nullptr && !frame->module.empty())
      return frame->module;
  }
  return finding.program.empty() ? "unknown" : finding.program;
}

// GitHub code scanning rejects a file in which a result or a related location has no physicalLocation.
Json make_result(const Finding& finding) {
  Json json{{"ruleId", get_enum_name(finding.kind)},
            {"level", get_enum_name(finding.severity)},
            {"message", make_message(finding.summary + ". " + finding.remedy)},
            {"partialFingerprints", {{"whofreed/v1", finding.fingerprint}}},
            {"occurrenceCount", std::max<uint64_t>(finding.count, 1)}};
  for (const Event& event : finding.events) {
    Json stack{{"message", make_message(format_event_heading(finding.kind, event))},
               {"frames", Json::array()}};
    for (const StackRow& row : make_folded_rows(event)) {
      if (row.frame != nullptr) stack["frames"].emplace_back()["location"] = make_location(*row.frame);
    }
    if (!std::ranges::contains(json["stacks"], stack)) json["stacks"].push_back(std::move(stack));
    const Frame* primary_frame = find_primary_frame(event);
    if (primary_frame == nullptr) continue;
    Json location = make_location(*primary_frame);
    const bool has_physical_location =
        json.contains("locations") && json["locations"][0].contains("physicalLocation");
    if (!has_physical_location && (location.contains("physicalLocation") || !json.contains("locations")))
      json["locations"][0] = location;
    if (!location.contains("physicalLocation")) continue;
    location["message"] = make_message(format_event_heading(finding.kind, event));
    location["id"] = json["relatedLocations"].size();
    json["relatedLocations"].push_back(std::move(location));
  }
  if (Json& location = json["locations"][0]; !location.contains("physicalLocation"))
    location["physicalLocation"] = make_physical_location(get_fallback_artifact(finding), 1);
  return json;
}

}  // namespace

std::string render_sarif(const Report& report) {
  Json run{{"results", Json::array()}};
  std::set<Kind> kinds;
  // Suppressed findings are omitted, because GitHub ignores a result's `suppressions` and opens an alert.
  for (const Finding& finding : report.findings) {
    run["results"].push_back(make_result(finding));
    kinds.insert(finding.kind);
  }
  Json& driver =
      run["tool"]["driver"] = {{"name", "whofreed"}, {"version", WHOFREED_VERSION}, {"rules", Json::array()}};
  for (const Kind kind : kinds)
    driver["rules"].push_back(
        {{"id", get_enum_name(kind)}, {"shortDescription", make_message(std::string(get_enum_name(kind)))}});
  Json& invocation =
      run["invocations"][0] = {{"executionSuccessful", true}, {"toolExecutionNotifications", Json::array()}};
  for (const std::string& coverage_gap : report.coverage.unwatched)
    invocation["toolExecutionNotifications"].push_back(
        {{"level", "warning"}, {"message", make_message(coverage_gap)}});
  Json sarif_log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}};
  sarif_log["runs"].push_back(std::move(run));
  return sarif_log.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace whofreed::report
