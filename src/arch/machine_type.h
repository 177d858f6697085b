// The identifiers of this architecture in executable file formats.
#pragma once

#include <elf.h>

#include <cstdint>

namespace whofreed::arch {

inline constexpr uint16_t kElfMachineType = EM_X86_64;
inline constexpr uint32_t kPeMachineType = 0x8664;  // IMAGE_FILE_MACHINE_AMD64

}  // namespace whofreed::arch
