/* Files of several pictures, read and written one picture at a time.
 *
 * The frames of an *animation* share one header, and each is drawn over those before it, so they
 * are read in order by a `kiln_frame_reader`. The *pages* of a document each have a header of their
 * own, and the codec's `read_header` and `decode` take a page's number. */
#ifndef KILN_CORE_CODECS_FRAMES_H
#define KILN_CORE_CODECS_FRAMES_H

#include "core/codecs/codec.h"

/* The most frames or pages that a job goes through. */
#define KILN_MAX_READ_FRAMES 10000U

/* The most files that a job writes side by side. */
#define KILN_MAX_FRAME_SINKS 32U

/* An encoder's start-up time, which matters when there are many small frames. */
#define KILN_ENCODER_START_NS (KILN_NS_PER_MS / 3)

/* Longer than any format can show a frame. */
#define KILN_MAX_FRAME_DURATION_US (UINT64_C(1) << 37)

/* Its header gives `frames`, `plays` and `reader_bytes`, and a shape that suits every frame. */
struct kiln_frame_reader {
    /* The state borrows `file`. Close it whatever the outcome, unless it is NULL. */
    enum kiln_status (*open)(struct kiln_span file, void **state, struct kiln_error *err);

    /* Writes every pixel of the next frame as a viewer shows it, in the header's shape and spare
     * rows. `pixels` does not hold the frame before. The duration is the file's own, even if that
     * is zero. It is called at most `frames` times, and never after a failure. */
    enum kiln_status (*next)(void *state, const struct kiln_decode_options *options,
                             const struct kiln_bitmap *pixels, uint64_t *duration_us,
                             struct kiln_error *err);

    void (*close)(void *state);
};

/* A frame's place in the file that is written. */
struct kiln_frame {
    uint32_t index, count;
    uint32_t plays; /* as in a header */
    uint64_t duration_us;
    bool is_preview; /* see `needs_preview` */
};

struct kiln_frame_writer {
    size_t state_bytes; /* which start zeroed */

    /* Whether it is to be shown every frame once before it writes any. May be NULL. */
    bool (*needs_preview)(const struct kiln_encode_options *options);

    /* For each frame, but `working_bytes` are held from the first frame to the last. */
    struct kiln_encode_cost (*frame_cost)(struct kiln_shape writable,
                                          const struct kiln_encode_options *options);

    /* `file` is the same for every frame, starts empty, and is complete after the last. The frames
     * of an animation share their shape and options. Equal frames stay separate. */
    enum kiln_status (*add)(void *state, const struct kiln_frame *frame,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options, struct kiln_bytes *file,
                            struct kiln_error *err);

    /* Frees what the state points to. */
    void (*clear)(void *state);
};

/* An animation that is being read. It starts with only its format and its file. */
struct kiln_frame_source {
    enum kiln_format format;
    struct kiln_span file;
    void *state; /* NULL if it is read elsewhere */
};

/* Reads `options->frame`, which is 0 to start or start again, and else follows the last. */
KILN_MUST_CHECK enum kiln_status kiln_frame_source_read(struct kiln_frame_source *source,
                                                        const struct kiln_decode_options *options,
                                                        const struct kiln_bitmap *pixels,
                                                        uint64_t *duration_us,
                                                        struct kiln_error *err);
void kiln_frame_source_close(struct kiln_frame_source *source);

/* A file that is being written. It starts with only its format and its number. */
struct kiln_frame_sink {
    enum kiln_format format;
    uint32_t number;        /* among its job's, below KILN_MAX_FRAME_SINKS */
    uint64_t written_bytes; /* so far */
    void *state;            /* NULL if it is written elsewhere */
    struct kiln_bytes file;
};

/* After the last frame, the file replaces `out`, and the sink is closed. */
KILN_MUST_CHECK enum kiln_status
kiln_frame_sink_write(struct kiln_frame_sink *sink, const struct kiln_frame *frame,
                      const struct kiln_bitmap *pixels, const struct kiln_encode_options *options,
                      struct kiln_bytes *out, struct kiln_error *err);
void kiln_frame_sink_close(struct kiln_frame_sink *sink);

/* Appends a still, for a format whose writer takes a count of 1 and never needs a preview. */
KILN_MUST_CHECK enum kiln_status kiln_encode_one_frame(const struct kiln_frame_writer *writer,
                                                       const struct kiln_bitmap *pixels,
                                                       const struct kiln_encode_options *options,
                                                       struct kiln_bytes *out,
                                                       struct kiln_error *err);

static inline bool kiln_frame_is_last(const struct kiln_frame *frame)
{
    return !frame->is_preview && frame->index + 1 == frame->count;
}

/* A duration in a format's unit, at most `max_ticks`. `*owed_us` starts at zero and carries the
 * rounding from frame to frame, so that an animation keeps its length. */
uint32_t kiln_frame_ticks(uint64_t duration_us, uint32_t tick_us, uint32_t max_ticks,
                          int64_t *owed_us);

#endif
