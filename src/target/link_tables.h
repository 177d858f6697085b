// Reads the symbols, symbol relocations and dependencies of an ELF file.
#pragma once

#include <libelf.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace whofreed::target {

// A function or a variable that a file defines.
struct SymbolDefinition {
  std::string_view name;
  uint64_t address = 0;
  uint64_t size = 0;
  bool is_function = false;
  uint8_t binding = STB_GLOBAL;
};

// The dynamic loader stores the address of `name`, plus `addend`, in the word at `address`.
struct SymbolRelocation {
  std::string_view name;
  uint64_t address = 0;
  int64_t addend = 0;
};

// Addresses are ELF virtual addresses, without a load bias. An unreadable file behaves as an empty one. The
// results are valid as long as this object.
class LinkTables {
 public:
  explicit LinkTables(const std::string& path);

  // Returns the strings of the dynamic entries with `tag`, such as DT_NEEDED.
  [[nodiscard]] std::vector<std::string_view> read_dynamic_strings(int64_t tag) const;
  [[nodiscard]] std::vector<SymbolRelocation> read_relocations() const;
  [[nodiscard]] std::span<const uint8_t> get_code(const SymbolDefinition& function) const;
  // Returns the address after the last segment.
  [[nodiscard]] uint64_t compute_image_end() const;
  [[nodiscard]] bool has_same_contents(const LinkTables& other) const;
  // Compares only the executable sections.
  [[nodiscard]] bool has_same_code(const LinkTables& other) const;

  const std::unordered_map<std::string_view, SymbolDefinition>& get_exports();
  const SymbolDefinition* find_export(std::string_view name);
  // Both also search the symbols that are not exported, unless the file is stripped.
  const SymbolDefinition* find_by_name(std::string_view name);
  const SymbolDefinition* find_by_address(uint64_t address);

 private:
  using Definitions = std::unordered_map<std::string_view, SymbolDefinition>;
  using AddressIndex = std::vector<const SymbolDefinition*>;  // sorted by address, on first use

  [[nodiscard]] Definitions read_definitions(uint32_t section_type) const;
  [[nodiscard]] std::span<const uint8_t> get_contents() const;
  const Definitions& get_all_symbols();

  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::optional<Definitions> exports_;
  std::optional<Definitions> all_symbols_;
  AddressIndex export_index_;
  AddressIndex all_symbols_index_;
};

}  // namespace whofreed::target
