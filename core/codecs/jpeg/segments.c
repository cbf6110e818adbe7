#include "core/codecs/jpeg/segments.h"

#include <string.h>

#include "core/codecs/common.h"
#include "core/codecs/jpeg/syntax.h"

#define MAX_SAMPLING 4

/* Moves the first `size` bytes of `rest` to `taken`. */
static bool take(struct kiln_span *rest, size_t size, struct kiln_span *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct kiln_span){rest->data, size};
    *rest = (struct kiln_span){rest->data + size, rest->size - size};
    return true;
}

static bool take_segment(struct kiln_span *rest, uint8_t *marker, struct kiln_span *body)
{
    struct kiln_span head;
    if (!take(rest, 4, &head) || head.data[0] != 0xff || kiln_load_be16(head.data + 2) < 2)
        return false;
    *marker = head.data[1];
    return take(rest, kiln_load_be16(head.data + 2) - 2, body);
}

static bool define_quantisers(struct kiln_span body, struct kiln_jpeg_segments *defined)
{
    struct kiln_span head;
    while (take(&body, 1, &head)) {
        size_t wide = head.data[0] >> 4;
        size_t id = head.data[0] & 15;
        if (wide > 1 || id >= KILN_JPEG_TABLE_IDS ||
            !take(&body, 64 * (wide + 1), &defined->quantisers[id]))
            return false;
    }
    return true;
}

static bool define_huffman(struct kiln_span body, struct kiln_jpeg_segments *defined)
{
    struct kiln_span head;
    while (take(&body, 1, &head)) {
        size_t is_ac = head.data[0] >> 4;
        size_t id = head.data[0] & 15;
        if (is_ac > 1 || id >= KILN_JPEG_TABLE_IDS || body.size < 16)
            return false;
        size_t symbols = 0;
        for (size_t i = 0; i < 16; i++)
            symbols += body.data[i];
        if (symbols > 256 || !take(&body, 16 + symbols, &defined->huffman[is_ac][id]))
            return false;
    }
    return true;
}

static bool define(uint8_t marker, struct kiln_span body, struct kiln_jpeg_segments *defined)
{
    switch (marker) {
    case KILN_MARKER_SOF0:
    case KILN_MARKER_SOF1:
    case KILN_MARKER_SOF2:
        if (defined->frame.data)
            return false;
        defined->frame = body;
        defined->is_progressive = marker == KILN_MARKER_SOF2;
        return true;
    case KILN_MARKER_DQT:
        return defined->scan_count == 0 && define_quantisers(body, defined);
    case KILN_MARKER_DHT:
        return define_huffman(body, defined);
    case KILN_MARKER_DRI:
        if (body.size != 2)
            return false;
        defined->restart_mcus = kiln_load_be16(body.data);
        return true;
    case KILN_MARKER_APP0: /* libjpeg warns of any JFIF version but 1 */
        return body.size < 6 || memcmp(body.data, "JFIF", 5) != 0 || body.data[5] == 1;
    case KILN_MARKER_APP14:
        if (body.size >= 12 && memcmp(body.data, "Adobe", 5) == 0 && body.data[11] != 1)
            defined->adobe_not_ycc = true;
        return true;
    default:
        return (marker > KILN_MARKER_APP0 && marker <= KILN_MARKER_APP15) ||
               marker == KILN_MARKER_COM;
    }
}

bool kiln_jpeg_segments_next_scan(struct kiln_jpeg_segments *segments)
{
    uint8_t marker = 0;
    struct kiln_span body;
    while (take_segment(&segments->rest, &marker, &body)) {
        if (marker == KILN_MARKER_SOS) {
            segments->scan_header = body;
            segments->scan_count++;
            return body.size > 0 && body.size == 4 + 2U * body.data[0];
        }
        if (!define(marker, body, segments))
            return false;
    }
    return false;
}

struct kiln_span kiln_jpeg_segments_table(const struct kiln_jpeg_segments *segments, uint32_t index,
                                          bool is_ac)
{
    uint32_t ids = segments->scan_header.data[2 + 2 * index];
    uint32_t id = is_ac ? ids & 15 : ids >> 4;
    return id < KILN_JPEG_TABLE_IDS ? segments->huffman[is_ac][id] : (struct kiln_span){0};
}

