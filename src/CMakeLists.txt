# The supervisor is off the target's hot path, and -O2 takes about 40% longer to compile.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

whofreed_find_sources(sources *.cpp)
list(FILTER sources EXCLUDE REGEX "^cli/")
add_library(whofreed-supervisor STATIC ${sources})
whofreed_enable_unity_build(whofreed-supervisor)
target_link_libraries(whofreed-supervisor PUBLIC whofreed-options whofreed-dependencies)
target_compile_definitions(whofreed-supervisor PUBLIC WHOFREED_VERSION="${PROJECT_VERSION}")

target_include_directories(whofreed-supervisor PRIVATE ${PROJECT_BINARY_DIR}/generated)
file(GLOB contracts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/contracts/*.toml)
whofreed_embed_files(contracts/shipped.h kShipped ${contracts})
whofreed_embed_files(report/page.h kPage
  ${CMAKE_CURRENT_SOURCE_DIR}/report/page.css ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js)

# toml++ 3.3 rejects malformed input only after it has violated the parser's assertions, which NDEBUG turns into
# optimizer assumptions. Its whitespace test also marks a branch as unreachable that non-ASCII characters reach.
set_source_files_properties(text/toml_table.cpp PROPERTIES
  COMPILE_OPTIONS "-UNDEBUG;-DTOML_ASSERT(condition)=;-fno-sanitize=unreachable")

if(NOT WHOFREED_UNITY)
  target_precompile_headers(whofreed-supervisor PRIVATE <algorithm> <chrono> <filesystem> <format> <fstream>
    <functional> <map> <optional> <ranges> <set> <span> <string> <unordered_map> <vector>)
endif()
if(WHOFREED_SANITIZE)
  set(sanitizer_options -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(whofreed-supervisor PUBLIC ${sanitizer_options} -g1 PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_definitions(whofreed-supervisor PUBLIC WHOFREED_DEBUG _GLIBCXX_ASSERTIONS)
  target_link_options(whofreed-supervisor PUBLIC ${sanitizer_options})
endif()

whofreed_find_sources(cli_sources cli/*.cpp)
add_executable(whofreed ${cli_sources})
whofreed_enable_unity_build(whofreed)
target_link_libraries(whofreed PRIVATE whofreed-supervisor CLI11::CLI11)
# Most of the static libstdc++ is unused.
target_link_options(whofreed PRIVATE $<$<CONFIG:Release>:LINKER:--gc-sections,--strip-debug>)
if(SKBUILD)
  # Unlike a RUNPATH, an RPATH also applies to the bundled libraries' own dependencies.
  set_target_properties(whofreed PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/whofreed")
  target_link_options(whofreed PRIVATE -s LINKER:--disable-new-dtags)
endif()
install(TARGETS whofreed RUNTIME DESTINATION ${WHOFREED_INSTALL_BIN})
