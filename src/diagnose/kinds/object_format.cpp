#include "diagnose/kinds/object_format.h"

#include <algorithm>
#include <format>

#include "finding/frame_search.h"
#include "text/byte_count.h"

namespace whofreed::diagnose {
namespace {

std::string format_size_adjective(uint64_t bytes) {
  constexpr uint64_t kExactSizeLimit = 100'000;
  return bytes < kExactSizeLimit ? std::format("{}-byte", bytes) : format_byte_count(bytes);
}

std::string prepend_article(const std::string& noun) {
  return (noun.find_first_of("aeioAEIO") == 0 ? "an " : "a ") + noun;
}

// The article follows the pronunciation: an 8-byte, an 11-byte, an 18000-byte, a 110-byte.
std::string_view get_numeral_article(std::string_view size_text) {
  const size_t digit_count = size_text.find_first_not_of("0123456789");
  const bool is_eleven_or_eighteen =
      digit_count % 3 == 2 && (size_text.starts_with("11") || size_text.starts_with("18"));
  return size_text.starts_with('8') || is_eleven_or_eighteen ? "an" : "a";
}

}  // namespace

std::string find_handle_type(const ErrorDescription& error) {
  const std::optional<Event>& event = error.free_event ? error.free_event : error.allocation_event;
  if (!event) return {};
  const std::span<const Frame> native_frames = get_top_native_frames(*event);
  const auto found =
      std::ranges::find_if(native_frames, [](const Frame& frame) { return !frame.handle.empty(); });
  return found == native_frames.end() ? "" : found->handle;
}

std::string format_python_object(const std::optional<target::PythonObject>& object) {
  if (!object) return "an object";
  if (!object->class_name.empty()) return "the type " + object->class_name;
  if (object->type_name == "NoneType") return "None";
  if (object->type_name == "bool") return "True or False";
  if (object->type_name == "bytes") return "a bytes object";
  // The name is empty if the memory that held it is unreadable.
  return prepend_article(object->type_name.empty() ? "object" : object->type_name);
}

std::string format_block(const ErrorDescription& error) {
  if (error.info.object) return format_python_object(error.info.object);
  if (!error.info.block) return "a block";
  if (const std::string type_name = find_handle_type(error); !type_name.empty())
    return prepend_article(type_name);
  const std::string size_text = format_size_adjective(error.info.block->range.size);
  std::string_view noun = error.info.is_use_after_unmap() ? "mapping" : "block";
  if (error.free_operation.function == protocol::InterceptedFunction::kDlclose) noun = "library";
  return std::format("{} {} {}", get_numeral_article(size_text), size_text, noun);
}

}  // namespace whofreed::diagnose
