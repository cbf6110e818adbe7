if(KILN_SANITIZE)
  add_library(kiln_sanitizer_defaults OBJECT runner/sanitizer_defaults.c)
  set(sanitizer_defaults $<TARGET_OBJECTS:kiln_sanitizer_defaults>)
  target_sources(kiln PRIVATE ${sanitizer_defaults})
endif()

pkg_check_modules(TESTING IMPORTED_TARGET cmocka libpng)
if(NOT TESTING_FOUND)
  message(STATUS "Tests: left out, as cmocka or libpng is not installed")
  return()
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(kiln_test_support STATIC ${support_sources})
target_include_directories(kiln_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(kiln_test_support PUBLIC kiln_core kiln_codec_libraries PkgConfig::TESTING)

add_subdirectory(fuzz)
add_subdirectory(mocks)

# FOLDER/test_NAME.c is a suite, linked with the library of the folder that it mirrors.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.c)
foreach(suite IN LISTS suites)
  get_filename_component(name "${suite}" NAME_WE)
  get_filename_component(folder "${suite}" DIRECTORY)
  add_executable(${name} "${suite}" ${sanitizer_defaults})
  target_link_libraries(${name} PRIVATE kiln_test_support kiln_${folder})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS ${folder})
endforeach()
kiln_embed_files(test_codec_memory test_hardest_samples core/samples/film_grain.avif
                 core/samples/progressive.jxl)

add_executable(bench_jpeg_decode bench/jpeg_decode.c)
target_link_libraries(bench_jpeg_decode PRIVATE kiln_test_support)
add_executable(bench_image_ops bench/image_ops.c)
target_link_libraries(bench_image_ops PRIVATE kiln_core)
add_executable(bench_static_server bench/static_server.c)
target_link_libraries(bench_static_server PRIVATE Threads::Threads)
add_executable(bench_codec_costs bench/codec_costs.c)
target_link_libraries(bench_codec_costs PRIVATE kiln_test_support)

# The suites that run a real pool share its rig.
add_library(kiln_test_rig STATIC workers/rig.c)
target_link_libraries(kiln_test_rig PUBLIC kiln_test_support kiln_workers)
foreach(name IN ITEMS test_changes test_load test_queue test_recovery)
  target_link_libraries(${name} PRIVATE kiln_test_rig)
endforeach()

# The scheduler's suites share a simulation, with no process, socket or clock.
add_library(kiln_test_sim STATIC workers/sim.c)
target_link_libraries(kiln_test_sim PUBLIC kiln_test_support kiln_workers)
foreach(name IN ITEMS admission deadlines eviction fairness grants placement replies retries spares)
  target_link_libraries(test_${name} PRIVATE kiln_test_sim)
endforeach()

add_library(kiln_test_store_rig STATIC server/store_rig.c)
target_link_libraries(kiln_test_store_rig PUBLIC kiln_test_support kiln_server)
foreach(name IN ITEMS test_store test_store_pieces)
  target_link_libraries(${name} PRIVATE kiln_test_store_rig)
endforeach()
