#include "api/imgproxy/compile.h"

#include "core/codecs/heif/thumbnail.h"
#include "core/codecs/metadata/metadata.h"
#include "core/codecs/sniff.h"
#include "core/job/builder.h"

#include <math.h>
#include <stdio.h>

#define MIN_SIGMA 0.1 /* as for `blur`; a smaller one changes no pixel */

enum {
    MAX_WEBP_SIDE = 16383,
    MAX_AVIF_SIDE = 16384,
};

/* Adds steps until one fails. */
struct step_writer {
    struct kiln_chain chain;
    enum kiln_status status;
    struct kiln_error *err;
};

static bool has_too_many_bytes(const struct kiln_url_options *options, struct kiln_span source)
{
    return options->max_source_bytes && source.size > (uint64_t)options->max_source_bytes;
}

const struct kiln_codec *kiln_image_url_passes(const struct kiln_image_url *url,
                                               struct kiln_span source)
{
    const struct kiln_url_options *options = &url->options;
    enum kiln_format format;
    struct kiln_error unknown;
    if ((!options->raw && !options->skipped_formats) ||
        kiln_sniff(source, &format, &unknown) != KILN_OK || format == KILN_FORMAT_SVG ||
        format == KILN_FORMAT_NPY)
        return NULL;
    bool is_skipped = options->skipped_formats & 1U << format &&
                      (options->format == KILN_UNSET || options->format == (int32_t)format) &&
                      !has_too_many_bytes(options, source);
    return options->raw || is_skipped ? kiln_codec_get(format) : NULL;
}

void kiln_image_url_amend(const struct kiln_image_url *url, struct kiln_span source,
                          struct kiln_bytes *start)
{
    enum kiln_format format;
    struct kiln_error unknown;
    if (url->options.enforce_thumbnail && kiln_sniff(source, &format, &unknown) == KILN_OK &&
        (format == KILN_FORMAT_HEIC || format == KILN_FORMAT_AVIF))
        kiln_heif_promote_thumbnail(source, start);
}

struct kiln_span kiln_image_url_watermark(const struct kiln_image_url *url)
{
    return url->options.watermark_opacity > 0 ? url->rules->watermark : (struct kiln_span){0};
}

static void add(struct step_writer *writer, const char *op, enum kiln_layout_stage stage)
{
    if (writer->status == KILN_OK)
        writer->status = kiln_chain_add(&writer->chain, op, writer->err);
    if (writer->status == KILN_OK)
        writer->chain.steps[writer->chain.count - 1].stage = stage;
}

static void with_text(struct step_writer *writer, const char *name, const char *text)
{
    if (writer->status == KILN_OK)
        writer->status = kiln_chain_set(&writer->chain, name, text, writer->err);
}

static void with(struct step_writer *writer, const char *name, double number)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.17g", number);
    with_text(writer, name, text);
}

static void add_trim(struct step_writer *writer, const struct kiln_url_trim *trim)
{
    add(writer, "trim", KILN_LAYOUT_TRIM);
    with(writer, "threshold", fmin(trim->threshold, 255));
    with(writer, "equal_x", trim->equal_x);
    with(writer, "equal_y", trim->equal_y);
    if (trim->color.is_set) {
        struct kiln_color color = trim->color.color;
        char text[8];
        (void)snprintf(text, sizeof text, "%02x%02x%02x", color.red, color.green, color.blue);
        with_text(writer, "color", text);
    }
}

static void add_crop(struct step_writer *writer, enum kiln_layout_stage stage,
                     struct kiln_anchor anchor)
{
    add(writer, "crop", stage);
    if (anchor.gravity == KILN_GRAVITY_SMART)
        with_text(writer, "gravity", "smart");
}

/* The turn comes after the scaling, where there are fewer pixels, and where it does not keep a JPEG
 * from being shrunk as it is decoded. */
static void add_geometry(struct step_writer *writer, const struct kiln_layout *layout)
{
    if (layout->crop_width > 0 || layout->crop_height > 0)
        add_crop(writer, KILN_LAYOUT_CROP, layout->crop_anchor);
    add(writer, "resize", KILN_LAYOUT_SCALE);
    with_text(writer, "fit", "fill");
    if (layout->quarter_turns) {
        add(writer, "rotate", KILN_LAYOUT_NONE);
        with(writer, "angle", 90.0 * layout->quarter_turns);
    }
    if (layout->flips_x || layout->flips_y) {
        add(writer, "flip", KILN_LAYOUT_NONE);
        with_text(writer, "axis",
                  !layout->flips_x   ? "vertical"
                  : !layout->flips_y ? "horizontal"
                                     : "both");
    }
    if (layout->width || layout->height)
        add_crop(writer, KILN_LAYOUT_WINDOW, layout->anchor);
}

