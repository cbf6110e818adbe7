#include <math.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#include "core/codecs/calls.h"
#include "core/ops/color/layer.h"

struct text_args {
    struct kiln_text text;
    struct kiln_text font;
    double size;
    struct kiln_color color;
    struct kiln_placing placing;
};

enum {
    MAX_SIZE = 1000,
    LEAST_DEFAULT_SIZE = 12,
    DEFAULT_LINES_PER_SIDE = 20,

    /* Upper bounds, in ems. A tab is the widest byte. */
    BYTE_WIDTH = 5,
    LINE_HEIGHT = 3,
    OVERHANG = 2,

    FONT_NS = 50000000,
    TEXT_BYTE_NS = 50000,
};

static const struct kiln_param params[] = {
    {.name = "text",
     .help = "The text, in UTF-8",
     .type = KILN_PARAM_TEXT,
     .presence = KILN_PARAM_REQUIRED,
     .min_count = 1,
     .max_count = KILN_MAX_TEXT_BYTES,
     .offset = offsetof(struct text_args, text)},
    {.name = "size",
     .help = "Font size in pixels. Default: a twentieth of the shorter side, and at least 12",
     .type = KILN_PARAM_FLOAT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = MAX_SIZE,
     .offset = offsetof(struct text_args, size)},
    {.name = "font",
     .help = "An installed family, a style or both, such as serif, bold or DejaVu Sans Bold Italic",
     .type = KILN_PARAM_TEXT,
     .presence = KILN_PARAM_OPTIONAL,
     .max_count = KILN_MAX_FONT_NAME_BYTES,
     .offset = offsetof(struct text_args, font)},
    {.name = "color",
     .help = "The text's colour, which may be translucent",
     .type = KILN_PARAM_COLOR,
     .default_value = 0x000000ff,
     .offset = offsetof(struct text_args, color)},
    KILN_PLACING_PARAMS(offsetof(struct text_args, placing)),
};

static enum kiln_status check_utf8(const struct kiln_text *text, const char *name,
                                   struct kiln_error *err)
{
    return u8_check((const uint8_t *)kiln_text_chars(text), text->length)
               ? kiln_fail_param(err, name, "'%s' is not valid UTF-8.", name)
               : KILN_OK;
}

/* No font has control characters, but the error for a missing glyph would ask for a font. */
static enum kiln_status check_controls(const struct kiln_text *text, struct kiln_error *err)
{
    const uint8_t *next = (const uint8_t *)kiln_text_chars(text);
    for (ucs4_t character; (next = u8_next(&character, next));)
        if (uc_is_general_category(character, UC_CONTROL) && !strchr("\t\n\r", (int)character))
            return kiln_fail_param(
                err, "text",
                "'text' has the control character U+%04X. Only tabs and line breaks are allowed.",
                character);
    return KILN_OK;
}

static enum kiln_status check(const void *arguments, struct kiln_error *err)
{
    const struct text_args *args = arguments;
    if (check_utf8(&args->text, "text", err) != KILN_OK ||
        check_utf8(&args->font, "font", err) != KILN_OK ||
        check_controls(&args->text, err) != KILN_OK)
        return err->status;
    return kiln_placing_check(&args->placing, err);
}

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    (void)err;
    struct kiln_color color = ((const struct text_args *)step->args)->color;
    if (output->channels < 3 && !kiln_color_is_gray(color))
        output->channels += 2;
    return KILN_OK;
}

static double size_of(const struct text_args *args, struct kiln_shape base)
{
    double fitting = (double)KILN_MIN(base.width, base.height) / DEFAULT_LINES_PER_SIDE;
    return isnan(args->size) ? KILN_CLAMP(fitting, LEAST_DEFAULT_SIZE, MAX_SIZE) : args->size;
}

static uint32_t line_width(const struct text_args *args, struct kiln_shape base)
{
    const struct kiln_placing *placing = &args->placing;
    int32_t taken = placing->x == KILN_UNSET ? 2 * placing->margin : KILN_MAX(placing->x, 0);
    return (uint32_t)KILN_MAX((int32_t)base.width - (placing->tile ? 0 : taken), 1);
}

static enum kiln_line_alignment alignment_of(const struct kiln_placing *placing)
{
    if (placing->gravity == KILN_UNSET)
        return placing->x == KILN_UNSET && placing->y == KILN_UNSET ? KILN_LINES_CENTERED
                                                                    : KILN_LINES_AT_START;
    enum kiln_alignment across = kiln_gravity_across(placing->gravity);
    return across == KILN_ALIGN_START ? KILN_LINES_AT_START
           : across == KILN_ALIGN_END ? KILN_LINES_AT_END
                                      : KILN_LINES_CENTERED;
}

