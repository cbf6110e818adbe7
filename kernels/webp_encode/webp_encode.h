/* What the host and the WebP encoder's kernels agree on. docs/contributing/webp.md describes the
 * method, and RFC 6386 the format, VP8. */
#ifndef KILN_KERNELS_WEBP_ENCODE_WEBP_ENCODE_H
#define KILN_KERNELS_WEBP_ENCODE_WEBP_ENCODE_H

#include "kernels/common/maths.h"

#ifndef KILN_HOST_COMPILER
#include "kernels/common/gpu.h"
#endif

#define KILN_WEBP_THREADS 256

/* A group codes a *band* of macroblock rows, with two teams of threads for each row. */
#define KILN_WEBP_TEAM_THREADS 32
#define KILN_WEBP_BAND_ROWS 4

/* The most chunks of each partition that one launch of the entropy coder takes. */
#define KILN_WEBP_SLICE_CHUNKS 8192

/* A macroblock's 4x4 blocks: 16 of luma, 4 of U and 4 of V, each row by row, and then Y2, which
 * holds the luma blocks' DC values unless the macroblock is split. */
#define KILN_VP8_LUMA_BLOCKS 16
#define KILN_VP8_PIXEL_BLOCKS 24
#define KILN_VP8_Y2_BLOCK 24
#define KILN_VP8_BLOCKS 25

/* A macroblock's pixels, block by block: first the source's, then as a decoder rebuilds them. */
#define KILN_WEBP_PIXEL_BYTES (16 * KILN_VP8_PIXEL_BLOCKS)

#define KILN_VP8_SEGMENTS 4
#define KILN_WEBP_PLAIN_SEGMENT 1 /* the only one, in a frame without flags */

/* The first partition holds the header and the modes, and the second the levels. */
#define KILN_VP8_MODE_PARTITION 0
#define KILN_VP8_LEVEL_PARTITION 1
#define KILN_VP8_PARTITIONS 2

/* The first four can also predict a whole macroblock. */
enum kiln_vp8_mode {
    KILN_VP8_DC,
    KILN_VP8_TRUE_MOTION,
    KILN_VP8_VERTICAL,
    KILN_VP8_HORIZONTAL,
    KILN_VP8_LEFT_DOWN,
    KILN_VP8_RIGHT_DOWN,
    KILN_VP8_VERTICAL_RIGHT,
    KILN_VP8_VERTICAL_LEFT,
    KILN_VP8_HORIZONTAL_DOWN,
    KILN_VP8_HORIZONTAL_UP,
};
#define KILN_VP8_WHOLE_MODES 4
#define KILN_VP8_MODES 10
#define KILN_VP8_SPLIT KILN_VP8_WHOLE_MODES /* a luma mode: each block has a mode of its own */

/* Where the palette of a block's predictions holds each kind of value. See split.h. */
#define KILN_WEBP_MEANS_OF_THREE 0
#define KILN_WEBP_MEANS_OF_TWO 16 /* whose last is the mean of the DC mode instead */
#define KILN_WEBP_TRUE_MOTIONS 32
#define KILN_WEBP_PALETTE_SIZE 48

enum kiln_vp8_block_type {
    KILN_VP8_LUMA_AC,
    KILN_VP8_Y2,
    KILN_VP8_CHROMA,
    KILN_VP8_SPLIT_LUMA,
};
#define KILN_VP8_BLOCK_TYPES 4

/* A level is coded down a tree, which its block's type, its band of frequencies and its context
 * choose. Each *node* has a probability: that of a 0, in 256ths. The trees' nodes are followed by
 * those of a macroblock's flags, and by fixed ones for the extra bits and the sign of a level. */
