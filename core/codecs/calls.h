/* How a job reaches the codecs that are not trusted, and lcms2. Its owner may run them elsewhere.
 */
#ifndef KILN_CORE_CODECS_CALLS_H
#define KILN_CORE_CODECS_CALLS_H

#include "core/codecs/frames.h"
#include "core/codecs/lettering.h"
#include "core/codecs/metadata/metadata.h"
#include "core/codecs/yuv.h"
#include "core/color/space.h"

/* One thread at a time calls these. All may be slow, except `destroy_bitmap` and
 * `recall_space`. The bytes of each file and profile must not change until the job ends. */
struct kiln_codec_calls {
    void *user;

    /* As kiln_header_read_as, and then applies the limits and the codec's `screen`. */
    enum kiln_status (*read_header)(void *user, struct kiln_span file, struct kiln_reading reading,
                                    const struct kiln_limits *limits, struct kiln_header *header,
                                    struct kiln_error *err);

    /* As kiln_metadata_read. */
    enum kiln_status (*read_metadata)(void *user, struct kiln_span file,
                                      struct kiln_reading reading, enum kiln_metadata_level level,
                                      struct kiln_metadata *out, struct kiln_error *err);

    /* Memory for `decode` and `decode_planes`, which take no other. Any decoder may write them. */
    enum kiln_status (*create_bitmap)(void *user, struct kiln_shape shape, struct kiln_bitmap *out,
                                      struct kiln_error *err);
    void (*destroy_bitmap)(void *user, struct kiln_bitmap *bitmap);

    /* As the codec's own functions. */
    enum kiln_status (*decode)(void *user, enum kiln_format format, struct kiln_span file,
                               const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err);
    enum kiln_status (*decode_planes)(void *user, enum kiln_format format, struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      struct kiln_yuv_picture *picture, struct kiln_error *err);
    enum kiln_status (*encode)(void *user, enum kiln_format format,
                               const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err);

    /* As kiln_frame_source_read and kiln_frame_sink_write. A job has one source at a time, and
     * reads no other file between two of its frames. */
    enum kiln_status (*read_frame)(void *user, struct kiln_frame_source *source,
                                   const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                   struct kiln_error *err);
    enum kiln_status (*write_frame)(void *user, struct kiln_frame_sink *sink,
                                    const struct kiln_frame *frame,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err);

    /* As kiln_lettering_measure and kiln_lettering_draw. The bitmap need not come from
     * `create_bitmap`. */
    enum kiln_status (*measure_text)(void *user, const struct kiln_lettering *lettering,
                                     struct kiln_shape *whole, struct kiln_error *err);
    enum kiln_status (*draw_text)(void *user, const struct kiln_lettering *lettering,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err);

    /* Both give the caller a reference. `recall_space` returns a space that is already known, or
     * NULL. `describe_space` has lcms2 work one out. */
    struct kiln_color_space *(*recall_space)(void *user,
                                             const struct kiln_color_statement *statement);
    enum kiln_status (*describe_space)(void *user, const struct kiln_color_statement *statement,
                                       struct kiln_color_space **out, struct kiln_error *err);
};

/* Runs everything on the calling thread. */
extern const struct kiln_codec_calls kiln_direct_codec_calls;

#endif
