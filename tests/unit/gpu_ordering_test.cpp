#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <vector>

#include "gpu/ordering_model.h"
#include "protocol/gpu_records.h"

namespace whofreed::gpu {
namespace {

constexpr size_t kStepCount = 200;
constexpr size_t kStreamCount = 6;
constexpr size_t kEventCount = 3;
constexpr std::array<uint64_t, 2> kContexts{0x1000, 0x2000};

// The reference: each node lists every operation before it, so nothing is pruned or summarized.
using OperationSet = std::bitset<kStepCount>;

struct ReferenceStream {
  enum Kind : uint8_t { kLegacy, kBlocking, kNonBlocking };

  uint64_t handle;
  size_t context;
  Kind kind;
  OperationSet predecessors;
};

class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : generator_(seed) {
    for (size_t index = 0; index < kStreamCount; ++index) {
      const size_t context = index % kContexts.size();
      if (index < kContexts.size()) {
        streams_.push_back(
            {kContexts[context] | protocol::kLegacyStreamTag, context, ReferenceStream::kLegacy});
      } else {
        streams_.push_back({0x100 * index, context});
        create_stream(streams_.back());
      }
    }
    for (size_t event = 0; event < kEventCount; ++event) model_.create_event(event + 1);
  }

  void run_step() {
    ReferenceStream& stream = streams_[generator_() % kStreamCount];
    const size_t event = generator_() % kEventCount;
    const unsigned choice = generator_() % 100;
    if (choice < 45) {
      enter(stream).set(operations_.size());
      operations_.push_back(model_.submit(stream.handle));
    } else if (choice < 65) {
      events_[event] = enter(stream);
      model_.record_event(event + 1, stream.handle);
    } else if (choice < 88) {
      enter(stream) |= events_[event];
      model_.wait_event(stream.handle, event + 1);
    } else if (choice < 92) {
      completed_ |= events_[event];
      model_.complete_event(event + 1);
    } else if (choice < 95) {
      completed_ |= get_predecessors(stream);
      model_.complete_stream(stream.handle);
    } else if (choice < 96) {
      synchronize_context(stream.context);
    } else if (stream.kind != ReferenceStream::kLegacy) {
      retired_streams_.push_back(stream);
      model_.destroy_stream(stream.handle);
      create_stream(stream);
    }
  }

  void compare_with_reference() {
    for (const ReferenceStream& stream : streams_) {
      const OperationSet expected = get_predecessors(stream) | completed_;
      for (size_t index = 0; index < operations_.size(); ++index) {
        ASSERT_EQ(model_.is_complete(operations_[index]), completed_[index]) << "operation " << index;
        ASSERT_EQ(model_.is_ordered_before(operations_[index], stream.handle), expected[index])
            << "operation " << index << ", stream " << stream.handle;
      }
    }
  }

 private:
  void create_stream(ReferenceStream& stream) {
    stream.kind = generator_() % 2 == 0 ? ReferenceStream::kBlocking : ReferenceStream::kNonBlocking;
    stream.predecessors.reset();
    model_.create_stream(stream.handle, kContexts[stream.context], stream.kind == ReferenceStream::kBlocking);
  }

  void synchronize_context(size_t context) {
    for (const auto* list : {&streams_, &retired_streams_}) {
      for (const ReferenceStream& stream : *list) {
        if (stream.context == context) completed_ |= stream.predecessors;
      }
    }
    model_.complete_context(kContexts[context]);
  }

  // The legacy stream and the blocking streams of one context wait for each other.
  [[nodiscard]] OperationSet get_predecessors(const ReferenceStream& stream) const {
    OperationSet predecessors = stream.predecessors;
    for (const auto* list : {&streams_, &retired_streams_}) {
      for (const ReferenceStream& other : *list) {
        if (other.context == stream.context && other.kind + stream.kind == ReferenceStream::kBlocking)
          predecessors |= other.predecessors;
      }
    }
    return predecessors;
  }

  OperationSet& enter(ReferenceStream& stream) { return stream.predecessors = get_predecessors(stream); }

  std::mt19937 generator_;
  OrderingModel model_;
  std::vector<ReferenceStream> streams_;
  std::vector<ReferenceStream> retired_streams_;
  std::array<OperationSet, kEventCount> events_;
  std::vector<Timestamp> operations_;
  OperationSet completed_;
};

TEST(OrderingModel, MatchesTransitiveClosureOnRandomPrograms) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram program(seed);
    for (size_t step = 1; step <= kStepCount; ++step) {
      program.run_step();
      // A query updates the model's cached clocks, so most steps run without one.
      if (step % 25 != 0) continue;
      ASSERT_NO_FATAL_FAILURE(program.compare_with_reference());
    }
  }
}

TEST(OrderingModel, KeepsEventUntilLastRelease) {
  OrderingModel model;
  model.create_event(8);
  model.retain_event(8);
  model.release_event(8);
  EXPECT_TRUE(model.has_event(8));
  model.release_event(8);
  EXPECT_FALSE(model.has_event(8));
}

}  // namespace
}  // namespace whofreed::gpu