#define KILN_VP8_BANDS 8
#define KILN_VP8_CONTEXTS 3
#define KILN_VP8_TREE_NODES 11
#define KILN_VP8_TOKEN_NODES 1056
#define KILN_VP8_SEGMENT_NODES KILN_VP8_TOKEN_NODES
#define KILN_VP8_SKIP_NODE (KILN_VP8_SEGMENT_NODES + 3)
#define KILN_VP8_ADAPTED_NODES (KILN_VP8_SKIP_NODE + 1)
#define KILN_VP8_SIGN_NODE (KILN_VP8_ADAPTED_NODES + 26)
#define KILN_VP8_NODES 1088
#define KILN_VP8_EVEN_ODDS 128

/* The entropy coder's range has as many values as its least. */
#define KILN_VP8_LEAST_RANGE 128
#define KILN_VP8_FIRST_RANGE 255

/* Rates and costs count in parts of a bit. */
#define KILN_WEBP_BIT 256

/* In the model of rates, the first steps of a level cost more than the rest. */
#define KILN_WEBP_DEAR_STEPS 4

/* More than the modes of a macroblock take on average, even in noise. */
#define KILN_WEBP_AMPLE_MODE_RATE (120 * KILN_WEBP_BIT)

struct kiln_webp_params {
    struct kiln_shape shape;
    uint32_t columns; /* of macroblocks */
    uint32_t rows;
    uint32_t has_flags;      /* each macroblock says its segment, and whether it is skipped */
    uint32_t mode_allowance; /* the mean rate that a macroblock's modes may have */
    uint32_t launch_steps;   /* macroblocks that a row advances in one launch */
    uint32_t mode_words;     /* of each sum, that the output has room for */
    uint32_t level_words;

    /* Of one launch. */
    uint32_t first_band;
    int32_t first_step; /* of that band; negative before it begins */
    uint32_t first_chunk;
    uint32_t chunks;
};

struct kiln_webp_macroblock {
    int16_t levels[KILN_VP8_BLOCKS][16];       /* in zigzag order */
    uint8_t ends[KILN_VP8_BLOCKS];             /* one past the last level that is not 0, or 0 */
    uint8_t contexts[KILN_VP8_BLOCKS];         /* of each block's first level */
    uint8_t block_modes[KILN_VP8_LUMA_BLOCKS]; /* if it is not split, each is the luma mode */
    uint8_t luma_mode;
    uint8_t chroma_mode;
    uint8_t segment;
    uint8_t is_skipped;    /* as every level is 0 */
    uint8_t y2_context[2]; /* what it adds to that of the macroblocks below and to the right */
    uint32_t mode_credit;  /* what its row has left of the allowance so far */
    uint32_t unused;
};

/* A slice's maps follow it, with a word for each range of each chunk of each partition. */
struct kiln_webp_scratch {
    uint32_t answers[2 * KILN_VP8_ADAPTED_NODES]; /* how many of 0 and of 1 each node gets */
    uint8_t probabilities[KILN_VP8_NODES];
};

/* The output holds this, and then each partition as a *sum*: one number, cut off if it does not
 * fit, whose words still hold their carries. */
struct kiln_webp_summary {
    uint64_t ends[KILN_VP8_PARTITIONS]; /* the coder's last state: its bits << 8 | its range */
};
#define KILN_WEBP_SUM_WORD_BITS 24

struct kiln_webp_quantiser {
    float weights[16];      /* the cost of an error of one step, squared, in zigzag order */
    float inverse_steps[2]; /* DC and AC, for a trial's coefficients */
    float dead_zones[2];    /* in steps, taken off before rounding. Each is below a half */

    /* The rate of a level. */
    float zero_rate;
    float step_rate; /* for each of its steps */
    float first_step_rate;
    float dear_steps_rate; /* shared among those */

    /* The rate of a block beside its levels, in each context. None is negative. */
    float empty_rates[KILN_VP8_CONTEXTS];
    float opening_rates[KILN_VP8_CONTEXTS]; /* what having levels adds to that */

    int32_t steps[2];
};

