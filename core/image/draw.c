#include "core/image/draw.h"

#include <assert.h>
#include <math.h>

enum {
    MAX_TRACE_GROUPS = 4096,
    FAILED_INK = 0x3030ff,
};

/* Marks keep their look when a large picture is shrunk to fit a screen. */
static float scale_for(struct kiln_shape shape)
{
    return (float)fmin(fmax(sqrt((double)kiln_shape_pixels(shape)) / 1200, 1), 12);
}

void kiln_image_draw(struct kiln_stream *stream, struct kiln_image canvas,
                     const struct kiln_marks *marks)
{
    struct kiln_shape shape = canvas.shape;
    assert(shape.channels == 3 && shape.depth == KILN_U8);
    if (marks->capacity == 0)
        return;
    struct kiln_draw_params params = {
        .canvas = shape,
        .mark = marks->mark,
        .capacity = marks->capacity,
        .count_word = marks->count ? marks->count_word : KILN_NO_WORD,
        .first_word = marks->first_word,
        .record_words = marks->record_words,
        .flag_word = marks->flag_word ? marks->flag_word : KILN_NO_WORD,
        .packed = marks->packed,
        .ink = marks->color.red | marks->color.green << 8 | marks->color.blue << 16,
        .failed_ink = FAILED_INK,
        .scale = scale_for(shape),
    };
    uint64_t layer_bytes = kiln_shape_pixels(shape) * sizeof(uint32_t);
    struct kiln_buffer *layer = kiln_stream_buffer(stream, layer_bytes);
    struct kiln_buffer *count = marks->count ? marks->count : marks->records;
    kiln_stream_fill(stream, layer, 0, layer_bytes);
    kiln_stream_launch(
        stream, &(struct kiln_launch){
                    .kernel = &kiln_kernel_trace_marks,
                    .threads = {KILN_MIN(marks->capacity, MAX_TRACE_GROUPS) * KILN_TRACE_GROUP},
                    .params = &params,
                    .params_bytes = sizeof params,
                    .buffers = {{marks->records}, {count}, {layer}},
                });
    kiln_stream_launch(stream, &(struct kiln_launch){
                                   .kernel = &kiln_kernel_ink_marks,
                                   .threads = {shape.width, shape.height},
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .buffers = {{layer}, {canvas.buffer}},
                               });
    kiln_stream_release(stream, layer);
}
