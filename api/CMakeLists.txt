pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

kiln_add_folder(api)
target_link_libraries(kiln_api PUBLIC kiln_core PkgConfig::JANSSON)
