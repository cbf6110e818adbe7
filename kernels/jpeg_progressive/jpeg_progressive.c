#include "kernels/jpeg_progressive/jpeg_progressive.h"

extern const struct kiln_program kiln_program_jpeg_progressive;

const struct kiln_kernel kiln_kernel_jpeg_progressive_blocks = {
    .name = "kiln_jpeg_progressive_blocks",
    .program = &kiln_program_jpeg_progressive,
    .group = {KILN_JPEG_BLOCK_THREADS, 1},
};
