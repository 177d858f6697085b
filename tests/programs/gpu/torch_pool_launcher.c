// The driver calls of torch_pool_client.cpp.
#include "cuda_setup.h"

void set_up_launcher(DevicePointer* segment, size_t size) {
  set_up_cuda();
  CHECK(cuMemAlloc_v2(segment, size));
}

void launch_with_address(void* address) { LAUNCH(main_stream, address); }
