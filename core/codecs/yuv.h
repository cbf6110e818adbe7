/* A picture as a video codec gives it, in planes of luma and chroma, and its conversion to pixels.
 * Chroma is interpolated linearly from the centres of its samples. */
#ifndef KILN_CORE_CODECS_YUV_H
#define KILN_CORE_CODECS_YUV_H

#include "core/codecs/codec.h"
#include "core/codecs/samples.h"
#include "kernels/yuv/yuv.h"

/* More than any picture's planes take. */
#define KILN_MAX_PLANE_BYTES (UINT64_C(1) << 34)

/* The code points of ITU-T H.273 that need a name. */
enum kiln_yuv_matrix {
    KILN_MATRIX_GBR = 0,
    KILN_MATRIX_BT709 = 1,
    KILN_MATRIX_FCC = 4,
    KILN_MATRIX_BT601 = 6,
    KILN_MATRIX_SMPTE240 = 7,
    KILN_MATRIX_YCGCO = 8,
    KILN_MATRIX_BT2020 = 9,
    KILN_MATRIX_FROM_PRIMARIES = 12,
    KILN_MATRIX_WEBP = 1 << 16, /* no code point: BT.601 in limited range, as libwebp rounds it */
};

enum kiln_yuv_chroma {
    KILN_CHROMA_NONE,
    KILN_CHROMA_420, /* halving rounds up */
    KILN_CHROMA_422,
    KILN_CHROMA_444,
};

/* A codec process sends this, so it has no pointer or bool. Samples of over 8 bits take two bytes,
 * in the machine's order. */
struct kiln_yuv_format {
    uint32_t width, height; /* of luma and alpha */
    uint32_t bits;
    uint32_t alpha_bits; /* 0 without alpha */
    uint32_t chroma;     /* enum kiln_yuv_chroma */
    uint32_t matrix, primaries;
    uint32_t is_full_range; /* as alpha always is */
    uint32_t is_premultiplied;
    struct kiln_rectangle shown;
    uint32_t parsed_bytes; /* if not 0, the block holds a parsed VP8 frame in place of planes */
};

/* Planes where a library left them. */
struct kiln_yuv_planes {
    struct kiln_yuv_format format;
    const uint8_t *samples[KILN_YUV_PLANE_COUNT];
    uint32_t stride_bytes[KILN_YUV_PLANE_COUNT];
};

/* Planes that follow each other in one block, each laid out as a grey bitmap. */
struct kiln_yuv_picture {
    struct kiln_shape shape;       /* of the pixels that it becomes */
    struct kiln_bitmap block;      /* of kiln_yuv_block_shape */
    struct kiln_yuv_format format; /* which the decoder sets */
    bool may_be_parsed;            /* the decoder may leave it to kernels to rebuild the planes */
};

/* A plane that the format lacks has no width or height. */
struct kiln_shape kiln_yuv_plane_shape(const struct kiln_yuv_format *format,
                                       enum kiln_yuv_plane plane);
struct kiln_bitmap kiln_yuv_plane_of(const struct kiln_yuv_picture *picture,
                                     enum kiln_yuv_plane plane);

/* Of all the planes in a block. */
uint64_t kiln_yuv_bytes(const struct kiln_yuv_format *format);

/* A bitmap that holds so many bytes, from 1 to KILN_MAX_PLANE_BYTES. */
struct kiln_shape kiln_yuv_block_shape(uint64_t bytes);

/* False for the few matrices that are not linear. */
bool kiln_yuv_has_known_matrix(const struct kiln_yuv_format *format);

/* Whether the format, which may hold any bits, lies within the block and gives the shape. */
bool kiln_yuv_is_sound(const struct kiln_yuv_picture *picture);

/* The first copies the planes into the picture's block, and the second converts them on the calling
 * thread. Both blame the file if the planes do not give that shape. */
KILN_MUST_CHECK enum kiln_status kiln_yuv_pack(const struct kiln_yuv_planes *planes,
                                               enum kiln_format source,
                                               struct kiln_yuv_picture *picture,
                                               struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_yuv_convert(const struct kiln_yuv_planes *planes,
                                                  enum kiln_format source,
                                                  const struct kiln_bitmap *pixels,
                                                  struct kiln_error *err);

/* Uploads a sound picture and converts it. Its block must outlive the stream's reset. */
struct kiln_image kiln_yuv_upload(struct kiln_stream *stream,
                                  const struct kiln_yuv_picture *picture);

#endif
