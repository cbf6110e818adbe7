pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.75)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)

kiln_add_folder(server EXCLUDE "^main\\.c$")
target_link_libraries(kiln_server PUBLIC kiln_api kiln_workers PkgConfig::MICROHTTPD
                                         PkgConfig::SODIUM PkgConfig::SQLITE PkgConfig::HIREDIS)

pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET gnutls)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.87)
target_link_libraries(kiln_server PRIVATE PkgConfig::GNUTLS PkgConfig::CURL ${UNISTRING_LIBRARY})

file(GLOB console_files CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
kiln_embed_files(kiln_server kiln_console_files ${console_files})

add_executable(kiln main.c)
target_link_libraries(kiln PRIVATE kiln_server)
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
