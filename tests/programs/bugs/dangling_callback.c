// expect: use-after-free
// modes: no-guards exact
// The call goes through memory, so the tagged word never reaches a register.
#include <stdio.h>
#include <stdlib.h>

struct job {
  void (*on_complete)(void);
};

static void print_done(void) { puts("done"); }

int main(void) {
  struct job* volatile job = malloc(sizeof *job);  // allocated
  job->on_complete = print_done;
#ifndef FIXED
  free(job);  // freed
#endif
  job->on_complete();  // used
  puts("after");
#ifdef FIXED
  free(job);
#endif
}
