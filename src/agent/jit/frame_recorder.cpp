#include "agent/jit/frame_recorder.h"

#include <algorithm>
#include <atomic>

#include "agent/base/module_observer.h"
#include "agent/jit/jit_unwinder.h"
#include "agent/stacks/modules.h"
#include "agent/stacks/stack_depot.h"
#include "agent/stress/finalizers.h"
#include "protocol/time_budget.h"
#include "runtimes/runtime_modules.h"

namespace whofreed::agent::jit {

namespace {

using arch::UnwindRule;

using runtimes::JitLocation;

static_assert(sizeof(JitLocation) == 24, "the supervisor reads it from the depot; see kProtocolVersion");

struct JitRuntime {
  std::atomic<bool> is_loaded = false;
  // UnwindRule has no bits for a layout, so a process can have only one generated interpreter.
  std::atomic<const runtimes::InterpretedFrameLayout*> interpreted_layout = nullptr;
};
constinit JitRuntime jit_runtime;

runtimes::JitCode describe_code(uintptr_t pc) {
  for (const JitUnwinder* unwinder : get_jit_unwinders()) {
    if (const std::optional<runtimes::JitCode> code = unwinder->describe_code(pc)) return *code;
  }
  return {.location = {.pc = pc}};
}

stacks::RecordHash compute_frame_hash(const JitLocation& frame) {
  return stacks::RecordHash(stacks::RecordKind::kReturnAddress)
      .add_word(0)
      .add_word(frame.pc)
      .add_word(frame.method)
      .add_word(frame.compile_id);
}

stacks::depot::RecordHandle insert_frame_record(const JitLocation& frame, UnwindRule rule) {
  return stacks::depot::insert_record<protocol::ReturnAddressRecord>(
      compute_frame_hash(frame), sizeof frame, rule.get_bits(), [&](protocol::ReturnAddressRecord& record) {
        record = {.kind = protocol::ReturnAddressRecord::kJit, .offset = frame.pc};
        *reinterpret_cast<JitLocation*>(&record + 1) = frame;
      });
}

void detect_runtime(const ElfImage& image) {
  if (!runtimes::matches_any_runtime(&runtimes::Descriptor::is_jit_module, image.get_file_name())) return;
  jit_runtime.is_loaded = true;
  stress::install_wakeup_hooks(image);
}

constexpr ModuleObserver kObserver{.on_first_frame = detect_runtime};
WHOFREED_REGISTER_MODULE_OBSERVER(kObserver);

}  // namespace

bool has_jit_compiler() { return jit_runtime.is_loaded.load(std::memory_order_relaxed); }

bool is_known_jit_address(uintptr_t pc) {
  return stacks::depot::find_record(compute_frame_hash({.pc = pc})).id != 0 ||
         std::ranges::any_of(get_jit_unwinders(),
                             [&](const JitUnwinder* unwinder) { return unwinder->contains_address(pc); });
}

runtime::JitFrame intern_jit_frame(uintptr_t pc) {
  constexpr int64_t kInvalidationIntervalNs = 1'000'000'000;
  static constinit protocol::TimeBudget invalidation_budget({.divisor = 1});
  runtimes::JitCode code = describe_code(pc);
  if (code.rule.get_cfa_base() == UnwindRule::kInterpreted)
    jit_runtime.interpreted_layout = code.interpreted_layout;
  if (const stacks::depot::RecordHandle existing =
          stacks::depot::find_record(compute_frame_hash(code.location));
      existing.id != 0)
    return {existing.id, UnwindRule(existing.payload)};
  if (!jit_runtime.is_loaded) code.rule = {};
  code.rule.set_flag(UnwindRule::kInProgram, jit_runtime.is_loaded);
  // New code may reuse the address of old code, for which the per-thread caches still have entries.
  if (code.location.compile_id != 0 && invalidation_budget.try_consume_time(kInvalidationIntervalNs))
    ++stacks::modules::generation;
  const stacks::depot::RecordHandle inserted = insert_frame_record(code.location, code.rule);
  return {inserted.id, UnwindRule(inserted.payload)};
}

runtimes::InterpretedFrameLayout get_interpreted_frame_layout() { return *jit_runtime.interpreted_layout; }

protocol::DepotId intern_interpreted_frame(uintptr_t method, uintptr_t bytecode) {
  const JitLocation frame{.pc = bytecode, .method = method};
  const protocol::DepotId existing = stacks::depot::find_record(compute_frame_hash(frame)).id;
  return existing != 0 ? existing : insert_frame_record(frame, {}).id;
}

}  // namespace whofreed::agent::jit
