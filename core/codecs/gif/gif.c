/* A GIF's blocks, and its header. Frames are counted in place, without copying them. */
#include "core/codecs/gif/gif.h"

enum {
    SCREEN_BYTES = 13, /* with the signature */
    SCREEN_FLAGS_OFFSET = 10,
    DESCRIPTOR_BYTES = 10,
    APPLICATION_BYTES = 14,     /* of such an extension, before its data */
    MAX_PIXELS_PER_BYTE = 2731, /* 4096 from a code of 12 bits */
};

static size_t palette_bytes(uint8_t flags)
{
    return flags & 0x80 ? (size_t)6 << (flags & 7) : 0;
}

static struct kiln_span skip_sub_blocks(struct kiln_span rest)
{
    while (rest.size > 0 && rest.data[0] > 0)
        rest = kiln_span_after(rest, 1U + rest.data[0]);
    return kiln_span_after(rest, 1);
}

/* Browsers take method 4 for 3, as some old encoders wrote it so. */
static void read_control(const uint8_t *fields, struct kiln_gif_frame *frame)
{
    int method = fields[0] >> 2 & 7;
    frame->patch.disposal = method == DISPOSE_BACKGROUND                ? KILN_DISPOSAL_CLEAR
                            : method == DISPOSE_PREVIOUS || method == 4 ? KILN_DISPOSAL_RESTORE
                                                                        : KILN_DISPOSAL_KEEP;
    frame->patch.duration_us = (uint64_t)kiln_load_le16(fields + 1) * KILN_GIF_TICK_US;
    frame->patch.has_alpha = fields[0] & 1;
    frame->transparent_index = frame->patch.has_alpha ? fields[3] : NO_TRANSPARENT_COLOR;
}

static void take_extension(struct kiln_gif_walk *walk, struct kiln_gif_frame *frame)
{
    struct kiln_span block = walk->rest;
    struct kiln_span data = kiln_span_after(block, APPLICATION_BYTES);
    if (KILN_SPAN_HAS(block, 1, "\xF9\x04") && block.size >= 7) {
        read_control(block.data + 3, frame);
    } else if (KILN_SPAN_HAS(block, 1, "\xFF\x0BICCRGBG1012")) {
        walk->icc_blocks = data;
    } else if ((KILN_SPAN_HAS(block, 1, "\xFF\x0BNETSCAPE2.0") ||
                KILN_SPAN_HAS(block, 1, "\xFF\013ANIMEXTS1.0")) &&
               KILN_SPAN_HAS(data, 0, "\x03\x01") && data.size >= 4) {
        uint32_t repeats = kiln_load_le16(data.data + 2); /* after the first play */
        walk->plays = repeats ? repeats + 1 : 0;
    }
    walk->rest = skip_sub_blocks(kiln_span_after(block, 2));
}

/* As in browsers, the canvas grows to hold the first frame, and cuts later ones. */
static void take_image(struct kiln_gif_walk *walk, struct kiln_gif_frame *frame)
{
    frame->data = kiln_span_after(walk->rest, 1);
    const uint8_t *fields = frame->data.data;
    struct kiln_rectangle at = frame->stored =
        (struct kiln_rectangle){kiln_load_le16(fields), kiln_load_le16(fields + 2),
                                kiln_load_le16(fields + 4), kiln_load_le16(fields + 6)};
    if (walk->frames++ == 0) {
        walk->width = KILN_MAX(walk->width, at.x + at.width);
        walk->height = KILN_MAX(walk->height, at.y + at.height);
    }
    if (at.x < walk->width && at.y < walk->height && at.width > 0 && at.height > 0)
        frame->patch.area =
            (struct kiln_rectangle){at.x, at.y, KILN_MIN(at.width, walk->width - at.x),
                                    KILN_MIN(at.height, walk->height - at.y)};
    walk->rest = skip_sub_blocks(
        kiln_span_after(walk->rest, DESCRIPTOR_BYTES + palette_bytes(fields[8]) + 1));
}

