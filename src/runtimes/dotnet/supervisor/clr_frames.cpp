#include "runtimes/dotnet/supervisor/clr_frames.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace whofreed::target {
namespace {

namespace fs = std::filesystem;

std::string read_file_contents(const fs::path& path) {
  constexpr uintmax_t kMaxFileBytes = uintmax_t{256} << 20;
  std::error_code error;  // also set if `path` is not a regular file
  std::ostringstream bytes;
  if (fs::file_size(path, error) <= kMaxFileBytes && !error) bytes << std::ifstream(path).rdbuf();
  return std::move(bytes).str();
}

// Returns null unless the assembly contains the PDB's id. A PDB from another build would give wrong lines.
std::unique_ptr<PortablePdb> load_matching_pdb(const std::string& assembly_path) {
  auto pdb =
      std::make_unique<PortablePdb>(read_file_contents(fs::path(assembly_path).replace_extension(".pdb")));
  return !pdb->get_id().empty() && read_file_contents(assembly_path).contains(pdb->get_id()) ? std::move(pdb)
                                                                                             : nullptr;
}

}  // namespace

std::string shorten_method_name(std::string_view full_name) {
  std::string name;
  int bracket_depth = 0;
  for (const char character : full_name) {
    if (character == '(' && bracket_depth == 0) break;
    bracket_depth += character == '[' ? 1 : 0;
    if (bracket_depth == 0) name += character;
    bracket_depth -= character == ']' ? 1 : 0;
  }
  const size_t dot_index = name.rfind('.');
  // Constructor names start with a dot (`.ctor`).
  const size_t type_end = name.find_last_not_of('.', dot_index);
  return dot_index == std::string::npos ? name : name.substr(name.rfind('.', type_end) + 1);
}

std::vector<Frame> ClrJitReader::symbolize_dotnet_method(const ClrMethod& method) {
  if (method.name.contains("IL_STUB")) return {};
  Frame frame{.language = Language::kDotnet,
              .function = shorten_method_name(method.name),
              .module = fs::path(method.assembly).filename()};
  if (method.name.starts_with("System.") || method.assembly.contains("/shared/Microsoft."))
    frame.origin = Origin::kRuntime;
  const auto [entry, is_new] = pdbs_.try_emplace(method.assembly);
  if (is_new) entry->second = load_matching_pdb(method.assembly);
  if (entry->second && method.il_offset) {
    const SourceLine source_line =
        entry->second->find_source_line(method.token, *method.il_offset).value_or(SourceLine{});
    frame.file = source_line.file;
    frame.line = source_line.line;
  }
  return {frame};
}

std::optional<std::vector<Frame>> ClrJitReader::symbolize_location(const runtimes::JitLocation& location) {
  // Only another runtime in the same process sets `method`.
  if (location.method != 0) return std::nullopt;
  if (!clr_) clr_.emplace(memory_, runtime_module_);
  const std::optional<ClrMethod> method = clr_->find_method(location.pc);
  return method ? std::optional(symbolize_dotnet_method(*method)) : std::nullopt;
}

}  // namespace whofreed::target