/* The variances of blurs add up, so several make one that is too wide for a step. */
static void add_blur(struct step_writer *writer, double sigma)
{
    int count = (int)ceil(pow(sigma / KILN_MAX_STEP_SIGMA, 2));
    for (int i = 0; i < count; i++) {
        add(writer, "blur", KILN_LAYOUT_NONE);
        with(writer, "sigma", fmin(sigma / sqrt(count), KILN_MAX_STEP_SIGMA));
    }
}

static void add_filters(struct step_writer *writer, const struct kiln_url_options *options)
{
    if (options->blur >= MIN_SIGMA)
        add_blur(writer, options->blur);
    if (options->sharpen >= MIN_SIGMA) {
        add(writer, "sharpen", KILN_LAYOUT_NONE);
        with(writer, "sigma", options->sharpen);
    }
    if (options->pixelate > 1) {
        add(writer, "pixelate", KILN_LAYOUT_NONE);
        with(writer, "size", options->pixelate);
    }
}

static bool has_canvas(const struct kiln_layout *layout)
{
    const int32_t *padding = layout->padding;
    return layout->extension.is_on || layout->aspect_extension.is_on || padding[0] || padding[1] ||
           padding[2] || padding[3];
}

static void add_steps(struct step_writer *writer, const struct kiln_image_url *url,
                      const struct kiln_layout *layout)
{
    if (url->options.trim.is_on)
        add_trim(writer, &url->options.trim);
    add_geometry(writer, layout);
    add_filters(writer, &url->options);
    if (has_canvas(layout))
        add(writer, "pad", KILN_LAYOUT_CANVAS);
    if (kiln_image_url_watermark(url).size > 0) {
        add(writer, "overlay", KILN_LAYOUT_WATERMARK);
        with(writer, "opacity", url->options.watermark_opacity * url->rules->watermark_opacity);
        with(writer, "tile", layout->watermark_anchor.gravity == KILN_ANCHOR_TILED);
    }
}

/* An enforced format beats the one that is asked for, which stays for what the first cannot hold.
 */
static void choose_formats(const struct kiln_image_url *url, struct kiln_encoding *encoding)
{
    uint32_t enforced = url->accepted & url->rules->enforced_formats;
    encoding->format = url->options.format;
    encoding->order = url->rules->order;
    if (encoding->format == KILN_UNSET) {
        encoding->order.offered = url->accepted;
    } else if (enforced) {
        encoding->order = (struct kiln_format_order){enforced, {(uint8_t)encoding->format}, 1};
        encoding->format = KILN_UNSET;
    }
    encoding->order.expects_alpha = has_canvas(&url->options.layout);
}

static uint8_t default_quality(enum kiln_format format)
{
    switch (format) {
    case KILN_FORMAT_WEBP:
        return 79;
    case KILN_FORMAT_AVIF:
        return 63;
    case KILN_FORMAT_JXL:
        return 77;
    default:
        return 80;
    }
}

static enum kiln_metadata_level metadata_of(const struct kiln_url_options *options,
                                            struct kiln_span source)
{
    if (!options->strip_metadata)
        return KILN_METADATA_ALL;
    return options->keep_copyright && kiln_metadata_may_name_owner(source) ? KILN_METADATA_COPYRIGHT
                                                                           : KILN_METADATA_NONE;
}

static struct kiln_encoding encoding_of(const struct kiln_image_url *url, struct kiln_span source)
{
    const struct kiln_url_options *options = &url->options;
    struct kiln_encoding encoding = {
        .quality = options->quality,
        .max_bytes = (uint32_t)options->max_bytes,
        .may_exceed_bytes = true,
        .lossless = KILN_WISH_NO,
        .palette = url->rules->palette ? KILN_WISH_YES : KILN_WISH_NONE,
        .progressive = url->rules->progressive,
        .metadata = metadata_of(options, source),
        .background = options->background.is_set ? options->background.color
                                                 : (struct kiln_color){255, 255, 255, 255},
        .flattens = options->background.is_set,
        .has_8_bits = !options->preserve_hdr,
        .color = options->strip_color_profile && !options->preserve_hdr ? KILN_COLOR_SRGB
                                                                        : KILN_COLOR_KEEP,
        .lists_results = true,
    };
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++)
        encoding.qualities[format] =
            options->qualities[format] ? options->qualities[format] : default_quality(format);
    choose_formats(url, &encoding);
    return encoding;
}

