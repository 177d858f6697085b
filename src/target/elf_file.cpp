#include "target/elf_file.h"

#include <gelf.h>

#include "arch/eh_frame.h"

namespace whofreed::target {

ElfFile::ElfFile(const std::string& path) : file_(open_regular_file(path)), elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr));
}

std::optional<uint64_t> ElfFile::find_export(std::string_view name) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      const char* symbol_name =
          symbol.st_shndx == SHN_UNDEF ? nullptr : elf_strptr(elf_.get(), header.sh_link, symbol.st_name);
      if (symbol_name != nullptr && name == symbol_name) return symbol.st_value;
    }
  }
  return std::nullopt;
}

// The pointers in .eh_frame are relative, so it can be parsed from the file image as from a loaded module.
void ElfFile::find_function_ranges(uint64_t address, std::span<protocol::Range> ranges) const {
  size_t size = 0;
  const auto image = reinterpret_cast<uintptr_t>(elf_rawfile(elf_.get(), &size));
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    const uintptr_t bias = image + segment.p_offset - segment.p_vaddr;
    arch::EhFrameTable(image + segment.p_offset, {image, size}).find_function_ranges(address + bias, ranges);
    for (protocol::Range& range : ranges) range.start -= range.size != 0 ? bias : 0;
  }
}

}  // namespace whofreed::target
