/* For a function that the threads of a GPU's group, its lanes, run together over shared memory, and
 * that the CPU runs as a group of one lane. It works in phases, with a kiln_barrier after each. */
#ifndef KILN_KERNELS_COMMON_LANES_H
#define KILN_KERNELS_COMMON_LANES_H

#include "kernels/common/atomics.h"

#ifdef KILN_HOST_COMPILER
#define KILN_LOCAL
#define kiln_barrier() ((void)0)
#define KILN_LANE 0U
#define KILN_LANES 1U
#define KILN_KEEP_ROLLED
#define kiln_count_bits(word) ((uint32_t)__builtin_popcount(word))
#else
#include "kernels/common/gpu.h"
#define KILN_LANE ((uint32_t)get_local_id(0))
#define KILN_LANES ((uint32_t)get_local_size(0))
#define KILN_KEEP_ROLLED _Pragma("unroll 1") /* before a loop, to save compile time */
#define kiln_count_bits popcount
#endif

/* Shares the numbers from 0 to `count` - 1 among the lanes. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot have them
#define KILN_SHARE_OUT(i, count) for (uint32_t i = KILN_LANE; (i) < (count); (i) += KILN_LANES)

#endif
