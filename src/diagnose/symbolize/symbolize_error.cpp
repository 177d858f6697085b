#include "diagnose/symbolize/symbolize_error.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "diagnose/classify/classify_message.h"
#include "diagnose/symbolize/aborts.h"
#include "diagnose/symbolize/mapping_origin.h"
#include "finding/frame_search.h"
#include "target/event_builder.h"
#include "target/stack_reader.h"
#include "target/thread_table.h"

namespace whofreed::diagnose {
namespace {

Event make_use_event(target::Process& process, const ErrorInfo& error_info, const protocol::Message& message,
                     const arch::Registers& registers) {
  Event event = target::make_live_event(process, Role::kUsed, message, registers);
  // The native frames above the line that started the collection lead only to the agent's GC callback.
  if (error_info.is_failed_check(protocol::PythonCheck::kPrematureClear) &&
      find_innermost_managed_frame(event) != nullptr)
    event.frames.erase(event.frames.begin(), event.frames.begin() + std::ssize(get_top_native_frames(event)));
  // The intercepted function is the library's own, which a contract names.
  if (const auto* use = error_info.get_if<UseAfterFreeError>();
      use != nullptr && use->detection == UseAfterFreeError::Detection::kDeferredRelease &&
      !event.frames.empty())
    event.frames.front().origin = Origin::kLibrary;
  return event;
}

Event make_return_event(target::Process& process, const protocol::StackFrameRecord& returned_frame) {
  Event event =
      target::make_recorded_event(process, Role::kFreed, returned_frame.call_site, returned_frame.depth);
  // Functions inlined into the variable's owner share its frame, and may have been called later.
  event.frames.erase(event.frames.begin(), std::ranges::find(event.frames, false, &Frame::inlined));
  return event;
}

std::optional<target::Mapping> copy_mapping(target::Process& process, uint64_t address) {
  const target::Mapping* mapping = process.get_mappings().find_mapping(address);
  return mapping == nullptr ? std::nullopt : std::optional(*mapping);
}

// Returns one event for each of the first distinct allocation sites.
std::vector<Event> make_neighbor_events(target::Process& process, const HeapOverflowError& overflow) {
  constexpr size_t kMaxNeighborSites = 3;
  std::set<uint64_t> site_keys;
  std::vector<Event> events;
  for (const target::Block& neighbor : overflow.reached_neighbors) {
    if (events.size() < kMaxNeighborSites &&
        site_keys.insert(neighbor.allocation_site.get_stack_key()).second)
      events.push_back(target::make_recorded_event(process, Role::kAllocated, neighbor.allocation_site));
  }
  return events;
}

}  // namespace

ErrorDescription symbolize_block_history(target::Process& process, const ErrorInfo& error_info) {
  ErrorDescription error{.info = error_info};
  if (!error_info.block) return error;
  const target::Block& block = *error_info.block;
  if (block.allocation_site.get_thread_number() != 0)
    error.allocation_event = target::make_recorded_event(process, Role::kAllocated, block.allocation_site);
  const uint16_t free_thread_number = block.free_site.get_thread_number();
  if (!block.is_freed || free_thread_number == 0 || error_info.is<UninitializedPointerError>()) return error;
  const target::RawStack free_stack = target::load_recorded_stack(process, block.free_site);
  error.free_operation = {free_stack.intercepted_function, free_stack.in_weak_callback};
  error.free_event = target::make_event(
      process, Role::kFreed, target::ThreadTable(process).identify_thread(free_thread_number), free_stack);
  error.free_event->label = process.get_heap().read_label(block.label);
  return error;
}

ErrorDescription symbolize_error(target::Process& process, const ErrorInfo& error_info,
                                 const protocol::Message& message, const arch::Registers& registers) {
  namespace context = protocol::context;
  ErrorDescription error = symbolize_block_history(process, error_info);
  error.is_during_shutdown = (message.context & (context::kFinalizing | context::kFinalized)) != 0;
  error.is_after_shutdown = (message.context & context::kFinalized) != 0;
  if (is_synchronous_message(message))
    error.use_event = make_use_event(process, error_info, message, registers);
  if (const auto* crash = error_info.get_if<CrashError>()) {
    error.mapping = copy_mapping(process, crash->signal.address);
    if (crash->access && error.mapping) add_mapping_origin(process, crash->signal.address, error);
    if (crash->signal.number == SIGABRT || crash->signal.number == SIGILL)
      error.abort_info = classify_abort(process, error.use_event.value(), registers);
  } else if (const auto* invalid_free = error_info.get_if<InvalidFreeError>()) {
    error.mapping = copy_mapping(process, invalid_free->address);
  } else if (const auto* overflow = error_info.get_if<HeapOverflowError>()) {
    error.neighbor_events = make_neighbor_events(process, *overflow);
  } else if (const auto* use_after_return = error_info.get_if<UseAfterReturnError>()) {
    error.free_event = make_return_event(process, use_after_return->returned_frame);
  } else if (const auto* failure = error_info.get_if<PythonCheckError>();
             failure != nullptr && failure->event.culprit != 0) {
    error.culprit_event = target::make_function_event(process, Role::kCulprit, failure->event.culprit);
  }
  return error;
}

}  // namespace whofreed::diagnose
