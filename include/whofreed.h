/* Lets whofreed instrument a library's own memory pool. For C and C++, with no library to link.
 *
 * A pool reuses a freed chunk immediately, so a use after free is indistinguishable from a valid use. When
 * whofreed_watching() is true, whofreed allocates the pool's chunks and checks them like malloc's blocks.
 * Otherwise each call site costs one test of a constant, and the pool's behavior is unchanged.
 *
 *   void *allocate_chunk(struct pool *pool) {
 *     if (whofreed_watching()) return whofreed_pool_alloc(&pool->watched, pool->chunk_size);
 *     ...
 *   }
 *   void free_chunk(struct pool *pool, void *chunk) {
 *     if (whofreed_watching()) { whofreed_pool_free(&pool->watched, chunk); return; }
 *     ...
 *   }
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef WHOFREED_H
#define WHOFREED_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Must be zero-initialized. Thread-safe. */
struct whofreed_pool {
  void* chunks;
};

#ifndef WHOFREED_POOL_FUNCTION
#define WHOFREED_POOL_FUNCTION __attribute__((weak, visibility("default")))
#endif

/* Call the following five functions only if whofreed_watching() is true. */

/* Returns `size` bytes aligned to 16 bytes, or NULL if the allocation fails. */
WHOFREED_POOL_FUNCTION void* whofreed_pool_alloc(struct whofreed_pool* pool, size_t size);

WHOFREED_POOL_FUNCTION void whofreed_pool_free(struct whofreed_pool* pool, void* chunk);

/* Frees every chunk of `pool`. Call it when an arena is reset or a pool is destroyed. */
WHOFREED_POOL_FUNCTION void whofreed_pool_reset(struct whofreed_pool* pool);

/* Labels the current unit of work, such as a test or a request, until the next call. "" clears the label. */
WHOFREED_POOL_FUNCTION void whofreed_label(const char* text);

/* Under --leaks, reports the allocation sites that have leaked repeatedly since the previous call. The other
 * threads are stopped meanwhile. */
WHOFREED_POOL_FUNCTION void whofreed_check_leaks(void);

/* Whether the process runs under whofreed. Constant for the lifetime of the process. */
#define whofreed_watching() __builtin_expect(&whofreed_pool_alloc != NULL, 0)

#ifdef __cplusplus
}
#endif

#endif
