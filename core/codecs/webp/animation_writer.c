#include <webp/mux_types.h>

#include "core/codecs/changes.h"
#include "core/codecs/webp/animation.h"

enum {
    VP8X_FLAGS_OFFSET = KILN_RIFF_HEADER_BYTES + KILN_RIFF_CHUNK_HEADER_BYTES,
    MAX_TICKS = (1 << 24) - 1,
    MACROBLOCK_SIDE = 16,
    LOSSLESS_TILE_SIDE = 4,
};

struct webp_writer {
    struct kiln_frame_changes changes;
    int64_t owed_us;
};

static void append_start(struct kiln_bytes *file, struct kiln_shape shape, uint32_t plays,
                         const struct kiln_encode_options *options)
{
    kiln_riff_begin_chunk(file, "RIFF");
    kiln_bytes_append(file, "WEBP", 4);
    size_t start = kiln_riff_begin_chunk(file, "VP8X");
    kiln_riff_append_number(file,
                            ANIMATION_FLAG | (options->icc.size ? ICCP_FLAG : 0) |
                                (options->exif.size ? EXIF_FLAG : 0) |
                                (options->xmp.size ? XMP_FLAG : 0),
                            4);
    kiln_riff_append_number(file, shape.width - 1, 3);
    kiln_riff_append_number(file, shape.height - 1, 3);
    kiln_riff_end_chunk(file, start);
    kiln_riff_append_chunk(file, "ICCP", options->icc);
    start = kiln_riff_begin_chunk(file, "ANIM");
    kiln_riff_append_number(file, 0, 4); /* a transparent background */
    kiln_riff_append_number(file, KILN_MIN(plays, UINT16_MAX), 2);
    kiln_riff_end_chunk(file, start);
}

/* `still` is a whole file of the patch's pixels. */
static void append_frame(struct kiln_bytes *file, const struct kiln_patch *patch, uint32_t ticks,
                         struct kiln_span still)
{
    size_t start = kiln_riff_begin_chunk(file, "ANMF");
    struct kiln_rectangle area = patch->area;
    const uint32_t fields[] = {area.x / 2, area.y / 2, area.width - 1, area.height - 1, ticks};
    for (size_t i = 0; i < KILN_COUNT(fields); i++)
        kiln_riff_append_number(file, fields[i], 3);
    kiln_riff_append_number(file, patch->blends ? 0 : KILN_ANMF_REPLACES, 1);
    struct kiln_span rest = kiln_span_after(still, KILN_RIFF_HEADER_BYTES);
    for (struct kiln_riff_chunk chunk; kiln_riff_take_chunk(&rest, &chunk);)
        if (memcmp(chunk.name, "VP8X", 4) != 0)
            kiln_riff_append_chunk(file, (const char *)chunk.name, chunk.content);
    kiln_riff_end_chunk(file, start);
    if (patch->has_alpha && !file->failed)
        file->data[VP8X_FLAGS_OFFSET] |= ALPHA_FLAG;
}

static enum kiln_status add(void *state, const struct kiln_frame *frame,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options, struct kiln_bytes *file,
                            struct kiln_error *err)
{
    struct webp_writer *writer = state;
    struct kiln_change_rules rules = {.alignment = options->lossless ? 2 : MACROBLOCK_SIDE,
                                      .tile_side =
                                          options->lossless ? LOSSLESS_TILE_SIDE : MACROBLOCK_SIDE,
                                      .is_lossy = !options->lossless};
    struct kiln_patch patch;
    if (kiln_changes_cut(&writer->changes, pixels, &rules, &patch, err) != KILN_OK)
        return err->status;
    if (frame->index == 0)
        append_start(file, pixels->shape, frame->plays, options);

    struct kiln_encode_options plain = *options;
    plain.icc = plain.exif = plain.xmp = (struct kiln_span){0};
    struct kiln_bytes still = {0};
    enum kiln_status status = kiln_webp_encode(&writer->changes.cut, &plain, &still, err);
    append_frame(
        file, &patch,
        kiln_frame_ticks(frame->duration_us, KILN_WEBP_TICK_US, MAX_TICKS, &writer->owed_us),
        kiln_bytes_span(&still));
    kiln_bytes_free(&still);

    if (kiln_frame_is_last(frame)) {
        kiln_riff_append_chunk(file, "EXIF", options->exif);
        kiln_riff_append_chunk(file, "XMP ", options->xmp);
        kiln_riff_end_chunk(file, 0);
    }
    if (status == KILN_OK && file->size >= UINT32_MAX)
        return kiln_fail_too_large(
            err, UINT32_MAX, file->size,
            "The animation is too large for a WebP file. Use a smaller size.");
    return status;
}

static void clear(void *state)
{
    struct webp_writer *writer = state;
    kiln_changes_destroy(&writer->changes);
}

/* Any patch may gain alpha, but of a kind that takes little time and few bytes. */
static struct kiln_encode_cost frame_cost(struct kiln_shape shape,
                                          const struct kiln_encode_options *options)
{
    struct kiln_encode_cost cost = kiln_webp_encode_cost(shape, options);
    struct kiln_shape masked = {shape.width, shape.height, 4, KILN_U8};
    cost.working_bytes = kiln_webp_encode_cost(masked, options).working_bytes +
                         kiln_changes_bytes(shape) + cost.file_bytes + KILN_MIB;
    cost.work_ns += 3 * KILN_ENCODER_START_NS + 2 * kiln_shape_bytes(shape);
    return cost;
}

const struct kiln_frame_writer kiln_webp_writer = {.state_bytes = sizeof(struct webp_writer),
                                                   .frame_cost = frame_cost,
                                                   .add = add,
                                                   .clear = clear};
