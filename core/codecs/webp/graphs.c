#include "core/codecs/webp/graphs.h"

/* A place has a tree for each context, and then these nodes. */
enum {
    FIRST_EXTRA_NODE = KILN_VP8_CONTEXTS * KILN_VP8_TREE_NODES,
    SIGN_OF_ONE = FIRST_EXTRA_NODE + sizeof kiln_vp8_extra_probabilities,
    SIGN_OF_MORE,
    CATEGORIES = 6,
};

static const uint8_t bands[16] = {0, 1, 2, 3, 6, 4, 5, 6, 6, 6, 6, 6, 6, 6, 6, 7};
static const uint8_t extra_bits[CATEGORIES] = {1, 2, 3, 4, 5, 11};
static const uint8_t first_extras[CATEGORIES] = {0, 1, 3, 6, 10, 15};

/* A place in a type of block. */
struct vp8_site {
    const uint8_t (*probabilities)[KILN_VP8_CONTEXTS][KILN_VP8_TREE_NODES];
    uint32_t place;
};

static uint32_t last_edge(uint32_t index)
{
    return index << KILN_VP8_EDGE_NODE_SHIFT | KILN_VP8_EDGE_ENDS;
}

static uint32_t edge_to(struct vp8_site site, uint32_t node, uint32_t magnitude)
{
    uint32_t index = site.place * KILN_VP8_PLACE_NODES + node;
    if (site.place == 16)
        return last_edge(index);
    uint32_t probability = KILN_VP8_EVEN_ODDS;
    if (node < FIRST_EXTRA_NODE)
        probability = site.probabilities[bands[site.place]][node / KILN_VP8_TREE_NODES]
                                        [node % KILN_VP8_TREE_NODES];
    else if (node < SIGN_OF_ONE)
        probability = kiln_vp8_extra_probabilities[node - FIRST_EXTRA_NODE];
    return index << KILN_VP8_EDGE_NODE_SHIFT | 2 * magnitude << KILN_VP8_EDGE_GAIN_SHIFT |
           probability;
}

static uint32_t edge_to_category(struct vp8_site site, uint32_t category)
{
    return edge_to(site, FIRST_EXTRA_NODE + first_extras[category], 3 + (2U << category));
}

/* Section 13.2. A block cannot end after a zero, so that skips the next tree's root. */
static void build_tree(struct vp8_site site, uint32_t root, struct kiln_vp8_node *nodes)
{
    struct vp8_site next = {site.probabilities, site.place + 1};
    const struct kiln_vp8_node tree[KILN_VP8_TREE_NODES] = {
        {{last_edge(site.place * KILN_VP8_PLACE_NODES), edge_to(site, root + 1, 0)}},
        {{edge_to(next, 1, 0), edge_to(site, root + 2, 0)}},
        {{edge_to(site, SIGN_OF_ONE, 1), edge_to(site, root + 3, 0)}},
        {{edge_to(site, root + 4, 0), edge_to(site, root + 6, 0)}},
        {{edge_to(site, SIGN_OF_MORE, 2), edge_to(site, root + 5, 0)}},
        {{edge_to(site, SIGN_OF_MORE, 3), edge_to(site, SIGN_OF_MORE, 4)}},
        {{edge_to(site, root + 7, 0), edge_to(site, root + 8, 0)}},
        {{edge_to_category(site, 0), edge_to_category(site, 1)}},
        {{edge_to(site, root + 9, 0), edge_to(site, root + 10, 0)}},
        {{edge_to_category(site, 2), edge_to_category(site, 3)}},
        {{edge_to_category(site, 4), edge_to_category(site, 5)}},
    };
    for (uint32_t i = 0; i < KILN_VP8_TREE_NODES; i++)
        nodes[root + i] = tree[i];
}

static void build_place(struct vp8_site site, struct kiln_vp8_node *nodes)
{
    for (uint32_t context = 0; context < KILN_VP8_CONTEXTS; context++)
        build_tree(site, context * KILN_VP8_TREE_NODES, nodes);
    uint32_t node = FIRST_EXTRA_NODE;
    for (uint32_t category = 0; category < CATEGORIES; category++) {
        for (uint32_t bit = extra_bits[category]; bit-- > 0; node++) {
            uint32_t to = bit > 0 ? node + 1 : SIGN_OF_MORE;
            nodes[node] =
                (struct kiln_vp8_node){{edge_to(site, to, 0), edge_to(site, to, 1U << bit)}};
        }
    }
    site.place++;
    for (uint32_t context = 1; context < KILN_VP8_CONTEXTS; context++) {
        uint32_t edge = edge_to(site, context * KILN_VP8_TREE_NODES, 0);
        nodes[node++] = (struct kiln_vp8_node){{edge, edge | 1U << KILN_VP8_EDGE_GAIN_SHIFT}};
    }
}

static void build_modes(const struct kiln_vp8_path *paths, uint32_t count,
                        const uint8_t *probabilities, struct kiln_vp8_mode_graph *graph)
{
    for (uint32_t mode = 0; mode < count; mode++) {
        uint32_t edge = last_edge(mode);
        for (uint32_t i = paths[mode].length; i-- > 0;) {
            uint32_t node = paths[mode].steps[i].node;
            graph->nodes[node].edges[paths[mode].steps[i].bit] = edge;
            edge = node << KILN_VP8_EDGE_NODE_SHIFT | probabilities[node];
        }
        graph->entry = edge;
    }
}

void kiln_vp8_build_graphs(const struct kiln_vp8_token_probabilities *probabilities,
                           struct kiln_vp8_graphs *graphs)
{
    for (uint32_t type = 0; type < KILN_VP8_BLOCK_TYPES; type++) {
        struct kiln_vp8_level_graph *graph = &graphs->levels[type];
        struct vp8_site site = {probabilities->of[type], type == KILN_VP8_LUMA_AC};
        for (uint32_t context = 0; context < KILN_VP8_CONTEXTS; context++)
            graph->entries[context] = edge_to(site, context * KILN_VP8_TREE_NODES, 0);
        for (; site.place < 16; site.place++)
            build_place(site, &graph->nodes[(size_t)site.place * KILN_VP8_PLACE_NODES]);
    }
    build_modes(kiln_vp8_luma_mode_paths, KILN_VP8_WHOLE_MODES + 1,
                kiln_vp8_luma_mode_probabilities, &graphs->luma_modes);
    build_modes(kiln_vp8_chroma_mode_paths, KILN_VP8_WHOLE_MODES,
                kiln_vp8_chroma_mode_probabilities, &graphs->chroma_modes);
    for (uint32_t above = 0; above < KILN_VP8_MODES; above++)
        for (uint32_t left = 0; left < KILN_VP8_MODES; left++)
            build_modes(kiln_vp8_block_mode_paths, KILN_VP8_MODES,
                        kiln_vp8_block_mode_probabilities[above][left],
                        &graphs->block_modes[above][left]);
}
