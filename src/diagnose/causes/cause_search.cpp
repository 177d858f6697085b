#include "diagnose/causes/cause_search.h"

#include <algorithm>
#include <csignal>

#include "diagnose/causes/conflict_rules.h"
#include "diagnose/causes/lost_threads.h"
#include "diagnose/waits/system_call_decoder.h"
#include "finding/frame_search.h"

namespace whofreed::diagnose {
namespace {

// Returns the first proven conflict, or else the first hint.
std::optional<LibraryConflict> find_conflict(target::Process& process, target::ModuleGraph& graph,
                                             const Symptom& symptom) {
  const ConflictContext context(process, graph, symptom);
  std::optional<LibraryConflict> hint;
  for (const auto apply_rule :
       {find_misbound_call, find_shared_variable, find_foreign_data, find_second_copy}) {
    std::optional<LibraryConflict> conflict = apply_rule(context);
    if (conflict && conflict->is_proven) return conflict;
    if (!hint) hint = std::move(conflict);
  }
  return hint;
}

std::optional<Symptom::Type> get_crash_symptom(const CrashError& crash) {
  if (crash.signal.code == SI_TKILL && crash.signal.number == SIGABRT) return Symptom::kAbort;
  if (crash.signal.code <= 0) return std::nullopt;
  if (crash.signal.number != SIGSEGV && crash.signal.number != SIGBUS) return Symptom::kAbort;
  return crash.access && crash.signal.address < kNullAddressLimit ? Symptom::kNullAccess
                                                                  : Symptom::kInvalidAccess;
}

// Returns nullopt for an error that no mismatch between two copies of a library can cause.
std::optional<Symptom::Type> get_symptom_type(const ErrorDescription& error, Kind kind) {
  if (const auto* crash = error.info.get_if<CrashError>(); crash != nullptr && kind == Kind::kCrash)
    return get_crash_symptom(*crash);
  switch (kind) {
    case Kind::kInvalidFree:
      return Symptom::kBadFree;
    case Kind::kUninitializedUse:
    case Kind::kHeapOverflow:
      return Symptom::kLiveBlockAccess;
    case Kind::kDoubleFree:
    case Kind::kUseAfterFree:
      return Symptom::kFreedBlockAccess;
    default:
      return std::nullopt;
  }
}

bool is_waiting_for_thread(const Wait& wait) {
  return wait.reason.type >= WaitType::kGil && !wait.is_process_shared;
}

}  // namespace

Cause find_error_cause(target::Process& process, const ErrorDescription& error, Kind kind,
                       const arch::Registers& registers) {
  const std::optional<Symptom::Type> type = get_symptom_type(error, kind);
  if (!type || !error.use_event) return {};
  if (auto fork = LostThreads(process).explain_error(*error.use_event, registers))
    return {.fork = std::move(fork)};
  Symptom symptom{
      .type = *type,
      .pointers = {std::from_range, registers.values},
      .block = error.info.block,
      .is_in_exit_handler = has_function_containing(*error.use_event, {"exit_handlers", "__cxa_finalize"}) ||
                            std::ranges::contains(error.use_event->frames, "exit", &Frame::function)};
  if (*type == Symptom::kFreedBlockAccess && !symptom.is_in_exit_handler) return {};
  if (const auto* invalid_free = error.info.get_if<InvalidFreeError>())
    symptom.pointers = {invalid_free->address};
  symptom.frames = process.get_unwinder().unwind_stack(registers);
  target::ModuleGraph graph(process);
  return {.conflict = find_conflict(process, graph, symptom)};
}

Cause find_wait_cause(target::Process& process, const SampledWaits& sample,
                      std::span<const size_t> thread_indices, bool is_deadlock) {
  const LostThreads lost_threads(process);
  for (const size_t index : thread_indices) {
    const std::optional<FutexWait> futex = decode_futex_wait(sample.threads[index]);
    if (!futex || lost_threads.empty()) continue;
    if (auto fork = lost_threads.explain_wait(sample.get_event(index), sample.waits[index], futex->address))
      return {.fork = std::move(fork)};
  }
  const bool is_stalled = is_deadlock || std::ranges::all_of(sample.waits, is_waiting_for_thread);
  target::ModuleGraph graph(process);
  for (const size_t index : thread_indices) {
    const target::ThreadSample& thread = sample.threads[index];
    // Any other thread belongs to a library, and may be waiting for work.
    if (!is_deadlock && thread.id != process.get_id() &&
        find_innermost_user_frame(sample.get_event(index)) == nullptr)
      continue;
    Symptom symptom{.type = Symptom::kWait, .frames = process.get_unwinder().unwind_thread(thread)};
    if (const std::optional<FutexWait> futex = decode_futex_wait(thread)) symptom.pointers = {futex->address};
    std::optional<LibraryConflict> conflict = find_conflict(process, graph, symptom);
    if (!conflict || !conflict->is_proven) continue;
    conflict->is_proven = is_stalled && sample.waits[index].is_blocked_indefinitely;
    return {.conflict = std::move(conflict)};
  }
  return {};
}

}  // namespace whofreed::diagnose
