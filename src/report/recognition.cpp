#include "report/recognition.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <string_view>

#include "finding/json.h"
#include "os/file_reader.h"

namespace whofreed::report {
namespace {

struct Signature {
  std::string_view prefix;
  std::string_view marker;  // occurs near the start or the end of the file
};

// These must also match the files that earlier releases wrote.
constexpr std::array kSignatures{
    Signature{"whofreed: ", ""},
    Signature{"\nwhofreed: ", ""},
    Signature{"Process ", "\nwhofreed: "},
    Signature{"<!DOCTYPE html>", "\n<title>whofreed: "},
    Signature{"{\"$schema\":", R"("driver":{"name":"whofreed")"},
    Signature{"<?xml ", "<testsuites>\n  <testsuite name=\"whofreed\" tests="},
    Signature{"{\n \"version\": ", "\n \"outcome\": {\n  \"exit_code\": "},
};

std::string read_head_and_tail(const std::filesystem::path& path, uintmax_t file_size) {
  constexpr uintmax_t kMaxExcerptBytes = 1 << 16;
  const auto excerpt_size = static_cast<std::streamsize>(std::min(file_size, kMaxExcerptBytes));
  std::string excerpts(2 * excerpt_size, '\0');
  std::ifstream stream(path, std::ios::binary);
  stream.read(excerpts.data(), excerpt_size);
  stream.seekg(-excerpt_size, std::ios::end).read(excerpts.data() + excerpt_size, excerpt_size);
  return excerpts;
}

// Another tool may have reformatted a JSON report, so that it has no signature.
bool is_valid_json_report(const std::filesystem::path& path) try {
  report_from_json(read_file(path, kMaxReportMegabytes));
  return true;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

bool contains_foreign_data(const std::filesystem::path& path) {
  std::error_code error;  // also set if `path` is not a regular file
  const uintmax_t file_size = std::filesystem::file_size(path, error);
  if (error || file_size == 0) return false;
  const std::string excerpts = read_head_and_tail(path, file_size);
  const bool has_signature = std::ranges::any_of(kSignatures, [&](const Signature& signature) {
    return excerpts.starts_with(signature.prefix) && excerpts.contains(signature.marker);
  });
  return !has_signature &&
         !(excerpts.starts_with('{') && excerpts.contains("\"findings\"") && is_valid_json_report(path));
}

}  // namespace whofreed::report
