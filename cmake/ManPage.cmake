# Script: writes OUTPUT, the man page, from docs/kiln.1.in and the help of the program KILN.
execute_process(COMMAND "${KILN}" --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${KILN}" --version OUTPUT_VARIABLE VERSION
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# Turns the rows under a heading of the help into tagged paragraphs.
function(section heading result)
  if(NOT help MATCHES "\n${heading}[^\n]*((\n  [^\n]+)+)")
    message(FATAL_ERROR "kiln --help has no section '${heading}'")
  endif()
  string(REGEX REPLACE "\n  kiln --help[^\n]*" "" rows "${CMAKE_MATCH_1}")
  string(REPLACE "-" "\\-" rows "${rows}")
  string(REGEX REPLACE "\n  (kiln [^ \n]+)(( [^ \n]+)*)  +([^\n]*)"
                       "\n.TP\n\\\\fB\\1\\\\fR\\2\n\\4." rows "${rows}")
  string(REGEX REPLACE "\n  ([^ \n]+)( ?[^ \n]*) +([^\n]*)"
                       "\n.TP\n\\\\fB\\1\\\\fR\\2\n\\3." rows "${rows}")
  string(REPLACE " \n" "\n" rows "${rows}")
  string(STRIP "${rows}" rows)
  set(${result} "${rows}" PARENT_SCOPE)
endfunction()

section("Usage" COMMANDS)
section("Flags" FLAGS)
execute_process(COMMAND "${KILN}" run --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
section("Flags" RUN_FLAGS)
configure_file("${CMAKE_CURRENT_LIST_DIR}/../docs/kiln.1.in" "${OUTPUT}" @ONLY)
