// The x86-64 relocation types of GOT entries.
#pragma once

#include <elf.h>

namespace whofreed::arch {

inline constexpr unsigned kGlobDatRelocation = R_X86_64_GLOB_DAT;
inline constexpr unsigned kJumpSlotRelocation = R_X86_64_JUMP_SLOT;

}  // namespace whofreed::arch
