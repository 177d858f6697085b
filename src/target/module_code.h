// The functions and machine code of a position-independent ELF file, from its static symbol table.
#pragma once

#include <libelf.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/code_references.h"
#include "arch/range.h"
#include "os/descriptor.h"

namespace whofreed::target {

// Addresses are ELF virtual addresses, without a load bias. A file that is unreadable, stripped or not
// position-independent has no functions.
class ModuleCode {
 public:
  struct Function {
    arch::Range range;
    std::string_view name;
    bool is_global = false;
  };

  // `function` is null if `reference` is in no function; its only valid field is then `address`.
  struct Reference {
    const Function* function = nullptr;
    arch::CodeReference reference;
  };

  // Reads the functions only if a symbol name contains one of `required_names`.
  ModuleCode(const std::string& path, std::span<const std::string_view> required_names);

  // Sorted by address.
  [[nodiscard]] const std::vector<Function>& get_functions() const { return functions_; }
  [[nodiscard]] const std::vector<arch::Range>& get_data_ranges() const { return data_ranges_; }
  [[nodiscard]] bool is_in_got(uint64_t address) const { return got_range_.contains(address); }
  [[nodiscard]] bool is_exported(uint64_t address) const;
  // Returns the instructions that refer to `sorted_targets`.
  [[nodiscard]] std::vector<Reference> find_references(std::span<const uint64_t> sorted_targets) const;

 private:
  struct CodeSection {
    uint64_t address;
    std::span<const uint8_t> bytes;
  };

  void read_functions(Elf_Scn* section, size_t names_index, std::span<const std::string_view> required_names);
  [[nodiscard]] std::span<const uint8_t> get_code(arch::Range range) const;

  Descriptor file_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::vector<Function> functions_;
  std::vector<uint64_t> exported_addresses_;  // sorted
  std::vector<CodeSection> code_sections_;
  std::vector<arch::Range> data_ranges_;  // the writable sections
  arch::Range got_range_{};
};

}  // namespace whofreed::target
