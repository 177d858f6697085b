#include "target/leaks/leak_scan.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "target/leaks/heap_graph.h"

namespace whofreed::target {
namespace {

class LossClassifier {
 public:
  LossClassifier(Process& process, std::span<const ThreadSample> threads)
      : index_(process.get_heap()),
        graph_(build_heap_graph(process, index_, threads)),
        referrer_counts_(index_.get_node_count()) {}

  // Each step sees only the blocks that the earlier steps left unvisited.
  std::vector<SiteLoss> classify_blocks() && {
    for (const NodeId root : graph_.root_targets) mark_unvisited(root, NodeState::kReachable);
    count_referrers();
    add_direct_losses();
    // The remaining objects' references are all explained by their referrers: they are uncollected cycles.
    for (const NodeId node : get_node_ids()) {
      if (graph_.has_objects && graph_.refcounts[node] != 0) mark_unvisited(node, NodeState::kGarbage);
    }
    add_lost_cycles();
    return losses_by_stack_ | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
  }

 private:
  struct MarkedTotals {
    uint64_t block_count = 0;
    uint64_t bytes = 0;
  };

  [[nodiscard]] std::ranges::iota_view<NodeId, NodeId> get_node_ids() const {
    return std::views::iota(NodeId{0}, static_cast<NodeId>(index_.get_node_count()));
  }

  [[nodiscard]] uint64_t get_block_size(NodeId node) const {
    const protocol::PageRecord* record = index_.find_page_record(node);
    return record != nullptr ? record->size : uint64_t{graph_.sizes[node]};
  }

  [[nodiscard]] bool has_excess_references(NodeId node) const {
    return graph_.has_objects && graph_.refcounts[node] > referrer_counts_[node];
  }

  // Gives `new_state` to `start` and to the unvisited nodes that it reaches. Returns false if `start` had
  // already been visited.
  bool mark_unvisited(NodeId start, NodeState new_state) {
    if (graph_.states[start] != NodeState::kUnvisited) return false;
    graph_.states[start] = new_state;
    mark_descendants(start, NodeState::kUnvisited, new_state);
    return true;
  }

  // Prefetches the edges of a later node of `frontier_`, and the states of the targets of a nearer one.
  void prefetch_frontier(size_t index) const {
    constexpr size_t kDistance = 12;
    if (index + (2 * kDistance) >= frontier_.size()) return;
    __builtin_prefetch(&graph_.edges[frontier_[index + (2 * kDistance)]]);
    const auto [first, second] = graph_.edges[frontier_[index + kDistance]];
    if (first >= HeapGraph::Edges::kOverflow) return;
    __builtin_prefetch(&graph_.states[first]);
    __builtin_prefetch(&graph_.states[second == kNoNode ? first : second]);
  }

  // The search is breadth-first, so that the cache misses of several nodes overlap.
  [[gnu::flatten]] MarkedTotals mark_descendants(NodeId start, NodeState old_state, NodeState new_state) {
    MarkedTotals totals;
    for (frontier_.assign(1, start); !frontier_.empty(); frontier_.swap(next_frontier_)) {
      next_frontier_.clear();
      for (size_t i = 0; i < frontier_.size(); ++i) {
        prefetch_frontier(i);
        graph_.for_each_target(frontier_[i], [&](NodeId node) {
          if (graph_.states[node] != old_state) return;
          graph_.states[node] = new_state;
          ++totals.block_count;
          if (new_state == NodeState::kLost) totals.bytes += get_block_size(node);
          next_frontier_.push_back(node);
        });
      }
    }
    return totals;
  }

  // Only unvisited blocks point to an unvisited block, so the other pointers matter only for Python objects.
  [[gnu::flatten]] void count_referrers() {
    const auto add_referrer = [&](NodeId node) { ++referrer_counts_[node]; };
    if (graph_.has_objects) std::ranges::for_each(graph_.root_targets, add_referrer);
    for (const NodeId node : get_node_ids()) {
      if (graph_.states[node] == NodeState::kUnvisited ||
          (graph_.has_objects && graph_.states[node] != NodeState::kFree))
        graph_.for_each_target(node, add_referrer);
    }
  }

