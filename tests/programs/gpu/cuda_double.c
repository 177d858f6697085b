// A test double of libcuda.so.1. It runs no work: it hands out handles and addresses, and reuses the address
// of the latest free. Every kernel has one pointer-sized parameter.
#include <stdlib.h>
#include <string.h>

#include "cuda_driver.h"

static DevicePointer next_address = 0x7000000000;
static DevicePointer freed_address;
static int context_object;

static int create_handle(Handle* handle) {
  *handle = malloc(1);
  return 0;
}

int cuMemAlloc_v2(DevicePointer* address, size_t size) {
  *address = freed_address != 0 ? freed_address : (next_address += 1 << 24);
  freed_address = 0;
  return 0;
}
int cuMemFree_v2(DevicePointer address) {
  freed_address = address;
  return 0;
}
int cuMemAllocAsync(DevicePointer* address, size_t size, Handle stream) {
  return cuMemAlloc_v2(address, size);
}
int cuMemFreeAsync(DevicePointer address, Handle stream) { return cuMemFree_v2(address); }
int cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = *total_bytes = (size_t)1 << 34;
  return 0;
}

int cuCtxGetCurrent(Handle* context) {
  *context = &context_object;
  return 0;
}
int cuDevicePrimaryCtxRetain(Handle* context, int device) { return cuCtxGetCurrent(context); }
int cuModuleLoadData(Handle* module, const void* image) { return create_handle(module); }
int cuStreamCreate(Handle* stream, unsigned flags) { return create_handle(stream); }
int cuEventCreate(Handle* event, unsigned flags) { return create_handle(event); }
int cuStreamEndCapture(Handle stream, Handle* graph) { return create_handle(graph); }
int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, uint64_t flags) {
  return create_handle(executable);
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  *function = strdup(name);
  return 0;
}
#ifndef WITHOUT_PARAMETER_INFO
int cuFuncGetName(const char** name, Handle function) {
  *name = function;
  return 0;
}
int cuFuncGetParamInfo(Handle function, size_t index, size_t* offset, size_t* size) {
  *offset = 0;
  *size = sizeof(DevicePointer);
  return index != 0;
}
#endif

int cuStreamIsCapturing(Handle stream, int* status) { return *status = 0; }
int cuLaunchHostFunc(Handle stream, void (*function)(void*), void* data) {
  function(data);
  return 0;
}

// Like the driver, it returns its own addresses, whatever dlsym would substitute.
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status) {
  *function = strcmp(name, "cuLaunchKernel") == 0 ? (void*)cuLaunchKernel : NULL;
  return 0;
}

int cuInit(unsigned flags) { return 0; }
int cuCtxSetCurrent(Handle context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuMemHostRegister_v2(void* address, size_t size, unsigned flags) { return 0; }
int cuMemHostUnregister(void* address) { return 0; }
int cuMemcpyHtoDAsync_v2(DevicePointer destination, const void* source, size_t size, Handle stream) {
  return 0;
}
int cuMemsetD8Async(DevicePointer address, unsigned char value, size_t count, Handle stream) { return 0; }
int cuStreamSynchronize(Handle stream) { return 0; }
int cuStreamQuery(Handle stream) { return 0; }
int cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) { return 0; }
int cuEventRecord(Handle event, Handle stream) { return 0; }
int cuStreamBeginCapture_v2(Handle stream, int mode) { return 0; }
int cuGraphLaunch(Handle executable, Handle stream) { return 0; }
int cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream,
                   void** parameters, void** extra) {
  return 0;
}
