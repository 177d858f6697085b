// A zeroed array for random access. Its pages are committed on first use, as huge pages where possible.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

namespace whofreed::target {

template <class T>
class HugePageArray {
 public:
  // Throws std::bad_alloc.
  explicit HugePageArray(size_t element_count)
      : elements_(nullptr, {std::max<size_t>(element_count * sizeof(T), 1)}) {
    const size_t bytes = elements_.get_deleter().bytes;
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, bytes, MADV_HUGEPAGE);
    elements_.reset(static_cast<T*>(start));
  }

  T& operator[](size_t index) const { return elements_.get()[index]; }

 private:
  struct Unmapper {
    size_t bytes;
    void operator()(T* start) const { munmap(start, bytes); }
  };

  std::unique_ptr<T, Unmapper> elements_;
};

}  // namespace whofreed::target
