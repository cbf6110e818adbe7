#include "core/job/job_state.h"

static bool has_pages(const struct kiln_job *job)
{
    return kiln_codec_get(job->inputs[0].header.format)->has_pages;
}

bool kiln_sequence_reads_frames(const struct kiln_job *job)
{
    return job->sequence.pick != KILN_PICK_STILL && !has_pages(job);
}

bool kiln_sequence_is_animated(const struct kiln_job *job)
{
    return job->sequence.pick == KILN_PICK_ALL && !has_pages(job);
}

uint32_t kiln_sequence_page(const struct kiln_job *job)
{
    return has_pages(job) ? job->sequence.frame : 0;
}

void kiln_sequence_rewind(struct kiln_job *job)
{
    struct kiln_sequence *sequence = &job->sequence;
    bool is_one = sequence->pick != KILN_PICK_STILL && sequence->pick != KILN_PICK_ALL;
    sequence->frame = is_one ? sequence->pick - 1 : 0;
    sequence->frames_read = 0;
}

/* Starts the round of the lowest pick from `least` on. False if there is none. */
static bool start_round(struct kiln_job *job, uint64_t least)
{
    uint64_t lowest = UINT64_MAX;
    KILN_FOREACH_OUTPUT_OF_JOB (output, job)
        if (output->progress.pick >= least)
            lowest = KILN_MIN(lowest, output->progress.pick);
    if (lowest == UINT64_MAX)
        return false;
    job->sequence.pick = (uint32_t)lowest;
    kiln_sequence_rewind(job);
    return true;
}

void kiln_sequence_restart(struct kiln_job *job)
{
    kiln_frame_source_close(&job->sequence.source);
    KILN_FOREACH_OUTPUT_OF_JOB (output, job) {
        struct kiln_output_progress *progress = &output->progress;
        kiln_frame_sink_close(&progress->sink);
        progress->sink = (struct kiln_frame_sink){.number = (uint32_t)(output - job->outputs)};
        kiln_bytes_free(&progress->search.best);
        progress->search = (struct kiln_quality_search){0};
        progress->is_done = progress->has_previewed = false;
        kiln_bytes_free(&output->head);
    }
    start_round(job, 0);
}

static bool is_last_frame(const struct kiln_job *job)
{
    return job->sequence.pick != KILN_PICK_ALL || job->sequence.frame + 1 == job->frames;
}

void kiln_sequence_rehearse_next(struct kiln_job *job)
{
    struct kiln_sequence *sequence = &job->sequence;
    if (has_pages(job) && !is_last_frame(job)) {
        sequence->frame++;
    } else if (!start_round(job, (uint64_t)sequence->pick + 1)) {
        sequence->is_rehearsal = false;
        start_round(job, 0);
    }
}

static bool is_previewing(const struct kiln_job_output *output)
{
    if (output->progress.pick != KILN_PICK_ALL || output->progress.has_previewed)
        return false;
    const struct kiln_frame_writer *writer = output->codec->frame_writer;
    return writer->needs_preview && writer->needs_preview(&output->options);
}

/* Pages have a map only if they all have the same. */
static void note_entry(struct kiln_job *job, struct kiln_job_output *output)
{
    struct kiln_file_entry *entry = &job->entries[output - job->outputs];
    struct kiln_file_entry now = kiln_output_entry(job, output);
    if (output->progress.pick == KILN_PICK_ALL && job->sequence.frame > 0)
        now.has_map &= entry->has_map && kiln_map_equals(&entry->map, &now.map);
    *entry = now;
}

/* False if an output needs another pass. */
static bool end_pass(struct kiln_job *job)
{
    bool is_over = true;
    KILN_FOREACH_OUTPUT (output, job) {
        bool goes_again = is_previewing(output) || output->progress.search.quality > 0;
        output->progress.has_previewed = true;
        output->progress.is_done = !goes_again;
        is_over &= !goes_again;
        if (output->tail.size > 0) /* the stream's reset would take it */
            kiln_bytes_append(&output->head, output->tail.data, output->tail.size);
        output->tail = (struct kiln_span){0};
    }
    return is_over;
}

enum kiln_sequence_step kiln_sequence_advance(struct kiln_job *job)
{
    struct kiln_sequence *sequence = &job->sequence;
    KILN_FOREACH_OUTPUT (output, job)
        note_entry(job, output);
    if (!is_last_frame(job)) {
        sequence->frame++;
        return has_pages(job) ? KILN_SEQUENCE_PLAN : KILN_SEQUENCE_RUN;
    }
    if (!end_pass(job)) {
        kiln_sequence_rewind(job);
        return KILN_SEQUENCE_RUN;
    }
    return start_round(job, (uint64_t)sequence->pick + 1) ? KILN_SEQUENCE_PLAN : KILN_SEQUENCE_END;
}

enum kiln_status kiln_sequence_read(struct kiln_job *job, const struct kiln_decode_options *options,
                                    const struct kiln_bitmap *pixels)
{
    struct kiln_sequence *sequence = &job->sequence;
    struct kiln_decode_options next = *options;
    next.frame = sequence->frames_read++;
    const struct kiln_codec_calls *calls =
        kiln_job_codecs(job, kiln_codec_get(sequence->source.format)->is_trusted);
    return calls->read_frame(calls->user, &sequence->source, &next, pixels, &sequence->duration_us,
                             &job->result.error);
}

struct kiln_frame kiln_sequence_frame(const struct kiln_job *job,
                                      const struct kiln_job_output *output)
{
    return (struct kiln_frame){.index = job->sequence.frame,
                               .count = job->frames,
                               .plays = job->inputs[0].header.plays,
                               .duration_us = job->sequence.duration_us,
                               .is_preview = is_previewing(output)};
}
