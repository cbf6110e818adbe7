/* The constants of VP8's key frames, from RFC 6386. */
#ifndef KILN_CORE_CODECS_WEBP_VP8_H
#define KILN_CORE_CODECS_WEBP_VP8_H

#include "kernels/webp_encode/webp_encode.h"

#define KILN_VP8_QUANTISERS 128
#define KILN_VP8_MAX_FILTER_LEVEL 63

/* A value's way down a tree: the node of each decision, and its answer. */
struct kiln_vp8_path {
    uint8_t length;
    struct {
        uint8_t node;
        uint8_t bit;
    } steps[KILN_VP8_MAX_DEPTH];
};

struct kiln_vp8_token_probabilities {
    uint8_t of[KILN_VP8_BLOCK_TYPES][KILN_VP8_BANDS][KILN_VP8_CONTEXTS][KILN_VP8_TREE_NODES];
};

/* Section 11. The probabilities of a block's mode depend on the modes above and to the left. */
extern const struct kiln_vp8_path kiln_vp8_luma_mode_paths[KILN_VP8_WHOLE_MODES + 1];
extern const struct kiln_vp8_path kiln_vp8_chroma_mode_paths[KILN_VP8_WHOLE_MODES];
extern const struct kiln_vp8_path kiln_vp8_block_mode_paths[KILN_VP8_MODES];
extern const uint8_t kiln_vp8_luma_mode_probabilities[KILN_VP8_WHOLE_MODES];
extern const uint8_t kiln_vp8_chroma_mode_probabilities[KILN_VP8_WHOLE_MODES - 1];
extern const uint8_t kiln_vp8_block_mode_probabilities[KILN_VP8_MODES][KILN_VP8_MODES]
                                                      [KILN_VP8_MODES - 1];

/* Section 13. */
extern const uint8_t kiln_vp8_extra_probabilities[KILN_VP8_SIGN_NODE - KILN_VP8_ADAPTED_NODES];
extern const struct kiln_vp8_token_probabilities kiln_vp8_default_probabilities;
extern const struct kiln_vp8_token_probabilities kiln_vp8_update_probabilities;

/* Section 14.1: the step in a type of block. A quantiser out of range counts as the nearest. */
uint16_t kiln_vp8_step(uint32_t type, bool is_ac, int32_t quantiser);

#endif
