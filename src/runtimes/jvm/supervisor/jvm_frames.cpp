#include "runtimes/jvm/supervisor/jvm_frames.h"

#include <algorithm>
#include <optional>

namespace whofreed::target {
namespace {

// Decodes HotSpot's UNSIGNED5 integers of one to five bytes. From JDK 20, the encoding excludes zero bytes.
class CompressedStream {
 public:
  CompressedStream(std::string bytes, bool excludes_zero)
      : bytes_(std::move(bytes)), byte_bias_(excludes_zero ? 1 : 0) {}

  uint8_t read_byte() { return position_ < bytes_.size() ? bytes_[position_++] : 0; }

  uint32_t read_unsigned() {
    constexpr uint8_t kMinContinuationByte = 192;
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 30; shift += 6) {
      const uint8_t next_byte = read_byte();
      value += (next_byte - byte_bias_) << shift;
      if (next_byte < kMinContinuationByte) break;
    }
    return value;
  }

  // Returns the value in two's complement.
  uint32_t read_signed() {
    const uint32_t zigzag = read_unsigned();
    return (zigzag >> 1) ^ (0 - (zigzag & 1));
  }

 private:
  std::string bytes_;
  uint32_t byte_bias_;
  size_t position_ = 0;
};

class JvmReader {
 public:
  JvmReader(const Memory& memory, const jvm::Layout& layout)
      : memory_(memory), layout_(layout), version_(memory.read<int32_t>(layout.version)) {}

  [[nodiscard]] uint64_t get_bytecode_address(uint64_t method) const {
    return read_word(method + layout_.const_method) + layout_.const_method_bytes;
  }

  void add_frame(uint64_t method, std::optional<uint64_t> bytecode_index, std::vector<Frame>& out) const {
    const uint64_t const_method = read_word(method + layout_.const_method);
    const uint64_t constant_pool = read_word(const_method + layout_.constant_pool);
    const auto read_constant_symbol = [&](uint64_t index_address) {
      const auto index = memory_.read<uint16_t>(index_address);
      return index == 0 ? ""
                        : read_symbol(read_word(constant_pool + layout_.constant_pool_bytes +
                                                (index * arch::kWordSize)));
    };
    std::string class_name =
        read_symbol(read_word(read_word(constant_pool + layout_.pool_holder) + layout_.class_name));
    const std::string method_name = read_constant_symbol(const_method + layout_.name_index);
    if (class_name.empty() || method_name.empty()) return;
    // The name of a hidden class, such as a lambda's, ends in its address.
    class_name = class_name.substr(0, std::min(class_name.find("+0x"), class_name.find("/0x")));
    const size_t name_start = class_name.rfind('/') + 1;
    std::string package = class_name.substr(0, name_start == 0 ? 0 : name_start - 1);
    std::ranges::replace(package, '/', '.');
    out.push_back({.language = Language::kJava,
                   .function = class_name.substr(name_start) + "." + method_name,
                   .module = package,
                   .file = read_constant_symbol(constant_pool + layout_.file_index),
                   .line = bytecode_index ? find_line_number(const_method, *bytecode_index) : 0});
  }

  // Each call site in compiled code has a PcDesc, which points to the chain of scopes that are inlined there.
  void add_inlined_frames(uint64_t blob, uint64_t return_address, std::vector<Frame>& out) const {
    struct PcDesc {
      int32_t pc_offset;
      uint32_t scope_offset;
      std::array<int32_t, 2> unused_fields;
    };
    constexpr size_t kMaxPcDescs = 1 << 16;
    constexpr size_t kMaxInlineDepth = 64;
    const auto read_field = [&](uint64_t offset) { return memory_.read<uint32_t>(blob + offset); };
    const bool has_immutable_data = layout_.immutable_data != 0;
    const uint64_t tables_address = has_immutable_data ? read_word(blob + layout_.immutable_data) : blob;
    const uint64_t scopes_address = has_immutable_data ? tables_address + read_field(layout_.scopes_offset)
                                                       : read_word(blob + layout_.scopes_begin);
    const size_t table_bytes =
        read_field(has_immutable_data ? layout_.scopes_offset : layout_.dependencies_offset) -
        read_field(layout_.pc_descs_offset);
    const auto pc_descs = memory_.read_array<PcDesc>(tables_address + read_field(layout_.pc_descs_offset),
                                                     std::min(table_bytes / sizeof(PcDesc), kMaxPcDescs));
    const uint64_t code_begin = layout_.code_begin != 0 ? read_word(blob + layout_.code_begin)
                                                        : blob + read_field(layout_.code_offset);
    const auto pc_desc =
        std::ranges::find(pc_descs, static_cast<int32_t>(return_address - code_begin), &PcDesc::pc_offset);
    for (uint32_t scope_offset = pc_desc == pc_descs.end() ? 0 : pc_desc->scope_offset, depth = 0;
         scope_offset != 0 && depth < kMaxInlineDepth; ++depth) {
      CompressedStream stream(memory_.read_bytes(scopes_address + scope_offset, 16), version_ >= 20);
      scope_offset = stream.read_unsigned();
      const uint64_t method =
          read_word(get_metadata_address(blob) + ((stream.read_unsigned() - uint64_t{1}) * arch::kWordSize));
      add_frame(method, std::max(stream.read_unsigned(), 1U) - 1, out);
      if (!out.empty()) out.back().inlined = scope_offset != 0;
    }
  }

