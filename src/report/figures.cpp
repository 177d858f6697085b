#include "report/figures.h"

#include <algorithm>
#include <array>
#include <format>

#include "finding/frame_search.h"
#include "finding/site_format.h"
#include "report/markup.h"

namespace whofreed::report {
namespace {

constexpr double kWidth = 900;

// The order of a block's events, by role and Event::before_free.
constexpr auto kChronology = std::to_array<std::pair<Role, bool>>({{Role::kAllocated, false},
                                                                   {Role::kRefcount, false},
                                                                   {Role::kUsed, true},
                                                                   {Role::kFreed, false},
                                                                   {Role::kReused, false},
                                                                   {Role::kUsed, false}});

std::string render_figure(std::string_view caption, double height, const std::string& shapes) {
  return std::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2:.0f}" role="group" aria-label="{0}">{3}</svg></figure>)",
      caption, kWidth, height, shapes);
}

// Truncates `text` to at most `max_length` bytes, at a UTF-8 character boundary.
std::string render_label(double x, double y, std::string_view css_class, std::string text,
                         size_t max_length = 40) {
  while (max_length < text.size() && (text[max_length] & 0xc0) == 0x80) --max_length;
  if (max_length < text.size()) text = text.substr(0, max_length) + "…";
  return std::format(R"(<text x="{:.0f}" y="{:.0f}" class="{}">{}</text>)", x, y, css_class,
                     escape_markup(text));
}

std::string render_line(double x1, double y1, double x2, double y2, std::string_view css_class) {
  return std::format(R"(<path d="M{:.0f} {:.0f}L{:.0f} {:.0f}" class="{}"/>)", x1, y1, x2, y2, css_class);
}

constexpr size_t kMaxSiteLength = 35;

// Truncation would remove the user's line, which comes last, so a long site is reduced to that line.
std::string format_timeline_site(const Event& event) {
  const std::string site = describe_site(event);
  const Frame* user_frame = find_innermost_user_frame(event);
  const std::string location = user_frame == nullptr ? "" : format_source_location(*user_frame);
  return site.size() > kMaxSiteLength && !location.empty() ? location : site;
}

struct Point {
  double x;
  double y;
  std::string tooltip;
};

std::string render_plot(std::string_view caption, const std::vector<Point>& points, std::string_view unit,
                        const std::string& x_axis_label, bool is_step_plot) {
  constexpr double kLeft = 80;
  constexpr double kRight = kWidth - 20;
  constexpr double kTop = 14;
  constexpr double kBottom = 130;
  if (points.size() < 2) return {};
  const double max_y = std::max(std::ranges::max(points, {}, &Point::y).y, 1.0);
  const double min_y = std::min(std::ranges::min(points, {}, &Point::y).y, 0.0);
  const double max_x = std::max(std::ranges::max(points, {}, &Point::x).x, 1e-9);
  const auto compute_y = [&](double value) {
    return kBottom - ((value - min_y) / (max_y - min_y) * (kBottom - kTop));
  };
  std::string path_data;
  std::string markers;
  for (const Point& point : points) {
    const double x = kLeft + (point.x / max_x * (kRight - kLeft));
    path_data += path_data.empty() || !is_step_plot
                     ? std::format("{}{:.0f} {:.0f}", path_data.empty() ? 'M' : 'L', x, compute_y(point.y))
                     : std::format("H{:.0f}V{:.0f}", x, compute_y(point.y));
    markers +=
        std::format(R"(<circle cx="{:.0f}" cy="{:.0f}" r="4" class="refcount"><title>{}</title></circle>)", x,
                    compute_y(point.y), escape_markup(point.tooltip));
  }
  std::string shapes;
  for (const double gridline_value : {0.0, max_y})
    shapes += render_line(kLeft, compute_y(gridline_value), kRight, compute_y(gridline_value), "lane") +
              render_label(kLeft - 10, compute_y(gridline_value) + 4, "end muted",
                           std::format("{:.0f}{}", gridline_value, unit));
  return render_figure(caption, kBottom + 26,
                       shapes + std::format(R"(<path d="{}" class="curve"/>)", path_data) + markers +
                           render_label(kRight, kBottom + 20, "end muted", x_axis_label));
}

}  // namespace

