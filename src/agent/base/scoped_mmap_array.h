// A temporary array in an anonymous mapping, which the destructor unmaps.
#pragma once

#include <cstddef>
#include <span>

#include "agent/base/pages.h"

namespace whofreed::agent::inline base {

template <class T>
class ScopedMmapArray {
 public:
  explicit ScopedMmapArray(size_t element_count, int sharing_flag = MAP_PRIVATE) {
    adopt_mapping(arch::invoke_system_call(SYS_mmap, 0, element_count * sizeof(T), PROT_READ | PROT_WRITE,
                                           sharing_flag | MAP_ANONYMOUS, -1, 0),
                  element_count);
  }
  ~ScopedMmapArray() { unmap_pages(reinterpret_cast<uintptr_t>(elements_.data()), elements_.size_bytes()); }
  ScopedMmapArray(const ScopedMmapArray&) = delete;
  ScopedMmapArray& operator=(const ScopedMmapArray&) = delete;

  // Returns an empty span if mmap failed.
  [[nodiscard]] std::span<T> get_elements() const { return elements_; }

  // Invalidates pointers to the elements. Returns false if mremap fails.
  bool double_size() {
    return adopt_mapping(arch::invoke_system_call(SYS_mremap, elements_.data(), elements_.size_bytes(),
                                                  2 * elements_.size_bytes(), MREMAP_MAYMOVE),
                         2 * elements_.size());
  }

 private:
  bool adopt_mapping(long mmap_result, size_t element_count) {
    if (mmap_result <= 0) return false;
    elements_ = {reinterpret_cast<T*>(mmap_result), element_count};
    if (elements_.size_bytes() >= kHugePageSize)
      advise_pages(mmap_result, elements_.size_bytes(), MADV_HUGEPAGE);
    return true;
  }

  std::span<T> elements_;
};

}  // namespace whofreed::agent::inline base
