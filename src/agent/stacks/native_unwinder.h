// Unwinds native frames with cached unwind rules. Does not require frame pointers.
#pragma once

#include <cstdint>

#include "agent/stacks/stack_trace_cache.h"
#include "agent/stacks/unwind_rule_cache.h"
#include "agent/thread/runtime.h"
#include "arch/caller.h"
#include "arch/safe_load.h"
#include "arch/signal_frame.h"

namespace whofreed::agent::stacks {

class NativeUnwinder {
 public:
  // Records in `trace_entry` each stack word that the result depends on.
  NativeUnwinder(UnwindRuleCache& rule_cache, arch::Caller caller, StackTraceCache::Entry& trace_entry)
      : rule_cache_(&rule_cache), trace_entry_(&trace_entry), sp_(caller.sp), fp_(caller.fp) {
    enter_frame(caller.get_pc());
  }

  [[nodiscard]] protocol::DepotId get_frame_id() const { return frame_id_; }
  [[nodiscard]] UnwindRule get_rule() const { return rule_; }
  [[nodiscard]] uintptr_t get_sp() const { return sp_; }

  // Returns false, and keeps the current frame's id and rule, at the outermost frame or if the caller cannot
  // be determined.
  [[gnu::always_inline]] bool step_to_caller() {
    uintptr_t pc = 0;
    if (rule_.is_sp_or_fp_relative()) [[likely]] {
      if (rule_.get_cfa_base() == UnwindRule::kFpRelative) sp_ = read_frame_pointer();
      sp_ += rule_.get_offset_words() * kWordSize;
      pc = read_stack_word(arch::get_return_address_slot(sp_));
      saved_fp_address_ = rule_.get_saved_fp_words() != 0 ? sp_ - (rule_.get_saved_fp_words() * kWordSize)
                                                          : saved_fp_address_;
    } else if (rule_.get_cfa_base() == UnwindRule::kRealigned) {
      const uintptr_t fp = read_frame_pointer();
      sp_ = read_stack_word(fp - (rule_.get_offset_words() * kWordSize));
      pc = read_stack_word(arch::get_return_address_slot(sp_));
      saved_fp_address_ = fp;
    } else if (rule_.get_cfa_base() == UnwindRule::kInterpreted) {
      const uintptr_t fp = read_frame_pointer();
      sp_ = read_stack_word(fp - runtime::get_interpreted_frame_layout().caller_sp_offset);
      pc = read_stack_word(arch::get_return_address_slot_from_fp(fp));
      saved_fp_address_ = fp;
    } else if (rule_.get_cfa_base() == UnwindRule::kSignalFrame) {
      // Add 1 to treat the interrupted instruction as a return address, which points past its call
      // instruction.
      pc = read_stack_word(sp_ + arch::get_signal_frame_offset(arch::kProgramCounter)) + 1;
      saved_fp_address_ = sp_ + arch::get_signal_frame_offset(arch::kFramePointer);
      sp_ = read_stack_word(sp_ + arch::get_signal_frame_offset(arch::kStackPointer));
    }
    if (pc < kPageSize) [[unlikely]] {
      return false;
    }
    enter_frame(pc);
    return true;
  }

 private:
  [[gnu::always_inline]] uint64_t read_stack_word(uintptr_t address) {
    const uint64_t value = arch::safe_load(address);
    trace_entry_->add_stack_dependency(address, value);
    return value;
  }

  // Reads the frame pointer only when a rule needs it. In most frames the register holds unrelated data,
  // which must not become a dependency of `trace_entry_`.
  [[gnu::always_inline]] uintptr_t read_frame_pointer() {
    if (saved_fp_address_ != 0) return read_stack_word(saved_fp_address_);
    trace_entry_->add_fp_dependency(fp_);
    return fp_;
  }

  [[gnu::always_inline]] void enter_frame(uintptr_t pc) {
    const UnwindRuleCache::Entry& entry = rule_cache_->find_or_load_entry(pc);
    frame_id_ = entry.frame_id;
    rule_ = entry.rule;
    if (rule_.get_cfa_base() == UnwindRule::kInterpreted) [[unlikely]] {
      const uintptr_t fp = read_frame_pointer();
      const runtime::InterpretedFrameLayout layout = runtime::get_interpreted_frame_layout();
      frame_id_ = runtime::intern_interpreted_frame(read_stack_word(fp - layout.method_offset),
                                                    read_stack_word(fp - layout.bytecode_offset));
    }
  }

  UnwindRuleCache* rule_cache_;
  StackTraceCache::Entry* trace_entry_;
  uintptr_t sp_;
  uintptr_t fp_;  // frame pointer of the hook's caller
  uintptr_t saved_fp_address_ = 0;
  protocol::DepotId frame_id_ = 0;
  UnwindRule rule_;
};

}  // namespace whofreed::agent::stacks
