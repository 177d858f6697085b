// expect: use-after-free
// modes: no-guards run exact
// After recovery the loop must still terminate, and its many reads of freed memory are one finding.
#include <cstdio>
#include <vector>

struct Table {
  const int* first;
  const int* last;
};

__attribute__((noipa)) static long sum_table(const Table* table) {
  long sum = 0;
  for (const int* element = table->first; element != table->last; ++element) sum += *element;  // used
  return sum;
}

int main() {
  const std::vector<int> numbers(1000, 3);
  auto* volatile table = new Table{numbers.data(), numbers.data() + numbers.size()};  // allocated
#ifndef FIXED
  delete table;  // freed
#endif
  std::printf("%ld\n", sum_table(table));
#ifdef FIXED
  delete table;
#endif
}
