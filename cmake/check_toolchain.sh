#!/bin/sh
# Fails with a one-line message unless $CC, $CXX and $CMAKE are recent enough. It is a shell script because
# both make and CMake run it, and CMake itself may be missing.

# Appends `command` to $problems unless `version` is at least `minimum`.
require_version() {
  command=$1 version=$2 minimum=$3
  printf '%s\n' "$minimum" "$version" | sort --version-sort --check=quiet ||
    problems="${problems:+$problems, }$command is ${version:-$4}"
}

problems=
for compiler in "${CC:-cc}" "${CXX:-c++}"; do
  require_version "$compiler" "$($compiler -dumpfullversion 2>/dev/null)" 16 "missing or not GCC"
done
cmake=${CMAKE:-cmake}
require_version "$cmake" "$("$cmake" --version 2>/dev/null | sed -n 's/^cmake version //p')" 4.4 missing

if [ -n "$problems" ]; then
  echo "whofreed needs GCC 16 and CMake 4.4, but $problems: get them with" \
    "\`conda install -c conda-forge gxx=16 'cmake>=4.4'\`, or with \`make toolchain\` in a checkout." >&2
  exit 1
fi
