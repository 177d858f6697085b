// The HotSpot struct offsets that a stack walk needs. They are read from HotSpot's exported VMStructs tables,
// so no per-release table is needed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace whofreed::jvm {

// clang-format off
#define WHOFREED_JVM_FIELDS(X) \
  X(version, Abstract_VM_Version, _vm_major_version) X(call_stub_return_address, StubRoutines, _call_stub_return_address) \
  X(heaps, CodeCache, _heaps) X(array_data, GrowableArray<int>, _data) \
  X(heap_memory, CodeHeap, _memory) X(heap_segment_map, CodeHeap, _segmap) X(heap_segment_shift, CodeHeap, _log2_segment_size) \
  X(space_low, VirtualSpace, _low) X(space_high, VirtualSpace, _high) \
  X(blob_name, CodeBlob, _name) X(frame_words, CodeBlob, _frame_size) X(code_begin, CodeBlob, _code_begin) \
  X(code_offset, CodeBlob, _code_offset) X(data_offset, CodeBlob, _data_offset) \
  X(mutable_data, CodeBlob, _mutable_data) X(relocation_bytes, CodeBlob, _relocation_size) \
  X(method, nmethod, _method) X(method, CompiledMethod, _method) X(compile_id, nmethod, _compile_id) \
  X(immutable_data, nmethod, _immutable_data) X(pc_descs_offset, nmethod, _scopes_pcs_offset) \
  X(scopes_offset, nmethod, _scopes_data_offset) X(scopes_begin, CompiledMethod, _scopes_data_begin) \
  X(dependencies_offset, nmethod, _dependencies_offset) X(metadata_offset, nmethod, _metadata_offset) \
  X(const_method, Method, _constMethod) X(constant_pool, ConstMethod, _constants) X(code_bytes, ConstMethod, _code_size) \
  X(name_index, ConstMethod, _name_index) X(const_method_flags, ConstMethod, _flags) X(const_method_flags, ConstMethod, _flags._flags) \
  X(pool_holder, ConstantPool, _pool_holder) X(file_index, ConstantPool, _source_file_name_index) \
  X(class_name, Klass, _name) X(symbol_length, Symbol, _length) X(symbol_text, Symbol, _body)
// clang-format on

// Field offsets, or addresses for static fields. A field that the release does not have is 0.
struct Layout {
  uintptr_t version, call_stub_return_address, heaps, array_data, heap_memory, heap_segment_map,
      heap_segment_shift, space_low, space_high;
  uintptr_t blob_name, frame_words, code_begin, code_offset, data_offset, mutable_data, relocation_bytes;
  uintptr_t method, compile_id, immutable_data, pc_descs_offset, scopes_offset, scopes_begin,
      dependencies_offset, metadata_offset;
  uintptr_t const_method, constant_pool, code_bytes, name_index, const_method_flags, pool_holder, file_index,
      class_name, symbol_length, symbol_text;
  uintptr_t block_header_bytes, const_method_bytes, constant_pool_bytes;
};

inline constexpr const char* kFieldTableSymbol = "gHotSpotVMStructs";
inline constexpr const char* kTypeTableSymbol = "gHotSpotVMTypes";

// A string of up to 32 bytes from the JVM's memory. It is read in words, so a Reader need not support byte
// ranges.
class FixedString {
 public:
  template <class Reader>
  FixedString(const Reader& memory, uintptr_t address) {
    for (size_t i = 0; i < words_.size() && to_view().size() == i * sizeof(uint64_t); ++i)
      words_[i] = memory.template read<uint64_t>(address + (i * sizeof(uint64_t)));
  }

  [[nodiscard]] std::string_view to_view() const {
    const auto* text = reinterpret_cast<const char*>(words_.data());
    return {text, std::find(text, text + sizeof words_, '\0')};
  }

 private:
  std::array<uint64_t, 4> words_{};
};

// `field_table_symbol` and `type_table_symbol` are the addresses of kFieldTableSymbol and kTypeTableSymbol.
template <class Reader>
Layout read_layout(const Reader& memory, uintptr_t field_table_symbol, uintptr_t type_table_symbol) {
  constexpr size_t kMaxRows = 4096;
  const auto read_word = [&](uintptr_t row, size_t index) {
    return memory.template read<uintptr_t>(row + (index * sizeof row));
  };
  Layout layout{};
  // A field row has six words: type name, field name, field type, static flag, offset and address.
  uintptr_t row = read_word(field_table_symbol, 0);
  for (size_t i = 0; i < kMaxRows && read_word(row, 0) != 0; ++i, row += 6 * sizeof row) {
    const FixedString type_name(memory, read_word(row, 0));
    const FixedString field_name(memory, read_word(row, 1));
#define WHOFREED_JVM_FIELD(member, of, named)                       \
  if (field_name.to_view() == #named && type_name.to_view() == #of) \
    layout.member = read_word(row, 4) + read_word(row, 5);
    WHOFREED_JVM_FIELDS(WHOFREED_JVM_FIELD)
#undef WHOFREED_JVM_FIELD
  }
  // A type row has five words: type name, three words that are not needed here, and size.
  row = read_word(type_table_symbol, 0);
  for (size_t i = 0; i < kMaxRows && read_word(row, 0) != 0; ++i, row += 5 * sizeof row) {
    const FixedString type_name(memory, read_word(row, 0));
    if (type_name.to_view() == "HeapBlock") layout.block_header_bytes = read_word(row, 4);
    if (type_name.to_view() == "ConstMethod") layout.const_method_bytes = read_word(row, 4);
    if (type_name.to_view() == "ConstantPool") layout.constant_pool_bytes = read_word(row, 4);
  }
  return layout;
}

}  // namespace whofreed::jvm
