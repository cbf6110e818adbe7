/* The processing options of an image's URL, such as rs:fill:300:200. They apply from left to right.
 *
 * A bad one is KILN_NOT_FOUND, and one that the rules do not allow may be KILN_FORBIDDEN, since
 * those are imgproxy's statuses. */
#ifndef KILN_API_IMGPROXY_OPTIONS_H
#define KILN_API_IMGPROXY_OPTIONS_H

#include "api/imgproxy/rules.h"
#include "core/job/chain.h"

#define KILN_NEGOTIATED_FORMATS                                                                    \
    (1U << KILN_FORMAT_WEBP | 1U << KILN_FORMAT_AVIF | 1U << KILN_FORMAT_JXL)
#define KILN_MAX_USED_PRESETS 32
#define KILN_MAX_STEP_SIGMA 50 /* of the operations `blur` and `sharpen` */

struct kiln_url_trim {
    bool is_on;
    double threshold;
    struct kiln_optional_color color;
    bool equal_x, equal_y;
};

/* Its spans lie in the path or in a preset. */
struct kiln_url_options {
    struct kiln_layout layout;
    bool has_crop_anchor;
    struct kiln_url_trim trim;
    double blur, sharpen;
    int32_t pixelate;
    double watermark_opacity;
    struct kiln_span ops; /* JSON, in base64url */

    int32_t format; /* or KILN_UNSET */
    int32_t quality;
    uint8_t qualities[KILN_FORMAT_COUNT];
    int32_t max_bytes;
    struct kiln_optional_color background;
    bool auto_rotate, strip_metadata, keep_copyright, strip_color_profile, preserve_hdr;

    bool enforce_thumbnail;
    bool raw;
    uint32_t skipped_formats; /* a bit for each */
    int64_t expires_at;       /* in Unix time, or 0 */
    struct kiln_span filename;
    bool filename_is_base64;
    bool return_attachment;

    double max_source_megapixels, max_frame_megapixels;
    int64_t max_source_bytes;
    int32_t max_frames;

    const json_t *used_presets[KILN_MAX_USED_PRESETS]; /* each applies once, so none can loop */
    size_t used_preset_count;
};

struct kiln_url_options kiln_url_options_default(void);

/* One segment of a URL, which has a colon. */
KILN_MUST_CHECK enum kiln_status kiln_url_options_apply(struct kiln_url_options *options,
                                                        const struct kiln_url_rules *rules,
                                                        struct kiln_span segment,
                                                        struct kiln_error *err);

/* The operator wrote it, so it may use the options that a URL may not. */
KILN_MUST_CHECK enum kiln_status kiln_url_options_apply_preset(struct kiln_url_options *options,
                                                               const struct kiln_url_rules *rules,
                                                               struct kiln_span name,
                                                               struct kiln_error *err);

/* Appends the steps of `ops`, at most `max_steps`. Sets *draw if an analysis asks for it. */
KILN_MUST_CHECK enum kiln_status kiln_url_options_add_ops(const struct kiln_url_options *options,
                                                          uint32_t max_steps,
                                                          struct kiln_chain *chain, bool *draw,
                                                          struct kiln_error *err);
KILN_MUST_CHECK enum kiln_status kiln_url_options_check_ops(const struct kiln_url_options *options,
                                                            uint32_t max_steps,
                                                            struct kiln_error *err);

/* By the names that imgproxy has for formats. */
bool kiln_imgproxy_format(struct kiln_span name, enum kiln_format *format);
bool kiln_imgproxy_can_write(enum kiln_format format);

#endif
