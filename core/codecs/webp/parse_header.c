#include "core/codecs/webp/parse_header.h"

#include "core/codecs/common.h"

enum {
    TAG_BYTES = 10,
};

/* What each segment has in place of the frame's quantiser and filter level, or adds to them. */
struct vp8_segments {
    bool is_absolute;
    int quantisers[KILN_VP8_SEGMENTS];
    int filter_levels[KILN_VP8_SEGMENTS];
};

static int read_literal(struct kiln_vp8_reader *reader, int bits)
{
    uint32_t value = 0;
    while (bits-- > 0)
        value = 2 * value + kiln_vp8_decide(reader, KILN_VP8_EVEN_ODDS);
    return (int)value;
}

static bool read_flag(struct kiln_vp8_reader *reader)
{
    return read_literal(reader, 1);
}

static int read_optional_signed(struct kiln_vp8_reader *reader, int bits)
{
    if (!read_flag(reader))
        return 0;
    int magnitude = read_literal(reader, bits);
    return read_flag(reader) ? -magnitude : magnitude;
}

static struct vp8_segments read_segments(struct kiln_vp8_header *header)
{
    struct kiln_vp8_reader *reader = &header->modes;
    struct vp8_segments segments = {0};
    if (!read_flag(reader))
        return segments;
    segments.is_absolute = true; /* libwebp's reading of segments without data */
    header->has_segment_map = read_flag(reader);
    if (read_flag(reader)) {
        segments.is_absolute = read_flag(reader);
        for (int i = 0; i < KILN_VP8_SEGMENTS; i++)
            segments.quantisers[i] = read_optional_signed(reader, 7);
        for (int i = 0; i < KILN_VP8_SEGMENTS; i++)
            segments.filter_levels[i] = read_optional_signed(reader, 6);
    }
    for (int i = 0; header->has_segment_map && i < KILN_VP8_SEGMENTS - 1; i++)
        header->segment_probabilities[i] =
            (uint8_t)(read_flag(reader) ? read_literal(reader, 8) : 255);
    return segments;
}

static struct kiln_vp8_filter filter_of(int level, int sharpness, bool is_simple)
{
    if (level <= 0)
        return (struct kiln_vp8_filter){0};
    level = KILN_MIN(level, KILN_VP8_MAX_FILTER_LEVEL);
    int interior = level;
    if (sharpness > 0)
        interior = KILN_MIN(level >> (sharpness > 4 ? 2 : 1), 9 - sharpness);
    interior = KILN_MAX(interior, 1);
    return (struct kiln_vp8_filter){(uint8_t)(2 * level + interior), (uint8_t)interior,
                                    (uint8_t)((level >= 15) + (level >= 40)), is_simple};
}

static void read_filters(struct kiln_vp8_header *header, const struct vp8_segments *segments)
{
    struct kiln_vp8_reader *reader = &header->modes;
    bool is_simple = read_flag(reader);
    int level = read_literal(reader, 6);
    int sharpness = read_literal(reader, 3);
    /* Four by reference frame, and four by mode. A key frame uses only the first of each. */
    int deltas[8] = {0};
    bool has_deltas = read_flag(reader);
    if (has_deltas && read_flag(reader))
        for (size_t i = 0; i < KILN_COUNT(deltas); i++)
            deltas[i] = read_optional_signed(reader, 6);
    for (int i = 0; level > 0 && i < KILN_VP8_SEGMENTS; i++) {
        int own = segments->filter_levels[i] + (segments->is_absolute ? 0 : level) + deltas[0];
        header->frame.filters[i][0] = filter_of(own, sharpness, is_simple);
        header->frame.filters[i][1] = filter_of(own + deltas[4], sharpness, is_simple);
    }
}

