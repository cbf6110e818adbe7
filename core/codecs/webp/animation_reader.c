#include <stdlib.h>
#include <webp/decode.h>

#include "core/codecs/canvas.h"
#include "core/codecs/webp/animation.h"

struct webp_reader {
    struct kiln_span rest;
    struct kiln_canvas canvas;
};

static struct kiln_span chunks_of(struct kiln_span file)
{
    file.size =
        KILN_MIN(file.size, (uint64_t)kiln_load_le32(file.data + 4) + KILN_RIFF_CHUNK_HEADER_BYTES);
    return kiln_span_after(file, KILN_RIFF_HEADER_BYTES);
}

/* False if there is none of at least that size. */
static bool take_named(struct kiln_span *rest, const char name[4], size_t least_bytes,
                       struct kiln_span *content)
{
    for (struct kiln_riff_chunk chunk; kiln_riff_take_chunk(rest, &chunk);) {
        *content = chunk.content;
        if (memcmp(chunk.name, name, 4) == 0 && chunk.content.size >= least_bytes)
            return true;
    }
    return false;
}

static uint32_t load_le24(const uint8_t *bytes)
{
    return (uint32_t)bytes[2] << 16 | kiln_load_le16(bytes);
}

/* The size is the picture's own, as in libwebp. The area is empty if it is damaged or sticks out.
 */
static struct kiln_patch patch_of(struct kiln_span frame, struct kiln_shape canvas)
{
    uint8_t flags = frame.data[KILN_ANMF_FIELD_BYTES - 1];
    struct kiln_patch patch = {
        .disposal = flags & KILN_ANMF_CLEARS ? KILN_DISPOSAL_CLEAR : KILN_DISPOSAL_KEEP,
        .blends = !(flags & KILN_ANMF_REPLACES),
        .duration_us = (uint64_t)load_le24(frame.data + 12) * KILN_WEBP_TICK_US};
    struct kiln_span picture = kiln_span_after(frame, KILN_ANMF_FIELD_BYTES);
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(picture.data, picture.size, &features) != VP8_STATUS_OK)
        return patch;
    struct kiln_rectangle area = {2 * load_le24(frame.data), 2 * load_le24(frame.data + 3),
                                  features.width, features.height};
    if (area.x + area.width <= canvas.width && area.y + area.height <= canvas.height)
        patch.area = area;
    patch.has_alpha = features.has_alpha;
    return patch;
}

void kiln_webp_describe_animation(struct kiln_span file, struct kiln_header *header)
{
    struct kiln_span rest = chunks_of(file);
    struct kiln_span content;
    if (!take_named(&rest, "ANIM", 6, &content))
        return;
    struct kiln_shape *shape = &header->shape;
    struct kiln_coverage coverage = {{0, 0, shape->width, shape->height}};
    uint32_t plays = kiln_load_le16(content.data + 4);
    bool has_frames = false;
    while (take_named(&rest, "ANMF", KILN_ANMF_FIELD_BYTES, &content)) {
        struct kiln_patch patch = patch_of(content, *shape);
        kiln_coverage_add(&coverage, &patch);
        has_frames = true;
    }
    if (!has_frames)
        return;
    shape->channels = coverage.needs_alpha ? 4 : 3;
    header->plays = plays;
    /* The canvas and a patch. */
    header->reader_bytes = kiln_shape_bytes(*shape) +
                           kiln_shape_bytes((struct kiln_shape){shape->width, shape->height, 4});
}

static enum kiln_status draw(const struct kiln_canvas *canvas, struct kiln_span picture,
                             struct kiln_error *err)
{
    struct kiln_shape shape = kiln_patch_shape(canvas->shown.shape, canvas->patch.area);
    if (shape.width == 0)
        return kiln_fail_damaged(err, KILN_FORMAT_WEBP, "a frame is malformed");
    struct kiln_bitmap patch;
    if (kiln_bitmap_create(shape, &patch, err) != KILN_OK)
        return err->status;
    bool decoded = WebPDecodeRGBAInto(picture.data, picture.size, patch.pixels,
                                      kiln_shape_bytes(shape), (int)kiln_stride_bytes(shape));
    for (uint32_t y = 0; decoded && y < shape.height; y++)
        kiln_canvas_draw_row(canvas, y, kiln_bitmap_row(&patch, y));
    kiln_bitmap_destroy(&patch);
    return decoded ? KILN_OK
                   : kiln_fail_damaged(err, KILN_FORMAT_WEBP, "a frame's pixels do not decode");
}

static enum kiln_status open_reader(struct kiln_span file, void **state, struct kiln_error *err)
{
    struct webp_reader *reader = *state = malloc(sizeof *reader);
    if (!reader)
        return kiln_fail_memory(err);
    *reader = (struct webp_reader){chunks_of(file)};
    return KILN_OK;
}

/* With `lenient`, the frame before a damaged one shows in its place. */
static enum kiln_status read_next(void *state, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                  struct kiln_error *err)
{
    struct webp_reader *reader = state;
    struct kiln_span frame;
    if (!take_named(&reader->rest, "ANMF", KILN_ANMF_FIELD_BYTES, &frame))
        return kiln_fail_cut_off(err, KILN_FORMAT_WEBP);
    struct kiln_patch patch = patch_of(frame, pixels->shape);
    if (kiln_canvas_begin(&reader->canvas, pixels->shape, &patch, err) != KILN_OK)
        return err->status;
    if (options->lenient && options->frame == 0)
        kiln_fill_gray(&reader->canvas.shown, patch.area);
    enum kiln_status status =
        draw(&reader->canvas, kiln_span_after(frame, KILN_ANMF_FIELD_BYTES), err);
    kiln_copy_pixels(&reader->canvas.shown, pixels);
    *duration_us = patch.duration_us;
    return options->lenient && status == KILN_INVALID_IMAGE ? KILN_OK : status;
}

static void close_reader(void *state)
{
    struct webp_reader *reader = state;
    kiln_canvas_destroy(&reader->canvas);
    free(reader);
}

const struct kiln_frame_reader kiln_webp_reader = {open_reader, read_next, close_reader};
