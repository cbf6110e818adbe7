#include "fuzz/fuzz.h"

#include <string.h>

#include "support/support.h"

const struct fuzz_target *fuzz_target_at(size_t index)
{
    static const struct fuzz_target *const targets[] = {
        &fuzz_sniff,       &fuzz_exif,   &fuzz_metadata,   &fuzz_jpeg,      &fuzz_jpeg_kernels,
        &fuzz_progression, &fuzz_png,    &fuzz_npy,        &fuzz_bmp,       &fuzz_gif,
        &fuzz_webp,        &fuzz_tiff,   &fuzz_heif,       &fuzz_pnm,       &fuzz_ico,
        &fuzz_svg,         &fuzz_frames, &fuzz_parameters, &fuzz_pipelines, &fuzz_batches,
        &fuzz_host,        &fuzz_colors, &fuzz_urls,       &fuzz_vp8};
    return index < KILN_COUNT(targets) ? targets[index] : NULL;
}

const struct fuzz_target *fuzz_target_find(const char *name)
{
    size_t index = 0;
    while (fuzz_target_at(index) && strcmp(fuzz_target_at(index)->name, name) != 0)
        index++;
    return fuzz_target_at(index);
}

struct kiln_bytes *fuzz_corpus_add(struct fuzz_corpus *corpus)
{
    FUZZ_REQUIRE(corpus->count < FUZZ_MAX_SEEDS);
    return &corpus->seeds[corpus->count++];
}

void fuzz_corpus_free(struct fuzz_corpus *corpus)
{
    while (corpus->count > 0)
        kiln_bytes_free(&corpus->seeds[--corpus->count]);
}

void fuzz_encode(enum kiln_format format, struct kiln_shape shape, struct kiln_span icc,
                 struct kiln_bytes *out)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    struct kiln_error err;
    FUZZ_REQUIRE(codec && codec->writable_shape(shape, &shape, &err) == KILN_OK);
    struct kiln_bitmap pixels = test_noise(shape, 1);
    struct kiln_encode_options options = {.quality = 50, .icc = icc};
    FUZZ_REQUIRE(codec->encode(&pixels, &options, out, &err) == KILN_OK);
    kiln_bitmap_destroy(&pixels);
}

struct kiln_stream *fuzz_stream(enum kiln_backend_id backend)
{
    /* libFuzzer passes nothing from one input to the next. */
    static struct kiln_stream *streams[KILN_BACKEND_COUNT];
    struct kiln_driver *driver;
    struct kiln_device_context *context;
    struct kiln_error err;
    if (!streams[backend] &&
        (kiln_driver_open(backend, &driver, &err) != KILN_OK ||
         kiln_device_context_create(driver, &(struct kiln_device_context_options){0}, &context,
                                    &err) != KILN_OK ||
         kiln_stream_create(context, &streams[backend], &err) != KILN_OK))
        fuzz_fail(__FILE__, __LINE__, err.detail);
    return streams[backend];
}

void fuzz_require_client_error(enum kiln_status status, const struct kiln_error *err)
{
    FUZZ_REQUIRE(err->status == status && strlen(err->detail) > 0);
    if (status != KILN_INVALID_REQUEST && status != KILN_NOT_FOUND && status != KILN_TOO_LARGE &&
        status != KILN_UNSUPPORTED_FORMAT && status != KILN_INVALID_IMAGE)
        fuzz_fail(__FILE__, __LINE__, err->detail);
}

void fuzz_fail(const char *file, int line, const char *what)
{
    (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    abort();
}
