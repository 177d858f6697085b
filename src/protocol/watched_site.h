// An allocation site identifier that is stable across runs.
#pragma once

#include <elf.h>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "arch/fibonacci_hash.h"
#include "protocol/blocks.h"
#include "protocol/stack_records.h"

namespace whofreed::protocol {

class WatchedSite {
 public:
  static constexpr size_t kHashedFrameCount = 3;

  constexpr WatchedSite() = default;
  explicit constexpr WatchedSite(uint64_t bits) : bits_(bits) {}

  // `position` is that of the innermost managed frame. `refcount_offset` is the offset of the Python object
  // in the block.
  constexpr WatchedSite(uint32_t native_key, int32_t position, std::optional<size_t> refcount_offset)
      : bits_((uint64_t{native_key} << 32) | ((static_cast<uint32_t>(position) & kPositionMask) << 8) |
              (refcount_offset ? *refcount_offset + 1 : 0)) {}

  // A static object has no allocation site, so it is identified by its module and its offset in that module.
  template <class Reader>
  static WatchedSite from_static_object(const Reader& memory, uintptr_t module_address,
                                        uintptr_t object_address) {
    return {compute_module_key(memory, module_address),
            static_cast<int32_t>((object_address - module_address) / sizeof object_address),
            kStaticMarker - 1};
  }

  // The section header offset serves as a hash of the module. Unlike a build id, every module has one.
  template <class Reader>
  static uint32_t compute_module_key(const Reader& memory, uintptr_t module_address) {
    return memory.template read<uint32_t>(module_address + offsetof(Elf64_Ehdr, e_shoff)) | 1;
  }

  // Hashes the module offsets of the innermost kHashedFrameCount frames of `stack_id`.
  template <class Reader>
  static uint32_t compute_native_key(const Reader& memory, uintptr_t depot_address, DepotId stack_id) {
    const uintptr_t record_address = depot_address + (stack_id * kDepotGranularity);
    const size_t frame_count =
        memory.template read<uint16_t>(record_address + offsetof(NativeStackRecord, frame_count));
    uint64_t hash = 1;
    for (size_t i = 0; i < kHashedFrameCount && i < frame_count; ++i) {
      const auto return_address_id =
          memory.template read<DepotId>(record_address + sizeof(NativeStackRecord) + (i * sizeof(DepotId)));
      const uintptr_t frame_record_address = depot_address + (return_address_id * kDepotGranularity);
      // The addresses of JIT code differ between runs.
      if (memory.template read<uint8_t>(frame_record_address + offsetof(ReturnAddressRecord, kind)) ==
          ReturnAddressRecord::kJit)
        break;
      hash = arch::compute_fibonacci_hash(
          hash +
          memory.template read<uint64_t>(frame_record_address + offsetof(ReturnAddressRecord, offset)));
      if (memory.template read<uint8_t>(frame_record_address + offsetof(ReturnAddressRecord, in_eval_loop)) !=
          0)
        break;
    }
    return (hash >> 32) | 1;
  }

  [[nodiscard]] constexpr uint64_t get_bits() const { return bits_; }
  [[nodiscard]] constexpr uint32_t get_native_key() const { return bits_ >> 32; }
  [[nodiscard]] constexpr bool matches_position(int32_t position) const {
    return (((bits_ >> 8) ^ static_cast<uint32_t>(position)) & kPositionMask) == 0;
  }
  [[nodiscard]] constexpr bool has_refcount() const { return (bits_ & 0xff) != 0; }
  [[nodiscard]] constexpr size_t get_refcount_offset() const { return (bits_ & 0xff) - 1; }
  [[nodiscard]] constexpr bool is_static() const { return (bits_ & 0xff) == kStaticMarker; }
  [[nodiscard]] constexpr size_t get_static_offset() const {
    return ((bits_ >> 8) & kPositionMask) * sizeof bits_;
  }

 private:
  static constexpr size_t kStaticMarker = 0xff;
  static constexpr uint32_t kPositionMask = 0xff'ffff;
  uint64_t bits_ = 0;
};
static_assert(sizeof(WatchedSite) == 8);

}  // namespace whofreed::protocol
