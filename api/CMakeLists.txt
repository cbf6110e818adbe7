pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(PACKAGING REQUIRED IMPORTED_TARGET libarchive libdeflate libsodium)
find_library(UNISTRING_LIBRARY unistring REQUIRED) # it has no pkg-config file

kiln_add_folder(api)
target_link_libraries(kiln_api PUBLIC kiln_core PkgConfig::JANSSON PRIVATE PkgConfig::PACKAGING
                                                                   ${UNISTRING_LIBRARY})
kiln_embed_files(kiln_api kiln_openapi_files openapi/frame.json)
