#include "core/codecs/calls.h"

#include "core/color/describe.h"

static enum kiln_status read_header(void *user, struct kiln_span file, struct kiln_reading reading,
                                    const struct kiln_limits *limits, struct kiln_header *header,
                                    struct kiln_error *err)
{
    (void)user;
    if (kiln_header_read_as(file, reading, header, err) != KILN_OK ||
        kiln_header_check(header, limits, err) != KILN_OK)
        return err->status;
    const struct kiln_codec *codec = kiln_codec_get(header->format);
    return codec->screen ? codec->screen(file, header, err) : KILN_OK;
}

static enum kiln_status read_metadata(void *user, struct kiln_span file,
                                      struct kiln_reading reading, enum kiln_metadata_level level,
                                      struct kiln_metadata *out, struct kiln_error *err)
{
    (void)user;
    return kiln_metadata_read(file, reading, level, out, err);
}

static enum kiln_status create_bitmap(void *user, struct kiln_shape shape, struct kiln_bitmap *out,
                                      struct kiln_error *err)
{
    (void)user;
    return kiln_bitmap_create(shape, out, err);
}

static void destroy_bitmap(void *user, struct kiln_bitmap *bitmap)
{
    (void)user;
    kiln_bitmap_destroy(bitmap);
}

static enum kiln_status decode(void *user, enum kiln_format format, struct kiln_span file,
                               const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)user;
    return kiln_codec_get(format)->decode(file, options, pixels, err);
}

static enum kiln_status decode_planes(void *user, enum kiln_format format, struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      struct kiln_yuv_picture *picture, struct kiln_error *err)
{
    (void)user;
    picture->may_be_parsed = options->may_be_parsed;
    return kiln_codec_get(format)->decode_planes(file, picture, err);
}

static enum kiln_status encode(void *user, enum kiln_format format,
                               const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    (void)user;
    return kiln_codec_get(format)->encode(pixels, options, out, err);
}

static enum kiln_status read_frame(void *user, struct kiln_frame_source *source,
                                   const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                   struct kiln_error *err)
{
    (void)user;
    return kiln_frame_source_read(source, options, pixels, duration_us, err);
}

static enum kiln_status write_frame(void *user, struct kiln_frame_sink *sink,
                                    const struct kiln_frame *frame,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err)
{
    (void)user;
    return kiln_frame_sink_write(sink, frame, pixels, options, out, err);
}

static enum kiln_status measure_text(void *user, const struct kiln_lettering *lettering,
                                     struct kiln_shape *whole, struct kiln_error *err)
{
    (void)user;
    return kiln_lettering_measure(lettering, whole, err);
}

static enum kiln_status draw_text(void *user, const struct kiln_lettering *lettering,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    (void)user;
    return kiln_lettering_draw(lettering, pixels, err);
}

static struct kiln_color_space *recall_space(void *user,
                                             const struct kiln_color_statement *statement)
{
    (void)user;
    (void)statement;
    return NULL;
}

static enum kiln_status describe_space(void *user, const struct kiln_color_statement *statement,
                                       struct kiln_color_space **out, struct kiln_error *err)
{
    (void)user;
    struct kiln_bytes description = {0};
    kiln_color_describe(statement, &description);
    enum kiln_status status =
        description.failed ? kiln_fail_memory(err)
                           : kiln_color_space_create(kiln_bytes_span(&description), out, err);
    kiln_bytes_free(&description);
    return status;
}

const struct kiln_codec_calls kiln_direct_codec_calls = {
    .read_header = read_header,
    .read_metadata = read_metadata,
    .create_bitmap = create_bitmap,
    .destroy_bitmap = destroy_bitmap,
    .decode = decode,
    .decode_planes = decode_planes,
    .encode = encode,
    .read_frame = read_frame,
    .write_frame = write_frame,
    .measure_text = measure_text,
    .draw_text = draw_text,
    .recall_space = recall_space,
    .describe_space = describe_space,
};
