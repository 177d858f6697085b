// The part of the CUDA driver API that the client and the test double share. Handles are opaque pointers.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void* Handle;
typedef uint64_t DevicePointer;

enum { kNonBlocking = 1, kInterprocessEvent = 6, kPerThreadDefaultStream = 2, kCudaVersion = 12040 };

int cuInit(unsigned flags);
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status);
int cuDevicePrimaryCtxRetain(Handle* context, int device);
int cuCtxSetCurrent(Handle context);
int cuCtxSynchronize(void);
int cuModuleLoadData(Handle* module, const void* image);
int cuModuleGetFunction(Handle* function, Handle module, const char* name);
int cuMemAlloc_v2(DevicePointer* address, size_t size);
int cuMemFree_v2(DevicePointer address);
int cuMemAllocAsync(DevicePointer* address, size_t size, Handle stream);
int cuMemFreeAsync(DevicePointer address, Handle stream);
int cuMemHostRegister_v2(void* address, size_t size, unsigned flags);
int cuMemHostUnregister(void* address);
int cuMemcpyHtoDAsync_v2(DevicePointer destination, const void* source, size_t size, Handle stream);
int cuMemsetD8Async(DevicePointer address, unsigned char value, size_t count, Handle stream);
int cuStreamCreate(Handle* stream, unsigned flags);
int cuStreamSynchronize(Handle stream);
int cuStreamQuery(Handle stream);
int cuStreamWaitEvent(Handle stream, Handle event, unsigned flags);
int cuEventCreate(Handle* event, unsigned flags);
int cuEventRecord(Handle event, Handle stream);
int cuLaunchHostFunc(Handle stream, void (*function)(void*), void* data);
int cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream,
                   void** parameters, void** extra);
int cuStreamBeginCapture_v2(Handle stream, int mode);
int cuStreamEndCapture(Handle stream, Handle* graph);
int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, uint64_t flags);
int cuGraphLaunch(Handle executable, Handle stream);
