# Drivers for devices that we do not have. tests/http/devices/mock_drivers.py puts them to use.
function(add_mock name)
  add_library(${name} MODULE script.c ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:kiln_core,INTERFACE_INCLUDE_DIRECTORIES>
                                             $<TARGET_PROPERTY:kiln_kernels,INTERFACE_INCLUDE_DIRECTORIES>)
  # Like real drivers, they have no sanitizers: one is preloaded into the linker that PoCL runs.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

add_mock(mock_opencl opencl.c)
target_include_directories(mock_opencl SYSTEM PRIVATE "${KILN_OPENCL_INCLUDE_DIR}")
if(KILN_HAVE_CUDA)
  add_mock(mock_cuda cuda.c cuda_unsupported.c)
  target_include_directories(mock_cuda SYSTEM PRIVATE "${KILN_CUDA_INCLUDE_DIR}")
endif()

# Not a driver: a name server that stalls, for tests/http/sources.
add_mock(mock_resolver resolver.c)
