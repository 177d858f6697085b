if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(debug_default ON)
endif()
option(WHOFREED_DEBUG "Compile in the debug log and the invariant checks" ${debug_default})
target_compile_definitions(whofreed-options INTERFACE $<$<BOOL:${WHOFREED_DEBUG}>:WHOFREED_DEBUG>)

# Adds the object library whofreed-agent-LAYER, from the directory LAYER.
# The agent runs in other programs' processes: no C++ runtime, no exceptions, and only its hooks exported.
# It is optimized in every configuration, because some hooks rely on tail calls.
function(whofreed_add_agent_layer layer)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_library(whofreed-agent-${layer} OBJECT ${sources})
  target_link_libraries(whofreed-agent-${layer} PUBLIC whofreed-options ${CMAKE_DL_LIBS} pthread)
  target_compile_options(whofreed-agent-${layer} PRIVATE
    -O3 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables -fno-strict-aliasing
    -fno-delete-null-pointer-checks -fno-stack-protector -fno-plt -ftls-model=initial-exec -U_FORTIFY_SOURCE
    -march=x86-64-v2 $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize> -Wno-ignored-attributes)
  set_target_properties(whofreed-agent-${layer} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    INTERPROCEDURAL_OPTIMIZATION ${WHOFREED_LTO})
endfunction()

# Adds `target`, a preloadable library in `directory` that consists of the given layers.
function(whofreed_add_agent target directory)
  list(TRANSFORM ARGN PREPEND whofreed-agent- OUTPUT_VARIABLE layer_libraries)
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE ${layer_libraries})
  target_link_options(${target} PRIVATE -static-libgcc -Wl,--as-needed,--no-undefined,-z,now,-Bsymbolic)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME whofreed-agent
    LINKER_LANGUAGE C
    INTERPROCEDURAL_OPTIMIZATION ${WHOFREED_LTO}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${target} LIBRARY DESTINATION ${WHOFREED_INSTALL_ROOT}${directory})
endfunction()

# Lowest first. tests/e2e/test_layers.py checks that includes point only downward.
set(layers base thread stacks heap contracts stress cpython jit hooks)
foreach(layer ${layers} gpu)
  whofreed_add_agent_layer(${layer})
endforeach()
target_sources(whofreed-agent-stacks PRIVATE ../arch/eh_frame.cpp)
file(GLOB runtime_sources CONFIGURE_DEPENDS ../runtimes/*/descriptor.cpp ../runtimes/*/agent/*.cpp)
target_sources(whofreed-agent-jit PRIVATE ${runtime_sources})
# Their assembly names symbols, which link-time optimization would rename or move.
set_source_files_properties(cpython/api_calls.cpp contracts/contract_calls.cpp hooks/go_exit_hook.cpp
  PROPERTIES COMPILE_OPTIONS -fno-lto)

whofreed_add_agent(whofreed-agent lib/whofreed ${layers})
# Preloaded instead under --gpu, so that other runs load none of the GPU layer.
whofreed_add_agent(whofreed-gpu-agent lib/whofreed/gpu ${layers} gpu)
