// Reads the header of an object and the fields of a type through a generic memory reader.
#pragma once

#include <cstdint>
#include <utility>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {

// A reference count too large to underflow in practice, but below the immortality threshold of 3.12.
inline constexpr int64_t kPinnedRefcount = int64_t{1} << 29;

template <class Reader>
struct ObjectReader {
  const Reader& memory;
  const Layout& layout;

  [[nodiscard]] uintptr_t get_type(uintptr_t object) const {
    return memory.template read<uintptr_t>(object + layout.object.type);
  }
  [[nodiscard]] uintptr_t get_field_address(uintptr_t type, TypeField field) const {
    return type + layout.object.header_size + std::to_underlying(field);
  }
  [[nodiscard]] uint64_t get_type_field(uintptr_t type, TypeField field) const {
    return memory.template read<uint64_t>(get_field_address(type, field));
  }
  [[nodiscard]] bool has_flag(uintptr_t type, uint64_t flag) const {
    return (get_type_field(type, TypeField::kFlags) & flag) != 0;
  }

  // Not valid for free-threaded builds. From 3.12, the upper 32 bits of the word are not part of the count.
  [[nodiscard]] int64_t get_refcount(uintptr_t object) const {
    if (layout.minor_version < 12) return memory.template read<int64_t>(object);
    const auto refcount = memory.template read<int32_t>(object);
    return refcount < 0 ? kPinnedRefcount : refcount;
  }
};

}  // namespace whofreed::cpython
