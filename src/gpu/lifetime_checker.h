// Replays one process's GPU log and finds memory that is freed while queued work needs it. It decides by
// ordering alone, so the result does not depend on how fast the device ran.
#pragma once

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "gpu/graph_table.h"
#include "gpu/memory_model.h"
#include "gpu/violation.h"

namespace whofreed::gpu {

class LifetimeChecker {
 public:
  LifetimeChecker() = default;
  LifetimeChecker(const LifetimeChecker&) = delete;
  LifetimeChecker& operator=(const LifetimeChecker&) = delete;

  // `log_bytes` holds whole records and is untrusted. An incomplete record at its end is ignored.
  void replay(std::span<const std::byte> log_bytes);
  void apply(const protocol::GpuRecord& record, std::span<const protocol::GpuPointer> pointers = {});

  std::vector<Violation> take_violations() { return std::exchange(violations_, {}); }
  [[nodiscard]] const std::set<Gap>& get_gaps() const { return gaps_; }

 private:
  // Whether a kernel argument is one past the end of a live block, which is legal.
  enum class EndPointer : uint8_t { kNo, kPossible, kAfterBegin };

  [[nodiscard]] EndPointer classify_end_pointer(const Block& block,
                                                std::span<const protocol::GpuPointer> pointers,
                                                size_t index) const;
  void allocate(const protocol::GpuRecord& record);
  void free(const protocol::GpuRecord& record);
  void submit(const protocol::GpuRecord& record, std::span<const protocol::GpuPointer> pointers);
  void launch_graph(const protocol::GpuRecord& record);
  void use_block(Block& block, const Use& use);
  // If the event of `record` is unknown, assumes that all submitted work precedes it.
  void require_event(const protocol::GpuRecord& record);
  void assume_ordered(const protocol::GpuRecord& record, ModelGap gap);

  OrderingModel ordering_;
  MemoryModel memory_{ordering_};
  GraphTable graphs_;
  std::vector<Violation> violations_;
  std::set<Gap> gaps_;
};

}  // namespace whofreed::gpu
