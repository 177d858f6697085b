// Allocates, launches and frees as often as the first argument says, without any synchronization, so that
// the log wraps around. The last launch has a freed argument.
#include "cuda_setup.h"

int main(int argument_count, char** arguments) {
  DevicePointer block;
  set_up_cuda();
  for (long index = atol(arguments[1]); index > 0; --index) {
    CHECK(cuMemAllocAsync(&block, kBlockSize, main_stream));  // allocated
    LAUNCH(main_stream, block);
    CHECK(cuMemFreeAsync(block, main_stream));  // freed
  }
  LAUNCH(main_stream, block);  // used
  CHECK(cuCtxSynchronize());
}
