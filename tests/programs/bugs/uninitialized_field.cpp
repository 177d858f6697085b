// expect: uninitialized-use
// modes: no-guards run exact
// signal: SIGSEGV
#include <cstdio>

struct Input {
  long refcount;
};

struct Reader {
  long position;
  long length;
  Input* input;
};

[[gnu::noinline]] static void close_reader(Reader* reader) {
  if (reader->input != nullptr) --reader->input->refcount;  // used
}

int main() {
  // glibc would return new memory zeroed.
  auto* volatile previous_reader = new Reader{};
  delete previous_reader;
  auto* volatile reader = new Reader;  // allocated
  reader->position = 0;
#ifdef FIXED
  reader->input = nullptr;
#endif
  close_reader(reader);
  std::puts("closed");
}
