/* The equations are those of ITU-T H.273, section 8.3. libyuv, which the codecs' libraries would
 * use, is several levels off in saturated blues, and gives other pixels in each release. */
#include "core/codecs/yuv.h"

#include <stdlib.h>

#include "core/codecs/common.h"

enum {
    MATRIX_GBR = 0,
    MATRIX_BT709 = 1,
    MATRIX_FCC = 4,
    MATRIX_SMPTE240 = 7,
    MATRIX_YCGCO = 8,
    MATRIX_BT2020 = 9,
    MATRIX_FROM_PRIMARIES = 12,
};

/* One of red, green and blue, from the stored samples. */
struct mixture {
    double y, cb, cr, constant;
};

/* Rows of floats: one for each plane, and two for work. */
struct rows {
    float *planes[KILN_YUV_PLANE_COUNT];
    float *mixed, *spare;
};

static void mix_by_luma_weights(double red, double blue, struct mixture rgb[3])
{
    double green = 1 - red - blue;
    rgb[0] = (struct mixture){1, 0, 2 * (1 - red)};
    rgb[1] = (struct mixture){1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green};
    rgb[2] = (struct mixture){1, 2 * (1 - blue), 0};
}

/* For samples from 0 to 1, and chroma about 0. An unspecified matrix is BT.601's, as in MIAF. */
static void choose_matrix(const struct kiln_yuv_planes *planes, struct mixture rgb[3])
{
    static const struct mixture gbr[3] = {{0, 0, 1}, {1, 0, 0}, {0, 1, 0}};
    static const struct mixture ycgco[3] = {{1, -1, 1}, {1, 1, 0}, {1, -1, -1}};
    uint16_t matrix = planes->matrix;
    uint16_t primaries = matrix == MATRIX_FROM_PRIMARIES ? planes->primaries : 0;
    if (matrix == MATRIX_GBR || matrix == MATRIX_YCGCO)
        memcpy(rgb, matrix == MATRIX_GBR ? gbr : ycgco, sizeof gbr);
    else if (matrix == MATRIX_BT2020 || primaries == KILN_PRIMARIES_BT2020)
        mix_by_luma_weights(0.2627, 0.0593, rgb);
    else if (primaries == KILN_PRIMARIES_DISPLAY_P3)
        mix_by_luma_weights(0.2290, 0.0793, rgb);
    else if (matrix == MATRIX_BT709 || matrix == MATRIX_FROM_PRIMARIES)
        mix_by_luma_weights(0.2126, 0.0722, rgb);
    else if (matrix == MATRIX_FCC)
        mix_by_luma_weights(0.30, 0.11, rgb);
    else if (matrix == MATRIX_SMPTE240)
        mix_by_luma_weights(0.212, 0.087, rgb);
    else
        mix_by_luma_weights(0.299, 0.114, rgb);
}

/* Makes it take stored samples, and give pixels up to `white`. */
static void allow_for_range(const struct kiln_yuv_planes *planes, double white,
                            struct mixture *mixture)
{
    double step = (1U << (planes->bits - 8));
    double full = ((1U << planes->bits) - 1);
    double black = planes->is_full_range ? 0 : 16 * step;
    double luma_span = planes->is_full_range ? full : 219 * step;
    bool is_gbr = planes->matrix == MATRIX_GBR;
    double chroma_span = planes->is_full_range || is_gbr ? luma_span : 224 * step;
    mixture->y *= white / luma_span;
    mixture->cb *= white / chroma_span;
    mixture->cr *= white / chroma_span;
    mixture->constant =
        -mixture->y * black - (mixture->cb + mixture->cr) * (is_gbr ? black : 128 * step);
}

static void load_row(const struct kiln_yuv_planes *planes, enum kiln_yuv_plane plane, uint32_t y,
                     size_t count, float *restrict to)
{
    const uint8_t *from = planes->samples[plane] + y * planes->stride_bytes[plane];
    if (planes->bits == 8)
        for (size_t x = 0; x < count; x++)
            to[x] = from[x];
    else
        for (size_t x = 0; x < count; x++)
            to[x] = ((const uint16_t *)from)[x];
}

/* `from` has room for a sample beyond each end. */
static void double_row(float *restrict from, size_t count, float *restrict to)
{
    from[-1] = from[0];
    from[count] = from[count - 1];
    for (size_t x = 0; x < count; x++) {
        to[2 * x] = 0.75F * from[x] + 0.25F * (from - 1)[x];
        to[2 * x + 1] = 0.75F * from[x] + 0.25F * from[x + 1];
    }
}

static void load_chroma(const struct kiln_yuv_planes *planes, enum kiln_yuv_plane plane, uint32_t y,
                        const struct rows *rows)
{
    size_t count = (planes->width + planes->halves_x) >> planes->halves_x;
    float *nearest = planes->halves_x ? rows->mixed + 1 : rows->planes[plane];
    load_row(planes, plane, y >> planes->halves_y, count, nearest);
    if (planes->halves_y) {
        uint32_t beside = y % 2 ? KILN_MIN(y + 1, planes->height - 1) : KILN_MAX(y, 1) - 1;
        load_row(planes, plane, beside / 2, count, rows->spare);
        for (size_t x = 0; x < count; x++)
            nearest[x] = 0.75F * nearest[x] + 0.25F * rows->spare[x];
    }
    if (planes->halves_x)
        double_row(nearest, count, rows->planes[plane]);
}

