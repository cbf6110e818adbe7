# kiln_embed_files(TARGET SYMBOL FILE...): adds the array `struct kiln_embedded_file SYMBOL[]`.
# The build runs this same file as a script, to write the array's source.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(kiln_embed_files target symbol)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DSYMBOL=${symbol}" "-DFILES=${ARGN}" -P
              "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
      VERBATIM)
    target_sources(${target} PRIVATE "${output}")
  endfunction()
  return()
endif()

set(arrays "")
set(rows "")
foreach(path IN LISTS FILES)
  get_filename_component(name "${path}" NAME)
  string(MAKE_C_IDENTIFIER "${name}" array)
  file(READ "${path}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const uint8_t ${array}[] = {${bytes}};\n")
  string(APPEND rows "{\"${name}\", {${array}, sizeof ${array}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"core/base/embedded.h\"\n${arrays}"
                       "const struct kiln_embedded_file ${SYMBOL}[] = {\n${rows}{0}};\n")