std::string render_timeline(const Finding& finding, const std::string& anchor_prefix) {
  constexpr double kLeft = 190;
  constexpr double kLaneHeight = 68;
  std::vector<const Event*> lifetime_events;
  std::vector<const Event*> lanes;  // the first event of each
  const auto find_lane = [&](const Event& event) {
    return std::ranges::find_if(lanes, [&](const Event* other) {
      return other->stream == event.stream && (!event.stream.empty() || other->thread == event.thread);
    });
  };
  for (const auto& [role, before_free] : kChronology) {
    for (const Event& event : finding.events) {
      if (event.role != role || event.before_free != before_free || (role == Role::kRefcount && !event.count))
        continue;
      lifetime_events.push_back(&event);
      if (find_lane(event) == lanes.end()) lanes.push_back(&event);
    }
  }
  if (lifetime_events.size() < 2 || finding.kind == Kind::kOutOfMemory ||
      finding.kind == Kind::kHeapOverflow || finding.kind == Kind::kLibraryConflict)
    return {};
  // A reference count event is a small unlabeled marker, so it gets less width.
  const auto compute_event_width = [&](const Event* event) {
    return event->role == Role::kRefcount ? 1.0 : 2.0 * static_cast<double>(lifetime_events.size());
  };
  double total_width = 0;
  for (const Event* event : lifetime_events) total_width += compute_event_width(event);
  std::string shapes;
  const auto compute_y = [&](const Event* event) {
    return (static_cast<double>(find_lane(*event) - lanes.begin()) + 0.5) * kLaneHeight;
  };
  for (const Event* lane : lanes)
    shapes += render_label(0, compute_y(lane) + 4, "",
                           lane->stream.empty() ? lane->thread.label : lane->stream, 26) +
              render_line(kLeft, compute_y(lane), kWidth, compute_y(lane), "lane");
  std::string markers;
  double used_width = 0;
  std::pair<double, double> previous_point;
  bool is_freed = false;
  for (const Event* event : lifetime_events) {
    const double x =
        kLeft + ((used_width + (compute_event_width(event) / 2)) / total_width * (kWidth - kLeft));
    const double y = compute_y(event);
    const bool is_refcount_event = event->role == Role::kRefcount;
    if (used_width != 0)
      shapes +=
          render_line(previous_point.first, previous_point.second, x, y, is_freed ? "after-free" : "curve");
    markers += std::format(
        R"(<a href="#{}{}"><title>{}</title><circle cx="{:.0f}" cy="{:.0f}" r="{}" class="{}"/>{}</a>)",
        anchor_prefix, event - finding.events.data(), escape_markup(describe_site(*event)), x, y,
        is_refcount_event ? 3 : 7, get_enum_name(event->role),
        is_refcount_event
            ? ""
            : render_label(x, y - 14, "middle strong", std::string(get_enum_name(event->role))) +
                  render_label(x, y + 24, "middle muted", format_timeline_site(*event), kMaxSiteLength));
    used_width += compute_event_width(event);
    previous_point = {x, y};
    is_freed = is_freed || event->role == Role::kFreed;
  }
  return render_figure("Object lifetime", static_cast<double>(lanes.size()) * kLaneHeight, shapes + markers);
}

std::string render_refcount_plot(const Finding& finding) {
  std::vector<Point> points;
  for (const Event& event : finding.events) {
    if (event.count)
      points.push_back({static_cast<double>(points.size()), static_cast<double>(*event.count),
                        event.detail + " in " + describe_site(event)});
  }
  return render_plot("Reference count", points, "", std::format("{} changes", points.size()), true);
}

std::string render_memory_growth_plot(const Finding& finding) {
  std::vector<Point> points;
  points.reserve(finding.growth.size());
  for (const MemorySample& sample : finding.growth)
    points.push_back({sample.seconds, static_cast<double>(sample.bytes >> 20),
                      std::format("{} MB after {:.2f} s", sample.bytes >> 20, sample.seconds)});
  return points.empty()
             ? ""
             : render_plot("Resident memory", points, " MB", std::format("{:.1f} s", points.back().x), false);
}

// Threads are laid out in one column. Downward edges curve on the left, and upward edges on the right.
std::string render_wait_for_graph(const Finding& finding) {
  constexpr double kRowHeight = 84;
  constexpr double kBoxHeight = 64;
  constexpr double kLeft = 120;
  constexpr double kRight = kWidth - kLeft;
  if (finding.kind != Kind::kDeadlock) return {};
  const auto compute_center_y = [&](const Event& event) {
    return (static_cast<double>(&event - finding.events.data()) * kRowHeight) + (kRowHeight / 2);
  };
  // The blocked threads precede the other events.
  const auto thread_count = std::ranges::count(finding.events, Role::kBlocked, &Event::role);
  std::string shapes;
  for (const Event& event : std::span(finding.events).first(thread_count)) {
    const double y = compute_center_y(event);
    shapes += std::format(R"(<rect x="{}" y="{:.0f}" width="{}" height="{}" rx="8"/>)", kLeft,
                          y - (kBoxHeight / 2), kRight - kLeft, kBoxHeight) +
              render_label(kWidth / 2, y - 5, "middle strong",
                           event.thread.label + ", in " + describe_site(event), 84) +
              render_label(kWidth / 2, y + 16, "middle muted", event.detail, 96);
    if (!event.waits_for) continue;
    const auto awaited_event = std::ranges::find(finding.events, *event.waits_for, &Event::thread);
    if (awaited_event == finding.events.end()) continue;
    const double direction = compute_center_y(*awaited_event) > y ? -1 : 1;
    const double x = direction < 0 ? kLeft : kRight;
    const double start_y = y - (direction * 12);
    const double end_y = compute_center_y(*awaited_event) + (direction * 12);
    shapes +=
        std::format(
            R"(<path d="M{0} {1:.0f}C{2} {1:.0f} {2} {3:.0f} {0} {3:.0f}m{4} -6L{0} {3:.0f}l{4} 6" class="arrow"/>)",
            x, start_y, x + (direction * 60), end_y, direction * 10) +
        render_label(x + (direction * 82), ((start_y + end_y) / 2) + 4, "middle muted", "waits for");
  }
  return render_figure("Wait-for graph", static_cast<double>(thread_count) * kRowHeight, shapes);
}

}  // namespace whofreed::report
