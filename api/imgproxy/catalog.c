#include "api/imgproxy/catalog.h"

#include "api/text.h"
#include "core/base/suggest.h"

#include <stdio.h>

/* These keep a layout's arithmetic finite. */
#define MIN_FACTOR 1e-6
#define MAX_FACTOR 1e6

#define MAX_BLUR_SIGMA 250
#define MAX_WATERMARK_SCALE 10
#define COMPASS "nowe", "no", "noea", "we", "ce", "ea", "sowe", "so", "soea"

/* Each word's index is its gravity. */
static const char *const cutting_anchors[] = {COMPASS, "sm", "fp", NULL};
static const char *const extending_anchors[] = {COMPASS, "", "fp", NULL};
static const char *const watermark_anchors[] = {COMPASS, "", "", "re", NULL};

static struct kiln_layout *layout_of(struct kiln_option_reader *reader)
{
    return &reader->options->layout;
}

static void read_offsets(struct kiln_option_reader *reader, struct kiln_anchor *anchor)
{
    bool is_focus = anchor->gravity == KILN_ANCHOR_FOCUS;
    double min = is_focus || anchor->gravity == KILN_ANCHOR_TILED ? 0 : INT32_MIN;
    double max = is_focus ? 1 : INT32_MAX;
    if (is_focus || kiln_option_is_given(reader))
        anchor->x = kiln_option_number(reader, min, max);
    if (is_focus || kiln_option_is_given(reader))
        anchor->y = kiln_option_number(reader, min, max);
}

static void read_anchor(struct kiln_option_reader *reader, const char *const *words,
                        struct kiln_anchor *anchor)
{
    anchor->gravity = kiln_option_choice(reader, words);
    if (anchor->gravity != KILN_GRAVITY_SMART)
        read_offsets(reader, anchor);
}

static void read_gravity(struct kiln_option_reader *reader)
{
    read_anchor(reader, cutting_anchors, &layout_of(reader)->anchor);
}

static void read_extension(struct kiln_option_reader *reader, struct kiln_extension *extension)
{
    extension->is_on = kiln_option_flag(reader);
    if (kiln_option_has_more(reader))
        read_anchor(reader, extending_anchors, &extension->anchor);
}

static void read_extend(struct kiln_option_reader *reader)
{
    read_extension(reader, &layout_of(reader)->extension);
}

static void read_extend_aspect_ratio(struct kiln_option_reader *reader)
{
    read_extension(reader, &layout_of(reader)->aspect_extension);
}

static void read_size(struct kiln_option_reader *reader)
{
    struct kiln_layout *layout = layout_of(reader);
    if (kiln_option_is_given(reader))
        layout->width = kiln_option_count(reader);
    if (kiln_option_is_given(reader))
        layout->height = kiln_option_count(reader);
    if (kiln_option_is_given(reader))
        layout->enlarges = kiln_option_flag(reader);
    if (kiln_option_is_given(reader))
        layout->extension.is_on = kiln_option_flag(reader);
    if (kiln_option_is_given(reader))
        read_anchor(reader, extending_anchors, &layout->extension.anchor);
}

static void read_resizing_type(struct kiln_option_reader *reader)
{
    static const char *const sizings[] = {"fit", "fill", "fill-down", "force", "auto", NULL};
    layout_of(reader)->sizing = (enum kiln_sizing)kiln_option_choice(reader, sizings);
}

static void read_resize(struct kiln_option_reader *reader)
{
    if (kiln_option_is_given(reader))
        read_resizing_type(reader);
    read_size(reader);
}

static void read_zoom(struct kiln_option_reader *reader)
{
    struct kiln_layout *layout = layout_of(reader);
    layout->zoom_x = layout->zoom_y = kiln_option_number(reader, MIN_FACTOR, MAX_FACTOR);
    if (kiln_option_has_more(reader))
        layout->zoom_y = kiln_option_number(reader, MIN_FACTOR, MAX_FACTOR);
}

