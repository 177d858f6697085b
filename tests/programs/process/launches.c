// Starts the program at argv[2] with an empty environment, through the function that argv[1] names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const char* method = argv[1];
  char** command = argv + 2;
  char* environment[] = {NULL};
  clearenv();
  if (strcmp(method, "system") == 0) return system(*command) != 0;
  if (strcmp(method, "popen") == 0) return pclose(popen(*command, "w")) != 0;
  if (strcmp(method, "execveat") == 0)
    execveat(open(dirname(strdup(*command)), O_PATH), strrchr(*command, '/') + 1, command, environment, 0);
  if (strcmp(method, "SYS_execveat") == 0)
    syscall(SYS_execveat, open(*command, O_PATH), "", command, environment, AT_EMPTY_PATH);
  if (strcmp(method, "SYS_execve") == 0) syscall(SYS_execve, *command, command, environment);
  return 99;
}
