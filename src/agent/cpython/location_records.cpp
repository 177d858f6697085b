#include "agent/cpython/location_records.h"

#include <algorithm>

#include "agent/thread/runtime.h"

namespace whofreed::agent::cpython {
namespace {

using protocol::ActivationRecord;
using protocol::LocationRecord;
using protocol::ManagedFrame;
using runtime::ManagedLocation;

stacks::RecordHash compute_activation_hash(const FrameBuffer& frame_buffer) {
  stacks::RecordHash hash(stacks::RecordKind::kActivation);
  hash.add_word(frame_buffer.frames[0].with_position(0).get_bits());
  for (size_t i = 1; i < frame_buffer.header.frame_count; ++i)
    hash.add_word(frame_buffer.frames[i].get_bits());
  return hash.add_word(frame_buffer.header.caller_location_id).add_word(frame_buffer.header.truncated);
}

}  // namespace

stacks::depot::RecordHandle store_frames(const FrameBuffer& frame_buffer, bool is_mixed) {
  const auto write_record = [&](ActivationRecord& record) {
    record = frame_buffer.header;
    std::copy_n(frame_buffer.frames.begin(), frame_buffer.header.frame_count,
                reinterpret_cast<ManagedFrame*>(&record + 1));
  };
  const stacks::depot::RecordHandle activation = stacks::depot::insert_record<ActivationRecord>(
      compute_activation_hash(frame_buffer), frame_buffer.header.frame_count * sizeof(ManagedFrame),
      is_mixed ? ManagedLocation::kMixed : 0, write_record);
  return stacks::depot::insert_record<LocationRecord>(
      frame_buffer.hash, 0, activation.payload,
      [&](LocationRecord& record) { record = {activation.id, frame_buffer.frames[0].get_position()}; });
}

[[gnu::noinline]] stacks::depot::RecordHandle try_store_location(const FrameBuffer& frame_buffer) {
  if ((frame_buffer.flags & ManagedLocation::kImporting) == 0 &&
      stacks::depot::find_record(compute_activation_hash(frame_buffer)).id == 0)
    return {.id = 0, .payload = ManagedLocation::kPending};
  return store_frames(frame_buffer, false);
}

}  // namespace whofreed::agent::cpython