static void read_crop(struct kiln_option_reader *reader)
{
    struct kiln_layout *layout = layout_of(reader);
    layout->crop_width = kiln_option_number(reader, 0, INT32_MAX);
    if (kiln_option_has_more(reader))
        layout->crop_height = kiln_option_number(reader, 0, INT32_MAX);
    if (kiln_option_has_more(reader)) {
        reader->options->has_crop_anchor = true;
        read_anchor(reader, cutting_anchors, &layout->crop_anchor);
    }
}

static void read_trim(struct kiln_option_reader *reader)
{
    struct kiln_url_trim *trim = &reader->options->trim;
    trim->is_on = kiln_option_is_given(reader);
    if (trim->is_on)
        trim->threshold = kiln_option_number(reader, 0, INT32_MAX);
    trim->color.is_set = kiln_option_is_given(reader);
    if (trim->color.is_set)
        trim->color.color = kiln_option_hex_color(reader);
    if (kiln_option_is_given(reader))
        trim->equal_x = kiln_option_flag(reader);
    if (kiln_option_is_given(reader))
        trim->equal_y = kiln_option_flag(reader);
}

/* As in CSS, a side that is left out is like the opposite one, or else like the top. */
static void read_padding(struct kiln_option_reader *reader)
{
    static const int like[] = {0, 0, 0, 1};
    int32_t *padding = layout_of(reader)->padding;
    for (size_t i = 0; i < KILN_COUNT(like); i++)
        padding[i] = kiln_option_is_given(reader) ? kiln_option_count(reader) : padding[like[i]];
}

static void read_rotate(struct kiln_option_reader *reader)
{
    int64_t degrees = kiln_option_integer(reader, INT32_MIN, INT32_MAX);
    if (degrees % 90 != 0)
        kiln_option_fail(reader, "takes a multiple of 90. For other angles, use rotate in 'ops'.");
    layout_of(reader)->quarter_turns = (uint32_t)(degrees / 90 % 4 + 4) % 4;
}

static void read_flip(struct kiln_option_reader *reader)
{
    if (kiln_option_is_given(reader))
        layout_of(reader)->flips_x = kiln_option_flag(reader);
    if (kiln_option_is_given(reader))
        layout_of(reader)->flips_y = kiln_option_flag(reader);
}

static void read_background(struct kiln_option_reader *reader)
{
    struct kiln_optional_color *background = &reader->options->background;
    if (kiln_span_has(reader->rest, ':')) {
        uint8_t levels[3];
        for (size_t i = 0; i < KILN_COUNT(levels); i++)
            levels[i] = (uint8_t)kiln_option_integer(reader, 0, 255);
        *background = (struct kiln_optional_color){{levels[0], levels[1], levels[2], 255}, true};
        return;
    }
    background->is_set = kiln_option_is_given(reader);
    if (background->is_set)
        background->color = kiln_option_hex_color(reader);
}

static void read_watermark(struct kiln_option_reader *reader)
{
    struct kiln_layout *layout = layout_of(reader);
    reader->options->watermark_opacity = kiln_option_number(reader, 0, 1);
    if (kiln_option_is_given(reader))
        layout->watermark_anchor.gravity = kiln_option_choice(reader, watermark_anchors);
    read_offsets(reader, &layout->watermark_anchor);
    if (kiln_option_is_given(reader))
        layout->watermark_scale = kiln_option_number(reader, 0, MAX_WATERMARK_SCALE);
}

static void read_format_quality(struct kiln_option_reader *reader)
{
    while (kiln_option_has_more(reader)) {
        enum kiln_format format = kiln_option_format(reader);
        reader->options->qualities[format] = (uint8_t)kiln_option_integer(reader, 0, 100);
    }
}

static void read_skip_processing(struct kiln_option_reader *reader)
{
    while (kiln_option_has_more(reader))
        if (kiln_option_is_given(reader))
            reader->options->skipped_formats |= 1U << kiln_option_format(reader);
}

