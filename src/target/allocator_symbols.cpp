#include "target/allocator_symbols.h"

#include <algorithm>
#include <optional>
#include <set>

#include "text/prefix.h"

namespace whofreed::target {
namespace {

using protocol::AllocatorOperation;

struct EntryPoint {
  std::string_view name;
  protocol::AllocatorSignature signature;
};

// The columns of a signature are the indices of the size, count, alignment and flags, and then `is_zeroed`.
constexpr auto kJemallocEntryPoints = std::to_array<EntryPoint>({
    {"malloc", {AllocatorOperation::kAllocate, 1}},
    {"calloc", {AllocatorOperation::kAllocate, 2, 1, 0, 0, true}},
    {"aligned_alloc", {AllocatorOperation::kAllocate, 2, 0, 1}},
    {"memalign", {AllocatorOperation::kAllocate, 2, 0, 1}},
    {"mallocx", {AllocatorOperation::kAllocate, 1, 0, 0, 2}},
    {"realloc",
     {.operation = AllocatorOperation::kReallocate, .size_argument = 2, .frees_at_size_zero = true}},
    {"rallocx", {AllocatorOperation::kReallocate, 2, 0, 0, 3}},
    {"free", {AllocatorOperation::kFree}},
    {"free_sized", {AllocatorOperation::kFree, 2}},
    {"dallocx", {AllocatorOperation::kFree, 0, 0, 0, 2}},
    {"sdallocx", {AllocatorOperation::kFree, 2, 0, 0, 3}},
    {"malloc_usable_size", {AllocatorOperation::kGetUsableSize}},
    {"sallocx", {AllocatorOperation::kGetUsableSize}},
});

constexpr auto kMimallocEntryPoints = std::to_array<EntryPoint>({
    {"mi_malloc", {AllocatorOperation::kAllocate, 1}},
    {"mi_malloc_small", {AllocatorOperation::kAllocate, 1}},
    {"mi_zalloc", {AllocatorOperation::kAllocate, 1, 0, 0, 0, true}},
    {"mi_calloc", {AllocatorOperation::kAllocate, 2, 1, 0, 0, true}},
    {"mi_malloc_aligned", {AllocatorOperation::kAllocate, 1, 0, 2}},
    {"mi_zalloc_aligned", {AllocatorOperation::kAllocate, 1, 0, 2, 0, true}},
    {"mi_calloc_aligned", {AllocatorOperation::kAllocate, 2, 1, 3, 0, true}},
    {"mi_realloc", {AllocatorOperation::kReallocate, 2}},
    {"mi_realloc_aligned", {AllocatorOperation::kReallocate, 2, 0, 3}},
    {"mi_free", {AllocatorOperation::kFree}},
    {"mi_free_size", {AllocatorOperation::kFree, 2}},
    {"mi_free_aligned", {AllocatorOperation::kFree, 0, 0, 2}},
    {"mi_free_size_aligned", {AllocatorOperation::kFree, 2, 0, 3}},
    {"mi_usable_size", {AllocatorOperation::kGetUsableSize}},
});

std::optional<AllocatorSymbol> find_entry_point(std::span<const EntryPoint> table, std::string_view name) {
  const auto entry = std::ranges::find(table, name, &EntryPoint::name);
  if (entry == table.end()) return std::nullopt;
  return AllocatorSymbol{AllocatorSymbol::kEntryPoint, entry->signature};
}

// `name` has no prefix. A compiler's clone of an entry point, such as `free.part.0`, has another signature.
AllocatorSymbol classify_jemalloc_name(std::string_view name) {
  if (const auto symbol = find_entry_point(kJemallocEntryPoints, name)) return *symbol;
  name = name.substr(0, name.find('.'));
  if (starts_with_any(name, {"mallctl", "malloc_stats_print"})) return {AllocatorSymbol::kBlockless};
  constexpr auto kOtherPublicNames = std::to_array<std::string_view>(
      {"xallocx", "nallocx", "posix_memalign", "valloc", "pvalloc", "free_aligned_sized", "malloc_size"});
  // An inlined fast path calls one of the `_default` functions.
  const bool is_unsupported =
      std::ranges::contains(kOtherPublicNames, name) || find_entry_point(kJemallocEntryPoints, name) ||
      name.ends_with("free_default") || name.contains("sdallocx") || name.ends_with("malloc_default");
  return {is_unsupported ? AllocatorSymbol::kUnsupported : AllocatorSymbol::kInternal};
}

AllocatorSymbol classify_mimalloc_name(std::string_view name) {
  if (const auto symbol = find_entry_point(kMimallocEntryPoints, name)) return *symbol;
  if (starts_with_any(name, {"mi_collect", "mi_option", "mi_stats_", "mi_version", "mi_process_",
                             "mi_thread_init", "mi_thread_done"}))
    return {AllocatorSymbol::kBlockless};
  constexpr auto kBlockWords =
      std::to_array<std::string_view>({"alloc", "free", "size", "expand", "contains"});
  const bool is_unsupported =
      !name.starts_with('_') &&
      std::ranges::any_of(kBlockWords, [&](std::string_view word) { return name.contains(word); });
  return {is_unsupported ? AllocatorSymbol::kUnsupported : AllocatorSymbol::kInternal};
}

void add_symbol(BundledAllocator& allocator, const ModuleCode::Function& function, AllocatorSymbol symbol) {
  // Among aliases, which behave alike, an entry point takes precedence.
  const auto [entry, is_new] = allocator.symbols.emplace(function.range.start, symbol);
  if (!is_new && symbol.role < entry->second.role) entry->second = symbol;
  if (function.name.contains(".lto_priv.") || function.name.contains(".llvm."))
    allocator.is_link_time_optimized = true;
}

// The names of jemalloc's global functions start with `prefix`, and those of its static functions do not.
BundledAllocator find_jemalloc(const ModuleCode& code, std::string_view prefix) {
  BundledAllocator allocator{.may_own_function = [](const ModuleCode::Function& function) {
    return !function.is_global && !starts_with_any(function.name, {"_Z", "_R"});
  }};
  for (const ModuleCode::Function& function : code.get_functions()) {
    if (!function.name.starts_with(prefix)) continue;
    add_symbol(allocator, function, classify_jemalloc_name(function.name.substr(prefix.size())));
    if (function.name.ends_with("_ctl_boot")) allocator.separate_compilation_marker = function.range.start;
  }
  if (allocator.separate_compilation_marker == 0) allocator.is_link_time_optimized = true;
  return allocator;
}

BundledAllocator find_mimalloc(const ModuleCode& code) {
  BundledAllocator allocator{
      .may_own_function =
          [](const ModuleCode::Function& function) { return function.name.starts_with("unix_"); },
      .calls_entry_points = true};
  for (const ModuleCode::Function& function : code.get_functions()) {
    if (starts_with_any(function.name, {"mi_", "_mi_", "__mi_"}))
      add_symbol(allocator, function, classify_mimalloc_name(function.name));
  }
  return allocator;
}

}  // namespace

std::vector<BundledAllocator> find_bundled_allocators(const ModuleCode& code) {
  const auto& [jemalloc_marker, mimalloc_marker] = kAllocatorMarkerNames;
  std::vector<BundledAllocator> allocators;
  std::set<std::string_view> seen_names;
  for (const ModuleCode::Function& function : code.get_functions()) {
    const std::string_view name = function.name;
    if ((name != mimalloc_marker && !name.ends_with(jemalloc_marker)) || !seen_names.insert(name).second)
      continue;
    if (name == mimalloc_marker) {
      allocators.push_back(find_mimalloc(code));
    } else if (name == jemalloc_marker) {
      // Without a prefix, the allocator's functions cannot be told from the module's.
      allocators.emplace_back();
    } else {
      allocators.push_back(find_jemalloc(code, name.substr(0, name.size() - jemalloc_marker.size())));
    }
  }
  return allocators;
}

}  // namespace whofreed::target
