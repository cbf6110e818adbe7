cmake_minimum_required(VERSION 3.20)
project(kiln VERSION 0.1.0 LANGUAGES C DESCRIPTION "Image and vision jobs on a pool of GPU workers")

option(KILN_WERROR "Treat warnings as errors" OFF)
option(KILN_TESTS "Build the tests, if cmocka is installed" ON)
set(KILN_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O3") # assertions stay on
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE KILN_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
  -Wno-missing-field-initializers -fstack-protector-strong
  -ffp-contract=off # every back end must round alike
  $<$<BOOL:${KILN_WERROR}>:-Werror>)
if(KILN_SANITIZE)
  add_compile_options(-fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -O1 -g1)
  add_link_options(-fsanitize=${KILN_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/Cuda.cmake)
include(cmake/EmbedFiles.cmake)
include(cmake/Folders.cmake)

add_subdirectory(kernels)
add_subdirectory(core)
add_subdirectory(workers)
add_subdirectory(api)
add_subdirectory(server)
include(cmake/Install.cmake)

if(KILN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
