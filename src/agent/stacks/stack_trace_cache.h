// A per-thread cache of whole stacks, so that most captures need no unwinding.
//
// The result of unwinding depends only on the initial registers and on the stack words that were read. An
// entry lists those words and matches any stack that has the same values. Validating it takes independent
// loads, whereas unwinding is a chain of dependent loads. Among stacks with the same key, the first
// mismatched word is mixed into the key to select the next entry.
//
// Entries have variable length and are contiguous in a ring buffer. A program that cycles through thousands
// of stacks, such as a training loop, therefore reads them sequentially.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "arch/caller.h"
#include "arch/fibonacci_hash.h"
#include "arch/safe_load.h"
#include "protocol/blocks.h"

namespace whofreed::agent::stacks {

class StackTraceCache {
 public:
  // Properties of the stack that are computed during unwinding.
  struct Attributes {
    bool is_from_runtime;
    bool reaches_user_code;
    bool should_extend;  // unwinding stopped at the short frame limit
  };

  class [[gnu::may_alias]] Entry {
   public:
    [[nodiscard]] protocol::DepotId get_stack_id() const { return stack_id_; }

    Attributes& get_attributes() { return attributes_; }

    // Records that the unwinder read `value` at `address`.
    void add_stack_dependency(uintptr_t address, uint64_t value) {
      const uint64_t word_offset = (address - sp_) / arch::kWordSize;
      const bool is_encodable =
          probe_count_ < probes_.size() && word_offset <= UINT16_MAX && value >> kValueBits == 0;
      if (is_encodable) probes_[probe_count_++] = value | (word_offset << kValueBits);
      is_cacheable_ = is_cacheable_ && is_encodable;
    }
    void add_fp_dependency(uintptr_t fp) { fp_ = fp; }

    void set_result(protocol::DepotId stack_id, Attributes attributes) {
      stack_id_ = is_cacheable_ ? stack_id : 0;
      attributes_ = attributes;
      if (stack_id_ == 0) key_ = 0;
    }

   private:
    friend StackTraceCache;
    static constexpr unsigned kValueBits = 48;

    // Must be the first field, so that wrapping `ring_` cannot overwrite part of an entry and leave its key
    // intact.
    uint64_t key_;
    uintptr_t sp_;
    uintptr_t fp_;  // 0 unless unwinding used the frame pointer of the hook's caller
    protocol::DepotId stack_id_;
    uint8_t probe_count_ : 7;
    bool is_cacheable_ : 1;
    Attributes attributes_;
    std::array<uint64_t, 68> probes_;
  };

  // Returns the entry that matches the stack of `caller`, or a new entry with stack id 0 for the unwinder to
  // populate. `salt` covers all other inputs of the result; `hint` helps to distinguish long stacks.
  [[gnu::always_inline]] Entry& find_or_create_entry(arch::Caller caller, uintptr_t hint, uint64_t salt) {
    uint64_t key = mix_key(mix_key(hint, 0) ^ (salt * 0xd6e8'feb8'6659'fd93), caller.get_pc());
    for (int chain_depth = 0;; ++chain_depth) {
      const IndexBucket& bucket = get_bucket(key);
      const IndexEntry index_entry = bucket[0].tag == get_tag(key) ? bucket[0] : bucket[1];
      Entry& entry = get_entry(index_entry.line_index);
      if (index_entry.tag != get_tag(key) || entry.key_ != key || chain_depth == kMaxChainDepth)
          [[unlikely]] {
        return append_entry(key, caller.sp);
      }
      uint64_t mismatched_word = caller.fp;
      if ((entry.fp_ == 0 || entry.fp_ == caller.fp) && matches_stack(entry, caller.sp, mismatched_word))
        return entry;
      key = mix_key(key, mismatched_word);
    }
  }

 private:
  struct IndexEntry {
    uint16_t tag;
    uint16_t line_index;
  };
  using IndexBucket = std::array<IndexEntry, 2>;

  // `ring_` and `index_` start at their minimum size, which suffices for most threads, and double after every
  // kWrapsPerGrowth wraparounds.
  static constexpr size_t kLineBytes = 64;
  static constexpr unsigned kMinLineIndexBits = 10;
  static constexpr unsigned kMaxLineIndexBits = 15;
  static constexpr unsigned kWrapsPerGrowth = 4;
  static constexpr int kMaxChainDepth = 8;

  static constexpr uint64_t mix_key(uint64_t key, uint64_t word) {
    return arch::compute_fibonacci_hash(key ^ word);
  }

  [[gnu::always_inline]] static bool matches_stack(const Entry& entry, uintptr_t sp,
                                                   uint64_t& mismatched_word) {
    for (size_t i = 0; i < entry.probe_count_; ++i) {
      const uint64_t probe = entry.probes_[i];
      mismatched_word = arch::safe_load(sp + ((probe >> Entry::kValueBits) * arch::kWordSize));
      if ((mismatched_word ^ probe) << (64 - Entry::kValueBits) != 0) return false;
    }
    return true;
  }

  static constexpr uint16_t get_tag(uint64_t key) { return static_cast<uint16_t>(key >> 32); }
  IndexBucket& get_bucket(uint64_t key) {
    return index_[key >> (64 - (kMinLineIndexBits - 1) - growth_bits_)];
  }
  Entry& get_entry(size_t line_index) { return *reinterpret_cast<Entry*>(&ring_[line_index * kLineBytes]); }

  Entry& append_entry(uint64_t key, uintptr_t sp) {
    newest_line_ += (offsetof(Entry, probes_) + (get_entry(newest_line_).probe_count_ * arch::kWordSize) +
                     kLineBytes - 1) /
                    kLineBytes;
    if (newest_line_ >> (kMinLineIndexBits + growth_bits_) != 0) {
      newest_line_ = 0;
      if (kMinLineIndexBits + growth_bits_ < kMaxLineIndexBits && ++wrap_count_ % kWrapsPerGrowth == 0)
        ++growth_bits_;
    }
    IndexBucket& bucket = get_bucket(key);
    if (bucket[0].tag != get_tag(key)) bucket[1] = bucket[0];
    bucket[0] = {get_tag(key), static_cast<uint16_t>(newest_line_)};
    Entry& entry = get_entry(newest_line_);
    entry.key_ = key;
    entry.sp_ = sp;
    entry.fp_ = 0;
    entry.stack_id_ = 0;
    entry.probe_count_ = 0;
    entry.is_cacheable_ = true;
    return entry;
  }

  unsigned growth_bits_;
  unsigned wrap_count_;
  size_t newest_line_;
  std::array<IndexBucket, size_t{1} << (kMaxLineIndexBits - 1)> index_;
  alignas(kLineBytes) std::array<std::byte, (kLineBytes << kMaxLineIndexBits) + sizeof(Entry)> ring_;
};

}  // namespace whofreed::agent::stacks
