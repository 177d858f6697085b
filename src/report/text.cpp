#include "report/text.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <sstream>

#include "finding/site_format.h"
#include "finding/suppression.h"
#include "report/control_characters.h"
#include "report/folding.h"
#include "report/report_format.h"

namespace whofreed::report {
namespace {

constexpr size_t kMaxLineLength = 100;
constexpr size_t kMaxNameWidth = 56;

// Select Graphic Rendition escape sequences.
constexpr std::string_view kBold = "\x1b[1m";
constexpr std::string_view kFaint = "\x1b[2m";
constexpr std::string_view kErrorColor = "\x1b[1m\x1b[31m";
constexpr std::string_view kNoteColor = "\x1b[1m\x1b[33m";
constexpr std::string_view kUserFrameColor = "\x1b[1m\x1b[36m";

std::string apply_style(TextStyle style, std::string_view escape_sequence, std::string_view text) {
  if (!style.use_color || text.empty() || escape_sequence.empty()) return escape_control_characters(text);
  return std::format("{}{}\x1b[0m", escape_sequence, escape_control_characters(text));
}

std::string wrap_paragraph(const std::string& text) {
  std::istringstream words(escape_control_characters(text));
  std::string output = " ";
  size_t line_start = 0;
  for (std::string word; words >> word;) {
    if (output.size() - line_start + word.size() >= kMaxLineLength) {
      line_start = output.size() + 1;
      output += "\n ";
    }
    output += " " + word;
  }
  return output + "\n";
}

std::string render_row(const StackRow& row, size_t name_width, TextStyle style) {
  if (row.frame == nullptr)
    return std::format("      {}\n", apply_style(style, kFaint, "... " + row.omission_text));
  const Frame& frame = *row.frame;
  const bool is_user_frame = frame.origin == Origin::kUser;
  const std::string location = format_module_and_line(frame);
  const std::string name = location.empty() ? format_frame_label(frame)
                                            : std::format("{:<{}}  ", format_frame_label(frame), name_width);
  std::string text =
      is_user_frame ? std::format("    {}\n", apply_style(style, kUserFrameColor, "> " + name + location))
                    : std::format("      {}{}\n", escape_control_characters(name),
                                  apply_style(style, kFaint, location));
  if (!frame.source.empty()) text += std::format("          {}\n", escape_control_characters(frame.source));
  return text;
}

size_t compute_name_width(const std::vector<StackRow>& rows) {
  size_t name_width = 0;
  for (const StackRow& row : rows) {
    const size_t length = row.frame == nullptr ? 0 : format_frame_label(*row.frame).size();
    if (length <= kMaxNameWidth) name_width = std::max(name_width, length);
  }
  return name_width;
}

std::string render_memory_growth(const std::vector<MemorySample>& growth, TextStyle style) {
  constexpr size_t kMaxRows = 6;
  constexpr uint64_t kMaxBarLength = 40;
  if (growth.size() < 2) return {};
  const uint64_t peak_bytes =
      std::max<uint64_t>(std::ranges::max(growth, {}, &MemorySample::bytes).bytes, kMaxBarLength);
  const size_t row_count = std::min(growth.size(), kMaxRows);
  std::string output = std::format("  {}\n", apply_style(style, kBold, "resident memory"));
  for (size_t row_index = 0; row_index < row_count; ++row_index) {
    const MemorySample& sample = growth[row_index * (growth.size() - 1) / (row_count - 1)];
    output += std::format("      {:8.2f} s {:7} MB  {}\n", sample.seconds, sample.bytes >> 20,
                          std::string(sample.bytes / (peak_bytes / kMaxBarLength), '#'));
  }
  return output;
}

// Groups threads with identical stacks, such as a pool's idle workers, and prints each stack once.
std::string render_threads(const std::vector<Event>& threads, TextStyle style) {
  std::string output;
  for (const Event& thread : threads) {
    const auto has_same_stack = [&](const Event& other) { return other.frames == thread.frames; };
    if (&*std::ranges::find_if(threads, has_same_stack) != &thread) continue;
    output += "\n";
    for (const Event& candidate : threads) {
      const bool label_contains_id =
          candidate.thread.number == candidate.thread_id && candidate.thread.number != Thread::kMainNumber;
      if (has_same_stack(candidate))
        output += std::format("  {}{} {}\n", apply_style(style, kBold, candidate.thread.label),
                              label_contains_id ? "" : std::format(" [{}]", candidate.thread_id),
                              escape_control_characters(candidate.detail));
    }
    const std::vector<StackRow> rows = make_expanded_rows(thread);
    const size_t name_width = compute_name_width(rows);
    for (const StackRow& row : rows) output += render_row(row, name_width, style);
  }
  return output;
}

}  // namespace

TextStyle TextStyle::from_descriptor(int descriptor) {
  const auto get_environment_variable = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the supervisor has one thread
    return std::string_view(value == nullptr ? "" : value);
  };
  return {.use_color = isatty(descriptor) == 1 && get_environment_variable("NO_COLOR").empty() &&
                       get_environment_variable("TERM") != "dumb"};
}

