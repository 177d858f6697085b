// expect: crash
// modes: run
// signal: SIGABRT
// The report shows the fault, not the handler's abort.
#include <signal.h>
#include <stdlib.h>

static void on_fault(int signal_number) {
  (void)signal_number;
  abort();
}

static void do_nothing(void) {}

int main(void) {
  signal(SIGSEGV, on_fault);
  void (*volatile callback)(void) = do_nothing;
#ifndef FIXED
  callback = NULL;
#endif
  callback();  // used
  return 0;
}
