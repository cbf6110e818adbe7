#include "kernels/webp_decode/webp_decode.h"

extern const struct kiln_program kiln_program_webp_decode;

const struct kiln_kernel kiln_kernel_vp8_transform = {
    .name = "vp8_transform",
    .program = &kiln_program_webp_decode,
    .group = {KILN_VP8_GROUP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_vp8_predict = {
    .name = "vp8_predict",
    .program = &kiln_program_webp_decode,
    .group = {KILN_VP8_GROUP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_vp8_filter = {
    .name = "vp8_filter",
    .program = &kiln_program_webp_decode,
    .group = {KILN_VP8_GROUP_THREADS, 1},
};
