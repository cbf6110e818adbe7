#include <stdlib.h>

#include "core/codecs/canvas.h"
#include "core/codecs/png/animation.h"

enum {
    US_PER_SECOND = 1000000,
    USUAL_DENOMINATOR = 100, /* which 0 stands for */
};

struct apng_reader {
    struct kiln_span file;
    struct kiln_span rest;
    struct kiln_canvas canvas;
};

/* The area is empty if the chunk is malformed, or the patch sticks out. */
static struct kiln_patch patch_of(struct kiln_span control, struct kiln_shape canvas)
{
    struct kiln_patch patch = {0};
    if (control.size < KILN_PNG_FCTL_BYTES)
        return patch;
    const uint8_t *fields = control.data;
    struct kiln_rectangle area = {kiln_load_be32(fields + 12), kiln_load_be32(fields + 16),
                                  kiln_load_be32(fields + 4), kiln_load_be32(fields + 8)};
    if (area.height > 0 && area.width > 0 && (uint64_t)area.x + area.width <= canvas.width &&
        (uint64_t)area.y + area.height <= canvas.height)
        patch.area = area;
    uint64_t denominator =
        kiln_load_be16(fields + 22) ? kiln_load_be16(fields + 22) : USUAL_DENOMINATOR;
    patch.duration_us =
        ((uint64_t)kiln_load_be16(fields + 20) * US_PER_SECOND + denominator / 2) / denominator;
    patch.disposal = fields[24] == 1   ? KILN_DISPOSAL_CLEAR
                     : fields[24] == 2 ? KILN_DISPOSAL_RESTORE
                                       : KILN_DISPOSAL_KEEP;
    patch.blends = fields[25] == 1;
    return patch;
}

/* A whole file has the frames that are there. One that is cut off has those that it states. */
void kiln_png_describe_animation(struct kiln_span file, struct kiln_span control,
                                 struct kiln_header *header)
{
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    uint32_t stated = kiln_load_be32(control.data);
    struct kiln_coverage coverage = {{0, 0, header->shape.width, header->shape.height}};
    uint32_t found = 0;
    uint32_t chunks = 0;
    bool is_whole = false;
    struct kiln_png_chunk chunk;
    while (found < stated && !is_whole && ++chunks < KILN_PNG_MAX_CHUNKS &&
           kiln_png_take_chunk(&rest, &chunk)) {
        is_whole = kiln_png_chunk_is(chunk, "IEND");
        if (kiln_png_chunk_is(chunk, "fcTL")) {
            struct kiln_patch patch = patch_of(chunk.content, header->shape);
            kiln_coverage_add(&coverage, &patch);
            found++;
        }
    }
    bool saw_all = chunks < KILN_PNG_MAX_CHUNKS;
    header->frames = KILN_MAX(saw_all && (is_whole || header->reading.lenient) ? found : stated, 1);
    header->plays = kiln_load_be32(control.data + 4);
    if (header->frames > 1 && (coverage.needs_alpha || !saw_all) && !kiln_has_alpha(header->shape))
        header->shape.channels++;
    /* The canvas, what a patch will restore, and the patch. */
    struct kiln_rectangle whole = kiln_whole_area(header->shape);
    header->reader_bytes = 2 * kiln_shape_bytes(header->shape) +
                           kiln_shape_bytes(kiln_patch_shape(header->shape, whole));
}

static enum kiln_status draw(const struct apng_reader *reader,
                             const struct kiln_decode_options *options, struct kiln_error *err)
{
    const struct kiln_canvas *canvas = &reader->canvas;
    struct kiln_shape shape = kiln_patch_shape(canvas->shown.shape, canvas->patch.area);
    if (shape.width == 0)
        return options->lenient
                   ? KILN_OK
                   : kiln_fail_damaged(err, KILN_FORMAT_PNG, "a frame lies outside the picture");
    struct kiln_bitmap patch;
    if (kiln_bitmap_create(shape, &patch, err) != KILN_OK)
        return err->status;
    enum kiln_status status =
        kiln_png_decode_patch(reader->file, reader->rest, options, &patch, err);
    for (uint32_t y = 0; status == KILN_OK && y < shape.height; y++)
        kiln_canvas_draw_row(canvas, y, kiln_bitmap_row(&patch, y));
    kiln_bitmap_destroy(&patch);
    return status;
}

static enum kiln_status open_reader(struct kiln_span file, void **state, struct kiln_error *err)
{
    struct apng_reader *reader = *state = malloc(sizeof *reader);
    if (!reader)
        return kiln_fail_memory(err);
    *reader = (struct apng_reader){file, kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES)};
    return KILN_OK;
}

/* Pixels that come before the first control chunk are only for viewers that know no animation. */
static enum kiln_status read_next(void *state, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                  struct kiln_error *err)
{
    struct apng_reader *reader = state;
    struct kiln_png_chunk chunk;
    do
        if (!kiln_png_take_chunk(&reader->rest, &chunk))
            return kiln_fail_cut_off(err, KILN_FORMAT_PNG);
    while (!kiln_png_chunk_is(chunk, "fcTL"));
    struct kiln_patch patch = patch_of(chunk.content, pixels->shape);
    if (kiln_canvas_begin(&reader->canvas, pixels->shape, &patch, err) != KILN_OK ||
        draw(reader, options, err) != KILN_OK)
        return err->status;
    kiln_copy_pixels(&reader->canvas.shown, pixels);
    *duration_us = patch.duration_us;
    return KILN_OK;
}

static void close_reader(void *state)
{
    struct apng_reader *reader = state;
    kiln_canvas_destroy(&reader->canvas);
    free(reader);
}

const struct kiln_frame_reader kiln_png_reader = {open_reader, read_next, close_reader};
