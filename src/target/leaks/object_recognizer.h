// Recognizes the Python objects among millions of blocks, with one read of the target for each type.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "target/heap_reader.h"

namespace whofreed::target {

class ObjectRecognizer {
 public:
  struct Header {
    size_t word_index = 0;  // of the object in its block
    int64_t refcount = 0;
    // The links of the garbage collector's list, which connect all tracked objects but own none.
    std::span<uint64_t> collector_links;
  };

  explicit ObjectRecognizer(const HeapReader& heap);

  [[nodiscard]] bool has_interpreter() const { return layout_ != nullptr; }
  // Requires has_interpreter(). `words` are the first words of a live block. Returns nullopt for an object on
  // a free list.
  std::optional<Header> find_header(protocol::CallSiteInfo allocation_site, std::span<uint64_t> words);

 private:
  enum class Allocator : uint8_t { kUnknown, kObject, kOther };

  bool is_from_object_allocator(protocol::DepotId stack_id);
  // Returns 0 if `address` is not a type.
  uint64_t get_type_flags(uint64_t address);

  const HeapReader& heap_;
  const cpython::Layout* layout_;
  std::vector<Allocator> allocators_by_stack_id_;
  std::unordered_map<uint64_t, uint64_t> flags_by_type_;
};

}  // namespace whofreed::target
