// Enumerates the objects that the garbage collector tracks, from its generation lists. Requires the GIL.
//
// gc.get_objects has side effects: it calls audit hooks, changes reference counts and may start a collection.
#pragma once

#include <cstdint>
#include <span>

#include "agent/base/scoped_mmap_array.h"
#include "agent/cpython/api.h"

namespace whofreed::agent::cpython {

class TrackedObjects {
 public:
  enum Generations : uint8_t { kYoung = 1, kAll = 3 };

  // Call once per interpreter. Returns false if the lists do not have the expected layout.
  static bool find_generation_lists();

  // Omits objects whose deallocation has begun. The snapshot is valid only until Python code runs again.
  explicit TrackedObjects(Generations generation_count);

  void add_object(Object object);
  void remove_objects_if(bool (*predicate)(Object object));
  [[nodiscard]] std::span<const Object> get_objects() const {
    return storage_.get_elements().first(object_count_);
  }

 private:
  ScopedMmapArray<Object> storage_{kPageSize};
  size_t object_count_ = 0;
};

}  // namespace whofreed::agent::cpython
