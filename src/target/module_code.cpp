#include "target/module_code.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace whofreed::target {
namespace {

template <class T>
std::span<const T> get_section_items(Elf_Scn* section) {
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const T*>(data->d_buf), data->d_size / sizeof(T)};
}

uint64_t get_function_start(const ModuleCode::Function& function) { return function.range.start; }

}  // namespace

ModuleCode::ModuleCode(const std::string& path, std::span<const std::string_view> required_names)
    : file_(open_regular_file(path)), elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr));
  const Elf64_Ehdr* file_header = elf64_getehdr(elf_.get());
  if (file_header == nullptr || file_header->e_type != ET_DYN) return;
  Elf_Scn* dynamic_symbols = nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (header == nullptr) continue;
    const char* name = elf_strptr(elf_.get(), file_header->e_shstrndx, header->sh_name);
    if (name != nullptr && std::string_view(name) == ".got") got_range_ = {header->sh_addr, header->sh_size};
    if (header->sh_type == SHT_SYMTAB) read_functions(section, header->sh_link, required_names);
    if (header->sh_type == SHT_DYNSYM) dynamic_symbols = section;
    if ((header->sh_flags & SHF_EXECINSTR) != 0)
      code_sections_.push_back({header->sh_addr, get_section_items<uint8_t>(section)});
    if ((header->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_TLS)) == (SHF_ALLOC | SHF_WRITE))
      data_ranges_.push_back({header->sh_addr, header->sh_size});
  }
  if (functions_.empty()) return;
  for (const Elf64_Sym& symbol : get_section_items<Elf64_Sym>(dynamic_symbols)) {
    if (symbol.st_shndx != SHN_UNDEF) exported_addresses_.push_back(symbol.st_value);
  }
  std::ranges::sort(exported_addresses_);
}

void ModuleCode::read_functions(Elf_Scn* section, size_t names_index,
                                std::span<const std::string_view> required_names) {
  const std::span<const char> names = get_section_items<char>(elf_getscn(elf_.get(), names_index));
  if (names.empty() || names.back() != '\0' ||
      std::ranges::none_of(required_names, [&](std::string_view name) {
        return memmem(names.data(), names.size(), name.data(), name.size()) != nullptr;
      }))
    return;
  for (const Elf64_Sym& symbol : get_section_items<Elf64_Sym>(section)) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0 && symbol.st_name < names.size()) {
      functions_.push_back({{symbol.st_value, symbol.st_size},
                            &names[symbol.st_name],
                            ELF64_ST_BIND(symbol.st_info) != STB_LOCAL});
    }
  }
  std::ranges::stable_sort(functions_, {}, get_function_start);
}

bool ModuleCode::is_exported(uint64_t address) const {
  return std::ranges::binary_search(exported_addresses_, address);
}

std::span<const uint8_t> ModuleCode::get_code(arch::Range range) const {
  for (const CodeSection& section : code_sections_) {
    if (const uint64_t offset = range.start - section.address; offset < section.bytes.size())
      return section.bytes.subspan(offset, std::min(range.size, section.bytes.size() - offset));
  }
  return {};
}

std::vector<ModuleCode::Reference> ModuleCode::find_references(
    std::span<const uint64_t> sorted_targets) const {
  // Returns the last function that starts at or before `address`, or else the first.
  const auto find_preceding_function = [&](uint64_t address) {
    const auto next = std::ranges::upper_bound(functions_, address, {}, get_function_start);
    return next == functions_.begin() ? next : next - 1;
  };
  std::vector<Reference> references;
  if (functions_.empty()) return references;
  std::set<const Function*> candidates;
  for (const CodeSection& section : code_sections_) {
    for (const uint64_t address : arch::scan_for_references(section.bytes, section.address, sorted_targets)) {
      if (const Function& function = *find_preceding_function(address); function.range.contains(address)) {
        candidates.insert(&function);
      } else {
        references.push_back({.reference = {.address = address}});
      }
    }
  }
  for (const uint64_t target : sorted_targets) {
    for (auto function = find_preceding_function(target - std::min(target, arch::kMaxShortBranchDistance));
         function != functions_.end() && function->range.start < target + arch::kMaxShortBranchDistance;
         ++function)
      candidates.insert(&*find_preceding_function(function->range.start));
  }
  for (const Function* function : candidates) {
    for (const arch::CodeReference& reference :
         arch::decode_references(get_code(function->range), function->range.start)) {
      if (std::ranges::binary_search(sorted_targets, reference.target))
        references.push_back({function, reference});
    }
  }
  return references;
}

}  // namespace whofreed::target
