#include "agent/stacks/modules.h"

#include <array>
#include <atomic>
#include <span>

#include "agent/base/lock.h"
#include "agent/base/mapped_ranges.h"
#include "agent/base/module_observer.h"
#include "agent/base/module_set.h"
#include "agent/stacks/module_records.h"
#include "agent/thread/runtime.h"
#include "agent/thread/supervisor_client.h"
#include "debug/log.h"

namespace whofreed::agent::stacks::modules {

constinit std::atomic<uint32_t> generation = 0;

namespace {

using protocol::Range;

constexpr size_t kMaxModuleCount = ElfImage::kMaxObjectCount;
constexpr unsigned kHintShift = 16;

// Modified under LockId::kModules, and read without a lock.
struct ModuleTable {
  std::array<Module, kMaxModuleCount> modules{};
  std::atomic<size_t> count = 0;
  std::array<std::atomic<uint16_t>, 4096> index_hints{};
};
constinit ModuleTable module_table;

const Module* register_module(const ElfImage& image) {
  size_t module_index = 0;
  while (module_index < module_table.count && module_table.modules[module_index].address_range.size != 0)
    ++module_index;
  if (module_index == kMaxModuleCount) {
    supervisor_client::report_coverage_gap(protocol::CoverageGap::kDepotFull);
    return nullptr;
  }
  const std::string_view path = get_absolute_path(image);
  const Range address_range = image.get_address_range();
  Module& module = module_table.modules[module_index];
  module.load_bias = image.get_load_bias();
  module.eh_frame_header = image.find_segment_address(PT_GNU_EH_FRAME);
  module.link_map_entry = image.get_link_map();
  module.record_id = insert_module_record(path, image.get_build_id());
  module.is_runtime = runtime::is_runtime_module(get_basename(path));
  module.is_user_executable = image.is_main_executable() && !module.is_runtime;
  mapped_ranges::add_range(address_range);
  notify_module_observers(&ModuleObserver::on_first_frame, image);
  // Store `address_range.size` last: a nonzero size publishes the entry to lock-free readers.
  module.address_range.start = address_range.start;
  std::atomic_ref(module.address_range.size).store(address_range.size, std::memory_order_release);
  if (module_index == module_table.count) ++module_table.count;
  return &module;
}

}  // namespace

const Module* find_registered_module(uintptr_t pc) {
  auto& index_hint = module_table.index_hints[(pc >> kHintShift) % module_table.index_hints.size()];
  if (const Module& hinted_module = module_table.modules[index_hint.load(std::memory_order_relaxed)];
      hinted_module.address_range.contains(pc))
    return &hinted_module;
  for (size_t i = 0; i < module_table.count; ++i) {
    if (!module_table.modules[i].address_range.contains(pc)) continue;
    index_hint.store(i, std::memory_order_relaxed);
    return &module_table.modules[i];
  }
  return nullptr;
}

const Module* find_or_register_module(uintptr_t pc) {
  if (const Module* module = find_registered_module(pc)) return module;
  const Lock lock(LockId::kModules);
  if (const Module* module = find_registered_module(pc)) return module;
  const std::optional<ElfImage> image = ElfImage::find_containing(pc);
  return image ? register_module(*image) : nullptr;
}

void for_each_registered_module(void (*visitor)(const ElfImage&)) {
  const Lock lock(LockId::kModules);
  for (const Module& module : std::span(module_table.modules.data(), module_table.count)) {
    if (module.address_range.size != 0) visitor(ElfImage(module.link_map_entry));
  }
}

void unregister_unloaded_modules(protocol::CallSiteInfo dlclose_site) {
  const Lock lock(LockId::kModules);
  ModuleSet::invalidate_all();
  for (Module& module : std::span(module_table.modules.data(), module_table.count)) {
    const auto is_same_module = [&](const ElfImage& image) {
      return image.get_link_map() == module.link_map_entry && image.get_load_bias() == module.load_bias;
    };
    if (module.address_range.size == 0 || ElfImage::for_each_until(is_same_module)) continue;
    WHOFREED_LOG("module unloaded from ", debug::Hex{module.load_bias});
    notify_module_observers(&ModuleObserver::on_unload, module.address_range, dlclose_site);
    module.address_range.size = 0;
    ++generation;
  }
}

}  // namespace whofreed::agent::stacks::modules
