/* Updates of 32-bit words that a GPU's threads share, for code that the CPU runs too. A CPU kernel
 * has one thread, and no need of atomics. */
#ifndef KILN_KERNELS_COMMON_ATOMICS_H
#define KILN_KERNELS_COMMON_ATOMICS_H

#include "kernels/common/types.h"

#ifdef KILN_HOST_COMPILER
#define kiln_atomic_next(counter) ((*(counter))++)
#define kiln_atomic_raise(word, value) (*(word) = *(word) > (value) ? *(word) : (value))
#define kiln_atomic_lower(word, value) (*(word) = *(word) < (value) ? *(word) : (value))
#define kiln_atomic_set_bits(word, bits) (*(word) |= (bits))

/* These two return what the word held before. */
KILN_INLINE uint32_t kiln_atomic_add(uint32_t *word, uint32_t value)
{
    *word += value;
    return *word - value;
}

KILN_INLINE uint32_t kiln_atomic_swap_if(uint32_t *word, uint32_t expected, uint32_t value)
{
    uint32_t before = *word;
    *word = before == expected ? value : before;
    return before;
}
#else
#define kiln_atomic_next(counter) atomic_add(counter, 1U)
#define kiln_atomic_raise atomic_max
#define kiln_atomic_lower atomic_min
#define kiln_atomic_set_bits atomic_or
#define kiln_atomic_add atomic_add
#define kiln_atomic_swap_if atomic_cmpxchg
#endif

#endif
