#include "target/memory.h"

#include <unistd.h>

#include <algorithm>

namespace whofreed::target {

size_t LiveMemory::copy_bytes(uint64_t address, std::span<std::byte> out) const {
  return std::max<ssize_t>(pread(descriptor_, out.data(), out.size(), static_cast<off_t>(address)), 0);
}

}  // namespace whofreed::target
