// expect: use-after-free
// modes: no-guards run exact
// A pool annotated through whofreed.h, and a chunk that is used after the pool's reset.
#include <stdio.h>

#include "../../../include/whofreed.h"

static struct whofreed_pool pool;
static const char* storage[16];
static int chunk_count;

__attribute__((noinline)) static const char** allocate_chunk(void) {
  return whofreed_watching() ? whofreed_pool_alloc(&pool, sizeof *storage) : &storage[chunk_count++];
}

int main(void) {
  const char** unused_chunk = allocate_chunk();
  const char** volatile name = allocate_chunk();  // allocated
  *name = "kept";
  allocate_chunk();
  if (whofreed_watching()) whofreed_pool_free(&pool, unused_chunk);
#ifndef FIXED
  if (whofreed_watching()) whofreed_pool_reset(&pool);  // freed
#endif
  puts(*name);  // used
#ifdef FIXED
  if (whofreed_watching()) whofreed_pool_reset(&pool);
#endif
}
