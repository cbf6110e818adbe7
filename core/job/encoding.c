/* Runs an output's encoder on the CPU: its options, its cost, and the search for the
 * highest quality that fits in `max_bytes`. */
#include "core/job/job_state.h"

enum {
    MAX_LOSSY_TRIES = 8,     /* the highest quality, and a bisection of the 99 below it */
    LAST_AIMED_QUALITY = 10, /* where `max_bytes` is only an aim, it is given up from here down */
};

/* Of all frames together. Beyond this, a palette could cost a job its limit on work. */
#define MAX_UNASKED_PALETTE_PIXELS 32000000U

static int lossy_quality(const struct kiln_job_output *output)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    int asked = encoding->quality ? encoding->quality : encoding->qualities[output->format];
    return asked ? asked : output->codec->default_quality;
}

/* A PNG with a palette keeps one where it can, and so does a GIF that becomes an animated PNG. With
 * `lossless`, even a palette that is asked for must be exact. */
static uint32_t source_colors(const struct kiln_job *job, const struct kiln_job_output *output)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    const struct kiln_header *source = &job->inputs[0].header;
    if (encoding->palette == KILN_WISH_YES && encoding->lossless == KILN_WISH_YES)
        return UINT16_MAX;
    if (encoding->palette != KILN_WISH_NONE || encoding->draw || output->written.depth != KILN_U8 ||
        output->written.channels < 3 ||
        (source->format != KILN_FORMAT_PNG && !kiln_output_has_frames(output)))
        return 0;
    if (kiln_shape_pixels(output->written) * (kiln_output_has_frames(output) ? job->frames : 1) >
        MAX_UNASKED_PALETTE_PIXELS)
        return 0;
    bool must_be_exact = encoding->lossless == KILN_WISH_YES && source->palette_colors > 0;
    return must_be_exact ? UINT16_MAX : source->palette_colors;
}

struct kiln_encode_options kiln_output_options(const struct kiln_job *job,
                                               const struct kiln_job_output *output)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    const struct kiln_metadata *metadata =
        &job->metadata[output->plot ? KILN_METADATA_NONE : encoding->metadata];
    struct kiln_span kept = kiln_bytes_span(&metadata->bytes);
    bool lossless = kiln_output_is_lossless(job, output);
    struct kiln_encode_options options = {
        .quality = lossless ? 100 : lossy_quality(output),
        .subsampling = encoding->subsampling,
        .has_subsampling = encoding->has_subsampling,
        .has_effort = encoding->has_effort,
        .effort = encoding->effort,
        .lossless = lossless,
        .progressive = encoding->progressive,
        .palette = encoding->palette == KILN_WISH_YES && encoding->lossless != KILN_WISH_YES,
        .source_colors = source_colors(job, output),
        .max_bytes = encoding->max_bytes,
        .density = kiln_output_density(job, output),
        .exif = {kept.data, metadata->exif_bytes},
        .xmp = {kept.size ? kept.data + metadata->exif_bytes : NULL,
                kept.size - metadata->exif_bytes},
        .stop = kiln_stream_stop(job->stream)};
    kiln_output_state_color(job, output, &options);
    return options;
}

/* A file that is lossless only by default turns lossy if it must. */
static bool searches(const struct kiln_job_output *output)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    return encoding->max_bytes && output->codec->default_quality > 0 &&
           encoding->lossless != KILN_WISH_YES;
}

uint32_t kiln_output_passes(const struct kiln_job *job, const struct kiln_job_output *output)
{
    if (!kiln_output_has_frames(output))
        return 1;
    const struct kiln_frame_writer *writer = output->codec->frame_writer;
    struct kiln_encode_options options = kiln_output_options(job, output);
    if (searches(output))
        return MAX_LOSSY_TRIES + options.lossless;
    return 1 + (writer->needs_preview && writer->needs_preview(&options));
}

static struct kiln_encode_cost cost_with(const struct kiln_job_output *output,
                                         const struct kiln_encode_options *options)
{
    return kiln_output_has_frames(output)
               ? output->codec->frame_writer->frame_cost(output->written, options)
               : output->codec->encode_cost(output->written, options);
}

struct kiln_encode_cost kiln_output_encode_cost(const struct kiln_job *job,
                                                const struct kiln_job_output *output)
{
    struct kiln_encode_options options = kiln_output_options(job, output);
    struct kiln_encode_cost cost = cost_with(output, &options);
    const struct kiln_device_coder *coder = kiln_output_device_coder(job, output);
    if (coder && coder->finish)
        cost.working_bytes = coder->encode_cost(output->written, &options).working_bytes;
    if (output->codec->carries_icc) { /* these are copied on their way into the file */
        size_t bytes = options.icc.size + options.exif.size + options.xmp.size;
        cost.file_bytes += bytes + bytes / 512;
        cost.working_bytes += 3 * bytes;
    }
    if (searches(output)) {
        uint64_t lossless_ns = options.lossless ? cost.work_ns : 0;
        options.lossless = false;
        options.quality = lossy_quality(output);
        struct kiln_encode_cost lossy = cost_with(output, &options);
        cost.work_ns = lossless_ns + MAX_LOSSY_TRIES * lossy.work_ns;
        cost.working_bytes =
            KILN_MAX(cost.working_bytes, lossy.working_bytes) + 2 * cost.file_bytes;
        if (kiln_output_has_frames(output)) /* the best file so far, beside one that is too large */
            cost.working_bytes += KILN_MIN(job->frames * cost.file_bytes, options.max_bytes);
        else if (!output->spec->encoding.may_exceed_bytes)
            cost.file_bytes = KILN_MIN(cost.file_bytes, options.max_bytes);
    }
    return cost;
}

