#include "support/animations.h"

#include <stdlib.h>
#include <string.h>

#include "support/support.h"

struct kiln_bytes test_animate(enum kiln_format format, const struct kiln_bitmap *frames,
                               uint32_t count, const struct kiln_encode_options *options)
{
    const struct kiln_frame_writer *writer = kiln_codec_get(format)->frame_writer;
    uint32_t passes = 1 + (writer->needs_preview && writer->needs_preview(options));
    struct kiln_frame_sink sink = {format};
    struct kiln_bytes file = {0};
    struct kiln_error err;
    for (uint32_t i = 0; i < passes * count; i++) {
        struct kiln_frame frame = {i % count, count, .duration_us = 40000,
                                   .is_preview = i / count + 1 < passes};
        if (kiln_frame_sink_write(&sink, &frame, &frames[frame.index], options, &file, &err) !=
            KILN_OK)
            abort();
    }
    return file;
}

struct kiln_bytes test_moving_noise(enum kiln_format format, struct kiln_shape shape,
                                    uint32_t count, const struct kiln_encode_options *options)
{
    struct kiln_bitmap *frames = calloc(count, sizeof *frames);
    if (!frames)
        abort();
    for (uint32_t i = 0; i < count; i++) {
        frames[i] = test_noise(shape, 1 + i);
        for (uint32_t y = 0; y < shape.height; y++) {
            uint8_t *row = kiln_bitmap_row(&frames[i], y);
            for (size_t at = 3; shape.channels == 4 && at < 4 * (size_t)shape.width; at += 4)
                row[at] = row[at] < 32 ? 0 : UINT8_MAX;
            if (i > 0 && y < shape.height / 3)
                memcpy(row, kiln_bitmap_row(&frames[0], y), kiln_stride_bytes(shape));
        }
    }
    struct kiln_bytes file = test_animate(format, frames, count, options);
    for (uint32_t i = 0; i < count; i++)
        kiln_bitmap_destroy(&frames[i]);
    free(frames);
    return file;
}
