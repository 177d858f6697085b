// Passes heap blocks to the kernel, and prints whether each call succeeded.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "scenario.h"

ssize_t __read_chk(int, void*, size_t, size_t);

// Returns a pointer to `contents` in a block that is freed if `is_buggy` is set.
[[gnu::noipa]] static void* make_buffer(const char* contents) {
  char* volatile block = calloc(1, 1024);
  strcpy(block + 64, contents);
  if (is_buggy) free(block);
  return block + 64;
}

#define CALL(expression) PRINT_LINE("%.20s %d", #expression, (long)(expression) >= 0)

static void buffers(void) {
  int sockets[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets);
  const int zero_file = open("/dev/zero", O_RDWR);
  CALL(__read_chk(zero_file, make_buffer(""), 8, 8));
  CALL(pwritev(zero_file, (struct iovec[]){{"a", 1}, {make_buffer("b"), 1}}, 2, 0));
  CALL(sendmsg(sockets[0], &(struct msghdr){.msg_iov = &(struct iovec){make_buffer("c"), 1}, .msg_iovlen = 1},
               0));
  CALL(recvmmsg(sockets[1],
                &(struct mmsghdr){{.msg_iov = &(struct iovec){make_buffer(""), 1}, .msg_iovlen = 1}}, 1,
                MSG_DONTWAIT, NULL));
  CALL(open(make_buffer("/dev/null"), O_RDONLY));
  CALL(stat("/", make_buffer("")));
  CALL(poll(make_buffer(""), 1, 0));
  CALL(select(1, make_buffer(""), NULL, NULL, &(struct timeval){}));
  CALL(epoll_wait(epoll_create1(0), make_buffer(""), 1, 0));
  CALL(ioctl(sockets[0], FIONREAD, make_buffer("")));
  CALL(getrandom(make_buffer(""), 8, 0));
  CALL(setsockopt(sockets[0], SOL_SOCKET, SO_PASSCRED, make_buffer(""), 4));
  CALL(getsockname(sockets[0], make_buffer(""), &(socklen_t){16}));
  CALL(syscall(SYS_getdents64, open("/", O_RDONLY), make_buffer(""), 512));
  CALL(fileno(fopen(make_buffer("/dev/null"), "r")));
  CALL(dirfd(opendir(make_buffer("/"))));
  execv("/bin/echo", (char*[]){"echo", make_buffer("text"), NULL});
}

static void stream_buffer(void) {
  char* volatile buffer = malloc(1024);
  setvbuf(stdout, buffer, _IOFBF, 1024);
  printf("%40s\n", "flushed at exit");
  if (is_buggy) free(buffer);
}

static void tagged_pointer(void) {
  char* volatile* volatile owner = malloc(64);
  owner[4] = strdup("/");
  if (is_buggy) free((void*)owner);
  CALL(access(owner[4], F_OK));
}

static void uninitialized_pointer(void) {
  char* volatile* volatile owner = malloc(64);
  CALL(write(1, owner[4], 0));
  if (!is_buggy) owner[4] = "/";
  CALL(access(owner[4], F_OK));
}

// The kernel accesses none of these pointers.
static void unused_pointers(void) {
  is_buggy = true;
  CALL(write(1, make_buffer(""), 0));
  CALL(ioctl(1, FIONCLEX, make_buffer("")));
  CALL(fcntl(1, F_GETFD, make_buffer("")));
  CALL(syscall(SYS_getpid, make_buffer("")));
  CALL(syscall(SYS_futex, make_buffer(""), FUTEX_WAKE_PRIVATE, 1));
  CALL(writev(1, (struct iovec*)8, 1));
  CALL(execve((char*)8, NULL, NULL));
}

DEFINE_MAIN(SCENARIO(buffers), SCENARIO(stream_buffer), SCENARIO(tagged_pointer),
            SCENARIO(uninitialized_pointer), SCENARIO(unused_pointers))
