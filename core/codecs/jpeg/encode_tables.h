/* What every JPEG encoder derives from an image's shape and the options, before it reads a pixel.
 */
#ifndef KILN_CORE_CODECS_JPEG_ENCODE_TABLES_H
#define KILN_CORE_CODECS_JPEG_ENCODE_TABLES_H

#include "core/codecs/codec.h"
#include "core/codecs/jpeg/quantiser.h"
#include "kernels/jpeg_encode/jpeg_encode.h"

struct kiln_jpeg_frame kiln_jpeg_frame_for(struct kiln_shape shape,
                                           enum kiln_subsampling subsampling);
enum kiln_jpeg_layout kiln_jpeg_layout_of(const struct kiln_jpeg_frame *frame);

static inline uint64_t kiln_jpeg_block_count(const struct kiln_jpeg_frame *frame)
{
    return (uint64_t)frame->mcu_count * frame->mcu_blocks;
}

/* 0 for Y, 1 for Cb and 2 for Cr. */
static inline uint32_t kiln_jpeg_component_of(const struct kiln_jpeg_frame *frame,
                                              uint32_t block_in_mcu)
{
    uint32_t luma_blocks = frame->luma_across * frame->luma_down;
    return block_in_mcu < luma_blocks ? 0 : block_in_mcu - luma_blocks + 1;
}

void kiln_jpeg_encode_tables_fill(int quality, enum kiln_jpeg_layout layout,
                                  struct kiln_jpeg_encode_tables *tables);

/* The same on the device, valid until the stream's reset. */
struct kiln_buffer *kiln_jpeg_encode_tables_get(struct kiln_stream *stream, int quality,
                                                enum kiln_jpeg_layout layout);

#endif
