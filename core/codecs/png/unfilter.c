/* Undoes PNG's filters. Most predict from the pixel to the left, so a row cannot be split; instead
 * the bytes of one pixel, up to eight, share a vector. Its other lanes hold rubbish, which the next
 * pixel overwrites. */
#include "core/codecs/png/png.h"

typedef uint8_t packed_lanes __attribute__((vector_size(8)));
typedef int16_t lanes __attribute__((vector_size(16)));
typedef uint8_t lane_bytes __attribute__((vector_size(16)));

static inline lanes load_pixel(const uint8_t *from)
{
    packed_lanes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, lanes);
}

static inline void store_pixel(uint8_t *to, lanes pixel)
{
    packed_lanes bytes = __builtin_convertvector(pixel, packed_lanes);
    memcpy(to, &bytes, sizeof bytes);
}

static inline lanes choose(lanes mask, lanes if_set, lanes if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

/* Paeth's choice, rearranged so that little waits for `left`. It is `left` itself unless that lies
 * strictly between `above` and `far`. There it is `above` from a point a quarter of the way between
 * `corner` and `far`, and else `corner`. Where `above` is less than `corner`, every value is
 * complemented, which turns the comparisons round. */
static inline lanes predict_paeth(lanes left, lanes above, lanes corner)
{
    lanes turn = corner > above;
    lanes high = above ^ turn;
    lanes middle = corner ^ turn;
    lanes rise = high - middle;
    lanes far = middle - 2 * rise;
    lanes value = left ^ turn;
    lanes between = (value > far) & (high > value);
    return choose(between, choose(middle - (rise >> 1) > value, corner, above), left);
}

static inline __attribute__((always_inline)) void restore(int filter, struct kiln_shape shape,
                                                          const uint8_t *restrict from,
                                                          const uint8_t *restrict above,
                                                          uint8_t *restrict row)
{
    size_t step = kiln_pixel_bytes(shape);
    size_t size = kiln_row_bytes(shape);
    lanes left = {0};
    lanes corner = {0};
    for (size_t i = 0; i < size; i += step) {
        lanes up = load_pixel(above + i);
        lanes predicted = filter == KILN_PNG_FILTER_SUB   ? left
                          : filter == KILN_PNG_FILTER_AVG ? (left + up) >> 1
                                                          : predict_paeth(left, up, corner);
        left = (lanes)((lane_bytes)predicted + (lane_bytes)load_pixel(from + i));
        corner = up;
        store_pixel(row + i, left);
    }
}

bool kiln_png_unfilter(struct kiln_shape shape, const uint8_t *restrict line,
                       const uint8_t *restrict above, uint8_t *restrict row)
{
    size_t size = kiln_row_bytes(shape);
    const uint8_t *from = line + 1;
    switch (line[0]) {
    case KILN_PNG_FILTER_NONE:
        memcpy(row, from, size);
        return true;
    case KILN_PNG_FILTER_UP:
        for (size_t i = 0; i < size; i++)
            row[i] = (uint8_t)(from[i] + above[i]);
        return true;
    case KILN_PNG_FILTER_SUB:
        restore(KILN_PNG_FILTER_SUB, shape, from, above, row);
        return true;
    case KILN_PNG_FILTER_AVG:
        restore(KILN_PNG_FILTER_AVG, shape, from, above, row);
        return true;
    case KILN_PNG_FILTER_PAETH:
        restore(KILN_PNG_FILTER_PAETH, shape, from, above, row);
        return true;
    default:
        return false;
    }
}
