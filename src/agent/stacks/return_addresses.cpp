#include "agent/stacks/return_addresses.h"

#include "agent/stacks/modules.h"
#include "agent/thread/runtime.h"
#include "arch/eh_frame.h"

namespace whofreed::agent::stacks {

depot::RecordHandle intern_return_address(uintptr_t return_address) {
  using arch::UnwindRule;
  // Subtract 1 to stay inside the caller: the call may be the last instruction of its function.
  const uintptr_t pc = return_address - 1;
  const modules::Module* module = modules::find_registered_module(pc);
  if (module == nullptr && !runtime::is_known_jit_address(pc)) module = modules::find_or_register_module(pc);
  if (module == nullptr) {
    const runtime::JitFrame frame = runtime::intern_jit_frame(pc);
    return {frame.frame_id, frame.rule.get_bits()};
  }
  const RecordHash hash =
      RecordHash(RecordKind::kReturnAddress).add_word(module->record_id).add_word(pc - module->load_bias);
  if (const depot::RecordHandle existing = depot::find_record(hash); existing.id != 0) return existing;

  UnwindRule rule = arch::EhFrameTable(module->eh_frame_header, module->address_range).find_rule(pc);
  const bool is_in_eval_loop = runtime::is_in_eval_loop(pc);
  rule.set_flag(UnwindRule::kInEvalLoop, is_in_eval_loop);
  rule.set_flag(UnwindRule::kInRuntime, module->is_runtime);
  rule.set_flag(UnwindRule::kInProgram, module->is_user_executable);
  for (const TrampolineFrameRecorder* recorder : get_trampoline_frame_recorders()) {
    if (const std::optional<depot::RecordHandle> handle = recorder->intern_frame(pc, rule)) return *handle;
  }
  return depot::insert_record<protocol::ReturnAddressRecord>(
      hash, 0, rule.get_bits(), [&](protocol::ReturnAddressRecord& record) {
        record = {.module_id = module->record_id,
                  .in_eval_loop = static_cast<uint8_t>(is_in_eval_loop),
                  .offset = pc - module->load_bias};
      });
}

}  // namespace whofreed::agent::stacks
