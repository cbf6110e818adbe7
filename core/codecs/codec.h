/* File formats. Any thread may call the CPU's decoders and encoders at any time. */
#ifndef KILN_CORE_CODECS_CODEC_H
#define KILN_CORE_CODECS_CODEC_H

#include "core/base/bytes.h"
#include "core/color/label.h"
#include "core/image/transform.h"

/* Several times what the largest print profiles take. */
#define KILN_MAX_ICC_BYTES (8 * KILN_MIB)
/* The limit on an image's EXIF, and separately on its XMP. */
#define KILN_MAX_KEPT_METADATA_BYTES KILN_MIB
/* Cairo's limit. */
#define KILN_MAX_DRAWN_SIDE 32767U

enum kiln_format {
    KILN_FORMAT_JPEG,
    KILN_FORMAT_PNG,
    KILN_FORMAT_WEBP,
    KILN_FORMAT_TIFF,
    KILN_FORMAT_AVIF,
    KILN_FORMAT_NPY,
    KILN_FORMAT_JXL,
    KILN_FORMAT_PNM,
    KILN_FORMAT_GIF,
    KILN_FORMAT_HEIC,
    KILN_FORMAT_BMP,
    KILN_FORMAT_ICO,
    KILN_FORMAT_SVG,
    KILN_FORMAT_COUNT,
};

/* Pixels per inch along each axis, or zeros if that is unknown. */
struct kiln_density {
    double x, y;
    bool is_ratio; /* without a unit: it only gives the proportions of a pixel */
};

/* How much of its input's EXIF and XMP a reply keeps. */
enum kiln_metadata_level {
    KILN_METADATA_NONE,
    KILN_METADATA_COPYRIGHT,
    KILN_METADATA_ALL, /* except locations and previews */
    KILN_METADATA_LEVEL_COUNT,
};

/* The options that affect what a file's header says. */
struct kiln_reading {
    uint32_t frame;      /* or page, from 0 */
    bool lenient;        /* as for decoding */
    bool keeps_metadata; /* the header's `exif` and `xmp` are wanted */
};

struct kiln_header {
    struct kiln_reading reading; /* set before the codec reads the file */
    enum kiln_format format;
    struct kiln_shape shape; /* of what `decode` gives, before orientation */
    enum kiln_orientation orientation;
    uint32_t frames;         /* or pages */
    uint32_t plays;          /* how often an animation is shown in all; 0 is without end */
    uint64_t reader_bytes;   /* about what its `frame_reader` holds beside the pixels */
    uint32_t palette_colors; /* in all its palettes together; 0 if it has none */
    bool has_luma;           /* a YCbCr JPEG, whose Y plane can be decoded alone */
    bool has_ink;            /* a CMYK JPEG, whose decoder hands its profile to lcms2 */
    struct kiln_bytes icc;   /* the profile of the decoded pixels, or empty */
    uint64_t working_bytes;  /* about what `decode` needs beside the pixels */
    uint64_t extra_ns;       /* decoding time beyond what `decode_pace` predicts */
    uint32_t spare_rows;     /* scratch rows that `decode` needs after the bitmap */
    uint64_t plane_bytes;    /* the most that `decode_planes` gives; 0 if it is unusable */

    /* The colour space if there is no profile. Where a format ranks its numbers above its profile,
     * the codec leaves the profile out. */
    struct kiln_color_label label;

    bool is_lossless;            /* the file's compression lost nothing */
    struct kiln_density density; /* before orientation */
    struct kiln_bytes exif;      /* a TIFF structure; see kiln_header_keep_exif */
    struct kiln_bytes xmp;

    /* A drawing, such as an SVG, can be decoded at any size. That takes `layers` extra bitmaps of
     * the same size. */
    uint32_t layers;                    /* 0 if it is no drawing */
    uint32_t drawn_width, drawn_height; /* set by the caller; 0 for the drawing's own */
};

struct kiln_decode_options {
    bool luma_only;               /* one channel; needs `has_luma` */
    uint32_t halvings;            /* of the sides as they are decoded, rounding up */
    const struct kiln_stop *stop; /* or NULL. A codec that heeds it fails with kiln_fail_stopped */
    uint32_t frame;               /* or page, from 0 */
    bool lenient;                 /* a damaged file gives what it has, and grey for the rest */
    uint64_t planned_bytes;       /* beside the pixels, or 0; see `can_exceed_plan` */
    bool may_be_parsed;           /* as in struct kiln_yuv_picture */
};

/* Of the chroma. */
enum kiln_subsampling {
    KILN_SUBSAMPLING_420,
    KILN_SUBSAMPLING_422,
    KILN_SUBSAMPLING_444,
};

