/* JPEG XL, through libjxl, on one thread: the host runs a codec on each core. */
#ifndef KILN_CORE_CODECS_JXL_JXL_H
#define KILN_CORE_CODECS_JXL_JXL_H

#include <jxl/decode.h>
#include <jxl/encode.h>
#include <jxl/version.h>

#include "core/base/library.h"
#include "core/codecs/common.h"
#include "core/codecs/frames.h"

// clang-format off
#define KILN_JXL_FUNCTIONS(F)                                                                      \
    F(JxlDecoderCreate) F(JxlDecoderDestroy) F(JxlDecoderSubscribeEvents) F(JxlDecoderSetInput)    \
    F(JxlDecoderSetKeepOrientation) F(JxlDecoderProcessInput) F(JxlDecoderGetBasicInfo)            \
    F(JxlDecoderGetExtraChannelInfo) F(JxlDecoderGetColorAsEncodedProfile)                         \
    F(JxlDecoderGetICCProfileSize) F(JxlDecoderGetColorAsICCProfile) F(JxlDecoderGetFrameHeader)   \
    F(JxlDecoderSetPreferredColorProfile) F(JxlDecoderSetImageOutBuffer) F(JxlDecoderFlushImage)   \
    F(JxlDecoderSetDecompressBoxes) F(JxlDecoderGetBoxType) F(JxlDecoderSetBoxBuffer)              \
    F(JxlDecoderReleaseBoxBuffer) F(JxlDecoderCloseInput) F(JxlDecoderSetUnpremultiplyAlpha)       \
    F(JxlEncoderCreate) F(JxlEncoderDestroy) F(JxlEncoderInitBasicInfo) F(JxlEncoderSetBasicInfo)  \
    F(JxlEncoderSetColorEncoding) F(JxlEncoderSetICCProfile) F(JxlEncoderUseBoxes)                 \
    F(JxlEncoderAddBox) F(JxlEncoderFrameSettingsCreate) F(JxlEncoderFrameSettingsSetOption)       \
    F(JxlEncoderSetFrameDistance) F(JxlEncoderSetFrameLossless) F(JxlEncoderAddImageFrame)         \
    F(JxlEncoderCloseInput) F(JxlEncoderProcessOutput) F(JxlEncoderGetError)
// clang-format on

struct kiln_libjxl {
    KILN_JXL_FUNCTIONS(KILN_LIBRARY_POINTER)
};

static inline enum kiln_status kiln_libjxl_load(struct kiln_libjxl *lib, struct kiln_error *err)
{
    return kiln_library_load(KILN_JXL_SONAME, KILN_JXL_FUNCTIONS(KILN_LIBRARY_NAME), lib, err);
}

/* Of a bitmap whose depth is not s16. */
static inline JxlPixelFormat kiln_jxl_pixel_format(struct kiln_shape shape)
{
    JxlDataType type = shape.depth == KILN_U8    ? JXL_TYPE_UINT8
                       : shape.depth == KILN_U16 ? JXL_TYPE_UINT16
                                                 : JXL_TYPE_FLOAT;
    return (JxlPixelFormat){shape.channels, type, JXL_NATIVE_ENDIAN, kiln_stride_bytes(shape)};
}

/* color.c */

struct kiln_color_label kiln_jxl_label(const JxlColorEncoding *encoding, float peak_nits);

/* False if JPEG XL has no numbers for the normalised label. One that is all zero is sRGB. */
bool kiln_jxl_encoding(const struct kiln_color_label *label, bool is_gray, JxlColorEncoding *out);

/* The members of its struct kiln_codec. */

extern const struct kiln_frame_reader kiln_jxl_frame_reader;

enum kiln_status kiln_jxl_read_header(struct kiln_span file, struct kiln_header *header,
                                      struct kiln_error *err);
enum kiln_status kiln_jxl_decode(struct kiln_span file, const struct kiln_decode_options *options,
                                 const struct kiln_bitmap *pixels, struct kiln_error *err);
struct kiln_encode_cost kiln_jxl_encode_cost(struct kiln_shape shape,
                                             const struct kiln_encode_options *options);
enum kiln_status kiln_jxl_encode(const struct kiln_bitmap *pixels,
                                 const struct kiln_encode_options *options, struct kiln_bytes *out,
                                 struct kiln_error *err);

#endif
