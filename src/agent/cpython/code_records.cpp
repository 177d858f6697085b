#include "agent/cpython/code_records.h"

#include <unistd.h>

#include <string_view>

#include "agent/cpython/api.h"
#include "agent/cpython/interpreter.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/supervisor_client.h"
#include "arch/system_call.h"
#include "runtimes/cpython/paths.h"
#include "runtimes/cpython/strings.h"

namespace whofreed::agent::cpython {

constinit CodeCache code_cache;

namespace {

using CodeDeallocator = void (*)(void*);
using arch::safe_load;

constinit std::atomic<CodeDeallocator> original_code_dealloc = nullptr;

void on_code_dealloc(void* code) {
  get_cache_entry(reinterpret_cast<uintptr_t>(code)).store({}, std::memory_order_relaxed);
  if (heap::spans::find_span(reinterpret_cast<uintptr_t>(code)) == nullptr)
    ++code_cache.unquarantined_dealloc_count;
  code_cache.period_after_last_dealloc = get_quarantine_period() + 1;
  original_code_dealloc.load()(code);
}

bool has_prefix(uintptr_t address, std::string_view expected) {
  return std::ranges::all_of(expected,
                             [&](char character) { return safe_load<char>(address++) == character; });
}

// Hooks tp_dealloc of the code type. Returns false if `code` is not a code object. The type is read from the
// object, which is correct even if a copy relocation has moved it into the executable.
bool install_code_dealloc_hook(uintptr_t code, const Layout& layout) {
  using namespace std::string_view_literals;
  const ObjectReader<LocalMemoryReader> object_reader{kLocalMemory, layout};
  const uintptr_t type = object_reader.get_type(code);
  if (!has_prefix(object_reader.get_type_field(type, TypeField::kName), "code\0"sv)) return false;
  auto& dealloc_slot =
      *reinterpret_cast<CodeDeallocator*>(object_reader.get_field_address(type, TypeField::kDealloc));
  CodeDeallocator expected = nullptr;
  if (dealloc_slot != on_code_dealloc &&
      original_code_dealloc.compare_exchange_strong(expected, dealloc_slot)) {
    dealloc_slot = on_code_dealloc;
  }
  return true;
}

// Keeps the low byte of each character: only the ASCII parts of a path tell library code from user code.
class AsciiPath {
 public:
  explicit AsciiPath(const StringData& text) {
    for (size_t i = 0; i < text.byte_count / text.char_width && i + 1 < characters_.size(); ++i)
      characters_[i] = safe_load<char>(text.data + (i * text.char_width));
  }
  [[nodiscard]] const char* c_str() const { return characters_.data(); }

 private:
  std::array<char, 256> characters_{};
};

uint32_t compute_flags(const CodeFields& fields, std::string_view path) {
  if (is_importlib_file(path)) return CodeInfo::kImportMachinery;
  return (has_prefix(fields.name.data, "<module>") ? CodeInfo::kModuleBody : CodeInfo::kRegular) |
         (is_library_file(path) ? 0U : CodeInfo::kUserCode);
}

// Code loaded from files is finite, but a service can compile new code without bound.
bool should_store_record(const char* path) {
  constexpr size_t kMaxRecordsWithoutFile = 16'384;
  static constinit std::atomic<size_t> records_without_file = 0;
  if (is_library_file(path) || process.is_sandboxed || arch::check_file_access(path, F_OK) == 0 ||
      ++records_without_file <= kMaxRecordsWithoutFile) {
    return true;
  }
  supervisor_client::report_coverage_gap(protocol::CoverageGap::kCodeRecordLimit);
  return false;
}

stacks::RecordHash compute_code_hash(const CodeFields& fields) {
  stacks::RecordHash hash(stacks::RecordKind::kCode);
  for (const StringData& text : {fields.name, fields.file, fields.line_table})
    hash.add_bytes(text.data, text.byte_count);
  return hash.add_word(fields.first_line);
}

protocol::DepotId store_code(stacks::RecordHash hash, const CodeFields& fields) {
  using protocol::CodeRecord;
  const size_t trailing_bytes =
      size_t{fields.name.byte_count} + fields.file.byte_count + fields.line_table.byte_count;
  const auto write_record = [&](CodeRecord& record) {
    record = {fields.name.byte_count, fields.file.byte_count, fields.line_table.byte_count, fields.first_line,
              fields.first_traceable, fields.name.char_width, fields.file.char_width,       0};
    auto* output = reinterpret_cast<char*>(&record + 1);
    for (const StringData& text : {fields.name, fields.file, fields.line_table})
      output = safe_copy_bytes(output, text.data, text.byte_count);
  };
  return stacks::depot::insert_record<CodeRecord>(hash, trailing_bytes, 0, write_record).id;
}

protocol::DepotId store_anonymous_record() {
  constexpr std::string_view kName = "<generated>";
  const StringData text{reinterpret_cast<uintptr_t>(kName.data()), kName.size()};
  const CodeFields fields{.name = text, .file = text};
  return store_code(compute_code_hash(fields), fields);
}

}  // namespace

void clear_code_cache() {
  for (std::atomic<CodeInfo>& entry : code_cache.entries) entry.store({}, std::memory_order_relaxed);
  ++code_cache.unquarantined_dealloc_count;
  original_code_dealloc = nullptr;
}

CodeInfo register_code(uintptr_t code) {
  const Layout& layout = *interpreter.layout;
  if (!install_code_dealloc_hook(code, layout)) return {};
  const CodeFields fields = locate_code_fields(kLocalMemory, layout, code);
  const AsciiPath path(fields.file);
  const stacks::RecordHash hash = compute_code_hash(fields);
  uint32_t flags = compute_flags(fields, path.c_str());
  protocol::DepotId id = stacks::depot::find_record(hash).id;
  if (id == 0 && should_store_record(path.c_str())) {
    id = store_code(hash, fields);
  } else if (id == 0) {
    id = store_anonymous_record();
    flags = CodeInfo::kRegular | CodeInfo::kAnonymous;
  }
  const CodeInfo info(id, id == 0 ? 0 : flags, compute_cache_key(code));
  get_cache_entry(code).store(info, std::memory_order_relaxed);
  return info;
}

}  // namespace whofreed::agent::cpython
