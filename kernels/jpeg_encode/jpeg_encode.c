#include "kernels/jpeg_encode/jpeg_encode.h"

#include "kernels/common/kernel.h"

extern const struct kiln_program kiln_program_jpeg_encode;

const struct kiln_kernel kiln_kernel_jpeg_count_symbols = {
    .name = "jpeg_count_symbols",
    .program = &kiln_program_jpeg_encode,
    .group = {KILN_JPEG_ENCODE_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_jpeg_write_scan = {
    .name = "jpeg_write_scan",
    .program = &kiln_program_jpeg_encode,
    .group = {KILN_JPEG_ENCODE_THREADS, 1},
};
