// C++ containers on two threads.
#include <cstdio>
#include <future>
#include <map>
#include <string>
#include <vector>

namespace {

size_t index_words(unsigned seed) {
  size_t total = 0;
  for (int round = 0; round < 60; ++round) {
    std::map<std::string, std::vector<int>> positions;
    for (int i = 0; i < 20'000; ++i) {
      seed = (seed * 1'664'525) + 1'013'904'223;
      positions["a word that is too long to be inline " + std::to_string(seed >> 20)].push_back(i);
    }
    total += positions.size();
  }
  return total;
}

}  // namespace

int main() {
  auto other = std::async(std::launch::async, index_words, 1);
  std::printf("%zu\n", index_words(2) + other.get());  // NOLINT(modernize-use-std-print)
}
