/* Reads what planning needs of a job's inputs: headers, metadata and the outline of any points. */
#include "core/job/job_state.h"

/* Looking through this much text takes a worker about as long as a small job does. */
#define MAX_SHORT_POINTS_BYTES (128 * 1024)

static bool keeps_metadata_at(const struct kiln_job *job, enum kiln_metadata_level level)
{
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        if (output->spec->encoding.metadata == level)
            return true;
    return false;
}

bool kiln_job_keeps_metadata(const struct kiln_job *job)
{
    return keeps_metadata_at(job, KILN_METADATA_COPYRIGHT) ||
           keeps_metadata_at(job, KILN_METADATA_ALL);
}

static enum kiln_status read_metadata(struct kiln_job *job)
{
    const struct kiln_job_input *image = &job->inputs[0];
    enum kiln_status status = KILN_OK;
    for (enum kiln_metadata_level level = KILN_METADATA_COPYRIGHT; level <= KILN_METADATA_ALL;
         level++)
        if (status == KILN_OK && keeps_metadata_at(job, level))
            status =
                job->codecs->read_metadata(job->codecs->user, image->file, image->header.reading,
                                           level, &job->metadata[level], &job->result.error);
    if (status != KILN_TOO_LARGE || !job->spec->source.may_lose_metadata)
        return status;
    for (int level = 0; level < KILN_METADATA_LEVEL_COUNT; level++)
        job->metadata[level].bytes.size = job->metadata[level].exif_bytes = 0;
    job->result.error = (struct kiln_error){0};
    return KILN_OK;
}

bool kiln_job_headers_are_trusted(const struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job)
        if (input->part != KILN_PART_POINTS && !kiln_file_is_trusted(input->file))
            return false;
    return !kiln_job_keeps_metadata(job);
}

bool kiln_job_has_long_points(const struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job)
        if (input->part == KILN_PART_POINTS && input->file.size > MAX_SHORT_POINTS_BYTES)
            return true;
    return false;
}

/* HEIF and JPEG XL turn their pictures by fields of their own. */
static bool is_turned_by_exif(enum kiln_format format)
{
    return format != KILN_FORMAT_HEIC && format != KILN_FORMAT_AVIF && format != KILN_FORMAT_JXL;
}

static enum kiln_status read_header(struct kiln_job *job, struct kiln_job_input *input,
                                    uint32_t page)
{
    const struct kiln_codec_calls *calls = kiln_job_codecs(job, kiln_file_is_trusted(input->file));
    struct kiln_reading reading = {.frame = page, .lenient = job->spec->lenient};
    if (calls->read_header(calls->user, input->file, reading, &job->spec->limits, &input->header,
                           &job->result.error) != KILN_OK)
        return kiln_job_blame_input(job, input);
    if (input == job->inputs && job->spec->source.ignores_exif_orientation &&
        is_turned_by_exif(input->header.format))
        input->header.orientation = KILN_UPRIGHT;
    return KILN_OK;
}

enum kiln_status kiln_job_read_headers(struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job) {
        enum kiln_status status =
            input->part == KILN_PART_POINTS
                ? kiln_points_outline(input->file, job->spec->limits.max_points, &input->outline,
                                      &job->result.error)
                : read_header(job, input, 0);
        if (status != KILN_OK)
            return status;
    }
    job->frames = job->inputs[0].header.frames;
    return read_metadata(job);
}

enum kiln_status kiln_job_read_page_header(struct kiln_job *job)
{
    uint32_t page = kiln_sequence_page(job);
    kiln_header_destroy(&job->inputs[0].header);
    return read_header(job, &job->inputs[0], page);
}
