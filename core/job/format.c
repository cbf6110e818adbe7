/* Chooses the format of an output's picture, and whether it is lossless. */
#include <string.h>

#include "core/job/job_state.h"

/* Above this, a lossless WebP takes too much time and memory to be chosen unasked. */
#define MAX_UNASKED_LOSSLESS_PIXELS 16000000U

/* imgproxy writes no smaller AVIF. */
#define MIN_ORDERED_AVIF_SIDE 16U

/* What the choice rests on. Sets of formats have a bit for each. */
struct format_choice {
    const struct kiln_encoding *encoding;
    const struct kiln_header *source;
    struct kiln_shape picture;
    bool has_hard_edges;
};

static uint32_t bit(enum kiln_format format)
{
    return 1U << format;
}

static bool has_hard_edges(const struct kiln_value *image)
{
    for (; image->node; image = image->edges[KILN_PART_IMAGE])
        if (image->op->gives_two_levels)
            return true;
    return false;
}

static struct format_choice describe(const struct kiln_job *job,
                                     const struct kiln_job_output *output)
{
    return (struct format_choice){&output->spec->encoding, &job->inputs[0].header, output->picture,
                                  has_hard_edges(kiln_output_image(output))};
}

static bool can_be_lossless(enum kiln_format format)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    return format != KILN_FORMAT_GIF && (!codec->is_lossy || codec->has_lossless);
}

/* Unless the client says otherwise, what has lost nothing so far loses nothing now. */
static bool wants_lossless(const struct format_choice *choice)
{
    if (choice->encoding->lossless != KILN_WISH_NONE)
        return choice->encoding->lossless == KILN_WISH_YES;
    return (choice->source->is_lossless || choice->has_hard_edges) && !choice->encoding->quality;
}

static bool holds_size(const struct format_choice *choice, enum kiln_format format)
{
    struct kiln_shape written;
    struct kiln_error beyond;
    return kiln_codec_get(format)->writable_shape(choice->picture, &written, &beyond) == KILN_OK;
}

/* Lossless AVIF is larger than PNG, so only WebP is made lossless unasked. */
static bool suits_lossless(const struct format_choice *choice, enum kiln_format format)
{
    if (format == KILN_FORMAT_WEBP)
        return choice->picture.depth == KILN_U8 &&
               kiln_shape_pixels(choice->picture) <= MAX_UNASKED_LOSSLESS_PIXELS;
    return can_be_lossless(format) &&
           (!kiln_codec_get(format)->is_lossy || choice->encoding->lossless == KILN_WISH_YES);
}

/* Whether the format gives the kind of file that is wanted. */
static bool suits(const struct format_choice *choice, enum kiln_format format)
{
    const struct kiln_encoding *encoding = choice->encoding;
    if (!holds_size(choice, format))
        return false;
    if (wants_lossless(choice) && (!encoding->max_bytes || encoding->lossless == KILN_WISH_YES))
        return suits_lossless(choice, format);
    return kiln_codec_get(format)->is_lossy && format != KILN_FORMAT_GIF &&
           (format != KILN_FORMAT_JPEG || !kiln_has_alpha(choice->picture));
}

static uint32_t select_formats(const struct format_choice *choice, uint32_t formats,
                               bool (*test)(const struct format_choice *choice,
                                            enum kiln_format format))
{
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++)
        if (formats & bit(format) && !test(choice, format))
            formats &= ~bit(format);
    return formats;
}

static bool is_written(const struct format_choice *choice, enum kiln_format format)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    return codec && codec->encode &&
           (choice->encoding->lossless != KILN_WISH_YES || can_be_lossless(format));
}

/* The preferred format of a set that is not empty. WebP is far quicker to write than AVIF. */
static enum kiln_format first_of(uint32_t formats)
{
    static const enum kiln_format order[] = {KILN_FORMAT_PNG, KILN_FORMAT_WEBP, KILN_FORMAT_AVIF};
    for (size_t i = 0; i < KILN_COUNT(order); i++)
        if (formats & bit(order[i]))
            return order[i];
    return (enum kiln_format)__builtin_ctz(formats);
}

/* PNG comes before a lossy format that would blur two levels, and a format with a quality comes
 * before one that cannot be made to fit. */
