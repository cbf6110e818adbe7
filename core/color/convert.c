#include "core/color/convert.h"

#include <math.h>
#include <string.h>

enum {
    PIXEL_NS = 30,
    SEARCH_NS = 30, /* for a pixel's three curves, where the target has them */
};

/* The "reference white" tone mapping of SMPTE ST 2094-50, which matches what Chromium shows. SDR's
 * white darkens to make room for highlights, to half for a peak of 1,000 nits. */
static struct kiln_tone_curve tone_curve_for(uint32_t peak_nits)
{
    float peak = (float)(peak_nits ? peak_nits : KILN_HDR_PEAK_NITS) / KILN_SDR_WHITE_NITS;
    if (peak <= 1)
        return (struct kiln_tone_curve){0};
    float headroom = kiln_log2(peak) / kiln_log2((float)KILN_HDR_PEAK_NITS / KILN_SDR_WHITE_NITS);
    float white = 1 - fminf(headroom, 1) / 2;
    /* The control point lies this far along the straight part's way on to 1. */
    const float reach = 0.65F;
    float x1 = 2 * reach * (1 / white - 1);
    float y1 = 2 * reach * (1 - white);
    return (struct kiln_tone_curve){peak, white, x1, peak - 1 - x1, y1, 1 - white - y1};
}

static struct kiln_color_side side_of(const struct kiln_color_space *space, bool is_target)
{
    struct kiln_color_side side = {KILN_MODEL_SRGB};
    if (space) {
        side.model = space->head.model;
        side.is_hlg = space->head.label.transfer == KILN_TRANSFER_HLG;
        memcpy(side.matrix, is_target ? space->from_light : space->head.to_light,
               sizeof side.matrix);
    }
    return side;
}

static struct kiln_color_params params_of(struct kiln_color_conversion conversion)
{
    struct kiln_color_params params = {.from = side_of(conversion.from, false),
                                       .to = side_of(conversion.to, true)};
    if (kiln_color_space_is_hdr(conversion.from) && !kiln_color_space_is_hdr(conversion.to))
        params.tone = tone_curve_for(conversion.from->head.label.peak_nits);
    return params;
}

struct table_key {
    const struct kiln_color_space *space;
    uint64_t id; /* as another space may later have this one's address */
};

static void fill_table(const void *key, void *table)
{
    const struct kiln_color_space *space = ((const struct table_key *)key)->space;
    memcpy(table, space->table, space->table_bytes);
}

/* sRGB has no table, so the kernel gets a buffer that it will not read. */
static struct kiln_buffer *table_of(struct kiln_stream *stream,
                                    const struct kiln_color_space *space,
                                    struct kiln_buffer *unread)
{
    if (!space)
        return unread;
    struct table_key key = {space, space->id};
    return kiln_stream_table(
        stream, &(struct kiln_table){fill_table, &key, sizeof key, space->table_bytes});
}

struct kiln_image kiln_image_convert_colors(struct kiln_stream *stream, struct kiln_image image,
                                            struct kiln_color_conversion conversion,
                                            enum kiln_depth depth)
{
    if (conversion.from == conversion.to)
        return image;
    if (conversion.to && !conversion.to->holds_srgb)
        conversion.to = NULL;
    struct kiln_color_params params = params_of(conversion);
    params.source = params.target = image.shape;
    params.target.depth = depth;
    struct kiln_buffer *from = table_of(stream, conversion.from, image.buffer);
    struct kiln_buffer *to = table_of(stream, conversion.to, image.buffer);
    struct kiln_image result = kiln_image_create(stream, params.target);
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_convert_colors,
                                   .threads = {image.shape.width, image.shape.height},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{image.buffer}, {from}, {to}, {result.buffer}},
                               });
    return result;
}

uint64_t kiln_conversion_table_bytes(struct kiln_color_conversion conversion)
{
    if (conversion.from == conversion.to)
        return 0;
    return (conversion.from ? conversion.from->table_bytes : 0) +
           (conversion.to ? conversion.to->table_bytes : 0);
}

uint64_t kiln_conversion_ns(struct kiln_color_conversion conversion, struct kiln_shape shape)
{
    if (conversion.from == conversion.to)
        return 0;
    return kiln_shape_pixels(shape) * (PIXEL_NS + (conversion.to ? SEARCH_NS : 0));
}

/* Every SDR space has the same black and white, which a profile's rounding must not tint. */
bool kiln_color_is_same_in(struct kiln_color color, const struct kiln_color_space *space)
{
    return kiln_color_is_gray(color) &&
           (color.red == 0 || (color.red == UINT8_MAX && !kiln_color_space_is_hdr(space)));
}

struct kiln_color kiln_color_in_space(struct kiln_color color, const struct kiln_color_space *space)
{
    if (!space || !space->holds_srgb || kiln_color_is_same_in(color, space))
        return color;
    uint8_t *levels[] = {&color.red, &color.green, &color.blue};
    float units[] = {color.red / 255.0F, color.green / 255.0F, color.blue / 255.0F};
    kiln_color_convert(params_of((struct kiln_color_conversion){NULL, space}), space->table,
                       space->table, units);
    for (size_t c = 0; c < 3; c++) {
        float level = units[c] * 255;
        *levels[c] = (uint8_t)lrintf(level);
        color.fractions[c] = (int8_t)lrintf((level - *levels[c]) * KILN_COLOR_FRACTIONS);
    }
    return color;
}
