#include "agent/base/elf_image.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "agent/base/pages.h"
#include "agent/base/process.h"
#include "arch/system_call.h"

namespace whofreed::agent::inline base {
namespace {

using arch::safe_load;

template <class T>
T safe_load_field(const T& field) {
  return safe_load<T>(reinterpret_cast<uintptr_t>(&field));
}

// In every glibc version, the private part of link_map has three consecutive fields: the program header
// address, the entry point and the program header count. Returns the offset of the first, or 0 if not found,
// by searching `executable_map` for the AT_PHDR and AT_PHNUM values.
size_t find_program_headers_offset(const link_map* executable_map) {
  constexpr size_t kMaxOffset = 2048;
  static constinit size_t cached_offset = 0;
  if (cached_offset != 0) return cached_offset;
  const auto start = reinterpret_cast<uintptr_t>(executable_map);
  const uint64_t headers_address = getauxval(AT_PHDR);
  const uint64_t header_count = getauxval(AT_PHNUM);
  for (size_t offset = sizeof(link_map); offset < kMaxOffset && cached_offset == 0; offset += kWordSize) {
    if (safe_load(start + offset) == headers_address &&
        safe_load<uint16_t>(start + offset + (2 * kWordSize)) == header_count)
      cached_offset = offset;
  }
  return cached_offset;
}

uint32_t compute_gnu_hash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) hash = (hash * 33) + static_cast<uint8_t>(c);
  return hash;
}

}  // namespace

std::string_view get_basename(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

const link_map* ElfImage::get_first_link_map() { return _r_debug.r_map; }

std::optional<ElfImage> ElfImage::find_containing(uintptr_t address) {
  return find_if([&](const ElfImage& image) { return image.get_address_range().contains(address); });
}

ElfImage ElfImage::find_agent() {
  return *find_if([](const ElfImage& image) { return safe_load_field(image.map_->l_ld) == _DYNAMIC; });
}

uintptr_t ElfImage::get_load_bias() const { return safe_load_field(map_->l_addr); }

std::string_view ElfImage::get_file_name() const {
  return get_basename(is_main_executable() ? reinterpret_cast<const char*>(getauxval(AT_EXECFN))
                                           : get_path());
}

std::span<const Elf64_Phdr> ElfImage::get_segments() const {
  const size_t offset = find_program_headers_offset(get_first_link_map());
  if (offset == 0) return {};
  const uintptr_t fields_address = reinterpret_cast<uintptr_t>(map_) + offset;
  return {reinterpret_cast<const Elf64_Phdr*>(safe_load(fields_address)),
          safe_load<uint16_t>(fields_address + (2 * kWordSize))};
}

protocol::Range ElfImage::get_address_range() const {
  uint64_t min_address = UINT64_MAX;
  uint64_t max_address = 0;
  for (const Elf64_Phdr& segment : get_segments()) {
    if (safe_load_field(segment.p_type) != PT_LOAD) continue;
    min_address = std::min(min_address, safe_load_field(segment.p_vaddr));
    max_address = std::max(max_address, safe_load_field(segment.p_vaddr) + safe_load_field(segment.p_memsz));
  }
  return max_address > min_address ? protocol::Range{get_load_bias() + min_address, max_address - min_address}
                                   : protocol::Range{};
}

uintptr_t ElfImage::find_segment_address(uint32_t type) const {
  for (const Elf64_Phdr& segment : get_segments()) {
    if (segment.p_type == type) return get_load_bias() + segment.p_vaddr;
  }
  return 0;
}

std::span<const uint8_t> ElfImage::get_build_id() const {
  for (const Elf64_Phdr& segment : get_segments()) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const uintptr_t end = get_load_bias() + segment.p_vaddr + segment.p_memsz;
    for (uintptr_t note_address = get_load_bias() + segment.p_vaddr;
         note_address + sizeof(Elf64_Nhdr) <= end;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(note_address);
      const uintptr_t descriptor_address =
          round_up(note_address + sizeof *note + safe_load_field(note->n_namesz), alignment);
      const size_t descriptor_size = safe_load_field(note->n_descsz);
      if (safe_load_field(note->n_type) == NT_GNU_BUILD_ID && descriptor_address + descriptor_size <= end &&
          safe_load<char>(note_address + sizeof *note) == 'G') {
        return {reinterpret_cast<const uint8_t*>(descriptor_address), descriptor_size};
      }
      note_address = round_up(descriptor_address + descriptor_size, alignment);
    }
  }
  return {};
}