 private:
  [[nodiscard]] uint64_t read_word(uint64_t address) const { return memory_.read<uint64_t>(address); }

  [[nodiscard]] std::string read_symbol(uint64_t address) const {
    return memory_.read_bytes(address + layout_.symbol_text,
                              memory_.read<uint16_t>(address + layout_.symbol_length) % 1024);
  }

  [[nodiscard]] uint64_t get_metadata_address(uint64_t blob) const {
    if (layout_.mutable_data != 0)
      return read_word(blob + layout_.mutable_data) + memory_.read<uint32_t>(blob + layout_.relocation_bytes);
    if (layout_.immutable_data == 0) return blob + memory_.read<uint32_t>(blob + layout_.metadata_offset);
    return blob + memory_.read<uint32_t>(blob + layout_.data_offset) +
           memory_.read<uint16_t>(blob + layout_.metadata_offset);
  }

  // The line table follows the bytecode. Each entry is one byte that packs the bytecode index and line
  // deltas, or kEscapeByte followed by two signed integers.
  [[nodiscard]] int find_line_number(uint64_t const_method, uint64_t bytecode_index) const {
    constexpr uint8_t kEscapeByte = 0xff;
    const auto code_bytes = memory_.read<uint16_t>(const_method + layout_.code_bytes);
    if ((memory_.read<uint8_t>(const_method + layout_.const_method_flags) & 1) == 0 ||
        bytecode_index >= code_bytes)
      return 0;
    CompressedStream stream(
        memory_.read_bytes(const_method + layout_.const_method_bytes + code_bytes, size_t{8} * code_bytes),
        version_ >= 20);
    std::pair<uint32_t, uint32_t> row;
    std::pair<uint32_t, uint32_t> best_row;
    for (uint8_t packed_deltas = 0; (packed_deltas = stream.read_byte()) != 0;) {
      row.first += packed_deltas == kEscapeByte ? stream.read_signed() : packed_deltas >> 3;
      row.second += packed_deltas == kEscapeByte ? stream.read_signed() : packed_deltas & 7;
      if (row.first <= bytecode_index && row.first >= best_row.first) best_row = row;
    }
    return static_cast<uint16_t>(best_row.second);
  }

  const Memory& memory_;
  const jvm::Layout& layout_;
  int version_;
};

}  // namespace

std::vector<Frame> symbolize_java_frames(const Memory& memory, const jvm::Layout& layout,
                                         const runtimes::JitLocation& location) {
  const JvmReader reader(memory, layout);
  std::vector<Frame> frames;
  if (location.compile_id == 0) {
    reader.add_frame(location.method, location.pc - reader.get_bytecode_address(location.method), frames);
    return frames;
  }
  // If the compiled code has been discarded or replaced, only `location.method` is known.
  const std::optional<runtimes::JitCode> current_code = jvm::describe_code(memory, layout, location.pc);
  if (current_code && current_code->location.compile_id == location.compile_id)
    reader.add_inlined_frames(jvm::find_code_blob(memory, layout, location.pc), location.pc + 1, frames);
  if (frames.empty()) reader.add_frame(location.method, std::nullopt, frames);
  return frames;
}

}  // namespace whofreed::target
