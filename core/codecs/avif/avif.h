/* AVIF, through libavif: dav1d reads it, and libaom writes it. */
#ifndef KILN_CORE_CODECS_AVIF_AVIF_H
#define KILN_CORE_CODECS_AVIF_AVIF_H

#include <avif/avif.h>

#include "core/base/library.h"
#include "core/codecs/common.h"
#include "core/codecs/frames.h"

// clang-format off
#define KILN_AVIF_FUNCTIONS(F)                                                                     \
    F(avifResultToString) F(avifDecoderCreate) F(avifDecoderDestroy) F(avifDecoderSetIOMemory)     \
    F(avifDecoderParse) F(avifDecoderNextImage) F(avifCropRectConvertCleanApertureBox)             \
    F(avifImageCreate) F(avifImageDestroy) F(avifImageRGBToYUV) F(avifRGBImageSetDefaults)         \
    F(avifImageSetProfileICC) F(avifImageSetMetadataExif) F(avifImageSetMetadataXMP)               \
    F(avifEncoderCreate) F(avifEncoderDestroy) F(avifEncoderWrite) F(avifRWDataFree)
// clang-format on

struct kiln_libavif {
    KILN_AVIF_FUNCTIONS(KILN_LIBRARY_POINTER)
};

static inline enum kiln_status kiln_libavif_load(struct kiln_libavif *lib, struct kiln_error *err)
{
    return kiln_library_load(KILN_AVIF_SONAME, KILN_AVIF_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
}

/* The members of its struct kiln_codec. */

extern const struct kiln_frame_reader kiln_avif_frame_reader;

enum kiln_status kiln_avif_read_header(struct kiln_span file, struct kiln_header *header,
                                       struct kiln_error *err);
enum kiln_status kiln_avif_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err);
enum kiln_status kiln_avif_decode_planes(struct kiln_span file, struct kiln_yuv_picture *picture,
                                         struct kiln_error *err);
struct kiln_encode_cost kiln_avif_encode_cost(struct kiln_shape shape,
                                              const struct kiln_encode_options *options);
enum kiln_status kiln_avif_encode(const struct kiln_bitmap *pixels,
                                  const struct kiln_encode_options *options, struct kiln_bytes *out,
                                  struct kiln_error *err);

#endif
