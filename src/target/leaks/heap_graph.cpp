#include "target/leaks/heap_graph.h"

#include <algorithm>

#include "runtimes/cpython/objects.h"
#include "target/leaks/object_recognizer.h"
#include "target/leaks/pointer_decoder.h"
#include "target/leaks/root_ranges.h"

namespace whofreed::target {
namespace {

constexpr size_t to_word_count(uint64_t bytes) { return (bytes + arch::kWordSize - 1) / arch::kWordSize; }

class GraphBuilder {
 public:
  GraphBuilder(const Process& process, const SlotIndex& index)
      : memory_(process.get_heap().get_memory()),
        index_(index),
        page_map_(process.get_id()),
        decoder_(process.get_heap()),
        recognizer_(process.get_heap()),
        graph_(index.get_node_count()) {}

  void add_root_range(protocol::Range range) {
    for_each_chunk(range, [&](uint64_t /*address*/, std::span<uint64_t> words) { add_root_words(words); });
  }

  void add_registers(const arch::Registers& registers) {
    const std::span<uint64_t> words = allocate_words(registers.values.size());
    std::ranges::copy(registers.values, words.begin());
    add_root_words(words);
  }

  HeapGraph add_blocks() && {
    for (const auto& [span, first_node] : index_.get_spans()) add_span(span, first_node);
    for (NodeId node = index_.get_first_page_node(); node < index_.get_node_count(); ++node)
      add_page_block(node, *index_.find_page_record(node));
    return std::move(graph_);
  }

 private:
  // The result is valid until the next call.
  std::span<uint64_t> allocate_words(size_t word_count) {
    buffer_.resize(std::max(buffer_.size(), word_count + (2 * PointerDecoder::kPaddingWords)));
    return std::span(buffer_).subspan(PointerDecoder::kPaddingWords, word_count);
  }

  // Returns the words of `range` up to its first unreadable page.
  std::span<uint64_t> read_words(protocol::Range range) {
    const std::span<uint64_t> words = allocate_words(to_word_count(range.size));
    return words.first(memory_.copy_bytes(range.start, std::as_writable_bytes(words)) / arch::kWordSize);
  }

  template <class Visit>
  void for_each_chunk(protocol::Range range, Visit visit) {
    constexpr uint64_t kChunkBytes = 256 * protocol::kKiB;
    const std::vector<protocol::Range> parts =
        range.size <= kChunkBytes ? std::vector{range} : page_map_.find_populated_ranges(range);
    for (const protocol::Range& part : parts) {
      for (uint64_t address = part.start; address < part.end();) {
        const std::span<uint64_t> words = read_words({address, std::min(kChunkBytes, part.end() - address)});
        visit(address, words);
        // A guard page in a mapping is unreadable.
        address = words.empty() ? (address | (arch::kPageSize - 1)) + 1 : address + words.size_bytes();
      }
    }
  }

  [[gnu::flatten]] void add_root_words(std::span<const uint64_t> words) {
    decoder_.for_each_address(words, [&](uint64_t address) {
      if (const NodeId node = index_.find_node(address); node != kNoNode) graph_.root_targets.push_back(node);
    });
  }

  // A pointer into its own block is not a referrer, unless it is a reference to `object_address`.
  [[gnu::flatten]] void add_edges(NodeId source, std::span<const uint64_t> words, uint64_t object_address) {
    HeapGraph::Edges& edges = graph_.edges[source];
    decoder_.for_each_address(words, [&](uint64_t address) {
      const NodeId node = index_.find_node(address);
      if (node == kNoNode || (node == source && address != object_address)) return;
      if (edges.second == kNoNode) {
        (edges.first == kNoNode ? edges.first : edges.second) = node;
      } else {
        add_overflow_edge(edges, node);
      }
    });
  }

  // Blocks are added one after another, so the list of `edges` is the last one.
  [[gnu::noinline]] void add_overflow_edge(HeapGraph::Edges& edges, NodeId target) {
    std::deque<NodeId>& targets = graph_.overflow_targets;
    if (edges.first != HeapGraph::Edges::kOverflow) {
      const NodeId list_index = to_node_id(targets.size());
      for (const NodeId node : {edges.first, edges.second, kNoNode}) targets.push_back(node);
      edges = {HeapGraph::Edges::kOverflow, list_index};
    }
    targets.back() = target;
    targets.push_back(kNoNode);
  }

