/* Decides which frames or pages each output takes. */
#include <inttypes.h>

#include "core/job/job_state.h"

_Static_assert(KILN_MAX_OUTPUTS <= KILN_MAX_FRAME_SINKS, "every output can have a sink");

static const struct kiln_header *image_header(const struct kiln_job *job)
{
    return &job->inputs[0].header;
}

static enum kiln_status check_count(uint64_t frames, struct kiln_error *err)
{
    if (frames <= KILN_MAX_READ_FRAMES)
        return KILN_OK;
    return kiln_fail_too_large(
        err, KILN_MAX_READ_FRAMES, frames,
        "The job would go through at least %" PRIu64
        " frames or pages, and the limit is %u. Ask for an early one with frame=N.",
        frames, KILN_MAX_READ_FRAMES);
}

static enum kiln_status pick_one(const struct kiln_job *job, uint32_t frame, uint32_t *pick,
                                 struct kiln_error *err)
{
    const struct kiln_header *header = image_header(job);
    const struct kiln_codec *codec = kiln_codec_get(header->format);
    if (frame >= header->frames)
        return kiln_fail_param(err, "frame",
                               "There is no frame %u: the image has %u, numbered from 0.", frame,
                               header->frames);
    if (frame > 0 && !codec->has_pages && !codec->frame_reader)
        return kiln_fail_param(err, "frame",
                               "Of a %s file, only the main picture is read. Leave 'frame' out.",
                               kiln_format_title(header->format));
    bool is_still = frame == 0 && (header->frames == 1 || !codec->frame_reader);
    *pick = is_still ? KILN_PICK_STILL : frame + 1;
    return codec->has_pages ? KILN_OK : check_count((uint64_t)frame + 1, err);
}

static enum kiln_status pick(const struct kiln_job *job, struct kiln_job_output *output,
                             struct kiln_error *err)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    if (encoding->has_frame)
        return pick_one(job, encoding->frame, &output->progress.pick, err);
    if (job->frames == 1 && image_header(job)->frames > 1)
        return pick_one(job, 0, &output->progress.pick, err);
    if (job->frames == 1 || output->spec->report_count > 0 ||
        !kiln_output_can_keep_frames(job, output))
        return KILN_OK;
    output->progress.pick = KILN_PICK_ALL;
    return check_count(job->frames, err);
}

static enum kiln_status check_pixels(const char *subject, uint64_t pixels, uint64_t limit,
                                     struct kiln_error *err)
{
    if (limit == 0 || pixels <= limit)
        return KILN_OK;
    return kiln_fail_too_large(err, limit, pixels,
                               "%s has %" PRIu64 " pixels, and the limit is %" PRIu64 ".", subject,
                               pixels, limit);
}

static enum kiln_status apply_source_rules(struct kiln_job *job, struct kiln_error *err)
{
    const struct kiln_source_rules *rules = &job->spec->source;
    const struct kiln_header *header = image_header(job);
    if (rules->max_frames)
        job->frames = kiln_codec_get(header->format)->has_pages
                          ? 1
                          : KILN_MIN(job->frames, rules->max_frames);
    uint64_t pixels = kiln_shape_pixels(header->shape);
    if (job->frames > 1 &&
        check_pixels("Each frame", pixels, rules->max_frame_pixels, err) != KILN_OK)
        return err->status;
    return check_pixels("The source", pixels * job->frames, rules->max_pixels, err);
}

enum kiln_status kiln_job_pick_frames(struct kiln_job *job)
{
    struct kiln_error *err = &job->result.error;
    struct kiln_sequence *sequence = &job->sequence;
    if (apply_source_rules(job, err) != KILN_OK)
        return err->status;
    KILN_FOREACH_OUTPUT_OF_JOB (output, job) {
        if (pick(job, output, err) != KILN_OK)
            return kiln_error_name_output(err, output->spec->name);
        sequence->is_used |= output->progress.pick != KILN_PICK_STILL;
    }
    sequence->is_rehearsal = sequence->is_used;
    if (sequence->is_used) {
        sequence->source =
            (struct kiln_frame_source){image_header(job)->format, job->inputs[0].file};
        kiln_sequence_restart(job);
    }
    return KILN_OK;
}