/* `in_frame` is an id, sampling factors and a quantiser id. */
static bool read_component(const uint8_t *in_frame, const struct kiln_jpeg_segments *defined,
                           struct kiln_jpeg_component *out)
{
    if (in_frame[2] >= KILN_JPEG_TABLE_IDS)
        return false;
    *out = (struct kiln_jpeg_component){
        .id = in_frame[0],
        .mcu_columns = in_frame[1] >> 4,
        .mcu_rows = in_frame[1] & 15,
        .quantisers = defined->quantisers[in_frame[2]],
    };
    return out->mcu_columns >= 1 && out->mcu_columns <= MAX_SAMPLING && out->mcu_rows >= 1 &&
           out->mcu_rows <= MAX_SAMPLING && out->quantisers.data;
}

static bool is_ycc(const uint8_t *frame_components, const struct kiln_jpeg_segments *defined)
{
    const uint8_t ids[] = {frame_components[0], frame_components[3], frame_components[6]};
    return !defined->adobe_not_ycc && memcmp(ids, "RGB", 3) != 0 && ids[0] != ids[1] &&
           ids[0] != ids[2] && ids[1] != ids[2];
}

/* 4:4:4, 4:2:2 or 4:2:0, whichever factors express it. */
static bool read_subsampling(struct kiln_jpeg_picture *out)
{
    const struct kiln_jpeg_component *luma = &out->components[0];
    const struct kiln_jpeg_component *cb = &out->components[1];
    const struct kiln_jpeg_component *cr = &out->components[2];
    out->half_width = luma->mcu_columns == 2 * cb->mcu_columns;
    out->half_height = out->half_width && luma->mcu_rows == 2 * cb->mcu_rows;
    return cb->mcu_columns == cr->mcu_columns && cb->mcu_rows == cr->mcu_rows &&
           (out->half_width || luma->mcu_columns == cb->mcu_columns) &&
           (out->half_height || luma->mcu_rows == cb->mcu_rows);
}

static bool count_mcus(struct kiln_jpeg_picture *out)
{
    struct kiln_jpeg_component *luma = &out->components[0];
    if (out->component_count == 1) /* a lone component's factors mean nothing */
        luma->mcu_columns = luma->mcu_rows = 1;
    for (uint32_t i = 0; i < out->component_count; i++)
        out->mcu_blocks += out->components[i].mcu_columns * out->components[i].mcu_rows;
    out->mcus_across = (uint32_t)kiln_div_up(out->width, 8ULL * luma->mcu_columns);
    out->mcu_count = out->mcus_across * (uint32_t)kiln_div_up(out->height, 8ULL * luma->mcu_rows);
    return out->mcu_blocks <= KILN_JPEG_MAX_MCU_BLOCKS;
}

static bool read_picture(const struct kiln_jpeg_segments *defined, struct kiln_jpeg_picture *out)
{
    const uint8_t *frame = defined->frame.data;
    if (defined->frame.size < 6 || frame[0] != 8)
        return false;
    size_t count = frame[5];
    *out = (struct kiln_jpeg_picture){.height = kiln_load_be16(frame + 1),
                                      .width = kiln_load_be16(frame + 3),
                                      .component_count = frame[5]};
    if ((count != 1 && count != 3) || defined->frame.size != 6 + 3 * count || out->width < 1 ||
        out->width > KILN_JPEG_MAX_SIDE || out->height < 1 || out->height > KILN_JPEG_MAX_SIDE)
        return false;

    for (size_t i = 0; i < count; i++)
        if (!read_component(frame + 6 + 3 * i, defined, &out->components[i]))
            return false;
    if (count == 3 && !(is_ycc(frame + 6, defined) && read_subsampling(out)))
        return false;
    return count_mcus(out);
}

bool kiln_jpeg_segments_open(struct kiln_span file, struct kiln_jpeg_segments *segments,
                             struct kiln_jpeg_picture *picture)
{
    *segments = (struct kiln_jpeg_segments){.rest = file};
    struct kiln_span start;
    return take(&segments->rest, 2, &start) && start.data[0] == 0xff &&
           start.data[1] == KILN_MARKER_SOI && kiln_jpeg_segments_next_scan(segments) &&
           read_picture(segments, picture);
}

struct kiln_shape kiln_jpeg_plane_shape(const struct kiln_jpeg_picture *picture, uint32_t component)
{
    bool half_width = component > 0 && picture->half_width;
    bool half_height = component > 0 && picture->half_height;
    return (struct kiln_shape){half_width ? (picture->width + 1) / 2 : picture->width,
                               half_height ? (picture->height + 1) / 2 : picture->height, 1,
                               KILN_U8};
}

uint32_t kiln_jpeg_plane_blocks(const struct kiln_jpeg_picture *picture, uint32_t component)
{
    struct kiln_shape shape = kiln_jpeg_plane_shape(picture, component);
    return (uint32_t)(kiln_div_up(shape.width, 8) * kiln_div_up(shape.height, 8));
}
