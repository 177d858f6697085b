// Implements the pool functions of whofreed.h. Each chunk is a heap block that ends with its ChunkLinks.
#include "agent/base/lock.h"
#include "agent/base/pages.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/heap/heap.h"

#define WHOFREED_POOL_FUNCTION __attribute__((visibility("default")))
#include "../include/whofreed.h"

namespace whofreed::agent::hooks {

using arch::get_caller;
using protocol::InterceptedFunction;

namespace {

struct ChunkLinks {
  void* next;
  void** previous_link;  // the pointer that points to this chunk
};

ChunkLinks& get_links(void* chunk) {
  const size_t offset = (heap::get_usable_size(chunk) & ~(kWordSize - 1)) - sizeof(ChunkLinks);
  return *reinterpret_cast<ChunkLinks*>(static_cast<char*>(chunk) + offset);
}

void unlink_chunk(void* chunk) {
  const ChunkLinks links = get_links(chunk);
  *links.previous_link = links.next;
  if (links.next != nullptr) get_links(links.next).previous_link = links.previous_link;
}

}  // namespace

WHOFREED_HOOK void* whofreed_pool_alloc(whofreed_pool* pool, size_t size) {
  if (size > SIZE_MAX / 2) return nullptr;
  void* chunk = heap::allocate(round_up(size, kWordSize) + sizeof(ChunkLinks), get_caller(),
                               InterceptedFunction::kPoolAlloc);
  if (chunk == nullptr) return nullptr;
  const Lock lock(LockId::kPools);
  get_links(chunk) = {pool->chunks, &pool->chunks};
  if (pool->chunks != nullptr) get_links(pool->chunks).previous_link = &get_links(chunk).next;
  pool->chunks = chunk;
  return chunk;
}

WHOFREED_HOOK void whofreed_pool_free(whofreed_pool* /*pool*/, void* chunk) {
  if (chunk != nullptr) {
    const Lock lock(LockId::kPools);
    // heap::deallocate reports a `chunk` that is not a live block.
    if (heap::is_live_block_start(chunk)) unlink_chunk(chunk);
  }
  heap::deallocate(chunk, get_caller(), InterceptedFunction::kPoolFree);
}

WHOFREED_HOOK void whofreed_pool_reset(whofreed_pool* pool) {
  const Lock lock(LockId::kPools);
  while (void* chunk = pool->chunks) {
    unlink_chunk(chunk);
    heap::deallocate(chunk, get_caller(), InterceptedFunction::kPoolFree);
  }
}

}  // namespace whofreed::agent::hooks
