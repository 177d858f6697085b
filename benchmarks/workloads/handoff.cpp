// Messages that one thread allocates and another frees.
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace {

using Batch = std::vector<std::shared_ptr<std::string>>;
constexpr int kBatchCount = 20'000;

std::mutex mutex;
std::condition_variable queue_changed;
std::deque<Batch> queue;  // NOLINT(bugprone-throwing-static-initialization)

void produce_batches() {
  for (int batch_index = 0; batch_index < kBatchCount; ++batch_index) {
    Batch batch;
    for (size_t i = 0; i < 200; ++i) batch.push_back(std::make_shared<std::string>(20 + (i * 7 % 180), 'x'));
    std::unique_lock lock(mutex);
    queue_changed.wait(lock, [] { return queue.size() < 64; });
    queue.push_back(std::move(batch));
    queue_changed.notify_all();
  }
}

Batch pop_batch() {
  std::unique_lock lock(mutex);
  queue_changed.wait(lock, [] { return !queue.empty(); });
  Batch batch = std::move(queue.front());
  queue.pop_front();
  queue_changed.notify_all();
  return batch;
}

}  // namespace

int main() {
  const auto producer = std::async(std::launch::async, produce_batches);
  size_t total = 0;
  for (int batch_index = 0; batch_index < kBatchCount; ++batch_index) {
    for (const auto& message : pop_batch()) total += message->size();
  }
  producer.wait();
  std::printf("%zu\n", total);  // NOLINT(modernize-use-std-print)
}