struct kiln_gif_walk kiln_gif_walk_start(struct kiln_span file)
{
    if (file.size < SCREEN_BYTES)
        return (struct kiln_gif_walk){0};
    return (struct kiln_gif_walk){
        .rest = kiln_span_after(file, SCREEN_BYTES + palette_bytes(file.data[SCREEN_FLAGS_OFFSET])),
        .width = kiln_load_le16(file.data + 6),
        .height = kiln_load_le16(file.data + 8),
        .plays = 1};
}

bool kiln_gif_take_frame(struct kiln_gif_walk *walk, struct kiln_gif_frame *frame)
{
    *frame =
        (struct kiln_gif_frame){.patch.blends = true, .transparent_index = NO_TRANSPARENT_COLOR};
    for (;;) {
        if (KILN_SPAN_HAS(walk->rest, 0, "!"))
            take_extension(walk, frame);
        else if (KILN_SPAN_HAS(walk->rest, 0, "\0")) /* some encoders end a block twice */
            walk->rest = kiln_span_after(walk->rest, 1);
        else
            break;
    }
    if (!KILN_SPAN_HAS(walk->rest, 0, ",") || walk->rest.size < DESCRIPTOR_BYTES)
        return false;
    take_image(walk, frame);
    return true;
}

static enum kiln_status read_profile(struct kiln_span blocks, struct kiln_bytes *icc,
                                     struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    while (status == KILN_OK && blocks.size > 0 && blocks.data[0] > 0 &&
           blocks.data[0] < blocks.size) {
        kiln_bytes_append(icc, blocks.data + 1, blocks.data[0]);
        status = icc->failed ? kiln_fail_memory(err) : kiln_check_icc_size(icc->size, err);
        blocks = kiln_span_after(blocks, 1U + blocks.data[0]);
    }
    return status;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    if (file.size < SCREEN_BYTES)
        return kiln_fail_cut_off(err, KILN_FORMAT_GIF);
    struct kiln_gif_walk walk = kiln_gif_walk_start(file);
    struct kiln_gif_frame frame;
    if (!kiln_gif_take_frame(&walk, &frame) || frame.patch.area.width == 0)
        return kiln_fail_damaged(err, KILN_FORMAT_GIF, "it has no frame");
    struct kiln_coverage coverage = {{0, 0, walk.width, walk.height}};
    do
        kiln_coverage_add(&coverage, &frame.patch);
    while (walk.frames < KILN_MAX_FRAMES && kiln_gif_take_frame(&walk, &frame));

    header->shape = (struct kiln_shape){walk.width, walk.height, coverage.needs_alpha ? 4 : 3};
    header->frames = walk.frames;
    header->plays = walk.plays;
    header->reader_bytes = 2 * kiln_shape_bytes(header->shape);
    header->palette_colors = 256 * walk.frames;
    header->is_lossless = true;
    return read_profile(walk.icc_blocks, &header->icc, err);
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    (void)header;
    struct kiln_gif_walk walk = kiln_gif_walk_start(file);
    struct kiln_gif_frame frame;
    if (kiln_gif_take_frame(&walk, &frame) &&
        (uint64_t)frame.stored.width * frame.stored.height / MAX_PIXELS_PER_BYTE > file.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_GIF);
    return KILN_OK;
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable =
        (struct kiln_shape){shape.width, shape.height, kiln_has_alpha(shape) ? 4 : 3, KILN_U8};
    return kiln_check_writable_side(KILN_FORMAT_GIF, shape, UINT16_MAX, err);
}

static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    return kiln_gif_writer.frame_cost(shape, options);
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    return kiln_encode_one_frame(&kiln_gif_writer, pixels, options, out, err);
}

const struct kiln_codec kiln_codec_gif = {
    .name = "gif",
    .media_type = "image/gif",
    .decode_pace = {.pixel_byte_ns = 3, .file_byte_ns = 4},
    .frame_reader = &kiln_gif_reader,
    .frame_writer = &kiln_gif_writer,
    .read_header = read_header,
    .screen = screen,
    .decode = kiln_gif_decode,
    .writable_shape = writable_shape,
    .encode_cost = encode_cost,
    .encode = encode,
};
