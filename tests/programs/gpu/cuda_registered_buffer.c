// Registered heap memory is freed under an asynchronous copy. Pageable memory may be: the driver stages it.
// remedy: synchronize
#include "cuda_setup.h"

int main(void) {
  DevicePointer block;
  set_up_cuda();
  CHECK(cuMemAlloc_v2(&block, kBlockSize));
  char* pageable = calloc(1, kBlockSize);
  CHECK(cuMemcpyHtoDAsync_v2(block, pageable, kBlockSize, main_stream));
  free(pageable);

  char* buffer = calloc(1, kBlockSize);  // allocated
  CHECK(cuMemHostRegister_v2(buffer, kBlockSize, 0));
  CHECK(cuMemcpyHtoDAsync_v2(block, buffer, kBlockSize, main_stream));  // used
#ifdef FIXED
  CHECK(cuStreamSynchronize(main_stream));
  CHECK(cuMemHostUnregister(buffer));
  CHECK(cuMemcpyHtoDAsync_v2(block, buffer, kBlockSize, main_stream));
#endif
  free(buffer);  // freed
  CHECK(cuCtxSynchronize());
}
