// A library that defines names which libc has too, and a program that uses them and a function with seven
// arguments.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

double add_to_times(void);

#ifdef LIBRARY
double times[4];

double add_to_times(void) { return times[1] += 2; }

int execve(const char* path, char* const arguments[], char* const environment[]) {
  return (int)syscall(SYS_execve, path, arguments, environment);
}
#else
extern ssize_t __recvfrom_chk(int, void*, size_t, size_t, int, struct sockaddr*, socklen_t*);

int main(void) {
  int sockets[2];
  char buffer[8];
  struct sockaddr_storage address;
  socklen_t address_size = sizeof address;
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) != 0 || send(sockets[0], "hi", 2, 0) != 2) return 2;
  printf("%zd", __recvfrom_chk(sockets[1], buffer, 8, 8, 0, (struct sockaddr*)&address, &address_size));
  printf(" %u %g", address_size, add_to_times());
  printf(" %ld", syscall(SYS_rt_sigaction, SIGUSR1, 8L, NULL, 8L));
  printf(" %d\n", errno);
  fflush(stdout);
  return execve("/bin/true", (char*[]){"true", NULL}, (char*[]){NULL});
}
#endif
