// Starts argv[2] through the function that argv[1] names, with an empty environment where possible.
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const char* method = argv[1];
  char** command = argv + argc - 1;
  char* empty_environment[] = {NULL};
  pid_t child = 0;
  if (strcmp(method, "system") == 0) return system(*command) == 0;
  if (strcmp(method, "posix_spawn") == 0) {
    posix_spawn(&child, *command, NULL, NULL, command, empty_environment);
  } else if (strcmp(method, "vfork") == 0) {
    if (vfork() == 0) _exit(execve(*command, command, empty_environment));
  } else if (fork() == 0) {
    clearenv();
    if (strcmp(method, "execl") == 0) execl(*command, *command, NULL);
    if (strcmp(method, "execle") == 0) execle(*command, *command, NULL, empty_environment);
    if (strcmp(method, "execvp") == 0) execvp(*command, command);
    if (strcmp(method, "fexecve") == 0) fexecve(open(*command, O_RDONLY), command, empty_environment);
    _exit(1);
  }
  return wait(NULL) < 0;
}
