/* A write to an address that does not exist. Only builds with fault injection link it. */
#ifndef KILN_KERNELS_FAULT_FAULT_H
#define KILN_KERNELS_FAULT_FAULT_H

#include "kernels/common/kernel.h"

/* Takes the index of a word, as a uint64_t, and one buffer. */
extern const struct kiln_kernel kiln_kernel_stray_write;

#endif
