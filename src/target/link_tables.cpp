#include "target/link_tables.h"

#include <gelf.h>

#include <algorithm>

#include "os/descriptor.h"

namespace whofreed::target {
namespace {

template <class Visitor>
void for_each_section_of_type(Elf* elf, uint32_t section_type, Visitor visitor) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == section_type)
      visitor(header, elf_getdata(section, nullptr));
  }
}

std::string_view read_table_string(Elf* elf, size_t section_index, size_t offset) {
  const char* text = elf_strptr(elf, section_index, offset);
  return text == nullptr ? "" : text;
}

}  // namespace

LinkTables::LinkTables(const std::string& path) : elf_(nullptr, elf_end) {
  const Descriptor file = open_regular_file(path);
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  // A process can have more modules than this one may have descriptors.
  elf_cntl(elf_.get(), ELF_C_FDDONE);
}

std::vector<std::string_view> LinkTables::read_dynamic_strings(int64_t tag) const {
  std::vector<std::string_view> strings;
  for_each_section_of_type(elf_.get(), SHT_DYNAMIC, [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
      if (entry.d_tag == tag)
        strings.push_back(read_table_string(elf_.get(), header.sh_link, entry.d_un.d_val));
    }
  });
  return strings;
}

std::vector<SymbolRelocation> LinkTables::read_relocations() const {
  std::vector<SymbolRelocation> relocations;
  for_each_section_of_type(elf_.get(), SHT_RELA, [&](const GElf_Shdr& header, Elf_Data* data) {
    Elf_Scn* symbol_section = elf_getscn(elf_.get(), header.sh_link);
    GElf_Shdr symbol_header;
    if (gelf_getshdr(symbol_section, &symbol_header) == nullptr || symbol_header.sh_type != SHT_DYNSYM)
      return;
    Elf_Data* symbols = elf_getdata(symbol_section, nullptr);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry) != nullptr; ++i) {
      GElf_Sym symbol;
      if (const auto index = static_cast<int>(GELF_R_SYM(entry.r_info));
          index != 0 && gelf_getsym(symbols, index, &symbol) != nullptr)
        relocations.push_back({read_table_string(elf_.get(), symbol_header.sh_link, symbol.st_name),
                               entry.r_offset, entry.r_addend});
    }
  });
  return relocations;
}

LinkTables::Definitions LinkTables::read_definitions(uint32_t section_type) const {
  Definitions definitions;
  for_each_section_of_type(elf_.get(), section_type, [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const unsigned type = GELF_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0 || (type != STT_FUNC && type != STT_OBJECT))
        continue;
      const std::string_view name = read_table_string(elf_.get(), header.sh_link, symbol.st_name);
      definitions.try_emplace(name, name, symbol.st_value, symbol.st_size, type == STT_FUNC,
                              static_cast<uint8_t>(GELF_ST_BIND(symbol.st_info)));
    }
  });
  return definitions;
}

std::span<const uint8_t> LinkTables::get_contents() const {
  size_t size = 0;
  const auto* bytes = reinterpret_cast<const uint8_t*>(elf_rawfile(elf_.get(), &size));
  return {bytes, size};
}

bool LinkTables::has_same_contents(const LinkTables& other) const {
  return std::ranges::equal(get_contents(), other.get_contents());
}

bool LinkTables::has_same_code(const LinkTables& other) const {
  const auto list_code_sections = [](Elf* elf) {
    std::vector<std::string_view> sections;
    for_each_section_of_type(elf, SHT_PROGBITS, [&](const GElf_Shdr& header, const Elf_Data* data) {
      if ((header.sh_flags & SHF_EXECINSTR) != 0 && data != nullptr && data->d_buf != nullptr)
        sections.emplace_back(static_cast<const char*>(data->d_buf), data->d_size);
    });
    return sections;
  };
  return list_code_sections(elf_.get()) == list_code_sections(other.elf_.get());
}

std::span<const uint8_t> LinkTables::get_code(const SymbolDefinition& function) const {
  const std::span<const uint8_t> contents = get_contents();
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_LOAD || function.address - segment.p_vaddr >= segment.p_filesz) continue;
    const uint64_t offset = segment.p_offset + (function.address - segment.p_vaddr);
    if (offset < contents.size())
      return contents.subspan(offset, std::min(function.size, contents.size() - offset));
  }
  return {};
}

uint64_t LinkTables::compute_image_end() const {
  uint64_t end = 0;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_LOAD) end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return end;
}

const LinkTables::Definitions& LinkTables::get_exports() {
  return exports_ ? *exports_ : exports_.emplace(read_definitions(SHT_DYNSYM));
}

const LinkTables::Definitions& LinkTables::get_all_symbols() {
  return all_symbols_ ? *all_symbols_ : all_symbols_.emplace(read_definitions(SHT_SYMTAB));
}

const SymbolDefinition* LinkTables::find_export(std::string_view name) {
  const auto entry = get_exports().find(name);
  return entry == get_exports().end() ? nullptr : &entry->second;
}

const SymbolDefinition* LinkTables::find_by_name(std::string_view name) {
  if (const SymbolDefinition* definition = find_export(name)) return definition;
  const auto entry = get_all_symbols().find(name);
  return entry == get_all_symbols().end() ? nullptr : &entry->second;
}

const SymbolDefinition* LinkTables::find_by_address(uint64_t address) {
  const auto search_table = [&](AddressIndex& index,
                                const Definitions& definitions) -> const SymbolDefinition* {
    if (index.empty()) {
      for (const auto& [name, definition] : definitions) index.push_back(&definition);
      std::ranges::sort(index, {}, &SymbolDefinition::address);
    }
    const auto next = std::ranges::upper_bound(index, address, {}, &SymbolDefinition::address);
    return next != index.begin() && address - next[-1]->address < next[-1]->size ? next[-1] : nullptr;
  };
  const SymbolDefinition* definition = search_table(export_index_, get_exports());
  return definition != nullptr ? definition : search_table(all_symbols_index_, get_all_symbols());
}

}  // namespace whofreed::target
