#include "core/color/trial.h"

#include <string.h>

#include "core/color/convert.h"

static float hdr_curve_point(size_t index)
{
    float sample = (float)(index % KILN_CURVE_POINTS) / (KILN_CURVE_POINTS - 1);
    return 4 * sample * sample;
}

static float grid_point(size_t index)
{
    return (float)(index * 7919 % 1021) / 1000;
}

/* NULL once the stream has failed. */
static struct kiln_color_space *make_up_space(struct kiln_stream *stream,
                                              const struct kiln_space_head *head, size_t count,
                                              float (*point)(size_t index))
{
    struct kiln_bytes description = {0};
    kiln_bytes_append(&description, head, sizeof *head);
    uint8_t *table = kiln_bytes_reserve(&description, count * sizeof(float));
    for (size_t i = 0; table && i < count; i++, description.size += sizeof(float))
        memcpy(table + i * sizeof(float), &(float){point(i)}, sizeof(float));
    struct kiln_color_space *space = NULL;
    struct kiln_error err;
    if ((table ? kiln_color_space_create(kiln_bytes_span(&description), &space, &err)
               : kiln_fail_memory(&err)) != KILN_OK)
        kiln_stream_fail(stream, &err);
    kiln_bytes_free(&description);
    return space;
}

struct kiln_image kiln_color_trial(struct kiln_stream *stream, struct kiln_image image)
{
    static const struct kiln_space_head hlg_head = {
        KILN_MODEL_CURVES,
        {KILN_PRIMARIES_BT2020, KILN_TRANSFER_HLG, .peak_nits = 300},
        {1.66F, -0.59F, -0.07F, -0.12F, 1.13F, -0.01F, -0.02F, -0.1F, 1.12F}};
    struct kiln_color_space *hlg =
        make_up_space(stream, &hlg_head, KILN_CURVES_FLOATS, hdr_curve_point);
    struct kiln_color_space *grid = make_up_space(
        stream, &(struct kiln_space_head){KILN_MODEL_GRID}, KILN_GRID_FLOATS, grid_point);
    const struct kiln_color_conversion conversions[] = {{hlg, NULL}, {NULL, hlg}, {grid, NULL}};
    for (size_t i = 0; i < KILN_COUNT(conversions); i++)
        image = kiln_image_convert_colors(stream, image, conversions[i], image.shape.depth);
    kiln_color_space_unref(&hlg);
    kiln_color_space_unref(&grid);
    return image;
}