/* 0 unless the format that is asked for, or one that is offered, has a limit of its own. */
static int32_t max_side_of(const struct kiln_encoding *encoding)
{
    uint32_t formats =
        encoding->format == KILN_UNSET ? encoding->order.offered : 1U << encoding->format;
    if (formats & 1U << KILN_FORMAT_WEBP)
        return MAX_WEBP_SIDE;
    return formats & 1U << KILN_FORMAT_AVIF ? MAX_AVIF_SIDE : 0;
}

static struct kiln_layout layout_for(const struct kiln_url_options *options,
                                     const struct kiln_encoding *encoding)
{
    struct kiln_layout layout = options->layout;
    if (!options->has_crop_anchor)
        layout.crop_anchor = layout.anchor;
    int32_t max_side = max_side_of(encoding);
    if (max_side && (!layout.max_side || max_side < layout.max_side))
        layout.max_side = max_side;
    /* imgproxy trims transparency as magenta, so that is how URLs ask for it. */
    struct kiln_color color = options->trim.color.color;
    layout.trims_alpha =
        options->trim.color.is_set && color.red == 255 && color.green == 0 && color.blue == 255;
    return layout;
}

static enum kiln_status check_request(const struct kiln_url_options *options,
                                      struct kiln_span source, struct kiln_error *err)
{
    if (has_too_many_bytes(options, source))
        return kiln_fail_too_large(err, (uint64_t)options->max_source_bytes, source.size,
                                   "The source has %zu bytes, which is beyond max_src_file_size.",
                                   source.size);
    enum kiln_format format = (enum kiln_format)options->format;
    if (options->format != KILN_UNSET && !kiln_imgproxy_can_write(format))
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "Kiln does not write %s. Ask for png or jpg.", kiln_format_title(format));
    return KILN_OK;
}

static void add_parts(struct kiln_builder *builder, const struct kiln_image_url *url,
                      struct kiln_span source)
{
    const struct kiln_url_options *options = &url->options;
    builder->source = (struct kiln_source_rules){
        .max_pixels = (uint64_t)llround(options->max_source_megapixels * 1e6),
        .max_frame_pixels = (uint64_t)llround(options->max_frame_megapixels * 1e6),
        .max_frames = (uint32_t)options->max_frames,
        .ignores_exif_orientation = !options->auto_rotate,
        .may_lose_metadata = true,
    };
    kiln_builder_add_part(builder, KILN_PART_IMAGE, (struct kiln_extent){0, source.size});
    size_t watermark_bytes = kiln_image_url_watermark(url).size;
    if (watermark_bytes > 0)
        kiln_builder_add_part(builder, KILN_PART_OVERLAY,
                              (struct kiln_extent){source.size, watermark_bytes});
}

enum kiln_status kiln_image_url_compile(const struct kiln_image_url *url, struct kiln_span source,
                                        const struct kiln_job_call *terms,
                                        struct kiln_job_spec **out, struct kiln_error *err)
{
    *out = NULL;
    if (check_request(&url->options, source, err) != KILN_OK)
        return err->status;
    struct kiln_encoding encoding = encoding_of(url, source);
    struct kiln_layout layout = layout_for(&url->options, &encoding);
    struct step_writer writer = {.err = err};
    add_steps(&writer, url, &layout);
    enum kiln_status status = writer.status;
    if (status == KILN_OK)
        status = kiln_url_options_add_ops(&url->options, terms->max_steps, &writer.chain,
                                          &encoding.draw, err);

    struct kiln_builder builder = {0};
    add_parts(&builder, url, source);
    kiln_builder_add_layout(&builder, &layout);
    if (status == KILN_OK)
        status = kiln_builder_add_output(&builder, "", &writer.chain, &encoding, err);
    if (status == KILN_OK)
        status = kiln_builder_finish(&builder, &terms->limits, false, out, err);
    kiln_builder_destroy(&builder);
    kiln_chain_truncate(&writer.chain, 0);
    return status;
}
