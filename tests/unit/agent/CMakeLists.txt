# Tests of the agent's lower layers, without a preload. The executable does not link cpython, jit or hooks, so a
# reference to them from a lower layer fails to link.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(agent-unit-tests ${sources})
set(layers base thread stacks heap contracts stress)
list(TRANSFORM layers PREPEND whofreed-agent-)
target_link_libraries(agent-unit-tests PRIVATE ${layers} GTest::gtest_main)
target_compile_options(agent-unit-tests PRIVATE -O0 -Wno-ignored-attributes)
set_target_properties(agent-unit-tests PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${WHOFREED_LTO})
# Only optimized code has frames without a frame pointer.
set_source_files_properties(unwinder_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
