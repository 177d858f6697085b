// Must run under whofreed. Allocates at the end of random call paths, reads the stack that the agent
// recorded, and compares it with glibc's backtrace().
#include <execinfo.h>
#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <vector>

#include "agent/random_call_path.h"
#include "os/descriptor.h"
#include "target/mappings.h"
#include "target/recorded_stacks.h"

namespace {

using namespace whofreed;

constexpr int kSampleCount = 20'000;

void* block = nullptr;
std::array<void*, 128> expected_frames;
int expected_frame_count = 0;

[[gnu::noinline]] void allocate_and_capture_backtrace() {
  expected_frame_count = backtrace(expected_frames.data(), expected_frames.size());
  block = std::malloc(16);
  random_call_path::path.sink = 0;
}

// The agent truncates stacks to kTruncatedDepth frames once that prefix has occurred 100 times in total.
size_t compute_expected_depth() {
  constexpr int kTruncatedDepth = 12;
  static std::map<std::vector<void*>, int> counts_by_prefix;
  const int occurrence_count = ++counts_by_prefix[std::vector(
      expected_frames.begin(), expected_frames.begin() + std::min(expected_frame_count, kTruncatedDepth))];
  return std::min(expected_frame_count, occurrence_count > 100 ? kTruncatedDepth : 32);
}

bool matches_expected_stack(const target::RawStack& stack) {
  if (stack.native_frames.size() != compute_expected_depth()) return false;
  for (size_t i = 1; i < stack.native_frames.size(); ++i) {
    if (!random_call_path::is_same_frame(expected_frames.at(i), stack.native_frames[i].offset)) return false;
  }
  return true;
}

protocol::AddressMap find_address_map() {
  const Descriptor maps_file(open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
  const target::Mappings mappings = target::Mappings::from_descriptor(maps_file.get());
  for (const target::Mapping& mapping : mappings.get_all()) {
    if (mapping.range.start >= protocol::AddressMap::kMinBase) return {mapping.range.start};
  }
  return {};
}

}  // namespace

int main() {
  const Descriptor memory_file(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  const target::LiveMemory memory(memory_file.get());
  const protocol::AddressMap address_map = find_address_map();
  for (int sample_index = 0; sample_index < kSampleCount; ++sample_index) {
    random_call_path::call_through_random_frames(allocate_and_capture_backtrace);
    const target::HeapReader heap(memory, address_map);
    const auto recorded_block = heap.find_block(reinterpret_cast<uintptr_t>(block));
    if (!recorded_block ||
        !matches_expected_stack(target::read_recorded_stack(heap, recorded_block->allocation_site))) {
      std::cout << "stack " << sample_index << " differs\n";
      return 1;
    }
    std::free(block);
  }
  std::cout << kSampleCount << " stacks match\n";
}
