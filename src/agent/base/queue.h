// An intrusive FIFO queue, linked through each element's `next` field. The caller provides locking.
#pragma once

#include <atomic>
#include <cstddef>

namespace whofreed::agent::inline base {

template <class T>
class IntrusiveQueue {
 public:
  // May be called without the lock, because elements are never unmapped. The result may then be stale.
  [[nodiscard]] T* front() const { return std::atomic_ref(head_).load(std::memory_order_relaxed); }
  [[nodiscard]] size_t size() const { return size_; }

  void push(T& element) {
    element.next = nullptr;
    (head_ == nullptr ? head_ : tail_->next) = &element;
    tail_ = &element;
    ++size_;
  }

  T* pop() {
    T* element = head_;
    if (element != nullptr) {
      head_ = element->next;
      --size_;
    }
    return element;
  }

 private:
  T* head_ = nullptr;
  T* tail_ = nullptr;
  size_t size_ = 0;
};

}  // namespace whofreed::agent::inline base
