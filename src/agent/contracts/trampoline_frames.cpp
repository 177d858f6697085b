// Records the frame of a contract trampoline as the function that the trampoline calls.
#include <algorithm>

#include "agent/contracts/contract_calls.h"
#include "agent/stacks/modules.h"
#include "agent/stacks/return_addresses.h"

namespace whofreed::agent::contracts {
namespace {

std::optional<stacks::depot::RecordHandle> intern_trampoline_frame(uintptr_t pc, arch::UnwindRule rule) {
  const ContractTrampoline trampoline = find_contract_trampoline(pc);
  if (trampoline.function == nullptr || is_use_token(trampoline.function->role)) return std::nullopt;
  const stacks::modules::Module* library = stacks::modules::find_or_register_module(trampoline.target);
  const std::string_view function_name = trampoline.function->name;
  const std::string_view type_name = trampoline.function->type->name;
  const stacks::RecordHash hash = stacks::RecordHash(stacks::RecordKind::kReturnAddress)
                                      .add_word(trampoline.entry_address)
                                      .add_word(trampoline.target);
  return stacks::depot::insert_record<protocol::ReturnAddressRecord>(
      hash, function_name.size() + type_name.size() + 2, rule.get_bits(),
      [&](protocol::ReturnAddressRecord& record) {
        record = {.kind = protocol::ReturnAddressRecord::kContract};
        if (library != nullptr)
          record = {.module_id = library->record_id,
                    .kind = record.kind,
                    .offset = trampoline.target - library->load_bias};
        char* output = std::ranges::copy(function_name, reinterpret_cast<char*>(&record + 1)).out;
        *output++ = ' ';
        *std::ranges::copy(type_name, output).out = '\0';
      });
}

constexpr stacks::TrampolineFrameRecorder kRecorder{intern_trampoline_frame};
WHOFREED_REGISTER_TRAMPOLINE_FRAME_RECORDER(kRecorder);

}  // namespace
}  // namespace whofreed::agent::contracts