static bool keeps_format(const struct format_choice *choice, uint32_t formats)
{
    enum kiln_format own = choice->source->format;
    if (!(formats & bit(own)))
        return false;
    if (kiln_codec_get(own)->is_lossy)
        return !choice->has_hard_edges || !(formats & bit(KILN_FORMAT_PNG));
    return !choice->encoding->max_bytes || !choice->encoding->accepted.names_best;
}

/* A client that names no type may read only the commonest, which are JPEG and PNG. */
static enum kiln_format choose_among(const struct format_choice *choice, uint32_t formats,
                                     bool are_named)
{
    if (keeps_format(choice, formats))
        return choice->source->format;
    uint32_t common = formats & (bit(KILN_FORMAT_PNG) | bit(KILN_FORMAT_JPEG));
    if (!are_named && formats & bit(KILN_FORMAT_PNG) &&
        (choice->source->is_lossless || choice->has_hard_edges))
        return KILN_FORMAT_PNG;
    if (!are_named && common)
        formats = common;
    uint32_t suited = select_formats(choice, formats, suits);
    return first_of(suited ? suited : formats);
}

/* Pages have no timing and no common size, so they do not become an animation. */
static bool holds_frames(const struct format_choice *choice, enum kiln_format format)
{
    const struct kiln_codec *source = kiln_codec_get(choice->source->format);
    const struct kiln_codec *codec = kiln_codec_get(format);
    return codec && codec->frame_writer &&
           (source->has_pages ? codec->has_pages : source->frame_reader != NULL);
}

/* With a struct kiln_format_order, only WebP, GIF and the source's own format may be animated. */
static uint32_t ordered_for_frames(const struct format_choice *choice)
{
    const struct kiln_format_order *order = &choice->encoding->order;
    uint32_t formats = order->offered;
    for (size_t i = 0; i < order->preferred_count; i++)
        formats |= bit(order->preferred[i]);
    return formats & (bit(KILN_FORMAT_WEBP) | bit(KILN_FORMAT_GIF) | bit(choice->source->format));
}

static uint32_t formats_for_frames(const struct format_choice *choice)
{
    const struct kiln_encoding *encoding = choice->encoding;
    if (encoding->format != KILN_UNSET)
        return select_formats(choice, bit((enum kiln_format)encoding->format), holds_frames);
    uint32_t allowed = encoding->accepted.allowed ? encoding->accepted.allowed : UINT32_MAX;
    /* A browser names the types that it shows. It has a wildcard too, but does not show TIFF. */
    if (encoding->accepted.names_best && kiln_codec_get(choice->source->format)->has_pages)
        allowed = encoding->accepted.best;
    if (encoding->order.preferred_count > 0)
        allowed = ordered_for_frames(choice);
    return select_formats(
        choice, select_formats(choice, allowed & (bit(KILN_FORMAT_COUNT) - 1), holds_frames),
        is_written);
}

bool kiln_output_can_keep_frames(const struct kiln_job *job, const struct kiln_job_output *output)
{
    return formats_for_frames(
               &(struct format_choice){&output->spec->encoding, &job->inputs[0].header}) != 0;
}

/* Keeping the frames, and then the input's format, counts for more than the order of Accept. */
static enum kiln_format choose_for_frames(const struct format_choice *choice)
{
    uint32_t formats = formats_for_frames(choice);
    if (keeps_format(choice, formats))
        return choice->source->format;
    const enum kiln_format order[] = {choice->has_hard_edges ? KILN_FORMAT_PNG : KILN_FORMAT_WEBP,
                                      KILN_FORMAT_WEBP, choice->source->format, KILN_FORMAT_PNG,
                                      KILN_FORMAT_GIF};
    for (size_t i = 0; i < KILN_COUNT(order); i++)
        if (formats & bit(order[i]))
            return order[i];
    return first_of(formats);
}

