/* What all frames or pages take together: pixels, work, memory and the reply. */
#include <inttypes.h>

#include "core/job/job_state.h"

/* Passing a frame between threads and processes, however small it is. */
#define FRAME_OVERHEAD_NS (KILN_NS_PER_MS / 2)

/* Frames of noise would make files a hundred times larger than real ones, and such plans would
 * crowd out other jobs. So files start with this much room between them, or twice the input's size.
 */
#define FIRST_ROOM_BYTES (16 * KILN_MIB)

static uint64_t frames_to_read(const struct kiln_job *job)
{
    const struct kiln_value *image = job->inputs[0].views[KILN_VIEW_STORED].value;
    if (!kiln_sequence_reads_frames(job) || !image->needed)
        return 1;
    return job->sequence.pick == KILN_PICK_ALL ? job->frames : job->sequence.pick;
}

static uint64_t frames_to_run(const struct kiln_job *job)
{
    return kiln_sequence_is_animated(job) ? job->frames : 1;
}

/* A survey counts pixels in 32 bits, so a job that has one may have a lower limit. */
enum kiln_status kiln_sequence_check_pixels(struct kiln_job *job)
{
    struct kiln_sequence *sequence = &job->sequence;
    uint64_t pixels = frames_to_read(job) * kiln_shape_pixels(job->inputs[0].header.shape);
    KILN_FOREACH_VALUE (value, job)
        if (value->needed && value->node)
            pixels = KILN_MAX(pixels, frames_to_run(job) * kiln_shape_pixels(value->shape));
    if (sequence->is_rehearsal && sequence->pick == KILN_PICK_ALL)
        pixels = sequence->page_pixels += pixels;
    uint64_t limit = job->spec->limits.max_pixels;
    if (kiln_job_count_surveys(job) > 0)
        limit = KILN_MIN(limit, UINT32_MAX);
    if (pixels <= limit)
        return KILN_OK;
    return kiln_fail_too_large(
        &job->result.error, limit, pixels,
        "The frames or pages have at least %" PRIu64
        " pixels together, as they come or after a step, and the limit is %" PRIu64
        ". Send fewer or smaller ones, or ask for one with frame=N, such as frame=0 for the first.",
        pixels, limit);
}

uint64_t kiln_sequence_count_work(struct kiln_job *job, uint64_t steps_ns, uint64_t outputs_ns)
{
    const struct kiln_job_input *image = &job->inputs[0];
    uint64_t passes = 1;
    KILN_FOREACH_OUTPUT (output, job)
        passes = KILN_MAX(passes, kiln_output_passes(job, output));
    passes += kiln_job_count_surveys(job);
    uint64_t read_ns = FRAME_OVERHEAD_NS;
    if (kiln_sequence_reads_frames(job))
        read_ns += kiln_decode_ns(&image->header, image->file.size / job->frames);
    /* In a codec process, another part takes the file's place, so it is copied for each page. */
    uint64_t copy_ns = job->spec->input_count > 1 ? image->file.size / 4 : 0;
    uint64_t work_ns = copy_ns + passes * frames_to_read(job) * read_ns +
                       frames_to_run(job) * (passes * steps_ns + outputs_ns);
    return job->sequence.is_rehearsal ? job->sequence.work_ns += work_ns : work_ns;
}

/* A file may pass its room by the two frames that a writer can add at once. */
static uint64_t plan_file(const struct kiln_job *job, struct kiln_output_progress *progress)
{
    if (progress->pick != KILN_PICK_ALL)
        return progress->frame_bytes;
    uint64_t first_room =
        KILN_MAX(FIRST_ROOM_BYTES, 2 * job->inputs[0].file.size) / job->spec->output_count;
    progress->room_bytes =
        KILN_MAX(progress->room_bytes, KILN_MAX(first_room, progress->frame_bytes));
    return KILN_MIN(job->frames * progress->frame_bytes,
                    progress->room_bytes + 2 * progress->frame_bytes);
}

/* The new room holds the whole file, if its other frames are like those so far. */
bool kiln_sequence_grow_rooms(struct kiln_job *job)
{
    bool has_grown = false;
    uint32_t done = job->sequence.frame + 1;
    KILN_FOREACH_OUTPUT (output, job) {
        uint64_t written = output->progress.sink.written_bytes;
        if (written <= output->progress.room_bytes || done == job->frames)
            continue;
        uint64_t expected = written / done * job->frames;
        output->progress.room_bytes = KILN_MAX(expected + expected / 4, written + written / 2);
        has_grown = true;
    }
    return has_grown;
}

/* At the end, each file is held twice: by a codec process and the job, or by the job and the reply.
 */
void kiln_sequence_estimate(struct kiln_job *job)
{
    struct kiln_sequence *sequence = &job->sequence;
    uint64_t peak_bytes = kiln_job_estimate_memory(job);
    sequence->peak_bytes = KILN_MAX(sequence->peak_bytes, peak_bytes);
    KILN_FOREACH_OUTPUT (output, job)
        output->progress.frame_bytes =
            KILN_MAX(output->progress.frame_bytes, output->cost.file_bytes);
    uint64_t reply_bytes = job->spec->output_count * sizeof(struct kiln_file_entry);
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        reply_bytes += plan_file(job, &output->progress);
    job->reply_bytes = KILN_MIN(reply_bytes, job->allowance.max_reply_bytes);
    job->memory_bytes = KILN_MAX(job->memory_bytes, sequence->peak_bytes + 2 * job->reply_bytes);
}
