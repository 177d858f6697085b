// Reads up to 64 bytes past the end of blocks whose neighbors are freed.
#include <emmintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile __m128i sink;

int main(void) {
  size_t total = 0;
  for (size_t size = 1; size < 70000; size += size < 8300 ? 1 : 509) {
    char* volatile text = malloc(size);
    char* volatile neighbor = malloc(size);
    free(neighbor);
    memset(text, 'a', size - 1);
    text[size - 1] = 0;
    total += strlen(text);
    for (size_t offset = 0; offset < 64; offset += 16)
      sink = _mm_loadu_si128((const __m128i*)(text + size - 1 + offset));
    free(text);
  }
  printf("%zu\n", total);
}
