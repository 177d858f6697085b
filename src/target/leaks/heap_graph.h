// The graph of possible pointers between the live blocks of a stopped process.
//
// It is built in one sequential pass over the target's memory. Following pointers in the target instead would
// take a system call for each block, and a copy of the heap would double the memory in use.
#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "target/leaks/huge_page_array.h"
#include "target/leaks/slot_index.h"
#include "target/process.h"
#include "target/thread_sample.h"

namespace whofreed::target {

enum class NodeState : uint8_t {
  kFree,
  kUnvisited,
  kReachable,
  kLost,
  kGarbage,    // Python's collector will free it
  kTentative,  // visited by the search for the roots of lost cycles
};

// The arrays are indexed by NodeId.
struct HeapGraph {
  // Up to two targets are stored here, so that each node of a list or a tree costs one cache miss. Otherwise
  // `first` is kOverflow, and `second` is the index in `overflow_targets` of a list that ends with kNoNode.
  struct Edges {
    static constexpr NodeId kOverflow = kNoNode - 1;
    NodeId first;
    NodeId second;
  };

  explicit HeapGraph(size_t node_count)
      : states(node_count), edges(node_count), sizes(node_count), refcounts(node_count) {}

  // `source` must not be free. A target may be.
  template <class Visit>
  void for_each_target(NodeId source, Visit visit) const {
    const auto [first, second] = edges[source];
    if (first == Edges::kOverflow) {
      for (auto target = overflow_targets.begin() + second; *target != kNoNode; ++target) visit(*target);
      return;
    }
    if (first != kNoNode) visit(first);
    if (second != kNoNode) visit(second);
  }

  HugePageArray<NodeState> states;
  HugePageArray<Edges> edges;
  HugePageArray<uint16_t> sizes;      // valid only for a block in a span
  HugePageArray<uint32_t> refcounts;  // 0 unless the block is a mortal Python object
  bool has_objects = false;
  std::deque<NodeId> overflow_targets;
  std::deque<NodeId> root_targets;  // one for each pointer outside the heap
};

// The threads of `process` must be stopped, with their registers in `threads`.
HeapGraph build_heap_graph(Process& process, const SlotIndex& index, std::span<const ThreadSample> threads);

}  // namespace whofreed::target