static struct kiln_encode_options options_to_try(const struct kiln_job_output *output)
{
    struct kiln_encode_options options = output->options;
    if (output->progress.search.quality > 0) {
        options.quality = output->progress.search.quality;
        options.lossless = false;
    }
    return options;
}

static void swap_files(struct kiln_bytes *a, struct kiln_bytes *b)
{
    struct kiln_bytes spare = *a;
    *a = *b;
    *b = spare;
}

/* Judges the file in `head`, and sets the quality to try next. When there is none, `head` has the
 * best file that fits, or else the one of the lowest quality. */
static void go_on_searching(struct kiln_job_output *output)
{
    struct kiln_quality_search *search = &output->progress.search;
    bool fits = output->head.size <= output->options.max_bytes;
    if (search->quality == 0) {
        bool lossless = output->options.lossless;
        search->too_high = lossy_quality(output) + lossless;
        search->quality = fits ? 0 : lossless ? search->too_high - 1 : search->too_high / 2;
        return;
    }
    *(fits ? &search->fitting : &search->too_high) = search->quality;
    if (fits)
        swap_files(&output->head, &search->best);
    search->quality = (search->fitting + search->too_high) / 2;
    if (search->quality > search->fitting)
        return;
    search->quality = 0;
    if (search->fitting > 0)
        swap_files(&output->head, &search->best);
    kiln_bytes_free(&search->best);
}

/* imgproxy's steps, which end at the first file that fits. */
static void go_on_aiming(struct kiln_job_output *output)
{
    int quality = options_to_try(output).quality;
    double excess = (double)output->head.size / output->options.max_bytes;
    double factor = excess > 3 ? 0.25 : excess > 1.5 ? 0.5 : 0.75;
    output->progress.search.quality =
        excess <= 1 || quality <= LAST_AIMED_QUALITY ? 0 : (int)(quality * factor);
}

static enum kiln_status fail_unfit(struct kiln_job *job, const struct kiln_job_output *output)
{
    struct kiln_error *err = &job->result.error;
    bool searched = searches(output);
    kiln_fail_too_large(
        err, output->options.max_bytes, output->head.size,
        "The %s takes %zu bytes%s, and 'max_bytes' is %u. Raise that, or ask for a smaller size%s.",
        kiln_format_title(output->format), output->head.size,
        searched ? " at the lowest quality" : "", output->options.max_bytes,
        searched ? "" : " or a lossy format");
    return kiln_error_blame(err, "max_bytes");
}

/* Once `head` holds a whole file. */
static enum kiln_status judge_size(struct kiln_job *job, struct kiln_job_output *output)
{
    bool only_aims = output->spec->encoding.may_exceed_bytes;
    if (searches(output))
        (only_aims ? go_on_aiming : go_on_searching)(output);
    uint32_t max_bytes = output->options.max_bytes;
    bool is_unfit =
        max_bytes && output->progress.search.quality == 0 && output->head.size > max_bytes;
    return is_unfit && !only_aims ? fail_unfit(job, output) : KILN_OK;
}

/* An animation's next try is the job's next pass. */
static enum kiln_status add_frame(struct kiln_job *job, struct kiln_job_output *output,
                                  const struct kiln_codec_calls *calls)
{
    struct kiln_frame frame = kiln_sequence_frame(job, output);
    struct kiln_encode_options options = options_to_try(output);
    struct kiln_frame_sink *sink = &output->progress.sink;
    sink->format = output->format;
    enum kiln_status status = calls->write_frame(calls->user, sink, &frame, &output->pixels,
                                                 &options, &output->head, &job->result.error);
    if (status == KILN_OK && kiln_frame_is_last(&frame)) {
        status = judge_size(job, output);
        sink->written_bytes = output->progress.search.quality > 0 ? 0 : output->head.size;
    }
    return status;
}

enum kiln_status kiln_output_encode(struct kiln_job *job, struct kiln_job_output *output)
{
    const struct kiln_codec_calls *calls = kiln_job_codecs(job, output->codec->is_trusted);
    if (kiln_output_has_frames(output))
        return add_frame(job, output, calls);
    if (output->encoding)
        return output->codec->device_coder->finish(output->encoding, calls, &output->head,
                                                   &job->result.error);
    enum kiln_status status;
    do {
        struct kiln_encode_options options = options_to_try(output);
        output->head.size = 0;
        status = calls->encode(calls->user, output->format, &output->pixels, &options,
                               &output->head, &job->result.error);
        if (status == KILN_OK)
            status = judge_size(job, output);
    } while (status == KILN_OK && output->progress.search.quality > 0);
    return status;
}