  SiteLoss& get_site_loss(protocol::CallSiteInfo allocation_site) {
    return losses_by_stack_.try_emplace(allocation_site.get_stack_key(), allocation_site).first->second;
  }

  void add_root(NodeId root, protocol::CallSiteInfo allocation_site, NodeState old_state) {
    graph_.states[root] = NodeState::kLost;
    const MarkedTotals indirect = mark_descendants(root, old_state, NodeState::kLost);
    get_site_loss(allocation_site).counts += {.root_count = 1,
                                              .root_bytes = get_block_size(root),
                                              .indirect_count = indirect.block_count,
                                              .indirect_bytes = indirect.bytes};
  }

  void add_leaked_object(NodeId node) {
    SiteLoss& loss = get_site_loss(index_.read_allocation_site(node));
    loss.counts +=
        {.object_count = 1, .excess_reference_count = graph_.refcounts[node] - referrer_counts_[node]};
    const protocol::PageRecord* record = index_.find_page_record(node);
    const bool has_watchpoint = record != nullptr && record->has_refcount_watchpoint;
    if (loss.objects.empty() || has_watchpoint)
      loss.objects.push_back(
          {index_.get_block_address(node), graph_.refcounts[node], referrer_counts_[node], has_watchpoint});
  }

  // An object with an excess reference is a root even if another lost block points to it.
  void add_direct_losses() {
    std::vector<NodeId> roots;
    for (const NodeId node : get_node_ids()) {
      if (has_excess_references(node)) add_leaked_object(node);
      if (graph_.states[node] != NodeState::kUnvisited ||
          (referrer_counts_[node] != 0 && !has_excess_references(node)))
        continue;
      graph_.states[node] = NodeState::kLost;
      roots.push_back(node);
    }
    for (const NodeId root : roots) add_root(root, index_.read_allocation_site(root), NodeState::kUnvisited);
  }

  // Any block of a cycle could be its root. The rarest allocation site is preferred, since a structure has
  // one header and many nodes.
  void add_lost_cycles() {
    struct SiteNodes {
      protocol::CallSiteInfo allocation_site;
      std::vector<NodeId> nodes;
    };
    std::unordered_map<uint64_t, SiteNodes> nodes_by_stack;
    for (const NodeId node : get_node_ids()) {
      if (graph_.states[node] != NodeState::kUnvisited) continue;
      const protocol::CallSiteInfo site = index_.read_allocation_site(node);
      nodes_by_stack.try_emplace(site.get_stack_key(), site).first->second.nodes.push_back(node);
    }
    auto sites = nodes_by_stack | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
    std::ranges::sort(sites, {}, [](const SiteNodes& site) {
      return std::pair(site.nodes.size(), site.allocation_site.get_stack_key());
    });
    std::vector<std::pair<NodeId, protocol::CallSiteInfo>> candidates;
    for (const SiteNodes& site : sites) {
      for (const NodeId node : site.nodes) {
        if (mark_unvisited(node, NodeState::kTentative)) candidates.emplace_back(node, site.allocation_site);
      }
    }
    // No candidate reaches a later one. So a candidate is a root unless a later one reaches it.
    for (const auto& [node, allocation_site] : candidates | std::views::reverse) {
      if (graph_.states[node] == NodeState::kTentative)
        add_root(node, allocation_site, NodeState::kTentative);
    }
  }

  SlotIndex index_;
  HeapGraph graph_;
  HugePageArray<uint32_t> referrer_counts_;
  std::vector<NodeId> frontier_;
  std::vector<NodeId> next_frontier_;
  std::unordered_map<uint64_t, SiteLoss> losses_by_stack_;
};

}  // namespace

LossCounts& LossCounts::operator+=(const LossCounts& other) {
  root_count += other.root_count;
  root_bytes += other.root_bytes;
  indirect_count += other.indirect_count;
  indirect_bytes += other.indirect_bytes;
  object_count += other.object_count;
  excess_reference_count += other.excess_reference_count;
  return *this;
}

std::vector<SiteLoss> scan_for_losses(Process& process, std::span<const ThreadSample> threads) {
  return LossClassifier(process, threads).classify_blocks();
}

}  // namespace whofreed::target
