find_package(GTest REQUIRED)

whofreed_find_sources(sources *_test.cpp)
add_executable(unit-tests ${sources})
whofreed_enable_unity_build(unit-tests)
target_link_libraries(unit-tests PRIVATE whofreed-supervisor GTest::gmock_main)
target_compile_definitions(unit-tests PRIVATE WHOFREED_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
# Optimizing the tests takes longer than running them.
target_compile_options(unit-tests PRIVATE -O0)

if(WHOFREED_SANITIZE)
  add_executable(fuzz-readers ../fuzz/readers.cpp)
  target_compile_options(fuzz-readers PRIVATE -O1 -fsanitize=fuzzer)
  target_link_libraries(fuzz-readers PRIVATE whofreed-supervisor -fsanitize=fuzzer)
else()
  add_subdirectory(agent)
  # These run under the agent.
  foreach(variant plain framed)
    add_executable(stack-check-${variant} stack_check.cpp)
    target_link_libraries(stack-check-${variant} PRIVATE whofreed-supervisor)
    target_compile_options(stack-check-${variant} PRIVATE -O1)
  endforeach()
  target_compile_options(stack-check-framed PRIVATE -fno-omit-frame-pointer)
endif()
