// A graph is replayed after an allocation that it names has been freed.
// remedy: capture
#include "cuda_setup.h"

int main(void) {
  DevicePointer block, next_block;
  Handle graph, executable;
  set_up_cuda();
  CHECK(cuMemAlloc_v2(&block, kBlockSize));  // allocated
  CHECK(cuStreamBeginCapture_v2(main_stream, 0));
  LAUNCH(main_stream, block);
  CHECK(cuStreamEndCapture(main_stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  CHECK(cuGraphLaunch(executable, main_stream));
#ifndef FIXED
  CHECK(cuMemFree_v2(block));  // freed
#endif
  CHECK(cuMemAlloc_v2(&next_block, kBlockSize));
  CHECK(cuGraphLaunch(executable, main_stream));  // used
  CHECK(cuCtxSynchronize());
}
