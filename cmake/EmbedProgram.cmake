# Script: writes OUTPUT, a C file that defines kiln_program_NAME from the kernel file SOURCE and,
# if given, the CUDA binary FATBIN. OpenCL compiles at run time, far from our headers, so each
# project include is replaced by the header's text, found under ROOT.

function(expand_includes path result)
  file(READ "${path}" text)
  set_property(GLOBAL APPEND PROPERTY read_files "${path}")
  string(REGEX MATCHALL "#include \"[^\"]+\"" includes "${text}")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "#include \"([^\"]+)\"" "\\1" header "${include}")
    expand_includes("${ROOT}/${header}" header_text)
    string(REPLACE "${include}" "${header_text}" text "${text}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(hex_to_initialiser hex result)
  string(REGEX REPLACE "(................................)" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
  set(${result} "${bytes}" PARENT_SCOPE)
endfunction()

expand_includes("${SOURCE}" source)
string(HEX "${source}" hex)
hex_to_initialiser("${hex}" bytes)
set(code "#include \"kernels/common/kernel.h\"\n")
string(APPEND code "static const unsigned char source[] = {\n${bytes}0};\n")

set(fatbin NULL)
if(FATBIN)
  file(READ "${FATBIN}" hex HEX)
  hex_to_initialiser("${hex}" bytes)
  string(APPEND code "static _Alignas(16) const unsigned char fatbin[] = {\n${bytes}};\n")
  set(fatbin fatbin)
endif()

string(APPEND code "const struct kiln_program kiln_program_${NAME} = "
       "{\"${NAME}\", (const char *)source, ${fatbin}};\n")
file(WRITE "${OUTPUT}" "${code}")

get_property(read_files GLOBAL PROPERTY read_files)
list(REMOVE_DUPLICATES read_files)
list(TRANSFORM read_files REPLACE " " "\\\\ ")
list(JOIN read_files " " read_files)
string(REPLACE " " "\\ " target "${OUTPUT}")
file(WRITE "${OUTPUT}.d" "${target}: ${read_files}\n")
