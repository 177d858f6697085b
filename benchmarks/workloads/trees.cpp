// Almost only allocation, on one thread: syntax trees that are built, formatted and destroyed.
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace {

struct Node {
  std::string name;
  std::vector<std::unique_ptr<Node>> children;
};

// NOLINTNEXTLINE(misc-no-recursion)
std::unique_ptr<Node> build_tree(unsigned& seed, int depth) {
  seed = (seed * 1'664'525) + 1'013'904'223;
  auto node = std::make_unique<Node>();
  node->name = "an identifier of some length " + std::to_string(seed >> 24);
  for (unsigned remaining = depth == 0 ? 0 : 1 + (seed >> 30); remaining > 0; --remaining)
    node->children.push_back(build_tree(seed, depth - 1));
  return node;
}

// NOLINTNEXTLINE(misc-no-recursion)
std::string format_tree(const Node& node) {
  std::string text = node.name + "(";
  for (const auto& child : node.children) text += format_tree(*child);
  return text + ")";
}

}  // namespace

int main() {
  unsigned seed = 1;
  size_t total = 0;
  for (int round = 0; round < 3000; ++round) total += format_tree(*build_tree(seed, 7)).size();
  std::printf("%zu\n", total);  // NOLINT(modernize-use-std-print)
}
