# Copies the shared libraries of `executable` into a wheel, each with its package's license.
#
# They stay separate files that a user can replace, as the LGPL of elfutils requires.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${executable} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
set(license_directory ${install_root}share/doc/whofreed/bundled)

# Copies the copyright file of the Debian package that owns `file`, if there is one.
function(copy_license file)
  file(REAL_PATH ${file} real_path)
  # dpkg records some files under /lib, which is a link to /usr/lib.
  string(REGEX REPLACE "^/usr" "" unmerged_path ${real_path})
  execute_process(COMMAND dpkg -S ${real_path} ${unmerged_path} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owners}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(MAKE_DIRECTORY ${license_directory}/${package})
    file(COPY_FILE /usr/share/doc/${package}/copyright ${license_directory}/${package}/copyright)
  endif()
endfunction()

foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real_path)
  file(COPY_FILE ${real_path} ${install_root}lib/whofreed/${name})
endforeach()
foreach(file ${libraries} ${static_dependency_files})
  copy_license(${file})
endforeach()
# Debian's copyright files refer to these for the full texts.
file(GLOB license_texts /usr/share/common-licenses/*GPL-[23]*)
file(COPY ${license_texts} DESTINATION ${license_directory})
if(DEFINED ENV{WHOFREED_EXTRA_LICENSES})
  file(COPY $ENV{WHOFREED_EXTRA_LICENSES}/ DESTINATION ${license_directory})
endif()