/* It does its work by being in the URL. */
static void read_cachebuster(struct kiln_option_reader *reader)
{
    kiln_option_text(reader);
}

static void read_filename(struct kiln_option_reader *reader)
{
    struct kiln_url_options *options = reader->options;
    options->filename = kiln_option_text(reader);
    options->filename_is_base64 = kiln_option_flag(reader);
    struct kiln_bytes name = {0};
    if (options->filename_is_base64 && !kiln_base64url_decode(&name, options->filename))
        kiln_option_fail(reader, "has a name that is not in base64url.");
    kiln_bytes_free(&name);
}

/* Defines read_NAME, for an option of one argument. */
#define READS(name, field, value)                                                                  \
    static void read_##name(struct kiln_option_reader *reader)                                     \
    {                                                                                              \
        reader->options->field = (value);                                                          \
    }

READS(width, layout.width, kiln_option_count(reader))
READS(height, layout.height, kiln_option_count(reader))
READS(min_width, layout.min_width, kiln_option_count(reader))
READS(min_height, layout.min_height, kiln_option_count(reader))
READS(dpr, layout.dpr, kiln_option_number(reader, MIN_FACTOR, MAX_FACTOR))
READS(enlarge, layout.enlarges, kiln_option_flag(reader))
READS(auto_rotate, auto_rotate, kiln_option_flag(reader))
READS(blur, blur, kiln_option_number(reader, 0, MAX_BLUR_SIGMA))
READS(sharpen, sharpen, kiln_option_number(reader, 0, KILN_MAX_STEP_SIGMA))
READS(pixelate, pixelate, kiln_option_count(reader))
READS(strip_metadata, strip_metadata, kiln_option_flag(reader))
READS(keep_copyright, keep_copyright, kiln_option_flag(reader))
READS(strip_color_profile, strip_color_profile, kiln_option_flag(reader))
READS(preserve_hdr, preserve_hdr, kiln_option_flag(reader))
READS(enforce_thumbnail, enforce_thumbnail, kiln_option_flag(reader))
READS(quality, quality, (int32_t)kiln_option_integer(reader, 0, 100))
READS(max_bytes, max_bytes, kiln_option_count(reader))
READS(format, format, (int32_t)kiln_option_format(reader))
READS(raw, raw, kiln_option_flag(reader))
READS(expires, expires_at, kiln_option_integer(reader, 0, INT64_MAX))
READS(return_attachment, return_attachment, kiln_option_flag(reader))
READS(ops, ops, kiln_option_text(reader))
READS(max_src_resolution, max_source_megapixels, kiln_option_number(reader, MIN_FACTOR, MAX_FACTOR))
READS(max_src_file_size, max_source_bytes, kiln_option_integer(reader, 0, INT64_MAX))
READS(max_animation_frames, max_frames, (int32_t)kiln_option_integer(reader, 1, INT32_MAX))
READS(max_frame_resolution, max_frame_megapixels, kiln_option_number(reader, 0, MAX_FACTOR))
READS(max_result_dimension, layout.max_side, kiln_option_count(reader))

