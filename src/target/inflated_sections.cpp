#include "target/inflated_sections.h"

#include <gelf.h>
#include <libdeflate.h>

#include <cstdlib>
#include <string_view>

namespace whofreed::target {

void InflatedSections::inflate_sections(Elf* elf) {
  constexpr size_t kMaxCompressionRatio = 1032;  // upper bound of the DEFLATE format
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  size_t string_table_index = 0;
  elf_getshdrstrndx(elf, &string_table_index);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    GElf_Chdr compression_header;
    if (gelf_getshdr(section, &header) == nullptr || gelf_getchdr(section, &compression_header) == nullptr)
      continue;
    const char* name = elf_strptr(elf, string_table_index, header.sh_name);
    Elf_Data* raw_data = elf_rawdata(section, nullptr);
    Elf_Data* converted_data = elf_getdata(section, nullptr);
    if (name == nullptr || raw_data == nullptr || converted_data == nullptr ||
        compression_header.ch_size / kMaxCompressionRatio > raw_data->d_size)
      continue;
    if (std::string_view(name).starts_with(".debug_loc") ||
        std::string_view(name).starts_with(".debug_mac")) {
      header.sh_type = SHT_NOBITS;
    } else {
      void* bytes = buffers_.emplace_back(std::malloc(compression_header.ch_size), std::free).get();
      const char* stream = static_cast<const char*>(raw_data->d_buf) + sizeof compression_header;
      if (bytes == nullptr ||
          libdeflate_zlib_decompress(decompressor.get(), stream, raw_data->d_size - sizeof compression_header,
                                     bytes, compression_header.ch_size, nullptr) != LIBDEFLATE_SUCCESS) {
        continue;
      }
      // libdw reads either `raw_data` or `converted_data`, depending on its release.
      raw_data->d_buf = converted_data->d_buf = bytes;
      raw_data->d_size = converted_data->d_size = compression_header.ch_size;
      header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
    }
    gelf_update_shdr(section, &header);
  }
}

}  // namespace whofreed::target
