/* Updates of 32-bit words that a GPU's threads share, for code that the CPU runs too. A CPU kernel
 * has one thread, and no need of atomics. */
#ifndef KILN_KERNELS_COMMON_ATOMICS_H
#define KILN_KERNELS_COMMON_ATOMICS_H

#include "kernels/common/types.h"

#ifdef KILN_HOST_COMPILER
#define kiln_atomic_next(counter) ((*(counter))++)
#define kiln_atomic_raise(word, value) (*(word) = *(word) > (value) ? *(word) : (value))
#define kiln_atomic_set_bits(word, bits) (*(word) |= (bits))
#else
#define kiln_atomic_next(counter) atomic_add(counter, 1U)
#define kiln_atomic_raise atomic_max
#define kiln_atomic_set_bits atomic_or
#endif

#endif
