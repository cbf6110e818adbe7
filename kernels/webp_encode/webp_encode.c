#include "kernels/webp_encode/webp_encode.h"

#include "kernels/common/kernel.h"

_Static_assert(sizeof(struct kiln_webp_macroblock) % KILN_QUAD_BYTES == 0, "it moves in quads");

extern const struct kiln_program kiln_program_webp_encode;
extern const struct kiln_program kiln_program_webp_entropy;

const struct kiln_kernel kiln_kernel_webp_convert = {
    .name = "webp_convert",
    .program = &kiln_program_webp_encode,
    .group = {KILN_WEBP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_webp_code_bands = {
    .name = "webp_code_bands",
    .program = &kiln_program_webp_encode,
    .group = {KILN_WEBP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_webp_count_answers = {
    .name = "webp_count_answers",
    .program = &kiln_program_webp_entropy,
    .group = {KILN_WEBP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_webp_begin_output = {
    .name = "webp_begin_output",
    .program = &kiln_program_webp_entropy,
    .group = {KILN_WEBP_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_webp_map_chunks = {
    .name = "webp_map_chunks",
    .program = &kiln_program_webp_entropy,
    .group = {KILN_WEBP_TEAM_THREADS, 1},
};

const struct kiln_kernel kiln_kernel_webp_chain_chunks = {
    .name = "webp_chain_chunks",
    .program = &kiln_program_webp_entropy,
    .group = {KILN_VP8_LEAST_RANGE, 1},
};

const struct kiln_kernel kiln_kernel_webp_write_chunks = {
    .name = "webp_write_chunks",
    .program = &kiln_program_webp_entropy,
    .group = {KILN_WEBP_TEAM_THREADS, 1},
};