static void read_steps(struct kiln_vp8_header *header, const struct vp8_segments *segments)
{
    int base = read_literal(&header->modes, 7);
    int deltas[KILN_VP8_BLOCK_TYPES][2] = {{0}}; /* of DC and of AC */
    deltas[KILN_VP8_SPLIT_LUMA][0] = read_optional_signed(&header->modes, 4);
    for (int is_ac = 0; is_ac < 2; is_ac++)
        deltas[KILN_VP8_Y2][is_ac] = read_optional_signed(&header->modes, 4);
    for (int is_ac = 0; is_ac < 2; is_ac++)
        deltas[KILN_VP8_CHROMA][is_ac] = read_optional_signed(&header->modes, 4);
    for (int i = 0; i < KILN_VP8_SEGMENTS; i++) {
        int own = segments->quantisers[i] + (segments->is_absolute ? 0 : base);
        for (uint32_t type = 0; type < KILN_VP8_BLOCK_TYPES; type++)
            for (uint32_t is_ac = kiln_vp8_first_place(type); is_ac < 2; is_ac++)
                header->frame.steps[i][type][is_ac] =
                    kiln_vp8_step(type, is_ac, own + deltas[type][is_ac]);
    }
}

static void read_probabilities(struct kiln_vp8_header *header)
{
    struct kiln_vp8_reader *reader = &header->modes;
    header->probabilities = kiln_vp8_default_probabilities;
    uint8_t *own = (uint8_t *)&header->probabilities;
    const uint8_t *updates = (const uint8_t *)&kiln_vp8_update_probabilities;
    for (int node = 0; node < KILN_VP8_TOKEN_NODES; node++)
        if (kiln_vp8_decide(reader, updates[node]))
            own[node] = (uint8_t)read_literal(reader, 8);
    header->has_skips = read_flag(reader);
    header->skip_probability = (uint8_t)read_literal(reader, header->has_skips ? 8 : 0);
}

/* A first byte of 255 lies beyond the first range, and no encoder writes it. */
static bool take_partition(struct kiln_span *rest, size_t bytes, struct kiln_vp8_reader *reader)
{
    if (bytes == 0 || bytes > rest->size || rest->data[0] == 255)
        return false;
    *reader = kiln_vp8_reader_of((struct kiln_span){rest->data, bytes});
    *rest = kiln_span_after(*rest, bytes);
    return true;
}

static uint32_t load_24(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16;
}

static bool take_level_partitions(struct kiln_span sizes, struct kiln_vp8_header *header)
{
    size_t last = header->partitions - 1;
    if (sizes.size < 3 * last)
        return false;
    struct kiln_span rest = kiln_span_after(sizes, 3 * last);
    for (size_t i = 0; i < last; i++)
        if (!take_partition(&rest, load_24(sizes.data + 3 * i), &header->levels[i]))
            return false;
    return take_partition(&rest, rest.size, &header->levels[last]);
}

/* A key frame, of one of the first four versions, that is shown. */
static bool has_plain_tag(struct kiln_span frame, struct kiln_shape shape)
{
    return frame.size > TAG_BYTES && (frame.data[0] & 0x19) == 0x10 &&
           KILN_SPAN_HAS(frame, 3, "\x9d\x01\x2a") &&
           kiln_load_le32(frame.data + 6) == (shape.width | shape.height << 16);
}

bool kiln_vp8_read_header(struct kiln_span frame, struct kiln_shape shape,
                          struct kiln_vp8_header *header)
{
    *header = (struct kiln_vp8_header){0};
    struct kiln_span rest = kiln_span_after(frame, TAG_BYTES);
    if (!has_plain_tag(frame, shape) ||
        !take_partition(&rest, load_24(frame.data) >> 5, &header->modes))
        return false;
    read_literal(&header->modes, 2); /* the colour space, and whether clamping is needed */
    struct vp8_segments segments = read_segments(header);
    read_filters(header, &segments);
    header->partitions = 1U << read_literal(&header->modes, 2);
    read_steps(header, &segments);
    read_flag(&header->modes); /* whether later frames keep the probabilities */
    read_probabilities(header);
    return take_level_partitions(rest, header);
}
