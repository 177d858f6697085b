#include "arch/eh_frame.h"

#include <dwarf.h>

#include <array>
#include <optional>

#include "arch/dwarf_cursor.h"
#include "arch/registers.h"

namespace whofreed::arch {
namespace {

// An FDE, including the fields that it inherits from its CIE.
struct FrameDescriptionEntry {
  Range code_range{};
  uintptr_t next_address = 0;
  uint64_t code_alignment_factor = 0;
  uint64_t data_alignment_factor = 0;  // negative, in two's complement
  uint8_t pointer_encoding = DW_EH_PE_absptr;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  DwarfCursor cie_instructions;
  DwarfCursor fde_instructions;
};

bool read_cie(uintptr_t address, Range module_range, FrameDescriptionEntry& entry) {
  DwarfCursor module_cursor(address, module_range);
  DwarfCursor body = module_cursor.split_prefix(module_cursor.read_fixed<uint32_t>());
  if (body.read_fixed<uint32_t>() != 0) return false;
  body.read_fixed<uint8_t>();  // version
  DwarfCursor augmentation = body;
  while (body.read_fixed<char>() != 0) {
  }
  entry.code_alignment_factor = body.read_uleb128();
  entry.data_alignment_factor = body.read_sleb128();
  body.read_uleb128();  // return address register
  entry.has_augmentation_data = augmentation.read_fixed<char>() == 'z';
  if (entry.has_augmentation_data) {
    DwarfCursor augmentation_data = body.split_prefix(body.read_uleb128());
    for (auto augmentation_code = augmentation.read_fixed<char>(); augmentation_code != 0;
         augmentation_code = augmentation.read_fixed<char>()) {
      if (augmentation_code == 'R') entry.pointer_encoding = augmentation_data.read_fixed<uint8_t>();
      if (augmentation_code == 'L') augmentation_data.read_fixed<uint8_t>();
      if (augmentation_code == 'P')
        augmentation_data.read_encoded_pointer(augmentation_data.read_fixed<uint8_t>());
      if (augmentation_code == 'S') entry.is_signal_frame = true;
    }
  }
  entry.cie_instructions = body;
  return !body.has_failed();
}

std::optional<FrameDescriptionEntry> read_fde(uintptr_t address, Range module_range) {
  DwarfCursor module_cursor(address, module_range);
  DwarfCursor body = module_cursor.split_prefix(module_cursor.read_fixed<uint32_t>());
  const uintptr_t cie_pointer_address = body.get_address();
  const auto cie_offset = body.read_fixed<uint32_t>();
  FrameDescriptionEntry entry;
  if (cie_offset == 0 || !read_cie(cie_pointer_address - cie_offset, module_range, entry))
    return std::nullopt;
  entry.code_range.start = body.read_encoded_pointer(entry.pointer_encoding);
  entry.code_range.size = body.read_encoded_pointer(entry.pointer_encoding & 0xf);
  if (entry.has_augmentation_data) body.split_prefix(body.read_uleb128());
  entry.fde_instructions = body;
  entry.next_address = module_cursor.get_address();
  if (body.has_failed()) return std::nullopt;
  return entry;
}

// Executes call frame instructions up to `pc`, tracking only the CFA and the saved frame pointer.
class CfiInterpreter {
 public:
  CfiInterpreter(const FrameDescriptionEntry& entry, uintptr_t pc)
      : entry_(entry), target_pc_(pc), location_(entry.code_range.start) {
    execute_instructions(entry.cie_instructions);
    execute_instructions(entry.fde_instructions);
  }

  [[nodiscard]] UnwindRule get_rule() const {
    if (entry_.is_signal_frame) return {UnwindRule::kSignalFrame, 0, 0};
    if (row_.is_outermost) return {UnwindRule::kOutermost, 0, 0};
    const uint64_t offset_words = row_.cfa_offset / kWordSize;
    const uint64_t saved_fp_words = row_.saved_fp_offset / kWordSize;
    if (!is_supported_ || row_.cfa_offset % kWordSize != 0 || offset_words > UnwindRule::kMaxOffsetWords ||
        saved_fp_words > UnwindRule::kMaxSavedFpWords)
      return {};
    return {row_.cfa_base, static_cast<uint32_t>(offset_words), static_cast<uint32_t>(saved_fp_words)};
  }

 private:
  struct Row {
    UnwindRule::CfaBase cfa_base = UnwindRule::kUnknown;
    uint64_t cfa_offset = 0;
    uint64_t saved_fp_offset = 0;
    bool is_outermost = false;
  };

  void execute_instructions(DwarfCursor instructions) {
    while (!instructions.is_done() && is_supported_ && location_ <= target_pc_) {
      const auto opcode = instructions.read_fixed<uint8_t>();
      const unsigned operand = opcode & 0x3fU;
      switch (opcode & 0xc0U) {
        case DW_CFA_advance_loc:
          advance_location(operand);
          break;
        case DW_CFA_offset:
          record_saved_register(operand, instructions.read_uleb128());
          break;
        case DW_CFA_restore:
          record_saved_register(operand, 0);
          break;
        default:
          is_supported_ = execute_row_instruction(opcode, instructions) ||
                          execute_cfa_instruction(opcode, instructions) ||
                          execute_register_instruction(opcode, instructions);
      }
    }
  }

