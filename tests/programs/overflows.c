// Usage: overflows SCENARIO SIZE. Accesses memory outside a block of SIZE bytes.
#include <emmintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char* scenario;
static volatile __m128i vector_sink;

static int is_scenario(const char* name) { return strcmp(scenario, name) == 0; }

[[gnu::noinline]] static char* allocate_buffer(size_t size) {
  char* volatile block = malloc(size);  // allocated
  return block;
}

[[gnu::noinline]] static void store_byte(volatile char* block, long index) {
  block[index] = 0;  // used
}

[[gnu::noinline]] static int load_byte(const volatile char* block, long index) { return block[index]; }

static void overflow_mapping(size_t size) {
  char* mapping = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(mapping + size, size);
  for (size_t i = 0; i < size + 16; ++i) ((volatile char*)mapping)[i] = 'x';
}

int main(int argc, char** argv) {
  scenario = argv[1];
  const long size = strtol(argv[2], NULL, 10);
  if (is_scenario("mapping")) overflow_mapping(size);
  // Sampling guards a site's first blocks and few later ones.
  char* volatile blocks[12];
  for (volatile int i = 0; i < 12; ++i) blocks[i] = memset(allocate_buffer(size), 1, size);
  char* volatile block = blocks[9];
  if (is_scenario("freed-neighbor")) {
    free(blocks[10]);
    for (long i = 0; i < blocks[10] - block + 8; ++i) store_byte(block, i);
    blocks[10] = NULL;
  } else if (is_scenario("live-neighbors")) {
    for (long i = 0; i < blocks[11] - block + 8; ++i) store_byte(block, i);
    free(blocks[10]);
  } else if (is_scenario("through-freed-neighbor")) {
    // The next allocation verifies a freed block that has a pointer to tag.
    ((char* volatile*)blocks[10])[2] = block;
    free(blocks[10]);
    for (long i = 0; i < blocks[11] - block + 8; ++i) store_byte(block, i);
    blocks[10] = allocate_buffer(size);
    write(1, "continued", 9);
  } else if (is_scenario("locked")) {
    mlock(block, size);
    store_byte(block, size);
  } else if (is_scenario("arithmetic")) {
    *(volatile double*)(block + size) *= 3;
  } else if (is_scenario("underflow")) {
    store_byte(block, -1);
  } else if (is_scenario("read")) {
    load_byte(block, size);
  } else if (is_scenario("under-read")) {
    load_byte(block, -1);
  } else if (is_scenario("copy")) {
    fwrite(memcpy(malloc(2 * size), block, size + 48), 1, 0, stdout);
  } else if (is_scenario("system-call")) {
    int descriptors[2];
    if (pipe(descriptors) != 0 || write(descriptors[1], "1234", 4) != 4) return 2;
    printf("%zd\n", read(descriptors[0], block + size - 2, 100));
  } else if (is_scenario("vector-read")) {
    vector_sink = _mm_loadu_si128((const __m128i*)(block + size - 4));
  } else {
    store_byte(block, size);
  }
  if (is_scenario("crash")) store_byte(NULL, 0);
  if (is_scenario("realloc")) blocks[9] = realloc(block, size + 1);
  for (int i = 0; i < 12 && !is_scenario("exit"); ++i) free(blocks[i]);
  puts("done");
}
