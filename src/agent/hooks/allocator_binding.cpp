#include "agent/hooks/allocator_binding.h"

#include <array>

#include "agent/base/elf_image.h"
#include "agent/heap/fallback_allocator.h"
#include "agent/heap/page_release.h"
#include "agent/hooks/operator_binding.h"
#include "agent/thread/supervisor_client.h"

namespace whofreed::agent::hooks {
namespace {

constexpr std::array kAllocationFunctions{"malloc",
                                          "free",
                                          "calloc",
                                          "realloc",
                                          "reallocarray",
                                          "aligned_alloc",
                                          "memalign",
                                          "posix_memalign",
                                          "valloc",
                                          "pvalloc",
                                          "malloc_usable_size",
                                          "cfree",
                                          "__libc_malloc",
                                          "__libc_free",
                                          "__libc_calloc",
                                          "__libc_realloc",
                                          "__libc_memalign",
                                          "__libc_valloc",
                                          "__libc_pvalloc",
                                          "mallinfo",
                                          "mallinfo2",
                                          "__libc_mallinfo",
                                          "mallopt",
                                          "__libc_mallopt",
                                          "malloc_trim",
                                          "malloc_stats",
                                          "malloc_info"};

bool is_libc(const ElfImage& image) { return image.find_symbol("gnu_get_libc_version") != nullptr; }

// Older dynamic linkers, which define _r_debug, export their minimal bootstrap allocator.
bool has_private_allocator(const ElfImage& image, const ElfImage& agent_image) {
  return image.get_link_map() != agent_image.get_link_map() && image.find_symbol("malloc") != nullptr &&
         !is_libc(image) && image.find_symbol("_r_debug") == nullptr;
}

// The agent's own calls bypass the executable's definitions, unlike those of every other module.
void bind_page_release(const ElfImage& executable) {
  heap::page_release::Functions functions;
  const auto prefer_definition = [&]<class Pointer>(Pointer& function, const char* name) {
    if (const auto definition = executable.find_symbol_address<Pointer>(name)) function = definition;
  };
  prefer_definition(functions.unmap, "munmap");
  prefer_definition(functions.remap, "mremap");
  prefer_definition(functions.advise, "madvise");
  heap::page_release::set_functions(functions);
}

}  // namespace

void bind_libc_allocator_to_agent() {
  const ElfImage agent_image = ElfImage::find_agent();
  heap::fallback_allocator::get_glibc();
  bool is_overridden = false;
  heap::fallback_allocator::Functions fallback_functions;
  ElfImage::for_each([&](const ElfImage& image) {
    if (image.is_main_executable()) bind_page_release(image);
    if (has_private_allocator(image, agent_image)) {
      is_overridden = is_overridden || image.is_main_executable();
      if (!image.is_main_executable() && fallback_functions.release == nullptr) {
        fallback_functions.release = image.find_symbol_address<void (*)(void*)>("free");
        fallback_functions.get_usable_size =
            image.find_symbol_address<size_t (*)(void*)>("malloc_usable_size");
      }
    }
    if (!is_libc(image)) return;
    for (const char* name : kAllocationFunctions) {
      Elf64_Sym* original = image.find_symbol(name);
      const auto* replacement = agent_image.find_symbol_address<const void*>(name);
      if (is_overridden || original == nullptr || replacement == nullptr) continue;
      image.overwrite_word(original->st_value,
                           reinterpret_cast<uintptr_t>(replacement) - image.get_load_bias());
    }
  });
  heap::fallback_allocator::set_functions(fallback_functions);
}

void handle_private_allocators() {
  const ElfImage agent_image = ElfImage::find_agent();
  ElfImage::for_each([&](const ElfImage& image) {
    if (has_private_allocator(image, agent_image)) {
      using enum protocol::CoverageGap;
      if (!image.is_main_executable()) bind_operators_to_libstdcxx(image);
      supervisor_client::report_coverage_gap(
          image.is_main_executable() ? kProgramAllocator : kLibraryAllocator, image.get_file_name());
    }
  });
}

}  // namespace whofreed::agent::hooks
