// Selects one of a program's scenarios by argv[1]. A second argument makes the scenario buggy.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct scenario {
  const char* name;
  void (*run)(void);
};
#define SCENARIO(function) {#function, function}

static bool is_buggy;

// Needs no system call but write.
#define PRINT_LINE(format, ...)                                                          \
  do {                                                                                   \
    char line[200];                                                                      \
    write(1, line, snprintf(line, sizeof line, format "\n" __VA_OPT__(, ) __VA_ARGS__)); \
  } while (0)

// Reads a block, which is freed if `is_buggy` is set.
static void use_block(void) {
  volatile long* volatile block = malloc(sizeof(long[8]));
  block[4] = 42;
  if (is_buggy) free((void*)block);
  PRINT_LINE("%ld", block[4]);
}

static int wait_for_status(pid_t pid) {
  int status = -1;
  waitpid(pid, &status, __WALL);
  return status & ~WCOREFLAG;
}

#define DEFINE_MAIN(...)                                                         \
  int main(int argc, char** argv) {                                              \
    const struct scenario scenarios[] = {__VA_ARGS__};                           \
    is_buggy = argc > 2;                                                         \
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {          \
      if (strcmp(argv[1], scenarios[i].name) == 0) return scenarios[i].run(), 0; \
    }                                                                            \
    return 99;                                                                   \
  }