struct kiln_encode_options {
    int quality; /* 1 to 100: the client's, or the codec's `default_quality` */
    enum kiln_subsampling subsampling;
    bool has_subsampling; /* if not, it is 4:2:0, or the codec may choose */
    bool has_effort;
    int effort;             /* 0 to 9; read it through kiln_effort_or */
    bool lossless;          /* only for a codec that `has_lossless`. `quality` is then 100 */
    bool progressive;       /* of a JPEG */
    bool palette;           /* of a PNG */
    uint32_t source_colors; /* if not 0, a PNG has a palette if that looks the same. Above 256, only
                               if it is exact */
    uint32_t max_bytes;     /* or 0. Codecs ignore it, as their caller tries qualities */
    struct kiln_density density;
    struct kiln_span exif;        /* empty, or a TIFF structure to write as it is */
    struct kiln_span xmp;         /* empty, or a packet to write as it is */
    struct kiln_span icc;         /* empty, or a profile that kiln_icc_fits the pixels */
    const struct kiln_stop *stop; /* as for decoding */

    /* The same colour space as `icc`, if the input stated it so; all zero otherwise. An encoder
     * writes whichever suits its format. HDR has no profile, and sRGB has neither. */
    struct kiln_color_label label;
};

static inline int kiln_effort_or(const struct kiln_encode_options *options, int usual)
{
    return options->has_effort ? options->effort : usual;
}

/* What an encoder takes for noise, the hardest picture. bench_codec_costs checks the figures. */
struct kiln_encode_cost {
    uint64_t work_ns;       /* of one core */
    uint64_t working_bytes; /* beside the pixels and the file */
    uint64_t file_bytes;    /* without a profile */
    bool is_exact;          /* every picture of the shape gives a file of that size */
};

/* A decoder's time on one core, for each byte that it writes and each that it reads. */
struct kiln_decode_pace {
    uint32_t pixel_byte_ns;
    uint32_t file_byte_ns;
};

struct kiln_device_decoding {
    struct kiln_image image; /* before orientation */
    const void *verdict;     /* for the coder's `trusts` */
};

enum kiln_collect {
    KILN_COLLECT_COMPLETE,   /* the whole file was appended */
    KILN_COLLECT_WAIT_AGAIN, /* more work is enqueued: wait, and call again */
};

/* What an encoder in kernels takes for the hardest picture. */
struct kiln_device_encode_cost {
    uint64_t scratch_bytes; /* of the device's memory. These two are held until the job ends */
    uint64_t download_bytes;
    uint64_t working_bytes; /* that `finish` needs beside the file */
};

struct kiln_codec_calls;

/* A codec's kernels. Unless they have `finish`, they give exactly what the codec gives on the CPU,
 * for the files and images that they take. Only the stream's thread may pass them a stream. */
struct kiln_device_coder {
    /* Enqueues the decode, or declines the file. Check its size against the limits first. NULL,
     * with `trusts`, if the kernels only encode. */
    bool (*decode)(struct kiln_stream *stream, struct kiln_span file,
                   const struct kiln_decode_options *options, struct kiln_device_decoding *out);

    /* For files that need a serial pass on the CPU first; all three may be NULL. The first is
     * quick, and gives the most memory that `prepare` takes, or 0 for a file that goes to `decode`.
     */
    uint64_t (*preparation_bytes)(struct kiln_span file);

    /* For any thread. False if it declines the file, lacks memory or is stopped. Otherwise the
     * caller owns *out. */
    bool (*prepare)(struct kiln_span file, const struct kiln_stop *stop, struct kiln_bytes *out);

    /* As `decode`. What was prepared serves any options, and must stay alive until the wait. */
    bool (*decode_prepared)(struct kiln_stream *stream, struct kiln_span file,
                            struct kiln_span prepared, const struct kiln_decode_options *options,
                            struct kiln_device_decoding *out);

    /* After a successful wait: whether the file was plainly valid. If not, discard the image and
     * all that was made from it, and let the CPU decide what the file means. */
    bool (*trusts)(const struct kiln_device_decoding *decoding);

    /* Whether `encode` may be given such an image. */
    bool (*takes)(const struct kiln_device *device, struct kiln_shape shape,
                  const struct kiln_encode_options *options);

    /* Enqueues the encode and its download. NULL if it declines, or the stream has failed. The
     * result lives until the stream's reset, and so must the profile in `options`. Neither release
     * nor change the image until the file is complete. */
    void *(*encode)(struct kiln_stream *stream, struct kiln_image image,
                    const struct kiln_encode_options *options);

    /* After a successful wait. Check `out->failed` for lack of memory. */
    enum kiln_collect (*collect)(struct kiln_stream *stream, void *encoding,
                                 struct kiln_bytes *out);

    /* Only for an encoder whose files differ from the CPU codec's. They are still the same on every
     * device. Its `collect` leaves `out` empty, and `finish` then writes the file there, on any
     * thread. */
    struct kiln_device_encode_cost (*encode_cost)(struct kiln_shape shape,
                                                  const struct kiln_encode_options *options);
    enum kiln_status (*finish)(const void *encoding, const struct kiln_codec_calls *calls,
                               struct kiln_bytes *out, struct kiln_error *err);
};

