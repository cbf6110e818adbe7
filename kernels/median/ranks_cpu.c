/* Large medians of deep samples. A tile's samples are sorted once, and a set of them is then a bit
 * for each rank. A window is the intersection of its columns' set and its rows', and its median is
 * found by counting bits. */
#include <string.h>

#include "kernels/median/median.h"

enum {
    TILE = 32, /* medians each way */
    MAX_SIDE = TILE + KILN_MEDIAN_MAX_DEEP_SIZE - 1,
    MAX_SAMPLES = MAX_SIDE * MAX_SIDE,
    SET_WORDS = (MAX_SAMPLES + 63) / 64,
    DIGITS = 256,
};

struct tile_sample {
    uint32_t level; /* the key, counted from the depth's lowest */
    uint16_t x, y;
};

struct rank_set {
    uint64_t words[SET_WORDS];
};

struct ranked_tile {
    uint32_t left, top, channel;
    uint32_t width, height; /* of the medians */
    struct tile_sample samples[MAX_SAMPLES], spare[MAX_SAMPLES];
    /* Item i holds the samples before column or row i. */
    struct rank_set columns[MAX_SIDE + 1], rows[MAX_SIDE + 1];
};

uint64_t kiln_median_deep_scratch_bytes(void)
{
    return sizeof(struct ranked_tile);
}

/* Returns the number of samples. */
static size_t load_tile(const struct kiln_median_params *p, const uint8_t *source,
                        struct ranked_tile *tile)
{
    struct kiln_shape shape = p->shape;
    int32_t left = (int32_t)(tile->left - p->size / 2);
    int32_t top = (int32_t)(tile->top - p->size / 2);
    uint32_t lowest = (uint32_t)kiln_median_lowest_key(shape.depth);
    uint32_t columns = tile->width + p->size - 1;
    size_t count = 0;
    for (uint32_t y = 0; y < tile->height + p->size - 1; y++) {
        const uint8_t *row =
            source + kiln_row_offset(shape, kiln_clamp_index(top + (int32_t)y, shape.height));
        for (uint32_t x = 0; x < columns; x++) {
            uint32_t index =
                kiln_clamp_index(left + (int32_t)x, shape.width) * shape.channels + tile->channel;
            uint32_t level = (uint32_t)kiln_key_load(row, index, shape.depth) - lowest;
            tile->samples[count++] = (struct tile_sample){level, (uint16_t)x, (uint16_t)y};
        }
    }
    return count;
}

/* One pass of a radix sort. */
static void sort_by_byte(const struct tile_sample *from, struct tile_sample *restrict to,
                         size_t count, uint32_t byte)
{
    uint32_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].level >> 8 * byte) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].level >> 8 * byte) % DIGITS]++] = from[i];
}

static void rank_tile(struct ranked_tile *tile, size_t count, uint32_t depth)
{
    for (uint32_t byte = 0; byte < kiln_sample_bytes(depth); byte += 2) {
        sort_by_byte(tile->samples, tile->spare, count, byte);
        sort_by_byte(tile->spare, tile->samples, count, byte + 1);
    }
    memset(tile->columns, 0, sizeof tile->columns);
    memset(tile->rows, 0, sizeof tile->rows);
    for (size_t rank = 0; rank < count; rank++) {
        tile->columns[tile->samples[rank].x + 1].words[rank / 64] |= (uint64_t)1 << rank % 64;
        tile->rows[tile->samples[rank].y + 1].words[rank / 64] |= (uint64_t)1 << rank % 64;
    }
    for (size_t i = 1; i <= MAX_SIDE; i++) {
        for (size_t word = 0; word < SET_WORDS; word++) {
            tile->columns[i].words[word] |= tile->columns[i - 1].words[word];
            tile->rows[i].words[word] |= tile->rows[i - 1].words[word];
        }
    }
}

static uint32_t median_level(const struct ranked_tile *tile, uint32_t size, uint32_t x, uint32_t y)
{
    uint32_t to_pass = kiln_median_rank(size);
    for (size_t word = 0;; word++) {
        uint64_t inside = (tile->columns[x + size].words[word] ^ tile->columns[x].words[word]) &
                          (tile->rows[y + size].words[word] ^ tile->rows[y].words[word]);
        uint32_t count = (uint32_t)__builtin_popcountll(inside);
        if (count > to_pass) {
            for (; to_pass > 0; to_pass--)
                inside &= inside - 1;
            return tile->samples[64 * word + (size_t)__builtin_ctzll(inside)].level;
        }
        to_pass -= count;
    }
}

static void filter_tile(const struct kiln_cpu_call *call, struct ranked_tile *tile)
{
    const struct kiln_median_params p = *(const struct kiln_median_params *)call->params;
    uint32_t lowest = (uint32_t)kiln_median_lowest_key(p.shape.depth);
    tile->width = (uint32_t)kiln_least((int32_t)(p.shape.width - tile->left), TILE);
    tile->height = (uint32_t)kiln_least((int32_t)(p.shape.height - tile->top), TILE);
    rank_tile(tile, load_tile(&p, call->buffers[0], tile), p.shape.depth);
    for (uint32_t y = 0; y < tile->height; y++) {
        uint8_t *row =
            (uint8_t *)call->buffers[1] + kiln_pixel_offset(p.shape, tile->left, tile->top + y);
        for (uint32_t x = 0; x < tile->width; x++)
            kiln_key_store(row, x * p.shape.channels + tile->channel, p.shape.depth,
                           (int32_t)(median_level(tile, p.size, x, y) + lowest));
    }
}

static void median_deep(const struct kiln_cpu_call *call)
{
    struct kiln_shape shape = ((const struct kiln_median_params *)call->params)->shape;
    struct ranked_tile *tile = call->scratch;
    for (tile->top = 0; tile->top < shape.height; tile->top += TILE)
        for (tile->left = 0; tile->left < shape.width && !kiln_should_stop(call->stop);
             tile->left += TILE)
            for (tile->channel = 0; tile->channel < shape.channels; tile->channel++)
                filter_tile(call, tile);
}

KILN_CPU_KERNEL(median_deep);

extern const struct kiln_program kiln_program_median;

const struct kiln_kernel kiln_kernel_median_deep = {"median_deep",
                                                    &kiln_program_median,
                                                    {KILN_MEDIAN_GROUP_X, KILN_MEDIAN_GROUP_Y},
                                                    &median_deep_cpu};
