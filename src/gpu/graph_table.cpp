#include "gpu/graph_table.h"

namespace whofreed::gpu {

void GraphTable::end_capture(uint64_t stream, uint64_t graph) {
  const auto found = capturing_streams_.find(stream);
  if (found == capturing_streams_.end()) return;
  const std::shared_ptr<Graph> capture = found->second;
  const auto is_in_capture = [&](const auto& entry) { return entry.second == capture; };
  std::erase_if(capturing_streams_, is_in_capture);
  std::erase_if(captured_events_, is_in_capture);
  if (graph != 0) graphs_[graph] = std::move(*capture);
}

Graph* GraphTable::find_destination(const protocol::GpuRecord& record) {
  if (record.stream == 0) return record.graph == 0 ? nullptr : &graphs_[record.graph];
  const auto found = capturing_streams_.find(record.stream);
  return found == capturing_streams_.end() ? nullptr : found->second.get();
}

bool GraphTable::capture_event_record(uint64_t event, uint64_t stream) {
  const auto found = capturing_streams_.find(stream);
  if (found == capturing_streams_.end()) {
    captured_events_.erase(event);
    return false;
  }
  captured_events_[event] = found->second;
  return true;
}

bool GraphTable::capture_event_wait(uint64_t stream, uint64_t event) {
  if (const auto found = captured_events_.find(event); found != captured_events_.end())
    capturing_streams_.try_emplace(stream, found->second);
  return capturing_streams_.contains(stream);
}

Graph* GraphTable::find(uint64_t graph) {
  const auto found = graphs_.find(graph);
  return found == graphs_.end() ? nullptr : &found->second;
}

void GraphTable::copy(uint64_t destination, uint64_t source) {
  const Graph* graph = find(source);
  graphs_[destination] = graph == nullptr ? Graph{} : *graph;
}

void GraphTable::invalidate(uint64_t graph) {
  for (auto& [handle, entry] : graphs_) {
    if (graph == 0 || handle == graph) entry.operations.clear();
  }
}

}  // namespace whofreed::gpu
