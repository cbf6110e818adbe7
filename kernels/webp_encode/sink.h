/* Where one thread's decisions go. */
#ifndef KILN_KERNELS_WEBP_ENCODE_SINK_H
#define KILN_KERNELS_WEBP_ENCODE_SINK_H

#include "kernels/webp_encode/webp_encode.h"

/* It either counts the answers at each node, or lists those decisions that fall in a window. */
struct webp_sink {
    bool counts;
    KILN_LOCAL uint32_t *answers;
    KILN_LOCAL const uint8_t *probabilities;
    KILN_LOCAL uint16_t *window;
    uint32_t window_size;
    uint32_t place; /* of the next decision. Before the window, it has wrapped around */
};

KILN_INLINE void list_decision(struct webp_sink *sink, uint16_t decision)
{
    if (sink->place < sink->window_size)
        sink->window[sink->place] = decision;
    sink->place++;
}

KILN_INLINE void put_decision(struct webp_sink *sink, uint32_t probability, bool bit)
{
    list_decision(sink, kiln_vp8_decision(probability, bit));
}

/* Returns the answer. */
KILN_INLINE bool decide(struct webp_sink *sink, uint32_t node, bool bit)
{
    if (!sink->counts)
        put_decision(sink, sink->probabilities[node], bit);
    else if (node < KILN_VP8_ADAPTED_NODES)
        atomic_add(&sink->answers[2 * node + bit], 1U);
    return bit;
}

#endif
