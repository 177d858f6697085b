// A context, two streams and a kernel, for programs that run on the real driver and on its test double.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "cuda_driver.h"

enum { kBlockSize = 1 << 20 };

static const char kPtx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry consume_block(.param .u64 address) { ret; }\n";

static Handle kernel, main_stream, side_stream;
static __typeof__(cuLaunchKernel)* launch_kernel;

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(2)))
#define LAUNCH(stream, address) \
  CHECK(launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void*[]){&address}, NULL))

// The launch function comes from cuGetProcAddress, as in the CUDA runtime. The others are linked.
static void set_up_cuda(void) {
  Handle context, module;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, kPtx));
  CHECK(cuModuleGetFunction(&kernel, module, "consume_block"));
  CHECK(cuStreamCreate(&main_stream, kNonBlocking));
  CHECK(cuStreamCreate(&side_stream, kNonBlocking));
  CHECK(cuGetProcAddress_v2("cuLaunchKernel", (void**)&launch_kernel, kCudaVersion, 0, NULL));
}

static void wait_stream(Handle waiter, Handle source, unsigned event_flags) {
  Handle event;
  CHECK(cuEventCreate(&event, event_flags));
  CHECK(cuEventRecord(event, source));
  CHECK(cuStreamWaitEvent(waiter, event, 0));
}
