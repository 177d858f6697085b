include(${CMAKE_CURRENT_LIST_DIR}/cmake/toolchain.cmake)
cmake_minimum_required(VERSION 4.4)
project(whofreed VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "whofreed runs on Linux on x86-64 only.")
endif()

option(WHOFREED_TESTS "Build the unit tests, and treat warnings as errors" OFF)
option(WHOFREED_SANITIZE "Build the supervisor with ASan and UBSan, and its fuzzer" OFF)
option(WHOFREED_LTO "Build the agent with link-time optimization" ON)

# A Debug build is for editing, so it recompiles single files. Every other build minimizes the total time.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(unity_default ON)
endif()
option(WHOFREED_UNITY "Compile each directory of the supervisor as one translation unit" ${unity_default})

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A wheel's data directory unpacks into the environment's prefix, which puts bin/ and lib/ side by side.
if(SKBUILD)
  set(WHOFREED_INSTALL_ROOT ${SKBUILD_DATA_DIR}/)
  set(WHOFREED_INSTALL_BIN ${SKBUILD_SCRIPTS_DIR})
else()
  set(WHOFREED_INSTALL_BIN bin)
endif()

include(cmake/dependencies.cmake)
include(cmake/sources.cmake)

add_library(whofreed-options INTERFACE)
target_include_directories(whofreed-options INTERFACE src)
target_compile_options(whofreed-options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${WHOFREED_TESTS}>:-Werror>)

install(FILES include/whofreed.h DESTINATION ${WHOFREED_INSTALL_ROOT}include)

if(WHOFREED_SANITIZE)
  # The agent cannot share a process with ASan. This build uses the dev preset's, which has assertions.
  file(CREATE_LINK ../dev/lib ${PROJECT_BINARY_DIR}/lib SYMBOLIC)
else()
  # Distributions ship an older libstdc++ than the compiler's. ASan's interceptors need the shared one.
  target_link_options(whofreed-options INTERFACE "$<$<LINK_LANGUAGE:CXX>:-static-libstdc++;-static-libgcc>")
  add_subdirectory(src/agent)
endif()
add_subdirectory(src)
add_subdirectory(packaging)
if(WHOFREED_TESTS)
  add_subdirectory(tests/unit)
endif()
