// The kernel pins a registered io_uring buffer, while blocks of the same size are allocated and freed.
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { kBytes = 200000 };

static void allocate_repeatedly(void) {
  for (int i = 0; i < 400; ++i) {
    char* volatile block = malloc(kBytes);
    memset(block, i, kBytes);
    free(block);
  }
}

int main(void) {
  struct io_uring_params parameters = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);
  struct iovec buffer = {calloc(1, kBytes), kBytes};
  int pipe_descriptors[2];
  // Where the kernel denies io_uring, the native and the instrumented run print the same message.
  if (ring < 0 || pipe(pipe_descriptors) != 0 ||
      syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) != 0)
    return puts("no io_uring") < 0;
  char* queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  struct io_uring_sqe* entry = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  *entry = (struct io_uring_sqe){
      .opcode = IORING_OP_READ_FIXED, .fd = pipe_descriptors[0], .addr = (size_t)buffer.iov_base, .len = 5};
  *(unsigned*)(queue + parameters.sq_off.tail) = 1;
  syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0);
  allocate_repeatedly();
  write(pipe_descriptors[1], "hello", 5);
  syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
  puts(buffer.iov_base);
  close(ring);
  free(buffer.iov_base);
  allocate_repeatedly();
}
