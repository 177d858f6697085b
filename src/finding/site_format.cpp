#include "finding/site_format.h"

#include <filesystem>
#include <format>

#include "finding/frame_search.h"

namespace whofreed {
namespace {

// Removes template arguments and lambda parameter lists, which can be thousands of characters long.
std::string abbreviate_function_name(const std::string& name) {
  constexpr size_t kMaxNameLength = 50;
  if (name.size() <= kMaxNameLength || name.starts_with('<')) return name;
  std::string abbreviated;
  int nesting_depth = 0;
  for (const char c : name) {
    if ((c == '>' || c == ')') && nesting_depth > 0) --nesting_depth;
    if (nesting_depth == 0) abbreviated += c;
    if (c == '<' || c == '(') ++nesting_depth;
  }
  if (nesting_depth != 0) return name;
  // Remove outer namespaces as needed, keeping at least the class and the method.
  while (abbreviated.size() > kMaxNameLength && abbreviated.find("::") != abbreviated.rfind("::"))
    abbreviated.erase(0, abbreviated.find("::") + 2);
  return abbreviated;
}

}  // namespace

std::string format_frame_name(const Frame& frame) {
  if (!frame.function.empty())
    return frame.language == Language::kNative ? abbreviate_function_name(frame.function) : frame.function;
  return frame.module.empty() ? "code in no module" : std::format("{}+{:#x}", frame.module, frame.offset);
}

std::string format_source_location(const Frame& frame) {
  if (frame.file.empty() || frame.line == 0) return {};
  return std::format("{}:{}", std::filesystem::path(frame.file).filename().string(), frame.line);
}

std::string describe_site(const Event& event) {
  const Frame* responsible_frame = find_responsible_frame(event);
  const Frame* location_frame = find_innermost_user_frame(event);
  if (location_frame == nullptr) location_frame = find_innermost_managed_frame(event);
  // For stripped code, the Python wrapper function is more informative than a module offset.
  const Frame* managed_frame = find_innermost_managed_frame(event);
  if (managed_frame != nullptr && managed_frame != location_frame &&
      (responsible_frame == nullptr || responsible_frame->function.empty()))
    responsible_frame = managed_frame;
  if (responsible_frame == nullptr) responsible_frame = location_frame;
  if (responsible_frame == nullptr)
    return event.frames.empty() ? "unknown code" : format_frame_name(event.frames.front());
  std::string source_location =
      format_source_location(location_frame != nullptr ? *location_frame : *responsible_frame);
  if (source_location.empty()) return format_frame_name(*responsible_frame);
  if (responsible_frame->function == "<module>") return source_location;
  const bool is_stripped = responsible_frame->function.empty() && !responsible_frame->module.empty();
  return std::format("{} ({})",
                     is_stripped ? responsible_frame->module.substr(0, responsible_frame->module.find('.'))
                                 : format_frame_name(*responsible_frame),
                     source_location);
}

}  // namespace whofreed
