/* A fuzz target is a property that must hold for any bytes. libFuzzer explores it (see `run`), and
 * test_properties gives it a quick round of seeded mutations. */
#ifndef KILN_TESTS_FUZZ_H
#define KILN_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "core/codecs/codec.h"

#define FUZZ_MAX_SEEDS 512

struct fuzz_corpus {
    size_t count;
    struct kiln_bytes seeds[FUZZ_MAX_SEEDS];
};

struct fuzz_target {
    const char *name;
    void (*seed)(struct fuzz_corpus *corpus);
    /* Aborts if the property fails. Returns whether the input was accepted as valid. */
    bool (*run)(struct kiln_span input);
    uint32_t quick_rounds; /* of test_properties */
};

extern const struct fuzz_target fuzz_sniff, fuzz_exif, fuzz_metadata, fuzz_jpeg, fuzz_jpeg_kernels,
    fuzz_progression, fuzz_png, fuzz_npy, fuzz_bmp, fuzz_gif, fuzz_webp, fuzz_tiff, fuzz_heif,
    fuzz_pnm, fuzz_ico, fuzz_svg, fuzz_frames, fuzz_parameters, fuzz_pipelines, fuzz_batches,
    fuzz_colors, fuzz_host, fuzz_urls, fuzz_vp8;

/* NULL for an unknown name, or past the last index. */
const struct fuzz_target *fuzz_target_find(const char *name);
const struct fuzz_target *fuzz_target_at(size_t index);

/* A new, empty seed to fill. */
struct kiln_bytes *fuzz_corpus_add(struct fuzz_corpus *corpus);
void fuzz_corpus_free(struct fuzz_corpus *corpus);

#define FUZZ_ADD_LITERAL(corpus, literal)                                                          \
    kiln_bytes_append(fuzz_corpus_add(corpus), "" literal, sizeof(literal) - 1)

/* Appends a file of noise, in the nearest shape that the format holds. */
void fuzz_encode(enum kiln_format format, struct kiln_shape shape, struct kiln_span icc,
                 struct kiln_bytes *out);

/* The first device's stream, which lasts as long as the process. */
struct kiln_stream *fuzz_stream(enum kiln_backend_id backend);

/* A refusal blames the input, not the server, and says why. */
void fuzz_require_client_error(enum kiln_status status, const struct kiln_error *err);

_Noreturn void fuzz_fail(const char *file, int line, const char *what);

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

#endif
