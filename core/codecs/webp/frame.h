/* The size of a VP8 key frame that kernels encode, and its way from their output into a file. */
#ifndef KILN_CORE_CODECS_WEBP_FRAME_H
#define KILN_CORE_CODECS_WEBP_FRAME_H

#include "core/base/bytes.h"
#include "kernels/webp_encode/webp_encode.h"

#define KILN_VP8_MAX_FIRST_PARTITION_BYTES ((1U << 19) - 1)

/* It shares the first partition among the macroblocks, so that it cannot overflow, and guesses the
 * size of the second. */
struct kiln_webp_params kiln_vp8_plan_frame(struct kiln_shape shape, int quality);

/* The words that all of a partition takes in the output. */
uint64_t kiln_vp8_sum_words(const struct kiln_webp_summary *output, uint32_t partition);

/* Appends a WebP file that holds only the frame, both of whose sums fit the output. */
void kiln_vp8_write_file(const struct kiln_webp_params *params,
                         const struct kiln_webp_summary *output, struct kiln_bytes *out);

#endif
