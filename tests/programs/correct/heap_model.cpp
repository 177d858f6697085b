// A seeded property test of the heap. Threads pass blocks to each other through a shared table, and
// every block must be aligned, keep its contents through realloc and overlap no other.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace {

struct Cell {
  std::mutex lock;
  unsigned char* block = nullptr;
  size_t size = 0;
  unsigned char fill_byte = 0;
};

std::array<Cell, 2000> cells;

void require(bool condition, const char* message) {
  if (condition) return;
  std::puts(message);
  std::fflush(stdout);
  std::_Exit(1);
}

bool is_filled_with(const unsigned char* block, size_t size, unsigned char fill_byte) {
  return size == 0 || (block[0] == fill_byte && std::memcmp(block, block + 1, size - 1) == 0);
}

// The size distribution shifts with `step`, so that spans move from one size class to another.
size_t pick_size(std::mt19937& random, int step) {
  const unsigned bits = random() % 400 == 0 ? 22 : 4 + (step / 4000) + (random() % 6);
  return 1 + (random() % (size_t{1} << bits));
}

void reallocate_cell(Cell& cell, std::mt19937& random, size_t size) {
  require(is_filled_with(cell.block, cell.size, cell.fill_byte), "a block was overwritten");
  size_t alignment = 16;
  const unsigned operation = random() % 4;
  if (operation != 0) std::free(cell.block);
  if (operation == 0) {
    cell.block = static_cast<unsigned char*>(std::realloc(cell.block, size));
    require(is_filled_with(cell.block, std::min(size, cell.size), cell.fill_byte),
            "realloc lost the contents");
  } else if (operation == 1) {
    cell.block = static_cast<unsigned char*>(std::calloc(1, size));
    require(is_filled_with(cell.block, size, 0), "calloc returned nonzero memory");
  } else {
    alignment <<= operation == 2 ? 0 : random() % 11;
    cell.block = static_cast<unsigned char*>(memalign(alignment, size));
  }
  require(reinterpret_cast<uintptr_t>(cell.block) % alignment == 0, "a block is misaligned");
  require(malloc_usable_size(cell.block) >= size, "a block is too small");
  cell.size = size;
  cell.fill_byte = random();
  std::memset(cell.block, cell.fill_byte, size);
}

}  // namespace

int main() {
  std::vector<std::jthread> threads;
  for (const unsigned seed : {1, 2, 3}) {
    threads.emplace_back([seed] {
      std::mt19937 random(seed);
      for (int step = 0; step < 32'000; ++step) {
        Cell& cell = cells.at(random() % cells.size());
        const std::scoped_lock guard(cell.lock);
        reallocate_cell(cell, random, pick_size(random, step));
      }
    });
  }
}
