// expect: use-after-free
// modes: no-guards run exact
// One use of a freed object accesses several freed blocks.
#include <cstdio>
#include <string>
#include <vector>

struct Document {
  std::vector<std::string> lines{3, std::string(40, 'x')};
};

int main() {
  auto* volatile document = new Document;  // allocated
#ifndef FIXED
  delete document;  // freed
#endif
  std::printf("%d\n", document->lines[2][30] != 0);  // used
#ifdef FIXED
  delete document;
#endif
}
