// Decompresses the sections of a debug file before libdw reads them. libdw takes several times as long,
// because it uses zlib and also decompresses the sections that only describe variables.
#pragma once

#include <libelf.h>

#include <memory>
#include <vector>

namespace whofreed::target {

// The ELF file must be mapped privately, and must not be read after this object is destroyed.
class InflatedSections {
 public:
  void inflate_sections(Elf* elf);

 private:
  std::vector<std::unique_ptr<void, void (*)(void*)>> buffers_;
};

}  // namespace whofreed::target