static const struct kiln_url_option catalog[] = {
    {{"resize", "rs"}, read_resize},
    {{"size", "s"}, read_size},
    {{"resizing_type", "rt"}, read_resizing_type},
    {{"width", "w"}, read_width},
    {{"height", "h"}, read_height},
    {{"min-width", "mw", "min_width"}, read_min_width},
    {{"min-height", "mh", "min_height"}, read_min_height},
    {{"zoom", "z"}, read_zoom},
    {{"dpr"}, read_dpr},
    {{"enlarge", "el"}, read_enlarge},
    {{"extend", "ex"}, read_extend},
    {{"extend_aspect_ratio", "exar", "extend_ar"}, read_extend_aspect_ratio},
    {{"gravity", "g"}, read_gravity},
    {{"crop", "c"}, read_crop},
    {{"trim", "t"}, read_trim},
    {{"padding", "pd"}, read_padding},
    {{"auto_rotate", "ar"}, read_auto_rotate},
    {{"rotate", "rot"}, read_rotate},
    {{"flip", "fl"}, read_flip},
    {{"background", "bg"}, read_background},
    {{"blur", "bl"}, read_blur},
    {{"sharpen", "sh"}, read_sharpen},
    {{"pixelate", "pix"}, read_pixelate},
    {{"watermark", "wm"}, read_watermark},
    {{"strip_metadata", "sm"}, read_strip_metadata},
    {{"keep_copyright", "kcr"}, read_keep_copyright},
    {{"strip_color_profile", "scp"}, read_strip_color_profile},
    {{"preserve_hdr", "ph"}, read_preserve_hdr},
    {{"enforce_thumbnail", "eth"}, read_enforce_thumbnail},
    {{"quality", "q"}, read_quality},
    {{"format_quality", "fq"}, read_format_quality},
    {{"max_bytes", "mb"}, read_max_bytes},
    {{"format", "f", "ext"}, read_format},
    {{"skip_processing", "skp"}, read_skip_processing},
    {{"raw"}, read_raw},
    {{"cachebuster", "cb"}, read_cachebuster},
    {{"expires", "exp"}, read_expires},
    {{"filename", "fn"}, read_filename},
    {{"return_attachment", "att"}, read_return_attachment},
    {{"ops"}, read_ops},
    {{"max_src_resolution", "msr"}, read_max_src_resolution, .is_security = true},
    {{"max_src_file_size", "msfs"}, read_max_src_file_size, .is_security = true},
    {{"max_animation_frames", "maf"}, read_max_animation_frames, .is_security = true},
    {{"max_animation_frame_resolution", "mafr"}, read_max_frame_resolution, .is_security = true},
    {{"max_result_dimension", "mrd"}, read_max_result_dimension, .is_security = true},
};

/* Each has a space on both sides. */
static const char pro_names[] =
    " resizing_algorithm ra objects_position obj_pos op crop_aspect_ratio crop_ar car"
    " background_alpha bga adjust a brightness br contrast co saturation sa monochrome mc duotone"
    " dt unsharp_masking ush blur_areas progressive_blur blur_detections bd draw_detections dd"
    " crop_objects colorize col gradient gr watermark_url wmu watermark_text wmt watermark_size wms"
    " watermark_rotate wm_rot wmr watermark_shadow wmsh style st dpi color_profile cp icc"
    " autoquality aq jpeg_options jpgo png_options pngo webp_options webpo avif_options avifo page"
    " pg pages pgs disable_animation da video_thumbnail_second vts video_thumbnail_keyframes vtk"
    " video_thumbnail_tile vtt video_thumbnail_animation vta fallback_image_url fiu bypass_cache"
    " cache_tags hashsum hs ";

const struct kiln_url_option *kiln_url_option_find(struct kiln_span name)
{
    for (size_t i = 0; i < KILN_COUNT(catalog); i++)
        for (size_t k = 0; k < KILN_COUNT(catalog[i].names) && catalog[i].names[k]; k++)
            if (kiln_span_is(name, catalog[i].names[k]))
                return &catalog[i];
    return NULL;
}

void kiln_option_fail_unknown(struct kiln_option_reader *reader)
{
    char typed[64];
    (void)snprintf(typed, sizeof typed, " %.*s ", KILN_QUOTED(reader->name));
    if (strstr(pro_names, typed)) {
        kiln_option_fail(reader, "belongs to imgproxy Pro, and Kiln lacks it. Remove it, or look "
                                 "for a step that does the same in 'ops'.");
        return;
    }
    typed[strlen(typed) - 1] = '\0';
    struct kiln_suggestion suggestion = {.typed = typed + 1};
    for (size_t i = 0; i < KILN_COUNT(catalog); i++)
        kiln_suggestion_offer(&suggestion, catalog[i].names[0]);
    kiln_option_fail(reader, "is not known. %s", kiln_suggestion_advice(&suggestion));
}
