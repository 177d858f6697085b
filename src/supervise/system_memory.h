// Reads how much memory the machine can provide without swapping.
#pragma once

#include <cstdint>

#include "os/file_reader.h"

namespace whofreed::supervise {

inline uint64_t read_available_memory() {
  return read_number_from_file("/proc/meminfo", "MemAvailable:").value_or(UINT32_MAX) * 1024;
}

}  // namespace whofreed::supervise
