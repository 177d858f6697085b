// Two lifetime bugs with OpenCL's asynchronous calls. A user event blocks the queue until the lifetime ends.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

struct job {
  sem_t* done;
};

static sem_t done;
static int fixed;

static void on_complete(cl_event event, cl_int status, void* data) {
  const volatile struct job* job = data;
  sem_post(job->done);
  sem_post(job->done);
}

__attribute__((noinline)) static void register_callback(cl_event event) {
  static struct job static_job = {&done};
  struct job local_job = {&done};
  clSetEventCallback(event, CL_COMPLETE, on_complete, fixed ? &static_job : &local_job);
}

__attribute__((noinline)) static void unblock_queue(cl_event user_event, cl_command_queue queue, int wait) {
  volatile long words[64];
  for (int i = 0; i < 64; ++i) words[i] = 8;
  clSetUserEventStatus(user_event, CL_COMPLETE);
  clFinish(queue);
  if (wait) sem_wait(&done);
  words[0] = 0;
}

int main(int argc, char** argv) {
  const int with_callback = strcmp(argv[1], "callback") == 0;
  fixed = argc > 2;
  sem_init(&done, 0, 0);
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    return 2;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4000, NULL, NULL);
  cl_event user_event = clCreateUserEvent(context, NULL);
  cl_event write_event;
  float* samples = calloc(1000, sizeof(float));  // allocated
  clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4000, samples, 1, &user_event, &write_event);
  if (with_callback) register_callback(write_event);
  if (!with_callback && !fixed) free(samples);  // freed
  unblock_queue(user_event, queue, with_callback);
}
