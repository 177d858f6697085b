#include "runtimes/cpython/supervisor/python_discovery.h"

#include <algorithm>
#include <filesystem>

#include "runtimes/cpython/debug_offsets.h"
#include "runtimes/cpython/layout.h"
#include "runtimes/cpython/paths.h"
#include "target/elf_file.h"

namespace whofreed::target {
namespace {

// Releases before 3.11 do not export Py_Version, so they are identified by a function that each one added.
uint8_t detect_minor_version(const ElfFile& file, const Memory& memory, uint64_t bias) {
  if (const auto version = file.find_export("Py_Version"))
    return memory.read<uint32_t>(bias + *version) >> 16;
  uint8_t minor_version = 10;
  for (const char* added_symbol :
       {"Py_NewRef", "PyFrame_GetCode", "PyStatus_Ok", "PyContext_New", "PyOS_FSPath"}) {
    if (file.find_export(added_symbol)) break;
    --minor_version;
  }
  return minor_version;
}

// Before 3.13, reading Python frames requires only the version, which `name` contains.
protocol::Interpreter infer_from_file_name(const std::string& name) {
  const size_t name_offset = name.find("python3.");
  if (name_offset == std::string::npos) return {};
  char* end = nullptr;
  const auto minor_version =
      static_cast<uint8_t>(std::strtoul(&name[name.find('.', name_offset) + 1], &end, 10));
  return {.minor_version = minor_version, .free_threaded = static_cast<uint8_t>(*end == 't')};
}

// A deleted file has no readable symbol table, so this searches its data for _Py_DebugOffsets.
protocol::Interpreter discover_in_deleted_file(const Memory& memory, const Mappings& mappings,
                                               const std::string& path) {
  constexpr uint64_t kMaxScannedBytes = uint64_t{16} << 20;
  uint64_t remaining_bytes = kMaxScannedBytes;
  for (const Mapping& mapping : mappings.get_all()) {
    if (mapping.path != path || !mapping.writable) continue;
    const uint64_t byte_count = std::min(mapping.range.size, remaining_bytes);
    remaining_bytes -= byte_count;
    const auto words = memory.read_array<uint64_t>(mapping.range.start, byte_count / arch::kWordSize);
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i] != cpython::kDebugCookie) continue;
      const uint64_t address = mapping.range.start + (i * arch::kWordSize) - cpython::kDebugCookieOffset;
      const cpython::DebugOffsetsReader table(memory, address);
      if (const uint8_t minor_version = table.read_minor_version(); minor_version != 0) {
        return {.minor_version = minor_version,
                .free_threaded = static_cast<uint8_t>(table.is_free_threaded()),
                .runtime_address = address};
      }
    }
  }
  return infer_from_file_name(std::filesystem::path(path).filename());
}

}  // namespace

protocol::Interpreter discover_python(const Memory& memory, const Mappings& mappings, Unwinder& unwinder) {
  protocol::Interpreter inferred{};
  bool is_main_executable = true;
  for (const Module& module : unwinder.get_modules()) {
    const std::string name = std::filesystem::path(module.path).filename();
    if (!std::exchange(is_main_executable, false) && !cpython::is_interpreter_module(name)) continue;
    if (module.path.ends_with(kDeletedSuffix) && inferred.minor_version == 0)
      inferred = discover_in_deleted_file(memory, mappings, module.path);
    const ElfFile file(module.path);
    const auto eval_loop_address = file.find_export("_PyEval_EvalFrameDefault");
    if (!eval_loop_address) continue;
    const uint64_t bias = module.range.start - unwinder.locate_address(module.range.start).offset;
    protocol::Interpreter python{
        .minor_version = detect_minor_version(file, memory, bias),
        .free_threaded = static_cast<uint8_t>(file.find_export("_Py_DecRefShared").has_value()),
        .module_range = module.range};
    python.runtime_address =
        bias +
        file.find_export(python.minor_version == 6 ? "_PyThreadState_Current" : "_PyRuntime").value_or(-bias);
    // The .bss section is an anonymous mapping that follows the module.
    if (const Mapping* bss_mapping = mappings.find_mapping(module.range.end());
        bss_mapping != nullptr && bss_mapping->path.empty())
      python.module_range.size += bss_mapping->range.size;
    file.find_function_ranges(*eval_loop_address, python.eval_loop_ranges);
    for (protocol::Range& range : python.eval_loop_ranges) range.start += bias;
    return python;
  }
  return inferred;
}

const cpython::Layout* find_verified_layout(const Memory& memory, const protocol::Interpreter& python) {
  const cpython::Layout* layout = cpython::find_layout(python.minor_version, python.free_threaded != 0);
  return layout != nullptr &&
                 cpython::DebugOffsetsReader(memory, python.runtime_address).matches_layout(*layout)
             ? layout
             : nullptr;
}

}  // namespace whofreed::target
