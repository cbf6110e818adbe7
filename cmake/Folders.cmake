# kiln_add_folder(NAME): the static library kiln_NAME, from every C file under the current folder.
#
# Code includes "NAME/file.h". The project's root is on no include path: each library exports a
# directory that holds only a link to its own folder, so it sees just the folders that it links.
function(kiln_add_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" EXCLUDE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.c)
  foreach(pattern IN LISTS folder_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${pattern}")
  endforeach()

  set(view "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)

  add_library(kiln_${name} STATIC ${sources})
  target_include_directories(kiln_${name} PUBLIC "${view}")
endfunction()
