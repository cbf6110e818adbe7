add_library(kiln_fuzz STATIC batches.c colors.c files.c frames.c fuzz.c host.c metadata.c requests.c
                             urls.c vp8.c)
target_link_libraries(kiln_fuzz PUBLIC kiln_test_support kiln_api kiln_workers)
target_link_options(kiln_fuzz INTERFACE LINKER:--wrap=kiln_process_start)

# Always compiled, but linked only by tests/fuzz/run, which builds with clang and its libFuzzer.
add_library(kiln_libfuzzer_entry OBJECT libfuzzer.c)
target_link_libraries(kiln_libfuzzer_entry PUBLIC kiln_fuzz)
if(KILN_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE kiln_libfuzzer_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
