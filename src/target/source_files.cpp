#include "target/source_files.h"

#include <sys/stat.h>

#include <filesystem>
#include <format>
#include <fstream>
#include <string_view>

#include "os/credentials.h"

namespace whofreed::target {
namespace {

constexpr uintmax_t kMaxSourceFileBytes = uintmax_t{32} << 20;
constexpr size_t kMaxLineLength = 200;
constexpr std::string_view kWhitespace = " \t\r\f";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

const std::vector<std::string>& SourceFiles::load_lines(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  std::error_code error;  // also set if `path` is not a regular file
  if (!is_new || std::filesystem::file_size(path, error) > kMaxSourceFileBytes || error) return entry->second;
  const Descriptor descriptor = open_file_as_target(path);
  if (!descriptor) return entry->second;
  std::ifstream file(std::format("/proc/self/fd/{}", descriptor.get()));
  for (std::string text; std::getline(file, text);) {
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    text.erase(text.find_last_not_of(kWhitespace) + 1);
    entry->second.push_back(text);
  }
  return entry->second;
}

bool SourceFiles::is_quotable(const std::string& path) {
  struct stat file_status{};
  if (stat(path.c_str(), &file_status) != 0) return false;
  if ((file_status.st_mode & S_IROTH) != 0) return true;
  const mode_t creation_mask = umask(S_IRWXG | S_IRWXO);
  umask(creation_mask);
  const bool is_group_reader = (file_status.st_mode & S_IRGRP) != 0 && file_status.st_gid == getegid();
  return (creation_mask & S_IROTH) != 0 && ((creation_mask & S_IRGRP) != 0 || is_group_reader);
}

std::string SourceFiles::get_line(const std::string& path, int line_number) {
  const std::vector<std::string>& lines = load_lines(path);
  if (line_number < 1 || static_cast<size_t>(line_number) > lines.size()) return {};
  const std::string& text = lines[line_number - 1];
  return text.empty() ? text : text.substr(text.find_first_not_of(kWhitespace), kMaxLineLength);
}

std::string SourceFiles::qualify_python_name(const std::string& path, int first_line,
                                             const std::string& name) {
  const std::vector<std::string>& lines = load_lines(path);
  if (name.starts_with('<') || first_line < 1 || static_cast<size_t>(first_line) > lines.size()) return name;
  std::string qualified_name = name;
  size_t scope_indent = lines[first_line - 1].find_first_not_of(kWhitespace);
  for (int i = first_line - 2; i >= 0 && scope_indent > 0; --i) {
    const size_t indent = lines[i].find_first_not_of(kWhitespace);
    if (indent >= scope_indent) continue;
    const std::string_view text = std::string_view(lines[i]).substr(indent);
    if (text.starts_with("def ") || text.starts_with("async def ")) break;
    if (text.starts_with("class ")) {
      const std::string_view declaration = text.substr(text.find(' ') + 1);
      qualified_name.insert(0, std::string(declaration.substr(0, declaration.find_first_of("(: "))) + ".");
      scope_indent = indent;
    } else if (text.ends_with(':') && !text.starts_with(')') && !text.starts_with('#')) {
      scope_indent = indent;
    }
  }
  return qualified_name;
}

}  // namespace whofreed::target
