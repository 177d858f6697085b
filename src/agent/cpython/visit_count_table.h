// A hash table of tp_traverse visit counts by object, for one reference count check.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "agent/base/scoped_mmap_array.h"
#include "agent/cpython/api.h"
#include "arch/fibonacci_hash.h"

namespace whofreed::agent::cpython {

using Visitor = int (*)(Object referent, void* argument);

// Calls `visit(referent)` for each referent that the tp_traverse of `object` visits, until it returns false.
template <class Visit>
void traverse_object(Object object, Visit visit) {
  using TraverseFunction = int (*)(Object, Visitor, void*);
  const auto function = reinterpret_cast<TraverseFunction>(
      get_object_reader().get_type_field(get_object_reader().get_type(object), TypeField::kTraverse));
  if (function == nullptr) return;
  const Visitor visitor = [](Object referent, void* argument) {
    return referent == 0 || (*static_cast<Visit*>(argument))(referent) ? 0 : 1;
  };
  function(object, visitor, &visit);
}

class VisitCountTable {
 public:
  struct Entry {
    Object object;
    uint32_t visit_count;
    bool is_tracked;  // false for a static object
    bool is_marked;
    uint16_t local_count = 0;  // references from running frames, which are not in `visit_count`
  };

  explicit VisitCountTable(std::span<const Object> tracked_objects)
      : tracked_objects_(tracked_objects),
        remaining_static_count_(std::min(kMaxStaticObjects, tracked_objects_.size())),
        table_(std::bit_ceil((tracked_objects_.size() * 3 / 2) + (2 * remaining_static_count_) + 1)) {
    if (table_.get_elements().empty()) tracked_objects_ = {};
    for (const Object object : tracked_objects_) find_slot(object) = {object, 0, true, false};
  }

  [[nodiscard]] std::span<const Object> get_tracked_objects() const { return tracked_objects_; }
  [[nodiscard]] std::span<Entry> get_entries() const { return table_.get_elements(); }

  [[nodiscard]] Entry* find(Object object) const {
    Entry& entry = find_slot(object);
    return entry.object == object ? &entry : nullptr;
  }

  Entry* add_static_object(Object object) {
    if (remaining_static_count_ == 0) return nullptr;
    --remaining_static_count_;
    return &(find_slot(object) = {object, 0, false, false});
  }

 private:
  static constexpr size_t kMaxStaticObjects = 8192;

  [[nodiscard]] Entry& find_slot(Object object) const {
    const std::span<Entry> table = table_.get_elements();
    // Objects at nearby addresses get nearby slots, for cache locality.
    for (size_t i = (arch::compute_fibonacci_hash(object >> 12) >> 32) + ((object >> 5) & 127);; i += 129) {
      Entry& entry = table[i & (table.size() - 1)];
      if (entry.object == object || entry.object == 0) return entry;
    }
  }

  std::span<const Object> tracked_objects_;
  size_t remaining_static_count_;
  ScopedMmapArray<Entry> table_;
};

}  // namespace whofreed::agent::cpython
