// A loaded ELF object, accessed directly through the dynamic loader's link_map list.
//
// dl_iterate_phdr and dlsym acquire the loader's locks. The owner of such a lock may be waiting for the GIL
// (as in threadpoolctl's callback), so an allocation hook must never block on them.
#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

#include "arch/safe_load.h"
#include "protocol/process_state.h"

namespace whofreed::agent::inline base {

class ElfImage {
 public:
  // Bounds a walk of a corrupt list. Every table of modules has this capacity, so none can overflow.
  static constexpr size_t kMaxObjectCount = size_t{1} << 16;

  explicit constexpr ElfImage(const link_map* map) : map_(map) {}

  // Calls `visitor` on each loaded object, in symbol lookup order, until it returns true. Returns whether it
  // did.
  template <class Visitor>
  static bool for_each_until(Visitor visitor) {
    const link_map* map = get_first_link_map();
    for (size_t i = 0; map != nullptr && i < kMaxObjectCount; ++i) {
      if (visitor(ElfImage(map))) return true;
      map = reinterpret_cast<const link_map*>(arch::safe_load(reinterpret_cast<uintptr_t>(&map->l_next)));
    }
    return false;
  }

  template <class Visitor>
  static void for_each(Visitor visitor) {
    for_each_until([&](const ElfImage& image) { return (visitor(image), false); });
  }

  // Returns the first object in symbol lookup order that satisfies `predicate`.
  template <class Predicate>
  static std::optional<ElfImage> find_if(Predicate predicate) {
    std::optional<ElfImage> match;
    for_each_until([&](const ElfImage& image) {
      if (predicate(image)) match = image;
      return match.has_value();
    });
    return match;
  }

  // Returns the object whose code or static data contains `address`.
  static std::optional<ElfImage> find_containing(uintptr_t address);
  static ElfImage find_agent();

  // The next four methods are safe to call while another thread is unloading the object.
  [[nodiscard]] const link_map* get_link_map() const { return map_; }
  [[nodiscard]] uintptr_t get_load_bias() const;
  [[nodiscard]] protocol::Range get_address_range() const;
  [[nodiscard]] bool has_file_name(std::string_view file_name) const;

  [[nodiscard]] bool is_main_executable() const { return map_ == get_first_link_map(); }
  [[nodiscard]] const char* get_path() const { return map_->l_name; }
  [[nodiscard]] std::string_view get_file_name() const;
  [[nodiscard]] std::span<const Elf64_Phdr> get_segments() const;
  [[nodiscard]] uintptr_t find_segment_address(uint32_t type) const;
  [[nodiscard]] std::span<const uint8_t> get_build_id() const;

  [[nodiscard]] uint64_t get_dynamic_value(int64_t tag) const;
  [[nodiscard]] uintptr_t get_dynamic_address(int64_t tag) const;
  [[nodiscard]] const char* get_symbol_name(const Elf64_Sym& symbol) const;

  // Returns the dynamic symbol `name` if this object defines it, otherwise null.
  [[nodiscard]] Elf64_Sym* find_symbol(const char* name) const;

  template <class Pointer>
  [[nodiscard]] Pointer find_symbol_address(const char* name) const {
    const Elf64_Sym* symbol = find_symbol(name);
    return symbol == nullptr ? nullptr : reinterpret_cast<Pointer>(get_load_bias() + symbol->st_value);
  }

  // Stores `value` in `word`, temporarily making its page writable if necessary. Returns false if mprotect
  // fails.
  bool overwrite_word(uint64_t& word, uint64_t value) const;

 private:
  static const link_map* get_first_link_map();

  const link_map* map_;
};

std::string_view get_basename(std::string_view path);

}  // namespace whofreed::agent::inline base