/* The rows that make one channel, from the first pixel that is shown. */
struct sources {
    const float *y, *cb, *cr;
};

/* Mixing and storing are apart, so that the first vectorises. */
static void write_u8(struct sources from, struct mixture mixture, int32_t *restrict levels,
                     struct kiln_shape shape, uint8_t *to)
{
    float y = (float)mixture.y;
    float cb = (float)mixture.cb;
    float cr = (float)mixture.cr;
    float constant = (float)(mixture.constant + 0.5);
    for (size_t x = 0; x < shape.width; x++) {
        int32_t level = (int32_t)(y * from.y[x] + cb * from.cb[x] + cr * from.cr[x] + constant);
        levels[x] = KILN_MIN(KILN_MAX(level, 0), UINT8_MAX);
    }
    for (size_t x = 0; x < shape.width; x++)
        to[x * shape.channels] = (uint8_t)levels[x];
}

/* Floats would round some samples of a lossless file the wrong way. */
static void write_u16(struct sources from, struct mixture mixture, struct kiln_shape shape,
                      uint16_t *to)
{
    for (size_t x = 0; x < shape.width; x++) {
        int32_t level = (int32_t)(mixture.y * from.y[x] + mixture.cb * from.cb[x] +
                                  mixture.cr * from.cr[x] + (mixture.constant + 0.5));
        to[x * shape.channels] = (uint16_t)KILN_MIN(KILN_MAX(level, 0), UINT16_MAX);
    }
}

static void write_row(const struct rows *rows, const struct mixture *mixtures, uint32_t left,
                      struct kiln_shape shape, uint8_t *to)
{
    for (uint32_t c = 0; c < shape.channels; c++) {
        bool is_alpha = kiln_has_alpha(shape) && c + 1 == shape.channels;
        struct sources from = {rows->planes[is_alpha ? KILN_YUV_ALPHA : KILN_YUV_Y] + left,
                               rows->planes[KILN_YUV_CB] + left, rows->planes[KILN_YUV_CR] + left};
        if (shape.depth == KILN_U8)
            write_u8(from, mixtures[c], (int32_t *)(void *)rows->spare, shape, to + c);
        else
            write_u16(from, mixtures[c], shape, (uint16_t *)to + c);
    }
}

static void convert_rows(const struct kiln_yuv_planes *planes, const struct rows *rows,
                         const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = pixels->shape;
    uint32_t colors = shape.channels - kiln_has_alpha(shape);
    double white = shape.depth == KILN_U8 ? UINT8_MAX : UINT16_MAX;
    struct mixture mixtures[KILN_MAX_CHANNELS] = {{.y = 1}};
    if (colors == 3)
        choose_matrix(planes, mixtures);
    for (uint32_t c = 0; c < colors; c++)
        allow_for_range(planes, white, &mixtures[c]);
    mixtures[colors] = (struct mixture){.y = white / ((1U << planes->bits) - 1)};

    for (uint32_t row = 0, y = planes->shown.y; row < shape.height; row++, y++) {
        for (enum kiln_yuv_plane plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++) {
            if (planes->samples[plane] && (plane == KILN_YUV_CB || plane == KILN_YUV_CR))
                load_chroma(planes, plane, y, rows);
            else if (planes->samples[plane])
                load_row(planes, plane, y, planes->width, rows->planes[plane]);
        }
        write_row(rows, mixtures, planes->shown.x, shape, kiln_bitmap_row(pixels, row));
    }
}

struct kiln_shape kiln_yuv_shape(const struct kiln_yuv_planes *planes)
{
    return (struct kiln_shape){planes->shown.width, planes->shown.height,
                               (planes->samples[KILN_YUV_CB] ? 3U : 1U) +
                                   (planes->samples[KILN_YUV_ALPHA] != NULL),
                               planes->bits > 8 ? KILN_U16 : KILN_U8};
}

enum kiln_status kiln_yuv_convert(const struct kiln_yuv_planes *planes,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    if (planes->samples[KILN_YUV_CB] && planes->matrix > MATRIX_BT2020 &&
        planes->matrix != MATRIX_FROM_PRIMARIES)
        return kiln_fail_unsupported(err, "an image with a rare colour matrix, such as ICtCp");
    size_t length = (size_t)planes->width + 2;
    float *memory = calloc((KILN_YUV_PLANE_COUNT + 2) * length, sizeof *memory);
    if (!memory)
        return kiln_fail_memory(err);
    struct rows rows = {.mixed = memory, .spare = memory + length};
    for (size_t plane = 0; plane < KILN_YUV_PLANE_COUNT; plane++)
        rows.planes[plane] = memory + (2 + plane) * length;
    convert_rows(planes, &rows, pixels);
    free(memory);
    if (planes->is_premultiplied && kiln_has_alpha(pixels->shape))
        kiln_unpremultiply(pixels);
    return KILN_OK;
}
