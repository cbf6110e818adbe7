/* What the codecs share. Outside this folder, only tests include it. */
#ifndef KILN_CORE_CODECS_COMMON_H
#define KILN_CORE_CODECS_COMMON_H

#include <string.h>

#include "core/codecs/codec.h"
#include "core/codecs/samples.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "samples are stored little-endian");

/* Several times what the largest depth-map sidecars take. */
#define KILN_MAX_METADATA_BYTES (32 * KILN_MIB)
#define KILN_MAX_METADATA_BLOCKS 10000U

/* Counting stops here, so that a header takes bounded time. */
#define KILN_MAX_FRAMES 65535U

/* A `screen` may run on a GPU worker's thread, so it leaves longer data to the decoder. */
#define KILN_MAX_SCREENED_BYTES KILN_MIB

/* The most that deflate can expand: 258 bytes from two bits. */
#define KILN_DEFLATE_MAX_RATIO 1032U

/* With `lenient`, an uncompressed file may claim this many times the pixels that it holds. */
#define KILN_LENIENT_MAX_RATIO KILN_DEFLATE_MAX_RATIO

/* Enough for what any encoder writes beside the pixels and the profile. */
#define KILN_FILE_HEADER_BYTES 1024U

#define KILN_METERS_PER_INCH 0.0254

/* The size of a file that holds so many bytes which deflate cannot shorten. */
static inline uint64_t kiln_deflated_file_bytes(uint64_t bytes)
{
    return bytes + bytes / 512 + KILN_FILE_HEADER_BYTES;
}

extern const struct kiln_codec kiln_codec_jpeg, kiln_codec_png, kiln_codec_webp, kiln_codec_tiff,
    kiln_codec_avif, kiln_codec_npy, kiln_codec_heic, kiln_codec_gif, kiln_codec_bmp,
    kiln_codec_jxl, kiln_codec_pnm, kiln_codec_ico, kiln_codec_svg;

/* KILN_INVALID_IMAGE. `cause` is a clause without a full stop. */
enum kiln_status kiln_fail_damaged(struct kiln_error *err, enum kiln_format format,
                                   const char *cause);
enum kiln_status kiln_fail_cut_off(struct kiln_error *err, enum kiln_format format);

/* For a library that says it ran out of memory, as some do for a malformed header or an absurd
 * size in one. The file is blamed if there is memory enough to decode a sound one of this shape. */
enum kiln_status kiln_fail_memory_or_damaged(struct kiln_error *err, enum kiln_format format,
                                             struct kiln_shape shape);

/* KILN_UNSUPPORTED_FORMAT. `kind` names the file, with its article: "a 12-bit JPEG". */
enum kiln_status kiln_fail_unsupported(struct kiln_error *err, const char *kind);

/* Each is KILN_TOO_LARGE beyond its limit. */
enum kiln_status kiln_check_icc_size(uint64_t bytes, struct kiln_error *err);
enum kiln_status kiln_check_metadata(uint64_t bytes, uint64_t blocks, struct kiln_error *err);
enum kiln_status kiln_check_writable_side(enum kiln_format format, struct kiln_shape shape,
                                          uint32_t max_side, struct kiln_error *err);

struct kiln_density kiln_density_per_meter(uint32_t x, uint32_t y);

/* Copies a profile into the header. */
enum kiln_status kiln_header_set_icc(struct kiln_header *header, struct kiln_span icc,
                                     struct kiln_error *err);

/* Each copies its block into the header, if the reading keeps metadata and the header has none of
 * that kind yet. EXIF may have the "Exif" prefix. */
void kiln_header_keep_exif(struct kiln_header *header, struct kiln_span exif);
void kiln_header_keep_xmp(struct kiln_header *header, struct kiln_span xmp);

static inline bool kiln_span_has(struct kiln_span span, size_t offset, const void *bytes,
                                 size_t count)
{
    return offset <= span.size && count <= span.size - offset &&
           memcmp(span.data + offset, bytes, count) == 0;
}

/* Whether a string literal, less its final NUL, lies at the offset. */
#define KILN_SPAN_HAS(span, offset, literal)                                                       \
    kiln_span_has(span, offset, "" literal, sizeof(literal) - 1)

/* What follows the first `count` bytes; empty if nothing does. */
static inline struct kiln_span kiln_span_after(struct kiln_span span, size_t count)
{
    return count < span.size ? (struct kiln_span){span.data + count, span.size - count}
                             : (struct kiln_span){span.data, 0};
}

/* Without the byte order mark that some editors put before UTF-8. */
static inline struct kiln_span kiln_span_after_bom(struct kiln_span text)
{
    return kiln_span_after(text, KILN_SPAN_HAS(text, 0, "\xEF\xBB\xBF") ? 3 : 0);
}

static inline uint32_t kiln_load_be16(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 8 | bytes[1];
}

static inline uint32_t kiln_load_be32(const uint8_t *bytes)
{
    return kiln_load_be16(bytes) << 16 | kiln_load_be16(bytes + 2);
}

static inline uint32_t kiln_load_le16(const uint8_t *bytes)
{
    return (uint32_t)bytes[1] << 8 | bytes[0];
}

static inline uint32_t kiln_load_le32(const uint8_t *bytes)
{
    return kiln_load_le16(bytes + 2) << 16 | kiln_load_le16(bytes);
}

#endif
