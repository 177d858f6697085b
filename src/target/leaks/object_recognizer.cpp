#include "target/leaks/object_recognizer.h"

#include <algorithm>

#include "protocol/stack_records.h"
#include "runtimes/cpython/objects.h"
#include "runtimes/cpython/supervisor/python_objects.h"

namespace whofreed::target {
namespace {

// Lets cpython::ObjectReader decode a copy of a block. An address is an offset in `words`.
struct BlockCopyReader {
  std::span<const uint64_t> words;

  template <class T>
  [[nodiscard]] T read(uint64_t offset) const {
    return static_cast<T>(words[offset / arch::kWordSize]);
  }
};

}  // namespace

ObjectRecognizer::ObjectRecognizer(const HeapReader& heap) : heap_(heap), layout_(heap.get_python_layout()) {
  // The objects of a free-threaded build are not in the agent's heap.
  if (layout_ != nullptr && layout_->free_threaded) layout_ = nullptr;
}

bool ObjectRecognizer::is_from_object_allocator(protocol::DepotId stack_id) {
  using protocol::InterceptedFunction;
  if (stack_id >= allocators_by_stack_id_.size()) allocators_by_stack_id_.resize(stack_id + 1);
  Allocator& allocator = allocators_by_stack_id_[stack_id];
  if (allocator == Allocator::kUnknown) {
    const InterceptedFunction function =
        heap_.get_memory()
            .read<protocol::NativeStackRecord>(heap_.get_address_map().get_depot_address() +
                                               (uint64_t{stack_id} * protocol::kDepotGranularity))
            .function;
    const bool is_object =
        function == InterceptedFunction::kPyObjectMalloc || function == InterceptedFunction::kPyObjectRealloc;
    allocator = is_object ? Allocator::kObject : Allocator::kOther;
  }
  return allocator == Allocator::kObject;
}

uint64_t ObjectRecognizer::get_type_flags(uint64_t address) {
  const auto [entry, is_new] = flags_by_type_.try_emplace(address, 0);
  if (!is_new) return entry->second;
  const cpython::ObjectReader<Memory> objects{heap_.get_memory(), *layout_};
  if (objects.has_flag(objects.get_type(address), cpython::kTypeSubclassFlag) &&
      read_python_object(heap_, address))
    entry->second = objects.get_type_field(address, cpython::TypeField::kFlags);
  return entry->second;
}

std::optional<ObjectRecognizer::Header> ObjectRecognizer::find_header(protocol::CallSiteInfo allocation_site,
                                                                      std::span<uint64_t> words) {
  constexpr size_t kMaxPreHeaderWords = 6;
  if (!is_from_object_allocator(allocation_site.get_native_stack_id())) return std::nullopt;
  const BlockCopyReader block{words};
  const cpython::ObjectReader<BlockCopyReader> objects{block, *layout_};
  for (size_t index = 0; index <= kMaxPreHeaderWords && index + 2 <= words.size(); ++index) {
    // From 3.14, the top 16 bits of a reference count's word are flags. The next 16 are 0, unlike a
    // pointer's.
    const int64_t refcount = objects.get_refcount(index * arch::kWordSize);
    const uint64_t type = objects.get_type(index * arch::kWordSize);
    if (static_cast<uint16_t>(words[index] >> 32) != 0 || refcount <= 0 || !is_plausible_pointer(type))
      continue;
    const uint64_t flags = get_type_flags(type);
    if (flags == 0) continue;
    // Before 3.8, PyGC_Head has a third member and may be padded.
    const size_t max_link_count = layout_->minor_version < 8 ? 4 : 2;
    const size_t link_count = (flags & cpython::kHaveGcFlag) != 0 ? std::min(index, max_link_count) : 0;
    return Header{index, refcount, words.subspan(index - link_count, link_count)};
  }
  return std::nullopt;
}

}  // namespace whofreed::target
