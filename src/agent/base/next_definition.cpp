#include "agent/base/next_definition.h"

#include "agent/base/elf_image.h"

namespace whofreed::agent::inline base {

uintptr_t find_next_definition(const char* name) {
  const link_map* agent_link_map = ElfImage::find_agent().get_link_map();
  bool is_after_agent = false;
  uintptr_t address = 0;
  ElfImage::for_each_until([&](const ElfImage& image) {
    if (is_after_agent) address = reinterpret_cast<uintptr_t>(image.find_symbol_address<void*>(name));
    is_after_agent = is_after_agent || image.get_link_map() == agent_link_map;
    return address != 0;
  });
  return address;
}

}  // namespace whofreed::agent::inline base