  bool execute_row_instruction(uint8_t opcode, DwarfCursor& instructions) {
    switch (opcode) {
      case DW_CFA_nop:
        return true;
      case DW_CFA_GNU_args_size:
        instructions.read_uleb128();
        return true;
      case DW_CFA_advance_loc1:
        return advance_location(instructions.read_fixed<uint8_t>());
      case DW_CFA_advance_loc2:
        return advance_location(instructions.read_fixed<uint16_t>());
      case DW_CFA_advance_loc4:
        return advance_location(instructions.read_fixed<uint32_t>());
      case DW_CFA_remember_state:
        if (state_stack_depth_ == state_stack_.size()) return false;
        state_stack_[state_stack_depth_++] = row_;
        return true;
      case DW_CFA_restore_state:
        if (state_stack_depth_ == 0) return false;
        row_ = state_stack_[--state_stack_depth_];
        return true;
      default:
        return false;
    }
  }

  bool execute_cfa_instruction(uint8_t opcode, DwarfCursor& instructions) {
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register) {
      const uint64_t register_number = instructions.read_uleb128();
      row_.cfa_base = UnwindRule::kUnknown;
      if (register_number == kStackPointer) row_.cfa_base = UnwindRule::kSpRelative;
      if (register_number == kFramePointer) row_.cfa_base = UnwindRule::kFpRelative;
    }
    switch (opcode) {
      case DW_CFA_def_cfa_register:
        return true;
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_offset:
        row_.cfa_offset = instructions.read_uleb128();
        return true;
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_offset_sf:
        row_.cfa_offset = instructions.read_sleb128() * entry_.data_alignment_factor;
        return true;
      case DW_CFA_def_cfa_expression: {
        // Matches the expression that GCC emits for a function that realigns its stack. Other expressions,
        // which occur in assembly code, give kUnknown.
        DwarfCursor expression = instructions.split_prefix(instructions.read_uleb128());
        const bool is_fp_relative = expression.read_fixed<uint8_t>() == DW_OP_breg0 + kFramePointer;
        row_.cfa_offset = 0 - static_cast<uint64_t>(expression.read_sleb128());
        const bool is_realigned =
            is_fp_relative && expression.read_fixed<uint8_t>() == DW_OP_deref && expression.is_done();
        row_.cfa_base = is_realigned ? UnwindRule::kRealigned : UnwindRule::kUnknown;
        return true;
      }
      default:
        return false;
    }
  }

  bool execute_register_instruction(uint8_t opcode, DwarfCursor& instructions) {
    const uint64_t register_number = instructions.read_uleb128();
    switch (opcode) {
      case DW_CFA_offset_extended:
        return record_saved_register(register_number, instructions.read_uleb128());
      case DW_CFA_offset_extended_sf:
        return record_saved_register(register_number, instructions.read_sleb128());
      case DW_CFA_undefined:
        row_.is_outermost = row_.is_outermost || register_number == kProgramCounter;
        return record_saved_register(register_number, 0);
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
        return record_saved_register(register_number, 0);
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        instructions.read_uleb128();
        return register_number != kProgramCounter;
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        instructions.split_prefix(instructions.read_uleb128());
        return register_number != kProgramCounter;
      default:
        return false;
    }
  }

  bool advance_location(uint64_t factored_delta) {
    location_ += factored_delta * entry_.code_alignment_factor;
    return true;
  }

  bool record_saved_register(uint64_t register_number, uint64_t factored_offset) {
    if (register_number == kFramePointer)
      row_.saved_fp_offset = 0 - (factored_offset * entry_.data_alignment_factor);
    return true;
  }

  const FrameDescriptionEntry& entry_;
  uintptr_t target_pc_;
  uintptr_t location_;
  Row row_;
  std::array<Row, 4> state_stack_;
  size_t state_stack_depth_ = 0;
  bool is_supported_ = true;
};

}  // namespace

uintptr_t EhFrameTable::find_fde(uintptr_t pc) const {
  DwarfCursor header(header_address_, module_range_);
  const auto version = header.read_fixed<uint8_t>();
  const auto eh_frame_pointer_encoding = header.read_fixed<uint8_t>();
  const auto count_encoding = header.read_fixed<uint8_t>();
  if (version != 1 || header.read_fixed<uint8_t>() != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) return 0;
  header.read_encoded_pointer(eh_frame_pointer_encoding);
  const auto fde_count = static_cast<uint32_t>(header.read_encoded_pointer(count_encoding));
  const DwarfCursor search_table = header.split_prefix(uint64_t{fde_count} * 2 * sizeof(int32_t));
  if (search_table.has_failed() || fde_count == 0) return 0;
  const auto read_table_address = [&](size_t index) {
    return header_address_ + safe_load<int32_t>(search_table.get_address() + (index * sizeof(int32_t)));
  };
  size_t low = 0;
  for (size_t high = fde_count; high - low > 1;) {
    const size_t middle = (low + high) / 2;
    (read_table_address(2 * middle) <= pc ? low : high) = middle;
  }
  return read_table_address((2 * low) + 1);
}

UnwindRule EhFrameTable::find_rule(uintptr_t pc) const {
  const auto entry = read_fde(find_fde(pc), module_range_);
  return entry && entry->code_range.contains(pc) ? CfiInterpreter(*entry, pc).get_rule() : UnwindRule{};
}

void EhFrameTable::find_function_ranges(uintptr_t pc, std::span<Range> ranges) const {
  auto entry = read_fde(find_fde(pc), module_range_);
  if (!entry || !entry->code_range.contains(pc)) return;
  for (Range& range : ranges) {
    range = entry->code_range;
    entry = read_fde(entry->next_address, module_range_);
    if (!entry) return;
    const UnwindRule initial_rule = CfiInterpreter(*entry, entry->code_range.start).get_rule();
    const bool starts_mid_frame =
        initial_rule.get_cfa_base() == UnwindRule::kFpRelative || initial_rule.get_offset_words() > 1;
    if (!starts_mid_frame) return;
  }
}

}  // namespace whofreed::arch
