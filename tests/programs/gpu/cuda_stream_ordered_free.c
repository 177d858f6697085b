// A stream-ordered free does not wait for the other stream. The first argument names how the fixed variant
// orders the streams.
// remedy: cudaStreamWaitEvent
#include <string.h>

#include "cuda_setup.h"

static void set_flag(void* flag) { __atomic_store_n((int*)flag, 1, __ATOMIC_RELEASE); }

static void order_streams(const char* method) {
  static int is_done;
  if (strcmp(method, "event") == 0) wait_stream(main_stream, side_stream, 0);
  if (strcmp(method, "interprocess-event") == 0) wait_stream(main_stream, side_stream, kInterprocessEvent);
  if (strcmp(method, "stream") == 0) CHECK(cuStreamSynchronize(side_stream));
  if (strcmp(method, "context") == 0) CHECK(cuCtxSynchronize());
  while (strcmp(method, "query") == 0 && cuStreamQuery(side_stream) != 0) continue;
  if (strcmp(method, "callback") != 0) return;
  CHECK(cuLaunchHostFunc(side_stream, set_flag, &is_done));
  while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) continue;
}

int main(int argument_count, char** arguments) {
  DevicePointer block, next_block;
  set_up_cuda();
  CHECK(cuMemAllocAsync(&block, kBlockSize, main_stream));  // allocated
  wait_stream(side_stream, main_stream, 0);
  LAUNCH(side_stream, block);  // used
#ifdef FIXED
  order_streams(argument_count > 1 ? arguments[1] : "event");
#endif
  CHECK(cuMemFreeAsync(block, main_stream));                     // freed
  CHECK(cuMemAllocAsync(&next_block, kBlockSize, main_stream));  // reused
  CHECK(cuMemsetD8Async(next_block, 0, kBlockSize, main_stream));
  CHECK(cuCtxSynchronize());
}
