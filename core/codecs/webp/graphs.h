/* VP8's trees as graphs, which the parser walks without a branch on any answer. */
#ifndef KILN_CORE_CODECS_WEBP_GRAPHS_H
#define KILN_CORE_CODECS_WEBP_GRAPHS_H

#include "core/codecs/webp/vp8.h"

/* An *edge* has, from its lowest bit: the probability of the node that it leads to, a bit if it
 * ends the walk, what it adds to a level, and that node's index. So the next decision need not wait
 * for a load. In a tree of modes, the index of a last edge is the mode. */
#define KILN_VP8_EDGE_ENDS 0x100U
#define KILN_VP8_EDGE_GAIN_SHIFT 9
#define KILN_VP8_EDGE_GAIN_MASK 0xfffU
#define KILN_VP8_EDGE_NODE_SHIFT 21

/* A block's graph has so many nodes for each place in zigzag order. */
#define KILN_VP8_PLACE_NODES 64

struct kiln_vp8_node {
    uint32_t edges[2];
};

struct kiln_vp8_level_graph {
    uint32_t entries[KILN_VP8_CONTEXTS];
    struct kiln_vp8_node nodes[16 * KILN_VP8_PLACE_NODES];
};

struct kiln_vp8_mode_graph {
    uint32_t entry;
    struct kiln_vp8_node nodes[KILN_VP8_MODES - 1];
};

struct kiln_vp8_graphs {
    struct kiln_vp8_level_graph levels[KILN_VP8_BLOCK_TYPES];
    struct kiln_vp8_mode_graph luma_modes, chroma_modes;
    struct kiln_vp8_mode_graph block_modes[KILN_VP8_MODES][KILN_VP8_MODES]; /* above, and left */
};

void kiln_vp8_build_graphs(const struct kiln_vp8_token_probabilities *probabilities,
                           struct kiln_vp8_graphs *graphs);

#endif
