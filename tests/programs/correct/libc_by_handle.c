// Mixes malloc with the one that dlsym finds in libc itself, as ctypes and RTLD_DEEPBIND do.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

extern void* __libc_malloc(size_t);

int main(void) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  void (*libc_free)(void*) = (void (*)(void*))dlsym(libc, "free");
  void* (*libc_malloc)(size_t) = (void* (*)(size_t))dlsym(libc, "malloc");
  libc_free(malloc(100));
  free(libc_malloc(100));
  free(realloc(__libc_malloc(100), 1000));
  puts("done");
}
