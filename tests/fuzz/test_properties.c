/* Every fuzz target, on seeded mutations of its seeds. A failure repeats on every run. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "support/support.h"

enum {
    MAX_TARGETS = 32,
    MAX_EDITS = 4,
    HEAD_BYTES = 64,
};

static void edit(struct kiln_bytes *input, uint64_t *seed)
{
    static const char telling[] = "\0\0\1\2\x08\x10\x7F\x80\xFF\xFF"
                                  "019-.e,\"";
    size_t reach = test_random(seed) % 4 ? input->size : KILN_MIN(input->size, HEAD_BYTES);
    size_t at = test_random(seed) % reach;
    uint32_t choice = test_random(seed);
    switch (test_random(seed) % 8) {
    case 0:
        input->size = at + 1;
        break;
    case 1:
        kiln_bytes_append(input, "", 1);
        memmove(input->data + at + 1, input->data + at, input->size - at - 1);
        break;
    case 2:
    case 3:
        input->data[at] ^= (uint8_t)(1U << choice % 8);
        break;
    case 4:
        input->data[at] = (uint8_t)choice;
        break;
    default:
        input->data[at] = (uint8_t)telling[choice % (sizeof telling - 1)];
    }
}

/* From an exact allocation, so that a sanitizer sees a read past the end. */
static bool run(const struct fuzz_target *target, const struct kiln_bytes *input)
{
    uint8_t *copy = malloc(input->size);
    FUZZ_REQUIRE(copy);
    memcpy(copy, input->data, input->size);
    bool accepted = target->run((struct kiln_span){copy, input->size});
    free(copy);
    return accepted;
}

static void test_target(void **state)
{
    const struct fuzz_target *target = *state;
    struct fuzz_corpus corpus = {0};
    target->seed(&corpus);
    if (corpus.count == 0) {
        skip(); /* this build lacks the format */
        return;
    }
    uint64_t seed = 1;
    uint32_t accepted = 0;
    for (uint32_t round = 0; round < target->quick_rounds; round++) {
        const struct kiln_bytes *original = &corpus.seeds[round % corpus.count];
        struct kiln_bytes input = {0};
        kiln_bytes_append(&input, original->data, original->size);
        uint32_t edits = round < corpus.count ? 0 : 1 + test_random(&seed) % MAX_EDITS;
        for (uint32_t i = 0; i < edits; i++)
            edit(&input, &seed);
        accepted += run(target, &input);
        kiln_bytes_free(&input);
    }
    fuzz_corpus_free(&corpus);
    /* Both outcomes occur, or the seeds miss the code that they are meant for. */
    assert_in_range(accepted, 1, target->quick_rounds - 1);
}

int main(void)
{
    struct CMUnitTest cases[MAX_TARGETS];
    size_t count = 0;
    const struct fuzz_target *target;
    for (size_t i = 0; i < MAX_TARGETS && (target = fuzz_target_at(i)); i++)
        if (target->quick_rounds > 0)
            cases[count++] =
                (struct CMUnitTest){target->name, test_target, .initial_state = (void *)target};
    return _cmocka_run_group_tests("properties", cases, count, NULL, NULL);
}
