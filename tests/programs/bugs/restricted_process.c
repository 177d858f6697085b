// expect: use-after-free
// modes: run exact
// The process has no free descriptor, has changed its working directory and is not dumpable.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void) {
  int* volatile value = calloc(1, sizeof(int));  // allocated
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 32;
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0 || chdir("/") != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) return 2;
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
#ifndef FIXED
  free(value);  // freed
#endif
  printf("%d\n", *value);  // used
#ifdef FIXED
  free(value);
#endif
}
