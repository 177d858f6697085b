#include "target/module_symbols.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "target/demangle.h"

namespace whofreed::target {
namespace {

const Dwfl_Callbacks kCallbacks{.find_elf = dwfl_build_id_find_elf,
                                .find_debuginfo = dwfl_standard_find_debuginfo,
                                .section_address = dwfl_offline_section_address,
                                .debuginfo_path = nullptr};

std::string read_build_id(Dwfl_Module* module) {
  const unsigned char* build_id_bytes = nullptr;
  GElf_Addr address = 0;
  const int size = dwfl_module_build_id(module, &build_id_bytes, &address);
  return size > 0 ? std::string(build_id_bytes, build_id_bytes + size) : "";
}

// Returns DT_SONAME, which unlike the file name is stable across patch releases.
const char* read_soname(Elf* elf) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNAMIC) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
      if (entry.d_tag == DT_SONAME) return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
    }
  }
  return nullptr;
}

}  // namespace

ModuleSymbols::ModuleSymbols(const std::string& path)
    : name_(std::filesystem::path(path).filename()), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  // Opening a FIFO or a device can block indefinitely.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  Dwfl_Module* module = dwfl_report_elf(session_.get(), name_.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  GElf_Addr bias = 0;
  Elf* elf = module == nullptr ? nullptr : dwfl_module_getelf(module, &bias);
  if (elf == nullptr) return;
  build_id_ = read_build_id(module);
  module_ = module;
  if (const char* soname = read_soname(elf); soname != nullptr && name_.starts_with(soname)) name_ = soname;
  index_symbols();
  // Sets `elf` to the file that provides the symbol table, which is the separate debug file if one exists.
  GElf_Sym symbol;
  dwfl_module_getsym_info(module_, 1, &symbol, &bias, nullptr, &elf, nullptr);
  sections_.inflate_sections(elf);
  debug_info_.emplace(dwfl_module_getdwarf(module_, &debug_bias_));
}

void ModuleSymbols::index_symbols() {
  const int symbol_count = dwfl_module_getsymtab(module_);
  for (int i = 1; i < symbol_count; ++i) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    GElf_Word section = 0;
    const char* name = dwfl_module_getsym_info(module_, i, &symbol, &start, &section, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || section == SHN_UNDEF ||
        symbol.st_size == 0)
      continue;
    const int rank =
        (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 2 : 0) + (std::strncmp(name, "__", 2) == 0 ? 1 : 0);
    symbols_.push_back({start, start + symbol.st_size, rank, name});
  }
  std::ranges::stable_sort(symbols_, [](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start : left.rank > right.rank;
  });
}

// The symbol's range must contain `address`: in a stripped file, the nearest symbol belongs to another
// function.
std::string ModuleSymbols::find_symbol_name(uint64_t address) const {
  const auto upper = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  if (upper == symbols_.begin() || address >= std::prev(upper)->end) return {};
  return demangle_symbol(std::prev(upper)->name);
}

std::optional<uint64_t> ModuleSymbols::find_function(std::string_view name) const {
  const auto match = std::ranges::find(symbols_, name, &Symbol::name);
  return match == symbols_.end() ? std::nullopt : std::optional(match->start);
}

std::vector<Frame> ModuleSymbols::symbolize_address(uint64_t address, const std::string& build_id) {
  if (!build_id_.starts_with(build_id)) return {{.module = name_, .offset = address}};
  std::vector<Frame>& frames = frame_cache_[address];
  if (!frames.empty()) return frames;
  std::vector<SourceLine> source_lines =
      debug_info_ ? debug_info_->find_source_lines(address - debug_bias_) : std::vector<SourceLine>{};
  if (source_lines.empty()) source_lines.emplace_back();
  if (std::string symbol = find_symbol_name(address); !symbol.empty())
    source_lines.back().function = std::move(symbol);
  for (const SourceLine& source_line : source_lines) {
    frames.push_back({.function = source_line.function,
                      .module = name_,
                      .offset = address,
                      .file = source_line.file,
                      .line = source_line.line,
                      .inlined = &source_line != &source_lines.back()});
  }
  return frames;
}

}  // namespace whofreed::target
