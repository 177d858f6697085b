#include "target/module_cache.h"

#include <cstdlib>
#include <filesystem>
#include <future>

namespace whofreed::target {

std::optional<ModuleSymbols>& ModuleCache::get_cache_entry(const std::string& path) {
  // elfutils would send build ids to the servers in DEBUGINFOD_URLS. The command already has its own copy of
  // the environment.
  if (modules_.empty() && !debuginfod_)
    unsetenv("DEBUGINFOD_URLS");  // NOLINT(concurrency-mt-unsafe): no other thread exists yet
  // The key includes the modification time, so that a file that is rebuilt during the run is loaded again.
  std::error_code ignored;
  return modules_[path + '\0' +
                  std::to_string(std::filesystem::last_write_time(path, ignored).time_since_epoch().count())];
}

ModuleSymbols& ModuleCache::get_module(const std::string& path) {
  std::optional<ModuleSymbols>& cache_entry = get_cache_entry(path);
  return cache_entry ? *cache_entry : cache_entry.emplace(path);
}

void ModuleCache::preload_modules(std::span<const RawStack> stacks) {
  std::map<std::string, std::vector<const RawNativeFrame*>> frames_by_module;
  for (const RawStack& stack : stacks) {
    for (const RawNativeFrame& frame : stack.native_frames) frames_by_module[frame.path].push_back(&frame);
  }
  std::vector<std::future<void>> load_tasks;
  for (const auto& entry : frames_by_module) {
    std::optional<ModuleSymbols>& cache_entry = get_cache_entry(entry.first);
    if (cache_entry || entry.first.empty()) continue;
    load_tasks.push_back(std::async([&cache_entry, &entry] {
      cache_entry.emplace(entry.first);
      for (const RawNativeFrame* frame : entry.second)
        cache_entry->symbolize_address(frame->offset, frame->build_id);
    }));
  }
}

}  // namespace whofreed::target
