#include "core/codecs/webp/frame.h"

#include <math.h>
#include <string.h>

enum {
    RIFF_BYTES = 20, /* up to the data of the first chunk */
    FRAME_TAG_BYTES = 10,
    SUM_WORD_BYTES = KILN_WEBP_SUM_WORD_BITS / 8,

    /* Each probability has a flag of at most 8 bits and perhaps a value. The other fields are few.
     */
    MAX_HEADER_BITS = 17 * KILN_VP8_TOKEN_NODES + 256,

    /* A segment and a flag for skipping, at probabilities that suit them. */
    FLAGS_RATE = 3 * KILN_WEBP_BIT + KILN_WEBP_BIT / 8,
    LEAST_ALLOWANCE_WITH_FLAGS = 10 * KILN_WEBP_BIT,

    /* Shorter launches lose less time between bands, but a large frame would need too many. */
    SHORT_LAUNCH_STEPS = 8,
    LONG_LAUNCH_STEPS = 16,
    MAX_ROWS_FOR_SHORT_LAUNCHES = 128,
};

/* The largest frame has 3.98 bits for each macroblock, and the DC modes take 3.5. The levels get
 * room for a detailed photo: 3.4 bits a pixel at quality 85. */
struct kiln_webp_params kiln_vp8_plan_frame(struct kiln_shape shape, int quality)
{
    struct kiln_webp_params params = {.shape = shape,
                                      .columns = (uint32_t)kiln_div_up(shape.width, 16),
                                      .rows = (uint32_t)kiln_div_up(shape.height, 16)};
    uint32_t count = params.columns * params.rows;
    uint32_t bits = 8 * KILN_VP8_MAX_FIRST_PARTITION_BYTES - MAX_HEADER_BITS;
    uint32_t share = KILN_MIN(bits * KILN_WEBP_BIT / count, KILN_WEBP_AMPLE_MODE_RATE + FLAGS_RATE);
    params.has_flags = share >= LEAST_ALLOWANCE_WITH_FLAGS + FLAGS_RATE;
    params.mode_allowance = share - (params.has_flags ? FLAGS_RATE : 0);
    params.mode_words = (share * count / KILN_WEBP_BIT + MAX_HEADER_BITS) / KILN_WEBP_SUM_WORD_BITS;
    params.level_words = (uint32_t)((18 + 48 * pow(quality / 100.0, 6)) * count) + 256;
    params.launch_steps =
        params.rows <= MAX_ROWS_FOR_SHORT_LAUNCHES ? SHORT_LAUNCH_STEPS : LONG_LAUNCH_STEPS;
    return params;
}

/* With the 8 bits of the last range, and a byte more, as decoders read ahead. */
uint64_t kiln_vp8_sum_words(const struct kiln_webp_summary *output, uint32_t partition)
{
    return kiln_div_up((output->ends[partition] >> 8) + 16, KILN_WEBP_SUM_WORD_BITS);
}

/* Settles the carries, from the end. */
static uint8_t *put_sum(uint8_t *at, const uint32_t *sum, size_t words)
{
    uint32_t total = 0;
    for (size_t i = words; i-- > 0;) {
        total = (total >> KILN_WEBP_SUM_WORD_BITS) + sum[i];
        at[SUM_WORD_BYTES * i] = (uint8_t)(total >> 16);
        at[SUM_WORD_BYTES * i + 1] = (uint8_t)(total >> 8);
        at[SUM_WORD_BYTES * i + 2] = (uint8_t)total;
    }
    return at + SUM_WORD_BYTES * words;
}

static uint8_t *put_number(uint8_t *at, size_t value, size_t bytes)
{
    return mempcpy(at, &value, bytes); /* hosts are little-endian */
}

void kiln_vp8_write_file(const struct kiln_webp_params *params,
                         const struct kiln_webp_summary *output, struct kiln_bytes *out)
{
    size_t mode_words = kiln_vp8_sum_words(output, KILN_VP8_MODE_PARTITION);
    size_t level_words = kiln_vp8_sum_words(output, KILN_VP8_LEVEL_PARTITION);
    size_t frame_bytes =
        kiln_round_up(FRAME_TAG_BYTES + SUM_WORD_BYTES * (mode_words + level_words), 2);
    uint8_t *at = kiln_bytes_reserve(out, RIFF_BYTES + frame_bytes);
    if (!at)
        return;
    out->size += RIFF_BYTES + frame_bytes;
    out->data[out->size - 1] = 0;
    at = put_number(mempcpy(at, "RIFF", 4), RIFF_BYTES - 8 + frame_bytes, 4);
    at = put_number(mempcpy(at, "WEBPVP8 ", 8), frame_bytes, 4);
    at = put_number(at, SUM_WORD_BYTES * mode_words << 5 | 1 << 4, 3); /* a key frame, shown */
    at = mempcpy(at, "\x9d\x01\x2a", 3);
    at = put_number(put_number(at, params->shape.width, 2), params->shape.height, 2);

    const uint32_t *sums = (const uint32_t *)(output + 1);
    put_sum(put_sum(at, sums, mode_words), sums + params->mode_words, level_words);
}
