// Reads exports and function ranges from an ELF file, without loading its symbol table or debug information.
#pragma once

#include <libelf.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "protocol/process_state.h"

namespace whofreed::target {

// Addresses are ELF virtual addresses, without a load bias. An unreadable file behaves as an empty one.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path);

  [[nodiscard]] std::optional<uint64_t> find_export(std::string_view name) const;
  // Fills `ranges` with the function that contains `address`, followed by its cold partitions.
  void find_function_ranges(uint64_t address, std::span<protocol::Range> ranges) const;

 private:
  Descriptor file_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
};

}  // namespace whofreed::target
