#include "agent/base/got_patcher.h"

#include <algorithm>
#include <span>
#include <utility>

#include "agent/base/process.h"
#include "arch/relocations.h"

namespace whofreed::agent::inline base {
namespace {

// Resolves `name` for an unresolved lazy binding. At startup, the first definition in load order is the one.
// A module opened later has its own lookup scope, so several definitions are ambiguous and the result is 0.
uintptr_t find_unique_definition(const char* name) {
  uintptr_t definition_address = 0;
  const bool is_ambiguous = ElfImage::for_each_until([&](const ElfImage& image) {
    const Elf64_Sym* symbol = image.find_symbol(name);
    if (symbol == nullptr || (definition_address != 0 && process.is_loading_startup_modules)) return false;
    return std::exchange(definition_address, image.get_load_bias() + symbol->st_value) != 0 ||
           ELF64_ST_TYPE(symbol->st_info) != STT_FUNC;
  });
  return is_ambiguous ? 0 : definition_address;
}

std::span<const Elf64_Rela> get_relocations(const ElfImage& image, int64_t table_tag, int64_t size_tag) {
  return {reinterpret_cast<const Elf64_Rela*>(image.get_dynamic_address(table_tag)),
          image.get_dynamic_value(size_tag) / sizeof(Elf64_Rela)};
}

}  // namespace

uintptr_t resolve_import_target(const ElfImage& image, const ImportEntry& import) {
  return image.get_address_range().contains(import.current_target) ? find_unique_definition(import.name)
                                                                   : import.current_target;
}

void redirect_imports(const ElfImage& image, RedirectCallback get_replacement, SymbolFilter filter) {
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(image.get_dynamic_address(DT_SYMTAB));
  const auto* string_table = reinterpret_cast<const char*>(image.get_dynamic_address(DT_STRTAB));
  if (symbols == nullptr || string_table == nullptr) return;
  // Skip the DT_RELACOUNT relative relocations, which the linker sorts first. There can be a million.
  const std::span<const Elf64_Rela> data_relocations = get_relocations(image, DT_RELA, DT_RELASZ);
  for (const auto relocations :
       {data_relocations.subspan(std::min(data_relocations.size(), image.get_dynamic_value(DT_RELACOUNT))),
        get_relocations(image, DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& relocation : relocations) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != arch::kJumpSlotRelocation && type != arch::kGlobDatRelocation) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF && filter == SymbolFilter::kUndefinedOnly) continue;
      auto& got_entry = *reinterpret_cast<uint64_t*>(image.get_load_bias() + relocation.r_offset);
      const uintptr_t replacement = get_replacement(
          image, {string_table + symbol.st_name, got_entry, type == arch::kGlobDatRelocation,
                  type == arch::kJumpSlotRelocation || ELF64_ST_TYPE(symbol.st_info) == STT_FUNC});
      if (replacement != 0) image.overwrite_word(got_entry, replacement);
    }
  }
}

}  // namespace whofreed::agent::inline base