bool ElfImage::has_file_name(std::string_view file_name) const {
  const auto path = safe_load(reinterpret_cast<uintptr_t>(&map_->l_name));
  uintptr_t start = path;
  uintptr_t end = path;
  for (char c = 0; (c = safe_load<char>(end)) != 0; ++end) start = c == '/' ? end + 1 : start;
  if (end - start != file_name.size()) return false;
  return std::ranges::all_of(file_name, [&](char c) { return safe_load<char>(start++) == c; });
}

uint64_t ElfImage::get_dynamic_value(int64_t tag) const {
  for (const Elf64_Dyn* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

uintptr_t ElfImage::get_dynamic_address(int64_t tag) const {
  // The dynamic loader relocates address entries in place, unless the dynamic section is read-only.
  const uint64_t value = get_dynamic_value(tag);
  return value != 0 && value < get_load_bias() ? value + get_load_bias() : value;
}

const char* ElfImage::get_symbol_name(const Elf64_Sym& symbol) const {
  return reinterpret_cast<const char*>(get_dynamic_address(DT_STRTAB) + symbol.st_name);
}

Elf64_Sym* ElfImage::find_symbol(const char* name) const {
  auto* symbols = reinterpret_cast<Elf64_Sym*>(get_dynamic_address(DT_SYMTAB));
  const auto* string_table = reinterpret_cast<const char*>(get_dynamic_address(DT_STRTAB));
  if (symbols == nullptr || string_table == nullptr) return nullptr;
  const auto* versions = reinterpret_cast<const Elf64_Versym*>(get_dynamic_address(DT_VERSYM));
  Elf64_Sym* match = nullptr;
  // Returns whether the search is complete. An older version of a symbol is hidden, and may have another ABI.
  const auto visit_symbol = [&](uint32_t i) {
    constexpr Elf64_Versym kHiddenVersion = 0x8000;
    if (symbols[i].st_shndx == SHN_UNDEF || std::strcmp(string_table + symbols[i].st_name, name) != 0)
      return false;
    match = &symbols[i];
    return versions == nullptr || (versions[i] & kHiddenVersion) == 0;
  };
  if (const auto* gnu_hash_table = reinterpret_cast<const uint32_t*>(get_dynamic_address(DT_GNU_HASH))) {
    if (gnu_hash_table[0] == 0) return nullptr;
    const uint32_t* buckets = gnu_hash_table + 4 + (size_t{2} * gnu_hash_table[2]);
    const uint32_t* chains = buckets + gnu_hash_table[0];
    for (uint32_t i = buckets[compute_gnu_hash(name) % gnu_hash_table[0]]; i != 0; ++i) {
      if (visit_symbol(i) || (chains[i - gnu_hash_table[1]] & 1) != 0) break;
    }
  } else if (const auto* sysv_hash_table = reinterpret_cast<const uint32_t*>(get_dynamic_address(DT_HASH))) {
    for (uint32_t i = 0; i < sysv_hash_table[1]; ++i) {
      if (visit_symbol(i)) break;
    }
  }
  return match;
}

bool ElfImage::overwrite_word(uint64_t& word, uint64_t value) const {
  const auto address = reinterpret_cast<uintptr_t>(&word);
  const uintptr_t page = address & ~(kPageSize - 1);
  int protection = PROT_READ;
  bool is_relro = false;
  for (const Elf64_Phdr& segment : get_segments()) {
    const protocol::Range range{get_load_bias() + segment.p_vaddr, segment.p_memsz};
    if (!range.contains(address)) continue;
    // The dynamic loader write-protects only the pages that PT_GNU_RELRO covers up to their end.
    if (segment.p_type == PT_GNU_RELRO) is_relro = page + kPageSize <= range.end();
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) protection |= PROT_WRITE;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) protection |= PROT_EXEC;
  }
  if (is_relro) protection &= ~PROT_WRITE;
  const bool is_writable = (protection & PROT_WRITE) != 0;
  if (!is_writable && arch::invoke_system_call(SYS_mprotect, page, kPageSize, protection | PROT_WRITE) != 0)
    return false;
  std::atomic_ref(word).store(value, std::memory_order_release);
  if (!is_writable) arch::invoke_system_call(SYS_mprotect, page, kPageSize, protection);
  return true;
}

}  // namespace whofreed::agent::inline base
