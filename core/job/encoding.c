/* Sets an output's encoder to work on the CPU: its options, its cost, and the search for the
 * highest quality that fits in `max_bytes`. */
#include "core/job/job_state.h"

enum {
    MAX_LOSSY_TRIES = 8, /* the highest quality, and a bisection of the 99 below it */
};

static int lossy_quality(const struct kiln_job_output *output)
{
    int asked = output->spec->encoding.quality;
    return asked ? asked : output->codec->default_quality;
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
        .palette = encoding->palette == KILN_WISH_YES,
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

struct kiln_encode_cost kiln_output_encode_cost(const struct kiln_job *job,
                                                const struct kiln_job_output *output)
{
    struct kiln_encode_options options = kiln_output_options(job, output);
    struct kiln_encode_cost cost = output->codec->encode_cost(output->written, &options);
    if (output->codec->carries_icc) { /* these are copied on their way into the file */
        size_t bytes = options.icc.size + options.exif.size + options.xmp.size;
        cost.file_bytes += bytes + bytes / 512;
        cost.working_bytes += 3 * bytes;
    }
    if (searches(output)) {
        uint64_t lossless_ns = options.lossless ? cost.work_ns : 0;
        options.lossless = false;
        options.quality = lossy_quality(output);
        struct kiln_encode_cost lossy = output->codec->encode_cost(output->written, &options);
        cost.work_ns = lossless_ns + MAX_LOSSY_TRIES * lossy.work_ns;
        cost.working_bytes =
            KILN_MAX(cost.working_bytes, lossy.working_bytes) + 2 * cost.file_bytes;
        cost.file_bytes = KILN_MIN(cost.file_bytes, options.max_bytes);
    }
    return cost;
}

static enum kiln_status encode(struct kiln_job *job, const struct kiln_job_output *output,
                               const struct kiln_encode_options *options, struct kiln_bytes *out)
{
    const struct kiln_codec_calls *calls = kiln_job_codecs(job, output->codec->is_trusted);
    out->size = 0;
    return calls->encode(calls->user, output->format, &output->pixels, options, out,
                         &job->result.error);
}

/* Leaves the best file that fits in `head`, or else the one of the lowest quality. */
static enum kiln_status search(struct kiln_job *job, struct kiln_job_output *output)
{
    struct kiln_encode_options options = output->options;
    int fitting = 0;
    int too_high = options.lossless ? lossy_quality(output) + 1 : options.quality;
    options.quality = options.lossless ? too_high - 1 : too_high / 2;
    options.lossless = false;
    struct kiln_bytes trial = {0};
    enum kiln_status status = KILN_OK;
    while (options.quality > fitting &&
           (status = encode(job, output, &options, &trial)) == KILN_OK) {
        *(trial.size <= options.max_bytes ? &fitting : &too_high) = options.quality;
        if (fitting == options.quality || fitting == 0) {
            struct kiln_bytes spare = output->head;
            output->head = trial;
            trial = spare;
        }
        options.quality = (fitting + too_high) / 2;
    }
    kiln_bytes_free(&trial);
    return status;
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

enum kiln_status kiln_output_encode(struct kiln_job *job, struct kiln_job_output *output)
{
    uint32_t max_bytes = output->options.max_bytes;
    enum kiln_status status = encode(job, output, &output->options, &output->head);
    if (status != KILN_OK || max_bytes == 0 || output->head.size <= max_bytes)
        return status;
    if (searches(output) && (status = search(job, output)) != KILN_OK)
        return status;
    return output->head.size <= max_bytes ? KILN_OK : fail_unfit(job, output);
}
