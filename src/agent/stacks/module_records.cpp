#include "agent/stacks/module_records.h"

#include <algorithm>
#include <climits>

#include "agent/stacks/stack_depot.h"
#include "arch/system_call.h"

namespace whofreed::agent::stacks {

// A relative path is not usable by the supervisor, whose working directory may differ.
std::string_view get_absolute_path(const ElfImage& image) {
  static constinit std::array<char, 2 * PATH_MAX> path_buffer{};
  char* buffer = path_buffer.data();
  if (image.is_main_executable()) {
    const long size = arch::read_link("/proc/thread-self/exe", buffer, PATH_MAX);
    return {buffer, static_cast<size_t>(std::max(size, 0L))};
  }
  const std::string_view path = image.get_path();
  if (path.starts_with('/') || path.size() >= PATH_MAX) return path;
  const long size = arch::invoke_system_call(SYS_getcwd, buffer, PATH_MAX);
  if (size <= 0) return path;
  buffer[size - 1] = '/';
  return {buffer, std::ranges::copy(path, buffer + size).out};
}

protocol::DepotId insert_module_record(std::string_view path, std::span<const uint8_t> build_id) {
  using protocol::ModuleRecord;
  build_id = build_id.first(std::min(build_id.size(), sizeof ModuleRecord::build_id));
  RecordHash hash(RecordKind::kModule);
  hash.add_bytes(reinterpret_cast<uintptr_t>(path.data()), path.size());
  hash.add_bytes(reinterpret_cast<uintptr_t>(build_id.data()), build_id.size());
  const auto write_record = [&](ModuleRecord& record) {
    record.path_bytes = path.size();
    record.build_id_bytes = build_id.size();
    std::ranges::copy(build_id, record.build_id.begin());
    std::ranges::copy(path, reinterpret_cast<char*>(&record + 1));
  };
  return depot::insert_record<ModuleRecord>(hash, path.size(), 0, write_record).id;
}

}  // namespace whofreed::agent::stacks
