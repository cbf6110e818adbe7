/* Disjoint sets that many threads join at once. Nodes count from 1, and `labels[node - 1]` is a
 * node's parent, at first itself. Labels only ever fall, so whatever the order of work, a set's
 * root ends up as its lowest node. Node 0 is a root that needs no label. */
#ifndef KILN_KERNELS_COMMON_UNION_FIND_H
#define KILN_KERNELS_COMMON_UNION_FIND_H

#include "kernels/common/atomics.h"

/* Other threads change labels meanwhile. OpenCL 1.2 has no atomic read, so there it is an update
 * that changes nothing. */
KILN_INLINE uint32_t kiln_set_parent(KILN_GLOBAL uint32_t *labels, uint32_t node)
{
    if (node == 0)
        return 0;
#if defined(KILN_HOST_COMPILER)
    return labels[node - 1];
#elif defined(__CUDACC__) || defined(KILN_NVIDIA_OPENCL)
    return ((volatile KILN_GLOBAL uint32_t *)labels)[node - 1];
#else
    return atomic_min(labels + (node - 1), node);
#endif
}

/* Shortens the path as it goes, which keeps a long chain from costing its length squared. */
KILN_INLINE uint32_t kiln_set_root(KILN_GLOBAL uint32_t *labels, uint32_t node)
{
    uint32_t parent = kiln_set_parent(labels, node);
    while (parent != node) {
        uint32_t grandparent = kiln_set_parent(labels, parent);
        if (grandparent != parent)
            kiln_atomic_lower(labels + (node - 1), grandparent);
        node = parent;
        parent = grandparent;
    }
    return node;
}

KILN_INLINE void kiln_sets_unite(KILN_GLOBAL uint32_t *labels, uint32_t one, uint32_t other)
{
    /* The swap fails unless the higher node is a root. Most start as one, so it is tried first. */
    while (one != other) {
        uint32_t high = one > other ? one : other;
        uint32_t low = one > other ? other : one;
        uint32_t parent = kiln_atomic_swap_if(labels + (high - 1), high, low);
        if (parent == high)
            return;
        one = kiln_set_root(labels, parent);
        other = kiln_set_root(labels, low);
    }
}

#endif