/* The tables of the search for modes, which a group copies to shared memory. */
struct kiln_webp_search {
    struct kiln_webp_quantiser quantisers[KILN_VP8_SEGMENTS][KILN_VP8_BLOCK_TYPES];
    uint8_t palette_places[KILN_VP8_MODES][16];
    uint16_t block_mode_rates[KILN_VP8_MODES][KILN_VP8_MODES]
                             [KILN_VP8_MODES]; /* above, left, own */
    uint16_t luma_mode_rates[KILN_VP8_WHOLE_MODES + 1];
    uint16_t chroma_mode_rates[KILN_VP8_WHOLE_MODES];
} __attribute__((aligned(KILN_QUAD_BYTES)));

/* The decisions of one mode. */
#define KILN_VP8_MAX_DEPTH 7
struct kiln_vp8_code {
    uint16_t length;
    uint16_t decisions[KILN_VP8_MAX_DEPTH];
};

/* A run of the header's fields, each of so many bits. */
struct kiln_vp8_fields {
    uint16_t count;
    uint16_t values[12];
    uint16_t bits[12];
};

struct kiln_webp_tables {
    struct kiln_webp_search search;
    struct kiln_vp8_fields segment_fields; /* from their flag to their probabilities */
    struct kiln_vp8_fields frame_fields;   /* from there to the probabilities of tokens */
    struct kiln_vp8_code block_mode_codes[KILN_VP8_MODES][KILN_VP8_MODES][KILN_VP8_MODES];
    struct kiln_vp8_code luma_mode_codes[KILN_VP8_WHOLE_MODES + 1];
    struct kiln_vp8_code chroma_mode_codes[KILN_VP8_WHOLE_MODES];
    uint16_t rate_of_odds[256];
    uint8_t default_probabilities[KILN_VP8_NODES];
    uint8_t update_probabilities[KILN_VP8_TOKEN_NODES];
};

/* What the entropy coder takes: the odds of an answer in 256ths, and above them the answer. */
KILN_INLINE uint16_t kiln_vp8_decision(uint32_t probability, uint32_t bit)
{
    return (uint16_t)(bit ? 512 - probability : probability);
}

/* A macroblock is predicted from the one above it and to the right, so each row runs two steps
 * behind the row above. A band reads only what earlier launches wrote in the band above, so it runs
 * further behind that one. */
KILN_INLINE uint32_t kiln_webp_band_lag_steps(struct kiln_webp_params p)
{
    return p.launch_steps + 2 * KILN_WEBP_BAND_ROWS - 1;
}

KILN_INLINE uint32_t kiln_vp8_first_place(uint32_t type)
{
    return type == KILN_VP8_LUMA_AC ? 1 : 0;
}

KILN_INLINE uint32_t kiln_vp8_type_of_block(uint32_t block, bool is_split)
{
    if (block < KILN_VP8_LUMA_BLOCKS)
        return is_split ? KILN_VP8_SPLIT_LUMA : KILN_VP8_LUMA_AC;
    return block == KILN_VP8_Y2_BLOCK ? KILN_VP8_Y2 : KILN_VP8_CHROMA;
}

#ifdef KILN_HOST_COMPILER
struct kiln_kernel;

/* In the order of their launches. Buffers: tables, macroblocks, scratch, pixels, image. */
extern const struct kiln_kernel kiln_kernel_webp_convert;
extern const struct kiln_kernel kiln_kernel_webp_code_bands;

/* Buffers: tables, macroblocks, scratch, output. The last three run for each slice in turn. */
extern const struct kiln_kernel kiln_kernel_webp_count_answers;
extern const struct kiln_kernel kiln_kernel_webp_begin_output;
extern const struct kiln_kernel kiln_kernel_webp_map_chunks;
extern const struct kiln_kernel kiln_kernel_webp_chain_chunks;
extern const struct kiln_kernel kiln_kernel_webp_write_chunks;
#endif

#endif
