# Installs the manual page, the completions and other data files, and configures the wheel and the .deb.
set(share_directory ${WHOFREED_INSTALL_ROOT}share)
install(FILES whofreed.1 DESTINATION ${share_directory}/man/man1)
install(FILES whofreed.bash DESTINATION ${share_directory}/bash-completion/completions RENAME whofreed)
install(FILES _whofreed DESTINATION ${share_directory}/zsh/site-functions)
install(FILES ../docs/report.schema.json DESTINATION ${share_directory}/whofreed)
install(FILES ../LICENSE DESTINATION ${share_directory}/doc/whofreed RENAME copyright)

if(SKBUILD)
  install(CODE "
    set(executable \"$<TARGET_FILE:whofreed>\")
    set(install_root \"${WHOFREED_INSTALL_ROOT}\")
    set(static_dependency_files \"${WHOFREED_STATIC_DEPENDENCY_FILES}\")")
  install(SCRIPT bundle.cmake)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "explains lifetime crashes in unmodified programs")
set(CPACK_PACKAGE_CONTACT "The whofreed project")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "It reports who allocated a freed object, who freed it and who used it, with
Python, .NET, Java and native frames in one stack.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, libdebuginfod1")
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
