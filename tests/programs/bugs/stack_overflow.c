// expect: crash
// modes: run
// signal: SIGSEGV
#ifdef FIXED
#define DEPTH 100
#else
#define DEPTH 1000000000
#endif

__attribute__((noinline)) static int recurse(int depth) {
  volatile char frame[200];
  frame[0] = 0;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[0];  // used
}

int main(void) { return recurse(DEPTH); }