/* The first of the order's formats that is among these; else the first of the preferred. */
static enum kiln_format first_in_order(const struct format_choice *choice, uint32_t formats)
{
    static const enum kiln_format offers[] = {KILN_FORMAT_JXL, KILN_FORMAT_AVIF, KILN_FORMAT_WEBP};
    const struct kiln_format_order *order = &choice->encoding->order;
    for (size_t i = 0; i < KILN_COUNT(offers); i++)
        if (order->offered & formats & bit(offers[i]))
            return offers[i];
    enum kiln_format own = choice->source->format;
    if (formats & bit(own) && memchr(order->preferred, (int)own, order->preferred_count))
        return own;
    if (!choice->encoding->flattens && (order->expects_alpha || kiln_has_alpha(choice->picture)))
        formats &= ~bit(KILN_FORMAT_JPEG);
    for (size_t i = 0; i < order->preferred_count; i++)
        if (formats & bit(order->preferred[i]))
            return order->preferred[i];
    return order->preferred[0];
}

static enum kiln_format choose_by_order(const struct format_choice *choice, bool has_frames)
{
    enum kiln_format format = (enum kiln_format)choice->encoding->format;
    if (choice->encoding->format == KILN_UNSET)
        format = first_in_order(
            choice, has_frames ? formats_for_frames(choice)
                               : select_formats(choice, bit(KILN_FORMAT_COUNT) - 1, is_written));
    if (format != KILN_FORMAT_AVIF ||
        KILN_MIN(choice->picture.width, choice->picture.height) >= MIN_ORDERED_AVIF_SIDE)
        return format;
    return kiln_has_alpha(choice->picture) && !choice->encoding->flattens ? KILN_FORMAT_PNG
                                                                          : KILN_FORMAT_JPEG;
}

enum kiln_format kiln_output_choose_format(const struct kiln_job *job,
                                           const struct kiln_job_output *output)
{
    struct format_choice choice = describe(job, output);
    if (choice.encoding->order.preferred_count > 0)
        return choose_by_order(&choice, kiln_output_has_frames(output));
    if (choice.encoding->format != KILN_UNSET)
        return (enum kiln_format)choice.encoding->format;
    if (kiln_output_has_frames(output))
        return choose_for_frames(&choice);
    struct kiln_accepted accepted = choice.encoding->accepted;
    uint32_t written = select_formats(&choice, bit(KILN_FORMAT_COUNT) - 1, is_written);
    uint32_t allowed = accepted.allowed ? accepted.allowed & written : written;
    if (!allowed) /* for kiln_output_check_lossless to refuse */
        return first_of(accepted.best);
    if (!(accepted.best & allowed))
        return choose_among(&choice, allowed, false);
    enum kiln_format best = choose_among(&choice, accepted.best & allowed, accepted.names_best);
    /* A browser that likes WebP best would rather have PNG than an error or a long wait. */
    bool gives_way =
        accepted.names_best && allowed != bit(best) &&
        (!holds_size(&choice, best) ||
         (best == KILN_FORMAT_WEBP && best != choice.source->format && !suits(&choice, best)));
    return gives_way ? choose_among(&choice, allowed & ~bit(best), false) : best;
}

bool kiln_output_is_lossless(const struct kiln_job *job, const struct kiln_job_output *output)
{
    struct format_choice choice = describe(job, output);
    if (!output->codec->has_lossless || !wants_lossless(&choice))
        return false;
    return choice.encoding->lossless == KILN_WISH_YES ||
           (choice.source->is_lossless && choice.source->format == output->format) ||
           (choice.encoding->format == KILN_UNSET && output->format == KILN_FORMAT_WEBP &&
            suits_lossless(&choice, output->format));
}

enum kiln_status kiln_output_check_lossless(const struct kiln_job_output *output,
                                            struct kiln_error *err)
{
    if (output->spec->encoding.lossless != KILN_WISH_YES)
        return KILN_OK;
    const char *title = kiln_format_title(output->format);
    if (!can_be_lossless(output->format))
        return kiln_fail_param(
            err, "lossless",
            "%s cannot be lossless. Use format=png or format=webp, or leave 'lossless' out.",
            title);
    if (output->written.depth != output->picture.depth)
        return kiln_fail_param(
            err, "lossless",
            "%s cannot hold %s samples without loss. Use format=tiff, or convert the depth first.",
            title, kiln_depth_name(output->picture.depth));
    return KILN_OK;
}