/* An upper bound on the visible part, which needs no fonts. */
static struct kiln_shape largest_layer(const struct text_args *args, struct kiln_shape base)
{
    double em = ceil(size_of(args, base));
    double unwrapped = em * BYTE_WIDTH * args->text.length;
    double lines = 1 + floor(2 * unwrapped / line_width(args, base));
    for (const char *next = kiln_text_chars(&args->text); *next; next++)
        lines += *next == '\n' || *next == '\r' || *next == '\xe2'; /* as U+2028 begins */
    return (struct kiln_shape){(uint32_t)fmin(unwrapped + em * OVERHANG, base.width),
                               (uint32_t)fmin(em * (lines * LINE_HEIGHT + OVERHANG), base.height),
                               4, KILN_U8};
}

static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct text_args *args = step->args;
    struct kiln_shape base = step->output;
    struct kiln_shape layer = largest_layer(args, base);
    struct kiln_layer_placing narrowest = {.across = {0, args->placing.tile ? base.width : 1, 0, 1},
                                           .down = {0, base.height}};
    struct kiln_op_cost total = kiln_layer_cost(step, layer, &narrowest);
    total.work_ns += FONT_NS + (uint64_t)args->text.length * TEXT_BYTE_NS + kiln_pass_ns(layer);
    total.layer_bytes = kiln_shape_bytes(layer);
    return total;
}

/* The text is measured first, so that only the part that shows is allocated and drawn. */
static enum kiln_status draw_layer(const struct kiln_op_plan *step,
                                   const struct kiln_codec_calls *codecs, struct kiln_layer *layer,
                                   struct kiln_error *err)
{
    const struct text_args *args = step->args;
    struct kiln_lettering lettering = {.size = size_of(args, step->input),
                                       .line_width = line_width(args, step->input),
                                       .alignment = alignment_of(&args->placing),
                                       .color = args->color};
    memcpy(lettering.text, kiln_text_chars(&args->text), args->text.length);
    memcpy(lettering.font, kiln_text_chars(&args->font), args->font.length);
    if (codecs->measure_text(codecs->user, &lettering, &layer->whole, err) != KILN_OK)
        return err->status;

    struct kiln_window visible = kiln_place(&args->placing, layer->whole, step->input).visible;
    struct kiln_shape shape = {visible.width, visible.height, 4, KILN_U8};
    if (kiln_shape_pixels(shape) == 0)
        return KILN_OK;
    if (kiln_shape_pixels(shape) > kiln_shape_pixels(largest_layer(args, step->input)))
        return kiln_fail_param(err, "size",
                               "The text takes %ux%u pixels, too many to repeat on this image. "
                               "Lower 'size'.",
                               shape.width, shape.height);
    lettering.x = visible.x;
    lettering.y = visible.y;
    if (kiln_bitmap_create(shape, &layer->visible, err) != KILN_OK)
        return err->status;
    return codecs->draw_text(codecs->user, &lettering, &layer->visible, err);
}

/* The layer is opaque where it is drawn, so that overlapping glyphs do not show through. */
static struct kiln_image apply(const struct kiln_op_run *run)
{
    const struct text_args *args = run->args;
    const struct kiln_layer *layer = run->layer;
    struct kiln_layer_placing placement = kiln_place(&args->placing, layer->whole, run->output);
    struct kiln_image visible = layer->visible.pixels
                                    ? kiln_image_upload(run->stream, &layer->visible)
                                    : (struct kiln_image){0};
    return kiln_layer_apply(run, visible, &placement, args->color.alpha / 255.0);
}

const struct kiln_op kiln_op_text = {
    .name = "text",
    .summary = "Draws text on the image, such as a caption or a watermark.",
    .details = "The text is plain, never markup. It may use any writing system, but the request "
               "fails if no font on the server has its characters. Lines break at newlines, wrap "
               "at the image's edge or margin, and are aligned according to `gravity`.\n\n"
               "The text is positioned as one block. " KILN_PLACING_DETAILS "\n\n"
               "Coloured text turns a grey image into RGB. Two servers give the same pixels only "
               "if they have the same fonts and the same version of Pango.",
    .params = KILN_PARAMS(params),
    .band_rule = KILN_BAND_SPARED,
    .check = check,
    .plan = plan,
    .cost = cost,
    .draw_layer = draw_layer,
    .apply = apply,
};
