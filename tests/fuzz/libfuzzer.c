/* libFuzzer's entry points. KILN_FUZZ_TARGET picks the target, and its seeds are written to the
 * folder that the last argument names. */
#include "fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *target;

static void write_seeds(const char *folder)
{
    struct fuzz_corpus corpus = {0};
    target->seed(&corpus);
    for (size_t i = 0; i < corpus.count; i++) {
        char *path;
        FUZZ_REQUIRE(asprintf(&path, "%s/seed-%zu", folder, i) > 0);
        FILE *file = fopen(path, "wb"); /* fails when the argument is one input to replay */
        if (file)
            FUZZ_REQUIRE(fwrite(corpus.seeds[i].data, corpus.seeds[i].size, 1, file) == 1 &&
                         fclose(file) == 0);
        free(path);
    }
    fuzz_corpus_free(&corpus);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *name = getenv("KILN_FUZZ_TARGET");
    target = name ? fuzz_target_find(name) : NULL;
    if (!target) {
        for (size_t i = 0; fuzz_target_at(i); i++)
            puts(fuzz_target_at(i)->name);
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    write_seeds((*argv)[*argc - 1]);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run((struct kiln_span){data, size});
    return 0;
}
