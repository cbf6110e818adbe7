kiln_add_folder(kernels)
target_link_libraries(kiln_kernels PUBLIC m)
# Neither changes a result; they let loops with comparisons and square roots vectorise.
target_compile_options(kiln_kernels PRIVATE -fno-math-errno -fno-trapping-math)
# Its wide vectors pass only between inlined functions, so their calling convention is unused.
set_source_files_properties(flow/search_cpu.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)

set(embed "${PROJECT_SOURCE_DIR}/cmake/EmbedProgram.cmake")
set(add_timers "${PROJECT_SOURCE_DIR}/cmake/AddTimers.cmake")
file(GLOB_RECURSE programs CONFIGURE_DEPENDS *.cl)

# Each NAME.kernel.h becomes a C file, and a part of one GPU program: see common/template.h.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(includes "")
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # GCC vectorises a long loop only if it moves the tests of parameters out of it, and does not
  # turn the selections that remain into branches.
  set(vectorise --param=max-unswitch-insns=1000 -fno-thread-jumps)
endif()
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *.kernel.h)
foreach(header IN LISTS headers)
  get_filename_component(name "${header}" NAME_WE)
  set(include "#include \"${header}\"\n")
  string(APPEND includes "${include}")
  set(source "${generated}/${name}_cpu.c")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#define KILN_DEFINE_CPU_KERNELS\n${include}")
  target_sources(kiln_kernels PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS "${vectorise}")
endforeach()
file(CONFIGURE OUTPUT "${generated}/templated.cl" CONTENT "${includes}")
list(APPEND programs "${generated}/templated.cl")

foreach(program IN LISTS programs)
  get_filename_component(name "${program}" NAME_WE)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cl")
  add_custom_command(
    OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DSOURCE=${program}"
            "-DOUTPUT=${source}" -P "${add_timers}"
    DEPENDS "${program}" "${add_timers}"
    COMMENT "Adding timers to ${name}"
    VERBATIM)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}_program.c")
  set(fatbin "")
  if(KILN_HAVE_CUDA)
    set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin")
    add_custom_command(
      OUTPUT "${fatbin}"
      COMMAND "${KILN_NVCC}" ${KILN_NVCC_FLAGS} -I "${PROJECT_SOURCE_DIR}" -MMD -MF "${fatbin}.d"
              -o "${fatbin}" "${source}"
      DEPENDS "${source}"
      DEPFILE "${fatbin}.d"
      COMMENT "Compiling ${name} for CUDA"
      VERBATIM)
  endif()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DSOURCE=${source}"
            "-DFATBIN=${fatbin}" "-DOUTPUT=${output}" -P "${embed}"
    DEPENDS "${source}" "${embed}" ${fatbin}
    DEPFILE "${output}.d"
    COMMENT "Embedding ${name}"
    VERBATIM)
  target_sources(kiln_kernels PRIVATE "${output}")
endforeach()
