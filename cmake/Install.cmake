# `cmake --install`, and the Debian package that `cpack` makes of the same files.
include(GNUInstallDirs)

install(TARGETS kiln)
install(FILES deploy/systemd/kiln.service DESTINATION lib/systemd/system)
install(FILES README.md TYPE DOC)
install(FILES api/openapi.json DESTINATION "${CMAKE_INSTALL_DOCDIR}/api")
install(DIRECTORY docs TYPE DOC FILES_MATCHING PATTERN "*.md" PATTERN "*.jpg"
        PATTERN "__pycache__" EXCLUDE)
install(CODE "set(KILN [[$<TARGET_FILE:kiln>]])\nset(OUTPUT [[${PROJECT_BINARY_DIR}/kiln.1]])")
install(SCRIPT cmake/ManPage.cmake)
install(FILES "${PROJECT_BINARY_DIR}/kiln.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES deploy/haproxy.cfg deploy/kiln.example.json
        DESTINATION "${CMAKE_INSTALL_DOCDIR}/deploy")
install(DIRECTORY deploy/monitoring DESTINATION "${CMAKE_INSTALL_DOCDIR}/deploy")
install(FILES deploy/completion.bash RENAME kiln
        DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Kiln <kiln@localhost>" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "Kiln is a multi-tenant HTTP service that resizes, converts and analyses images
on CUDA and OpenCL devices, or on the CPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script IN ITEMS postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/deploy/debian/${script}")
endforeach()

# These are opened at run time, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ocl-icd-libopencl1)
get_property(loaded GLOBAL PROPERTY KILN_LOADED_LIBRARIES)
foreach(library IN LISTS loaded)
  execute_process(COMMAND dpkg-query --search "${library}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  list(APPEND depends ${package})
endforeach()
if(HEIF_VERSION VERSION_GREATER_EQUAL 1.16)
  list(APPEND depends libheif-plugin-libde265)
endif()
list(APPEND depends ca-certificates fonts-dejavu-core)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-noto-core, fonts-noto-cjk, fonts-noto-color-emoji")
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
