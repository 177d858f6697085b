#include "agent/hooks/allocator_traits.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "agent/base/got_patcher.h"

namespace whofreed::agent::hooks {
namespace {

enum ImportFlag : uint8_t {
  kMadvise = 1 << 0,
  kMmap = 1 << 1,
  kHeapFunction = 1 << 2,
  kAlignedMalloc = 1 << 3,
  kMsync = 1 << 4,
  kInternalSbrk = 1 << 5,
  kThreadDestructor = 1 << 6,
};

struct KnownImport {
  std::string_view name;
  ImportFlag flag;
};

constexpr auto kKnownImports = std::to_array<KnownImport>({
    {"madvise", kMadvise},
    {"posix_madvise", kMadvise},
    {"mmap", kMmap},
    {"mmap64", kMmap},
    {"malloc", kHeapFunction},
    {"calloc", kHeapFunction},
    {"_Znwm", kHeapFunction},
    {"_Znam", kHeapFunction},
    {"posix_memalign", kAlignedMalloc},
    {"msync", kMsync},
    {"__sbrk", kInternalSbrk},
    // Rust's standard library calls this directly, and C++ code calls it through libstdc++.
    {"__cxa_thread_atexit_impl", kThreadDestructor},
});

// Modified under LockId::kImports.
constinit unsigned import_flags = 0;

uintptr_t record_import(const ElfImage& /*image*/, const ImportEntry& import) {
  for (const KnownImport& known : kKnownImports) {
    if (import.name[0] == known.name[0] && import.name[1] == known.name[1] && import.name == known.name)
      import_flags |= known.flag;
  }
  return 0;
}

bool is_collector_name(std::string_view name) {
  const auto starts_with_gc = [](std::string_view text) {
    return text == "gc" || text.starts_with("gc_") || text.starts_with("GC_");
  };
  const bool is_match = starts_with_gc(name) || name.contains("GarbageCollect");
  name.remove_prefix(name.find('_') + 1);
  return is_match || starts_with_gc(name);
}

}  // namespace

AllocatorTraits read_allocator_traits(const ElfImage& image) {
  import_flags = 0;
  redirect_imports(image, record_import);
  const auto has_import = [](unsigned flags) { return (import_flags & flags) != 0; };
  return {
      .has_thread_caches =
          has_import(kMadvise) && has_import(kMmap) && image.find_segment_address(PT_TLS) != 0,
      .avoids_malloc = !image.is_main_executable() && !has_import(kHeapFunction | kAlignedMalloc | kMsync),
      .interposes_sbrk = has_import(kInternalSbrk),
      .lacks_aligned_malloc = !has_import(kAlignedMalloc),
      .may_be_rust = has_import(kThreadDestructor)};
}

// The panic messages of Rust's standard library contain its source paths, which stripping does not remove.
bool contains_rust_code(const ElfImage& image) {
  static constexpr std::string_view kSourcePathPrefix = "/rustc/";
  return std::ranges::any_of(image.get_segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && segment.p_flags == PF_R &&
           memmem(reinterpret_cast<const void*>(image.get_load_bias() + segment.p_vaddr), segment.p_filesz,
                  kSourcePathPrefix.data(), kSourcePathPrefix.size()) != nullptr;
  });
}

bool exports_garbage_collector(const ElfImage& image) {
  const auto* names = reinterpret_cast<const char*>(image.get_dynamic_address(DT_STRTAB));
  const size_t size = image.get_dynamic_value(DT_STRSZ);
  for (size_t offset = 0; offset < size;) {
    const std::string_view name = names + offset;
    if (is_collector_name(name) && image.find_symbol(names + offset) != nullptr) return true;
    offset += name.size() + 1;
  }
  return false;
}

size_t compute_zero_initialized_bytes(const ElfImage& image) {
  size_t byte_count = 0;
  for (const Elf64_Phdr& segment : image.get_segments()) {
    if (segment.p_type == PT_LOAD) byte_count += segment.p_memsz - segment.p_filesz;
  }
  return byte_count;
}

}  // namespace whofreed::agent::hooks
