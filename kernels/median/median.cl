#include "kernels/common/gpu.h"
#include "kernels/median/median.h"

#define LEVELS 256

/* The sample whose window a thread looks at. */
struct median_place {
    int32_t left; /* the window's first column, which may lie outside */
    uint32_t channel;
};

KILN_INLINE struct median_place place_of(struct kiln_median_params p, uint32_t index)
{
    uint32_t x = kiln_pixel_of_sample(p.shape, index);
    struct median_place place;
    place.left = (int32_t)x - (int32_t)(p.size / 2);
    place.channel = index - x * p.shape.channels;
    return place;
}

KILN_INLINE uint32_t column_index(struct kiln_shape shape, struct median_place place,
                                  uint32_t column)
{
    return kiln_clamp_index(place.left + (int32_t)column, shape.width) * shape.channels +
           place.channel;
}

KILN_INLINE uint64_t row_offset(struct kiln_shape shape, int32_t y)
{
    return kiln_row_offset(shape, kiln_clamp_index(y, shape.height));
}

/* `size` must be a constant. */
KILN_INLINE int32_t by_network(struct kiln_shape shape, KILN_GLOBAL const uint8_t *source,
                               struct median_place place, int32_t top, uint32_t size)
{
    int32_t window[KILN_MEDIAN_MAX_NETWORK_SIZE * KILN_MEDIAN_MAX_NETWORK_SIZE];
#pragma unroll
    for (uint32_t i = 0; i < KILN_MEDIAN_MAX_NETWORK_SIZE * KILN_MEDIAN_MAX_NETWORK_SIZE; i++)
        if (i < size * size)
            window[i] = kiln_key_load(source + row_offset(shape, top + (int32_t)(i / size)),
                                      column_index(shape, place, i % size), shape.depth);
    return kiln_median_of_keys(window, size);
}

KILN_KERNEL(KILN_MEDIAN_GROUP_X, KILN_MEDIAN_GROUP_Y)
void median_network(struct kiln_median_params p, KILN_GLOBAL const uint8_t *source,
                    KILN_GLOBAL uint8_t *target)
{
    uint32_t index = get_global_id(0);
    int32_t y = (int32_t)get_global_id(1);
    if (index >= p.shape.width * p.shape.channels || y >= (int32_t)p.shape.height)
        return;
    struct median_place place = place_of(p, index);
    int32_t median = p.size == 3 ? by_network(p.shape, source, place, y - 1, 3)
                                 : by_network(p.shape, source, place, y - 2, 5);
    kiln_key_store(target + row_offset(p.shape, y), index, p.shape.depth, median);
}

/* Starts at the lowest key, and takes each step that leaves no more than half the window below. */
KILN_KERNEL(KILN_MEDIAN_GROUP_X, KILN_MEDIAN_GROUP_Y)
void median_deep(struct kiln_median_params p, KILN_GLOBAL const uint8_t *source,
                 KILN_GLOBAL uint8_t *target)
{
    uint32_t index = get_global_id(0);
    int32_t y = (int32_t)get_global_id(1);
    if (index >= p.shape.width * p.shape.channels || y >= (int32_t)p.shape.height)
        return;
    struct median_place place = place_of(p, index);
    uint32_t depth = p.shape.depth;
    int32_t radius = (int32_t)(p.size / 2);
    int32_t median = kiln_median_lowest_key(depth);
    for (uint32_t step = 1U << (8 * kiln_sample_bytes(depth) - 1); step > 0; step /= 2) {
        int32_t trial = (int32_t)((uint32_t)median + step);
        uint32_t below = 0;
        for (int32_t row = y - radius; row <= y + radius; row++) {
            KILN_GLOBAL const uint8_t *samples = source + row_offset(p.shape, row);
            for (uint32_t column = 0; column < p.size; column++)
                below +=
                    kiln_key_load(samples, column_index(p.shape, place, column), depth) < trial;
        }
        median = below <= kiln_median_rank(p.size) ? trial : median;
    }
    kiln_key_store(target + row_offset(p.shape, y), index, depth, median);
}

/* A thread's window, as it slides down. */
struct median_window {
    uint32_t median;
    uint32_t below; /* how many samples are less than that */
};

/* Adds a row's samples to the counts, or with a `change` of -1 removes them. */
KILN_INLINE void count_row(struct kiln_median_params p, KILN_GLOBAL const uint8_t *row,
                           struct median_place place, KILN_LOCAL uint16_t *counts,
                           struct median_window *window, int32_t change)
{
    for (uint32_t column = 0; column < p.size; column++) {
        uint32_t level = row[column_index(p.shape, place, column)];
        counts[level * KILN_MEDIAN_GROUP_X] += change;
        window->below += level < window->median ? change : 0;
    }
}

/* Huang, Yang and Tang's running histogram. Each thread has its own, so none waits for another. */
KILN_KERNEL(KILN_MEDIAN_GROUP_X, 1)
void median_slide(struct kiln_median_params p, KILN_GLOBAL const uint8_t *restrict source,
                  KILN_GLOBAL uint8_t *restrict target)
{
    KILN_SHARED uint16_t histograms[LEVELS * KILN_MEDIAN_GROUP_X];
    uint32_t index = get_global_id(0);
    if (index >= p.shape.width * p.shape.channels)
        return;
    KILN_LOCAL uint16_t *counts = histograms + get_local_id(0);
    for (uint32_t level = 0; level < LEVELS; level++)
        counts[level * KILN_MEDIAN_GROUP_X] = 0;

    struct median_place place = place_of(p, index);
    struct median_window window;
    window.median = window.below = 0;
    uint32_t rank = kiln_median_rank(p.size);
    int32_t radius = (int32_t)(p.size / 2);
    int32_t first = (int32_t)(get_global_id(1) * p.band_rows);
    int32_t end = min(first + (int32_t)p.band_rows, (int32_t)p.shape.height);
    for (int32_t y = first - 2 * radius; y < end; y++) {
        count_row(p, source + row_offset(p.shape, y + radius), place, counts, &window, 1);
        if (y < first)
            continue;
        while (window.below > rank)
            window.below -= counts[--window.median * KILN_MEDIAN_GROUP_X];
        while (window.below + counts[window.median * KILN_MEDIAN_GROUP_X] <= rank)
            window.below += counts[window.median++ * KILN_MEDIAN_GROUP_X];
        target[row_offset(p.shape, y) + index] = (uint8_t)window.median;
        count_row(p, source + row_offset(p.shape, y - radius), place, counts, &window, -1);
    }
}
