// Renders a self-contained HTML page, which loads no external script, font or image.

#include <algorithm>
#include <format>

#include "finding/site_format.h"
#include "finding/suppression.h"
#include "report/figures.h"
#include "report/folding.h"
#include "report/formats.h"
#include "report/markup.h"
#include "report/page.h"

namespace whofreed::report {
namespace {

constexpr size_t kMaxExpandedFindings = 3;

std::string_view get_embedded_asset(std::string_view name) {
  return std::ranges::find(kPage, name, [](const auto& file) { return std::string_view(file.first); })
      ->second;
}

void append_frame(const Frame& frame, std::string& html) {
  std::format_to(std::back_inserter(html), R"(<div class="frame {}"><b>{}</b> <span title="{}">{}</span>)",
                 get_enum_name(frame.origin), escape_markup(format_frame_label(frame)),
                 escape_markup(frame.file), escape_markup(format_module_and_line(frame)));
  if (!frame.source.empty()) html += "<pre>" + escape_markup(frame.source) + "</pre>";
  html += "</div>";
}

// Frames that `rows` omits are included in collapsed <details> elements.
void append_stack(const Event& event, const std::vector<StackRow>& rows, std::string& html) {
  const Frame* next_frame = event.frames.data();
  const auto append_folded_frames = [&](const Frame* end) {
    if (next_frame == end) return;
    const bool is_runtime_only =
        std::all_of(next_frame, end, [](const Frame& frame) { return frame.origin == Origin::kRuntime; });
    html += std::format(R"(<details class="fold"><summary>{} {} frame{}</summary>)", end - next_frame,
                        is_runtime_only ? "runtime" : "more", end - next_frame == 1 ? "" : "s");
    while (next_frame != end) append_frame(*next_frame++, html);
    html += "</details>";
  };
  for (const StackRow& row : rows) {
    if (row.frame == nullptr) continue;
    append_folded_frames(row.frame);
    append_frame(*next_frame++, html);
  }
  append_folded_frames(event.frames.data() + event.frames.size());
}

void append_event(Kind kind, const Event& event, const std::string& anchor, std::string& html) {
  const bool is_refcount_event = event.role == Role::kRefcount;
  const std::string title = is_refcount_event
                                ? std::format("{} in {}", describe_site(event), event.thread.label)
                                : format_event_heading(kind, event);
  html += std::format(R"(<details id="{}" class="event {}"{}><summary>{} <span>{}</span></summary>)", anchor,
                      get_enum_name(event.role), is_refcount_event ? "" : " open", escape_markup(title),
                      escape_markup(event.detail));
  append_stack(event, make_folded_rows(event), html);
  html += "</details>";
}

void append_finding(const Finding& finding, size_t finding_index, std::string& html) {
  const std::string anchor_prefix = std::format("f{}-", finding_index);
  const bool is_active_error = finding.severity == Severity::kError && finding.suppressed_by.empty();
  const std::string_view status_name =
      finding.suppressed_by.empty() ? get_enum_name(finding.severity) : "suppressed";
  html += std::format(R"(<details id="f{}" class="finding {}"{}><summary><b>{}{}</b> {}</summary>)",
                      finding_index, status_name,
                      finding_index < kMaxExpandedFindings && is_active_error ? " open" : "",
                      get_enum_name(finding.kind), is_active_error ? "" : std::format(" ({})", status_name),
                      escape_markup(finding.summary));
  html += std::format(
      R"(<p class="metadata">{}</p>)",
      escape_markup(std::format(
          "{}{}fingerprint {}",
          finding.program.empty() ? "" : std::format("In {} ({}) · ", finding.program, finding.process),
          finding.count == 1 ? "" : format_occurrence_count(finding) + " · ", finding.fingerprint)));
  html += render_timeline(finding, anchor_prefix) + render_refcount_plot(finding) +
          render_memory_growth_plot(finding) + render_wait_for_graph(finding);
  for (size_t i = 0; i < finding.events.size(); ++i)
    append_event(finding.kind, finding.events[i], anchor_prefix + std::to_string(i), html);
  for (const std::string& remark : finding.remarks) html += "<p>" + escape_markup(remark) + "</p>";
  if (!finding.remedy.empty()) html += R"(<p class="remedy">)" + escape_markup(finding.remedy) + "</p>";
  html += R"(<details class="fold"><summary>Suppression</summary><pre>)" +
          escape_markup_lines(format_suppression(finding)) + "</pre></details></details>\n";
}

}  // namespace

std::string render_html(const Report& report) {
  std::string html = std::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>whofreed: {0}</title><style>{1}</style></head><body><header><h1>whofreed <span>{0}</span></h1>
<input id="filter" type="search" placeholder="Press / to filter" aria-label="Filter the findings" hidden>
<button id="theme" hidden>Light or dark</button></header><main>
)",
                                 escape_markup(format_totals(report)), get_embedded_asset("page.css"));
  for (const std::string& message : report.state) html += "<p>" + escape_markup(message) + "</p>";
  size_t element_index = 0;
  for (const std::vector<Finding>* findings : {&report.findings, &report.suppressed}) {
    for (const Finding& finding : *findings) append_finding(finding, element_index++, html);
  }
  for (const Event& thread : report.threads)
    append_event(Kind::kHang, thread, std::format("t{}", element_index++), html);
  for (const std::string& message : format_footnotes(report))
    html += R"(<p class="metadata">)" + escape_markup(message) + "</p>";
  return html + std::format("</main><script>{}</script></body></html>\n", get_embedded_asset("page.js"));
}

}  // namespace whofreed::report
