#!/bin/sh
# A build of many short processes: make, a shell, sed, the compiler and the assembler for each of 40 files.
set -e
directory=$(mktemp -d)
trap 'rm -r "$directory"' EXIT
cd "$directory"
printf '#include <stdio.h>\nint NAME(int n) { return printf("%%d", n); }\n' >template
printf '%%.c:\n\tsed s/NAME/$*/ <template >$@\nall: %s\n\tar rc all.a $^\n' "$(seq -f part%g.o -s ' ' 40)" >Makefile
make -s CFLAGS=-O2
ar t all.a | wc -l
