// Defines its own malloc. With -DPYTHON it instead reports an unsupported CPython version.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef PYTHON
const char* Py_GetVersion(void) { return "3.99.0 (main)"; }
#else
static _Alignas(16) char arena[1 << 20];
static size_t used_bytes;

void* malloc(size_t size) { return arena + (used_bytes += (size + 31) & ~15UL) - ((size + 15) & ~15UL); }
void* calloc(size_t count, size_t element_size) { return malloc(count * element_size); }
void* realloc(void* old_block, size_t size) {
  return old_block == NULL ? malloc(size) : memmove(malloc(size), old_block, size);
}
void free(void* block) { (void)block; }
#endif

int main(void) {
  char* volatile text = strdup("done");
  puts(text);
  free(text);
}
