#include "kernels/hash/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/image/stretch.h"
#include "core/ops/geometry/resize_passes.h"

enum {
    PLOT_SIDE = 256,
};

struct hash_state {
    struct kiln_image bits;
    struct kiln_bitmap downloaded;
};

static struct kiln_resize_axis thumbnail_axis(uint32_t inputs)
{
    return kiln_resize_whole_axis(inputs, KILN_HASH_THUMBNAIL_SIDE, KILN_FILTER_LANCZOS);
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    struct kiln_shape gray = {step->input.width, step->input.height, 1, step->input.depth};
    bool is_stretched = gray.depth == KILN_F32;
    gray.depth = is_stretched ? KILN_U16 : gray.depth;
    struct kiln_op_cost total =
        kiln_resize_passes_cost(gray, thumbnail_axis(gray.width), thumbnail_axis(gray.height));
    total.work_ns = kiln_pass_ns(step->input);
    total.scratch_bytes += kiln_channels_copy_bytes(step->input, 1);
    total.scratch_bytes += is_stretched ? kiln_shape_bytes(gray) : 0;
    total.report_bytes = KILN_REPORT_ITEM_BYTES;
    return total;
}

static void fill_cosines(const void *key, void *table)
{
    int side = *(const int *)key;
    float *cosines = table;
    for (int frequency = 0; frequency < KILN_HASH_SIDE; frequency++)
        for (int i = 0; i < side; i++)
            cosines[frequency * side + i] = (float)cos(M_PI * frequency * (i + 0.5) / side);
}

static void analyse(const struct kiln_op_run *run)
{
    struct kiln_stream *stream = run->stream;
    struct kiln_shape shape = run->input.shape;
    struct kiln_image gray =
        kiln_image_convert(stream, run->input, 1, shape.depth, &run->background);
    /* The resize would spread one NaN over up to 6x6 pixels of the thumbnail. */
    if (shape.depth == KILN_F32)
        gray = kiln_image_stretch(stream, gray, &(struct kiln_level_stretch){NAN, NAN, KILN_U16});
    struct kiln_image thumbnail =
        kiln_resize_passes(stream, gray, thumbnail_axis(shape.width), thumbnail_axis(shape.height));

    const int side = KILN_HASH_THUMBNAIL_SIDE;
    struct kiln_table cosines = {fill_cosines, &side, sizeof side,
                                 sizeof(float[KILN_HASH_SIDE][KILN_HASH_THUMBNAIL_SIDE])};
    struct kiln_hash_params p = {thumbnail.shape, {KILN_HASH_SIDE, KILN_HASH_SIDE, 1, KILN_U8}};
    struct hash_state *state = run->state;
    state->bits = kiln_image_create(stream, p.bits);
    kiln_stream_launch(stream,
                       &(struct kiln_launch){.kernel = &kiln_kernel_hash_bits,
                                             .threads = {KILN_HASH_BITS},
                                             .params = &p,
                                             .params_bytes = sizeof p,
                                             .buffers = {{thumbnail.buffer},
                                                         {kiln_stream_table(stream, &cosines)},
                                                         {state->bits.buffer}}});
    state->downloaded = kiln_image_download(stream, state->bits);
}

struct hash_result {
    const char *phash;
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct hash_result, phash), .type = KILN_FIELD_TEXT,
     .help = "64 bits, as 16 hexadecimal digits"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct hash_state *state = run->state;
    uint64_t hash = 0;
    for (uint32_t y = 0; y < KILN_HASH_SIDE; y++)
        for (uint32_t x = 0; x < KILN_HASH_SIDE; x++)
            hash = hash << 1 | (kiln_bitmap_row(&state->downloaded, y)[x] != 0);
    char digits[KILN_HASH_BITS / 4 + 1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results),
                      &(struct hash_result){digits});
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    (void)canvas;
    const struct hash_state *state = run->state;
    struct kiln_resize_axis axis =
        kiln_resize_whole_axis(KILN_HASH_SIDE, PLOT_SIDE, KILN_FILTER_NEAREST);
    return kiln_resize_passes(run->stream, kiln_image_with_channels(run->stream, state->bits, 3),
                              axis, axis);
}

static const struct kiln_known_answer answers[] = {
    {"hash u8 rgba", "hash", 4, KILN_U8, 0x0eab3a2c760fc5f8},
};

const struct kiln_op kiln_op_hash = {
    .name = "hash",
    .summary = "Computes a perceptual hash, for finding near-duplicates.",
    .details =
        "To compare two images, count the bits in which their hashes differ. A copy that was "
        "resized, compressed or brightened differs in a few bits, and an unrelated photo in about "
        "32. Treat up to 10 as a near-duplicate. Cropping, rotating and mirroring change the "
        "hash.\n\n"
        "The method is that of `phash` in Python's ImageHash. The grey image is resized to 32x32 "
        "with Lanczos. Each of its 8x8 lowest DCT coefficients, row by row, gives a 1 if it is "
        "above their median. The hash usually equals ImageHash's, but rounding can change a few "
        "bits. Unlike ImageHash, Kiln first turns the image upright, and flattens transparency "
        "onto the job's `background`. An `f32` image is first rounded to 65,536 levels across its "
        "finite values, with NaN as the lowest.\n\n"
        "`draw=true` replaces the image with a 256x256 picture of the bits, where white is 1.",
    .cost = cost,
    .plot = {PLOT_SIDE, PLOT_SIDE, 3, KILN_U8},
    .state_bytes = sizeof(struct hash_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