struct kiln_frame_reader;
struct kiln_frame_writer;
struct kiln_yuv_picture;

struct kiln_codec {
    const char *name; /* as in the `format` parameter */
    const char *media_type;
    const char *extension;                        /* of a file's name, if it is not `name` */
    const struct kiln_device_coder *device_coder; /* or NULL */
    uint32_t max_shrink_on_load;                  /* the most halvings that `decode` can do */
    bool is_lossy;                                /* as `encode` writes it by default */
    bool has_lossless;                            /* whether a lossy `encode` heeds `lossless` */
    int default_quality; /* of a lossy codec; chosen so that all codecs look alike */
    bool carries_icc;    /* whether `encode` writes the profile */
    bool is_array;       /* it holds numbers, so a colour space that it cannot state is no loss */
    bool carries_hdr;    /* whether it writes an HDR label, and every reader heeds that */
    struct kiln_decode_pace decode_pace;

    /* For files of several pictures, as frames.h describes. Either pointer may be NULL. */
    bool has_pages; /* and not the frames of an animation */
    const struct kiln_frame_reader *frame_reader;
    const struct kiln_frame_writer *frame_writer;

    /* Whether it may run beside other tenants' images. A job reaches the rest through calls.h. */
    bool is_trusted;

    /* Whether a file can take far more memory to read than its size and its header show, as an
     * SVG's layers can. A codec process then holds each call to about what was planned. */
    bool can_exceed_plan;

    /* Loads what the codec would read from files later, such as plug-ins. May be NULL. */
    void (*preload)(void);

    /* The most that `read_header` inflates, for a codec that does; else NULL. It must be quick,
     * and safe to run beside other tenants' images. */
    uint64_t (*inflated_header_bytes)(struct kiln_span file);

    /* Allocates nothing in proportion to the size that the file claims. */
    enum kiln_status (*read_header)(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err);

    /* Refuses a file that cannot hold the pixels it claims, or would take unreasonably long, before
     * memory is spent on it. May be NULL. */
    enum kiln_status (*screen)(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err);

    /* Writes every pixel of `pixels`, which has the header's shape and spare rows, or fails. */
    enum kiln_status (*decode)(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err);

    /* For a file whose header has `plane_bytes`: the same picture, as planes that the device
     * converts. Sets a sound format and writes all its samples, or fails. */
    enum kiln_status (*decode_planes)(struct kiln_span file, struct kiln_yuv_picture *picture,
                                      struct kiln_error *err);

    /* The nearest shape that the format can hold, or an error if the size is beyond it. */
    enum kiln_status (*writable_shape)(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err);

    /* Reads no span of the options. */
    struct kiln_encode_cost (*encode_cost)(struct kiln_shape writable,
                                           const struct kiln_encode_options *options);

    /* Appends a file to `out`. NULL, with the two above, for a format that is only read. */
    enum kiln_status (*encode)(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err);
};

/* NULL if this build lacks the format. */
const struct kiln_codec *kiln_codec_get(enum kiln_format format);

/* As people write it: "JPEG", "WebP". */
const char *kiln_format_title(enum kiln_format format);

/* About the most that reading this file's header takes, beside the file; 0 if that is slight. */
uint64_t kiln_header_working_bytes(struct kiln_span file);

/* Whether reading this file's header runs only trusted code. */
bool kiln_file_is_trusted(struct kiln_span file);

/* NULL unless the codec has kernels, and the stream's device runs such. */
const struct kiln_device_coder *kiln_codec_on_device(const struct kiln_codec *codec,
                                                     const struct kiln_stream *stream);

/* Tells the format from the bytes, and reads the header. Destroy it whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_header_read(struct kiln_span file, struct kiln_header *header,
                                                  struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_header_read_as(struct kiln_span file,
                                                     struct kiln_reading reading,
                                                     struct kiln_header *header,
                                                     struct kiln_error *err);
void kiln_header_destroy(struct kiln_header *header);

/* About how long one core takes to decode a file of that size. */
uint64_t kiln_decode_ns(const struct kiln_header *header, uint64_t file_bytes);
/* About what decoding needs beside the pixels. */
uint64_t kiln_decode_working_bytes(const struct kiln_header *header);
/* KILN_TOO_LARGE unless the image is within the limits. */
KILN_MUST_CHECK enum kiln_status kiln_header_check(const struct kiln_header *header,
                                                   const struct kiln_limits *limits,
                                                   struct kiln_error *err);

/* Of the pixels that `decode` gives with these options. */
struct kiln_shape kiln_decoded_shape(const struct kiln_header *header,
                                     const struct kiln_decode_options *options);

#endif
