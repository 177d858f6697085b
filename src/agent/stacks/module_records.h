// Stores the depot record by which the supervisor finds a module's file, even after the module is unloaded.
#pragma once

#include <span>
#include <string_view>

#include "agent/base/elf_image.h"
#include "protocol/blocks.h"

namespace whofreed::agent::stacks {

// Requires LockId::kModules. The result is valid until the next call.
std::string_view get_absolute_path(const ElfImage& image);

protocol::DepotId insert_module_record(std::string_view path, std::span<const uint8_t> build_id);

}  // namespace whofreed::agent::stacks
