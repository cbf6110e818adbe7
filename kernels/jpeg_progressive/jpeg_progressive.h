/* The kernel that decodes a progressive JPEG's blocks to planes. GPUs only. */
#ifndef KILN_KERNELS_JPEG_PROGRESSIVE_JPEG_PROGRESSIVE_H
#define KILN_KERNELS_JPEG_PROGRESSIVE_JPEG_PROGRESSIVE_H

#include "kernels/common/kernel.h"
#include "kernels/jpeg_progressive/layout.h"

extern const struct kiln_kernel kiln_kernel_jpeg_progressive_blocks;

#endif
