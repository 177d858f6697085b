#include "diagnose/agent_reply.h"

namespace whofreed::diagnose {

std::string_view find_termination_reason(const ErrorInfo& error_info) {
  if (const auto* overflow = error_info.get_if<HeapOverflowError>())
    return overflow->reached_neighbors.empty() ? "" : "the data of a live block may be corrupt";
  if (const auto* invalid_free = error_info.get_if<InvalidFreeError>())
    return invalid_free->is_resize ? "the size of the data that it would have had to copy is unknown" : "";
  const auto* double_free = error_info.get_if<DoubleFreeError>();
  const bool needs_contents = (error_info.is<UseAfterFreeError>() && !error_info.is_use_after_unmap()) ||
                              error_info.is<OverReleaseError>() || error_info.is<PythonCheckError>() ||
                              (double_free != nullptr && double_free->is_resize);
  return needs_contents && error_info.block && error_info.block->contents_address == 0
             ? "the freed block's contents had been discarded"
             : "";
}

protocol::Reply make_reply(const ErrorInfo& error_info) {
  protocol::Reply reply{.is_recorded = true};
  if (error_info.object && error_info.object->has_plain_refcount && error_info.block &&
      error_info.block->is_freed)
    reply.object = error_info.object->address;
  if (const std::optional<TaggedPointer> pointer = error_info.get_tagged_pointer()) {
    reply.action = protocol::Action::kRecover;
    reply.block = error_info.block ? error_info.block->range.start : 0;
    reply.tagged_word = pointer->word;
  } else if (!find_termination_reason(error_info).empty()) {
    reply.action = protocol::Action::kTerminate;
  }
  return reply;
}

}  // namespace whofreed::diagnose
