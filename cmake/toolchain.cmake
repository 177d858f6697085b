# Checks and configures the compilers. This runs before cmake_minimum_required() and project(), so that an old
# CMake reaches the message and a rejected compiler is not cached.

set(environment "CMAKE=${CMAKE_COMMAND}")
# A sanitizer build compiles with Clang, so the check applies to the default GCC, whose libstdc++ it uses.
if(CMAKE_C_COMPILER AND NOT WHOFREED_SANITIZE)
  list(APPEND environment "CC=${CMAKE_C_COMPILER}")
endif()
if(CMAKE_CXX_COMPILER AND NOT WHOFREED_SANITIZE)
  list(APPEND environment "CXX=${CMAKE_CXX_COMPILER}")
endif()
execute_process(COMMAND env ${environment} sh "${CMAKE_CURRENT_LIST_DIR}/check_toolchain.sh"
  ERROR_VARIABLE error_message ERROR_STRIP_TRAILING_WHITESPACE)
if(error_message)
  # CMake does not wrap a message that starts with a space.
  message(FATAL_ERROR " ${error_message}")
endif()

if(WHOFREED_SANITIZE)
  # By itself Clang finds only the distribution's GCC.
  execute_process(COMMAND sh -c "dirname \"$(\${CXX:-c++} -print-libgcc-file-name)\""
    OUTPUT_VARIABLE gcc_directory OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(CMAKE_CXX_FLAGS_INIT "--gcc-install-dir=${gcc_directory}")
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath,${gcc_directory}")
else()
  # conda-forge's GCC defaults to a private sysroot, which hides the distribution's headers and libraries.
  set(CMAKE_C_FLAGS_INIT --sysroot=/)
  set(CMAKE_CXX_FLAGS_INIT --sysroot=/)
endif()
