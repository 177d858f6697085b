// Installs a seccomp filter that kills the process on socket(), then allocates a large block and exits.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 1),
                                BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {4, rules};
  printf("%d\n",
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) + prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
  void* volatile large = malloc(100 << 20);
  free(large);
}
