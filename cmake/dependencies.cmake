# Finds the supervisor's libraries, and defines the interface target whofreed-dependencies.

# Stops with the command that installs every build dependency if `result`, the outcome of a search, is false.
function(whofreed_require_dependency name result)
  if(NOT result)
    file(STRINGS ${PROJECT_SOURCE_DIR}/packaging/debian-build-packages.txt packages)
    list(JOIN packages " " packages)
    message(FATAL_ERROR " whofreed needs ${name}: on Debian or Ubuntu, run `make packages` in a checkout, or "
      "`sudo apt-get update && sudo apt-get install ${packages}`.")
  endif()
endfunction()

add_library(whofreed-dependencies INTERFACE)

foreach(library deflate dw elf iberty Zydis)
  find_library(WHOFREED_LIBRARY_${library} ${library})
  whofreed_require_dependency(lib${library} "${WHOFREED_LIBRARY_${library}}")
  target_link_libraries(whofreed-dependencies INTERFACE ${WHOFREED_LIBRARY_${library}})
endforeach()

foreach(package CLI11 nlohmann_json Threads)
  find_package(${package} QUIET)
  whofreed_require_dependency(${package} "${${package}_FOUND}")
endforeach()
target_link_libraries(whofreed-dependencies INTERFACE
  nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# toml++ is used header-only, because its shared library would load a second libstdc++.
find_path(WHOFREED_TOML_INCLUDE_DIRECTORY toml++/toml.h)
whofreed_require_dependency(toml++ "${WHOFREED_TOML_INCLUDE_DIRECTORY}")
target_include_directories(whofreed-dependencies SYSTEM INTERFACE ${WHOFREED_TOML_INCLUDE_DIRECTORY})

# One file of each dependency that is compiled into the program. A wheel ships their packages' licenses.
set(WHOFREED_STATIC_DEPENDENCY_FILES ${WHOFREED_LIBRARY_iberty} ${CLI11_CONFIG} ${nlohmann_json_CONFIG}
  ${WHOFREED_TOML_INCLUDE_DIRECTORY}/toml++/toml.h)