  // A block that an allocator call is still working on is a root: realloc may not have copied its pointers
  // yet.
  void add_node(NodeId node, const protocol::AllocationMetadata& metadata, bool is_changing) {
    graph_.states[node] = NodeState::kUnvisited;
    graph_.edges[node] = {kNoNode, kNoNode};
    if (is_changing || (metadata.context & protocol::context::kReleaseDeferred) != 0)
      graph_.root_targets.push_back(node);
  }

  // `words` are the contents at `address`, where the block of `node` starts.
  void add_block(NodeId node, const protocol::AllocationMetadata& metadata, uint64_t address,
                 std::span<uint64_t> words) {
    uint64_t object_address = 0;
    if (const auto header = recognizer_.has_interpreter()
                                ? recognizer_.find_header(metadata.allocation_site, words)
                                : std::nullopt) {
      std::ranges::fill(header->collector_links, 0);
      object_address = address + (header->word_index * arch::kWordSize);
      if (header->refcount >= cpython::kPinnedRefcount / 2) {
        graph_.root_targets.push_back(node);
      } else {
        graph_.refcounts[node] = header->refcount;
        graph_.has_objects = true;
      }
    }
    add_edges(node, words, object_address);
  }

  [[gnu::flatten]] void add_span(const protocol::Span& span, NodeId first_node) {
    namespace slot_state = protocol::slot_state;
    const auto is_in_use = [](uint8_t state) {
      return state == slot_state::kLive || state == slot_state::kBusy;
    };
    const auto states = memory_.read_array<uint8_t>(span.states_address, span.slot_count);
    std::span<uint64_t> contents;
    if (std::ranges::any_of(states, is_in_use)) {
      contents = read_words({span.start, uint64_t{span.slot_count} * span.slot_size});
      metadata_.resize(span.slot_count);
      memory_.copy_bytes(span.metadata_address, std::as_writable_bytes(std::span(metadata_)));
    }
    const size_t slot_words = span.slot_size / arch::kWordSize;
    for (uint32_t slot = 0; slot < span.slot_count; ++slot) {
      const NodeId node = first_node + slot;
      if (!is_in_use(states[slot]) || (slot + 1) * slot_words > contents.size()) continue;
      const protocol::AllocationMetadata& metadata = metadata_[slot];
      add_node(node, metadata, states[slot] == slot_state::kBusy);
      graph_.sizes[node] = metadata.requested_size;
      add_block(
          node, metadata, span.start + (uint64_t{slot} * span.slot_size),
          contents.subspan(slot * slot_words, std::min(to_word_count(metadata.requested_size), slot_words)));
    }
  }

  void add_page_block(NodeId node, const protocol::PageRecord& record) {
    if (record.state != protocol::PageState::kLive && record.state != protocol::PageState::kLocked) return;
    add_node(node, record.metadata, record.state == protocol::PageState::kLocked);
    for_each_chunk({record.start, record.size}, [&](uint64_t address, std::span<uint64_t> words) {
      address == record.start ? add_block(node, record.metadata, address, words) : add_edges(node, words, 0);
    });
  }

  const Memory& memory_;
  const SlotIndex& index_;
  PageMap page_map_;
  PointerDecoder decoder_;
  ObjectRecognizer recognizer_;
  std::vector<uint64_t> buffer_;
  std::vector<protocol::AllocationMetadata> metadata_;
  HeapGraph graph_;
};

}  // namespace

HeapGraph build_heap_graph(Process& process, const SlotIndex& index, std::span<const ThreadSample> threads) {
  GraphBuilder builder(process, index);
  for (const ThreadSample& thread : threads) builder.add_registers(thread.registers);
  for (const protocol::Range& range : find_root_ranges(process, threads)) builder.add_root_range(range);
  return std::move(builder).add_blocks();
}

}  // namespace whofreed::target
