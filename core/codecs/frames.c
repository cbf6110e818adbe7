#include "core/codecs/frames.h"

#include <stdlib.h>

enum {
    /* Browsers show a frame of at most this length for 100 ms instead. */
    STRETCHED_DURATION_US = 10000,
};

enum kiln_status kiln_frame_source_read(struct kiln_frame_source *source,
                                        const struct kiln_decode_options *options,
                                        const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                        struct kiln_error *err)
{
    const struct kiln_frame_reader *reader = kiln_codec_get(source->format)->frame_reader;
    enum kiln_status status = KILN_OK;
    if (options->frame == 0) {
        kiln_frame_source_close(source);
        status = reader->open(source->file, &source->state, err);
    }
    *duration_us = 0;
    if (status == KILN_OK)
        status = reader->next(source->state, options, pixels, duration_us, err);
    *duration_us = KILN_MIN(*duration_us, KILN_MAX_FRAME_DURATION_US);
    return status;
}

void kiln_frame_source_close(struct kiln_frame_source *source)
{
    if (source->state)
        kiln_codec_get(source->format)->frame_reader->close(source->state);
    source->state = NULL;
}

enum kiln_status kiln_frame_sink_write(struct kiln_frame_sink *sink, const struct kiln_frame *frame,
                                       const struct kiln_bitmap *pixels,
                                       const struct kiln_encode_options *options,
                                       struct kiln_bytes *out, struct kiln_error *err)
{
    const struct kiln_frame_writer *writer = kiln_codec_get(sink->format)->frame_writer;
    if (!sink->state)
        sink->state = calloc(1, writer->state_bytes);
    if (!sink->state)
        return kiln_fail_memory(err);
    enum kiln_status status = writer->add(sink->state, frame, pixels, options, &sink->file, err);
    if (status == KILN_OK && sink->file.failed)
        status = kiln_fail_memory(err);
    sink->written_bytes = sink->file.size;
    if (status == KILN_OK && kiln_frame_is_last(frame)) {
        struct kiln_bytes file = sink->file;
        sink->file = *out;
        kiln_frame_sink_close(sink);
        *out = file;
    }
    return status;
}

void kiln_frame_sink_close(struct kiln_frame_sink *sink)
{
    if (sink->state)
        kiln_codec_get(sink->format)->frame_writer->clear(sink->state);
    free(sink->state);
    sink->state = NULL;
    kiln_bytes_free(&sink->file);
}

enum kiln_status kiln_encode_one_frame(const struct kiln_frame_writer *writer,
                                       const struct kiln_bitmap *pixels,
                                       const struct kiln_encode_options *options,
                                       struct kiln_bytes *out, struct kiln_error *err)
{
    void *state = calloc(1, writer->state_bytes);
    if (!state)
        return kiln_fail_memory(err);
    enum kiln_status status =
        writer->add(state, &(struct kiln_frame){.count = 1}, pixels, options, out, err);
    writer->clear(state);
    free(state);
    return status == KILN_OK && out->failed ? kiln_fail_memory(err) : status;
}

/* Rounding never carries a frame across the length at which browsers stretch it. */
uint32_t kiln_frame_ticks(uint64_t duration_us, uint32_t tick_us, uint32_t max_ticks,
                          int64_t *owed_us)
{
    int64_t tick = tick_us;
    int64_t stretched_ticks = STRETCHED_DURATION_US / tick;
    if (duration_us <= STRETCHED_DURATION_US)
        return (uint32_t)((duration_us + tick_us / 2) / tick_us);
    int64_t due_us = (int64_t)duration_us + *owed_us;
    int64_t ticks = KILN_CLAMP((due_us + tick / 2) / tick, stretched_ticks + 1, max_ticks);
    *owed_us = KILN_CLAMP(due_us - ticks * tick, -tick / 2, tick / 2 - 1);
    return (uint32_t)ticks;
}
