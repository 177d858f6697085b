// A kernel receives a freed allocation. The process then exits without running destructors.
// remedy: until
#include <unistd.h>

#include "cuda_setup.h"

int main(void) {
  DevicePointer block;
  set_up_cuda();
  CHECK(cuMemAlloc_v2(&block, kBlockSize));  // allocated
#ifndef FIXED
  CHECK(cuMemFree_v2(block));  // freed
#endif
  LAUNCH(main_stream, block);  // used
  _exit(0);
}
