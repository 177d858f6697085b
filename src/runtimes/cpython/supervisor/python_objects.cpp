#include "runtimes/cpython/supervisor/python_objects.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "protocol/poison_encoding.h"
#include "runtimes/cpython/objects.h"

namespace whofreed::target {
namespace {

using cpython::TypeField;

constexpr size_t kMaxTypeNameLength = 120;
constexpr uint64_t kMaxPreHeaderBytes = 48;  // the search limit for an object in its block

// Reads freed blocks from their saved copies and strips pointer tags, because an object's type may have been
// freed with it.
class FreedMemoryReader {
 public:
  explicit FreedMemoryReader(const HeapReader& heap) : heap_(heap) {}

  [[nodiscard]] uint64_t translate_address(uint64_t address) const {
    const std::optional<Block> block = heap_.find_block(address);
    if (!block || !block->is_freed) return address;
    return block->contents_address != 0 && block->range.contains(address)
               ? block->contents_address + (address - block->range.start)
               : 0;
  }

  template <class T>
  [[nodiscard]] T read(uint64_t address) const {
    const auto word = heap_.get_memory().read<uint64_t>(translate_address(address));
    return static_cast<T>(
        protocol::PointerTag::from_word(word).is_valid() ? protocol::PointerTag::strip_tag(word) : word);
  }

  [[nodiscard]] std::string read_string(uint64_t address) const {
    const std::string bytes = heap_.get_memory().read_bytes(translate_address(address), kMaxTypeNameLength);
    return bytes.substr(0, bytes.find('\0'));
  }

 private:
  const HeapReader& heap_;
};

}  // namespace

std::optional<PythonObject> read_python_object(const HeapReader& heap, uint64_t address) {
  const cpython::Layout* layout = heap.get_python_layout();
  if (layout == nullptr) return std::nullopt;
  const FreedMemoryReader memory(heap);
  const cpython::ObjectReader<FreedMemoryReader> objects{memory, *layout};
  const auto is_type = [&](uint64_t type) {
    const uint64_t metatype = objects.get_type(type);
    const uint64_t root_type = objects.get_type(objects.get_type(metatype));
    return type != 0 && objects.has_flag(type, cpython::kReadyFlag) &&
           objects.has_flag(metatype, cpython::kTypeSubclassFlag) && root_type != 0 &&
           objects.get_type(root_type) == root_type;
  };
  const uint64_t type = objects.get_type(address);
  if (!is_type(type)) return std::nullopt;
  // An array of references can also have a type at this offset, but it has a pointer instead of a refcount.
  const auto refcount = memory.read<int64_t>(address);
  if (!layout->free_threaded && (refcount < -cpython::kPinnedRefcount ||
                                 (std::cmp_greater(refcount, UINT32_MAX) && layout->minor_version < 14)))
    return std::nullopt;

  PythonObject object{.address = address,
                      .type_name = memory.read_string(objects.get_type_field(type, TypeField::kName)),
                      .has_plain_refcount = !layout->free_threaded};
  const bool is_type_object = objects.has_flag(type, cpython::kTypeSubclassFlag);
  if (is_type_object)
    object.class_name = memory.read_string(objects.get_type_field(address, TypeField::kName));
  const uint64_t checked_type = is_type_object ? address : type;
  object.is_type_cleared = objects.has_flag(checked_type, cpython::kHeapTypeFlag) &&
                           objects.get_type_field(checked_type, TypeField::kMro) == 0;
  return object.type_name.empty() ? std::nullopt : std::optional(object);
}

std::string read_python_type_name(const HeapReader& heap, uint64_t address) {
  return read_python_object(heap, address).value_or(PythonObject{}).type_name;
}

bool is_plausible_pointer(uint64_t word) {
  return word > arch::kPageSize && word % arch::kWordSize == 0 && !arch::is_noncanonical(word);
}

std::optional<PythonObject> find_python_object(const HeapReader& heap, const Block& block) {
  if (heap.get_python_layout() == nullptr) return std::nullopt;
  for (uint64_t offset = 0;
       offset <= kMaxPreHeaderBytes && offset + (2 * arch::kWordSize) <= block.range.size;
       offset += arch::kWordSize) {
    const auto refcount = FreedMemoryReader(heap).read<int32_t>(block.range.start + offset);
    // The refcount of a deallocated object is near 0, unless recovery has pinned it.
    if (block.is_freed && !block.is_recovered && std::abs(int64_t{refcount}) > INT16_MAX) continue;
    if (auto object = read_python_object(heap, block.range.start + offset)) return object;
  }
  return std::nullopt;
}

}  // namespace whofreed::target