std::string render_finding(const Finding& finding, TextStyle style) {
  const bool is_note = finding.severity == Severity::kNote;
  const std::string label = std::format("{}{}:", get_enum_name(finding.kind), is_note ? " (note)" : "");
  std::string output =
      std::format("\nwhofreed: {} {}\n\n", apply_style(style, is_note ? kNoteColor : kErrorColor, label),
                  apply_style(style, kBold, finding.summary));
  if (style.show_process && finding.process != 0) {
    output +=
        std::format("  in process {} ({})\n", finding.process, escape_control_characters(finding.program));
  }
  std::vector<std::vector<StackRow>> stacks;
  size_t name_width = 0;
  for (const Event& event : finding.events) {
    name_width = std::max(
        name_width, compute_name_width(stacks.emplace_back(
                        event.role == Role::kRefcount ? std::vector<StackRow>{} : make_folded_rows(event))));
  }
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Event& event = finding.events[i];
    if (event.role == Role::kRefcount) {
      if (&event == finding.find_event(Role::kRefcount))
        output += std::format("  {}\n", apply_style(style, kBold, "reference count history"));
      output += escape_control_characters(std::format("      {:<9} {} in {}", event.detail,
                                                      describe_site(event), event.thread.label)) +
                "\n";
      continue;
    }
    output += std::format("  {}{}\n", apply_style(style, kBold, format_event_heading(finding.kind, event)),
                          event.detail.empty() ? "" : escape_control_characters(" (" + event.detail + ")"));
    for (const StackRow& row : stacks[i]) output += render_row(row, name_width, style);
  }
  output += render_memory_growth(finding.growth, style);
  if (!stacks.empty()) output += "\n";
  for (const std::string& remark : finding.remarks) output += wrap_paragraph(remark);
  if (!finding.remedy.empty()) output += wrap_paragraph(finding.remedy);
  if (style.show_suppressions) output += "\n" + format_suppression(finding);
  return output + "\n";
}

std::string render_report(const Report& report, TextStyle style) {
  std::string output;
  for (const std::string& message : report.state)
    output += (output.empty() ? "" : " ") + escape_control_characters(message);
  if (!output.empty())
    output += "\n" + render_threads(report.threads, style) + (report.findings.empty() ? "\n" : "");
  for (const Finding& finding : report.findings) output += render_finding(finding, style);
  return output + render_summary(report, style);
}

std::string render_summary(const Report& report, TextStyle style) {
  std::string output = std::format(
      "whofreed: {}.", apply_style(style, report.findings.empty() ? "" : kBold, format_totals(report)));
  if (report.findings.empty()) {
    for (const std::string& message : format_footnotes(report))
      output += " " + escape_control_characters(message);
    return output + "\n";
  }
  output += "\n";
  // Repeat the summaries, because the full findings may be interleaved with the program's earlier output.
  for (const Finding& finding : report.findings) {
    if (report.findings.size() == 1 && finding.count == 1) break;
    output += std::format("  {}: {}{}\n",
                          finding.severity == Severity::kNote ? "note" : get_enum_name(finding.kind),
                          escape_control_characters(finding.summary),
                          finding.count == 1 ? "" : " (" + format_occurrence_count(finding) + ")");
  }
  for (const std::string& message : format_footnotes(report)) output += wrap_paragraph(message);
  return output;
}

}  // namespace whofreed::report
