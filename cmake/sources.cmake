# Functions that collect a target's sources.

# Sets `variable` to the files under the current directory that match `pattern`, as relative paths. Directories
# named `agent` are excluded: their code is built with the agent's options.
function(whofreed_find_sources variable pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${pattern})
  list(FILTER files EXCLUDE REGEX "(^|/)agent/")
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# If WHOFREED_UNITY is on, compiles `target` with one translation unit for each immediate subdirectory, so that
# the standard headers are parsed and std::format is instantiated once for each. File-local names must therefore
# be unique within that subdirectory.
function(whofreed_enable_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WHOFREED_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH directory)
    string(REGEX REPLACE "/.*" "" subdirectory "${directory}")
    # Clang's static analyzer checks included sources only if the main file's name contains UnifiedSource.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${subdirectory})
  endforeach()
endfunction()

# Generates `header`, which defines `array_name`: the name and the contents of each file in the remaining arguments.
function(whofreed_embed_files header array_name)
  foreach(file ${ARGN})
    file(READ ${file} text)
    cmake_path(GET file FILENAME name)
    string(APPEND rows "std::pair<const char*, std::string_view>{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${header} @ONLY CONTENT
    "#include <array>\n#include <string_view>\n#include <utility>\ninline constexpr std::array @array_name@{@rows@};\n")
endfunction()
