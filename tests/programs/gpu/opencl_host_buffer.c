// A host buffer is freed under a non-blocking write. The arguments name the queue's order, the kind of
// buffer, and how the program waits; "none" and "other-event" are bugs.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kSize = 4096 };

static void CL_CALLBACK set_flag(cl_event event, cl_int status, void* flag) {
  __atomic_store_n((int*)flag, 1, __ATOMIC_RELEASE);
}

static void wait_for_write(const char* method, cl_command_queue queue, cl_mem buffer, cl_event write) {
  static int is_done;
  static char result[kSize];
  cl_int status = CL_QUEUED;
  cl_event event;
  if (strcmp(method, "finish") == 0) clFinish(queue);
  if (strcmp(method, "event") == 0) clWaitForEvents(1, &write);
  while (strcmp(method, "query") == 0 && status != CL_COMPLETE)
    clGetEventInfo(write, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  if (strcmp(method, "callback") == 0) {
    clSetEventCallback(write, CL_COMPLETE, set_flag, &is_done);
    clFlush(queue);
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) continue;
  }
  if (strcmp(method, "blocking-read") == 0)
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, kSize, result, 1, &write, NULL);
  if (strcmp(method, "marker") == 0) clEnqueueMarkerWithWaitList(queue, 0, NULL, &event);
  if (strcmp(method, "barrier") == 0) clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL);
  if (strcmp(method, "barrier") == 0 || strcmp(method, "other-event") == 0)
    clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, kSize, result, 0, NULL, &event);
  if (strcmp(method, "barrier") == 0 || strcmp(method, "other-event") == 0 || strcmp(method, "marker") == 0)
    clWaitForEvents(1, &event);
}

int main(int argument_count, char** arguments) {
  cl_platform_id platform;
  cl_device_id device;
  cl_event write;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) return 2;
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  const cl_queue_properties properties[] = {
      CL_QUEUE_PROPERTIES,
      strcmp(arguments[1], "out-of-order") == 0 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, 0};
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, kSize, NULL, NULL);
  // The write of the "none" variant cannot start before the free.
  cl_event start = clCreateUserEvent(context, NULL);
  if (strcmp(arguments[3], "none") != 0) clSetUserEventStatus(start, CL_COMPLETE);

  const int is_mapped = strcmp(arguments[2], "mapping") == 0;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  char* data = is_mapped ? mmap(NULL, kSize, PROT_READ, flags, -1, 0) : calloc(1, kSize);  // allocated
  clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 64, data + 64, 1, &start, &write);      // used
  wait_for_write(arguments[3], queue, buffer, write);
  is_mapped ? (void)munmap(data, kSize) : free(data);  // freed
  clSetUserEventStatus(start, CL_COMPLETE);
  return clFinish(queue);
}
