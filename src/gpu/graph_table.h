// Stream captures in progress, and the blocks that each graph's work names.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "gpu/block.h"

namespace whofreed::gpu {

struct Graph {
  // The first operation that names each block. Holding the block tells it from a later one at its address.
  std::map<std::shared_ptr<Block>, protocol::GpuRecord> operations;
  bool has_unmodeled_ordering = false;  // such as a host function or an external event
};

// Graphs and their executable instances share one handle space.
class GraphTable {
 public:
  void begin_capture(uint64_t stream) { capturing_streams_[stream] = std::make_shared<Graph>(); }
  // `graph` is 0 if the capture failed.
  void end_capture(uint64_t stream, uint64_t graph);
  [[nodiscard]] bool is_capturing() const { return !capturing_streams_.empty(); }
  // Returns the graph that `record` adds to, or null if its work runs.
  Graph* find_destination(const protocol::GpuRecord& record);

  // These return whether the call belongs to a capture. A wait on a captured event joins its capture.
  bool capture_event_record(uint64_t event, uint64_t stream);
  bool capture_event_wait(uint64_t stream, uint64_t event);

  // Returns null for a graph that names no block.
  Graph* find(uint64_t graph);
  void copy(uint64_t destination, uint64_t source);
  void destroy(uint64_t graph) { graphs_.erase(graph); }
  // Forgets the operations of `graph`. If it is 0, does so for every graph.
  void invalidate(uint64_t graph);

 private:
  std::unordered_map<uint64_t, std::shared_ptr<Graph>> capturing_streams_;
  std::unordered_map<uint64_t, std::shared_ptr<Graph>> captured_events_;
  std::unordered_map<uint64_t, Graph> graphs_;
};

}  // namespace whofreed::gpu
