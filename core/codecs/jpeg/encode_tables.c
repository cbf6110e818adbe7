#include "core/codecs/jpeg/encode_tables.h"

#include "core/codecs/jpeg/syntax.h"
#include "kernels/jpeg_encode/transform.h"

struct kiln_jpeg_frame kiln_jpeg_frame_for(struct kiln_shape shape,
                                           enum kiln_subsampling subsampling)
{
    bool color = shape.channels == 3;
    struct kiln_jpeg_frame frame = {
        .shape = shape,
        .luma_across = color && subsampling != KILN_SUBSAMPLING_444 ? 2 : 1,
        .luma_down = color && subsampling == KILN_SUBSAMPLING_420 ? 2 : 1,
    };
    frame.mcu_blocks = frame.luma_across * frame.luma_down + (color ? 2 : 0);
    frame.mcus_across = (uint32_t)kiln_div_up(shape.width, (uint64_t)8 * frame.luma_across);
    frame.mcu_count =
        frame.mcus_across * (uint32_t)kiln_div_up(shape.height, (uint64_t)8 * frame.luma_down);
    while (64 * kiln_jpeg_block_count(&frame) >> frame.count_shift >= 1U << 23)
        frame.count_shift++;
    return frame;
}

enum kiln_jpeg_layout kiln_jpeg_layout_of(const struct kiln_jpeg_frame *frame)
{
    if (frame->shape.channels == 1)
        return KILN_JPEG_GRAY;
    if (frame->luma_across == 1)
        return KILN_JPEG_444;
    return frame->luma_down == 1 ? KILN_JPEG_422 : KILN_JPEG_420;
}

void kiln_jpeg_encode_tables_fill(int quality, enum kiln_jpeg_layout layout,
                                  struct kiln_jpeg_encode_tables *tables)
{
    /* Of kiln_jpeg_transform_line. */
    static const double gains[8] = {2.8284271247, 3.9231411216, 3.6955181300, 3.3258784492,
                                    2.8284271247, 2.2222809321, 1.5307337295, 0.7803612881};
    for (uint32_t zigzag = 0; zigzag < 64; zigzag++) {
        uint32_t natural = kiln_jpeg_natural_of_zigzag[zigzag];
        tables->index_of_zigzag[zigzag] = natural % 8 * 8 + natural / 8;
        tables->zigzag_of_index[tables->index_of_zigzag[zigzag]] = zigzag;
    }
    for (uint32_t component = 0; component < 3; component++) {
        struct kiln_jpeg_steps steps;
        kiln_jpeg_steps_for(quality, layout, component, &steps);
        struct kiln_jpeg_quantiser *quantiser = &tables->quantisers[component];
        for (size_t i = 0; i < 64; i++) {
            double gain = KILN_JPEG_SAMPLE_SCALE * gains[i / 8] * gains[i % 8];
            quantiser->scales[i] = (float)(1 / (gain * steps.steps[i]));
            quantiser->dead_zones[i] = steps.dead_zones[i];
        }
    }
}

struct encode_tables_key {
    int quality;
    enum kiln_jpeg_layout layout;
};

static void fill_for_key(const void *key, void *table)
{
    const struct encode_tables_key *wanted = key;
    kiln_jpeg_encode_tables_fill(wanted->quality, wanted->layout, table);
}

struct kiln_buffer *kiln_jpeg_encode_tables_get(struct kiln_stream *stream, int quality,
                                                enum kiln_jpeg_layout layout)
{
    const struct encode_tables_key key = {quality, layout};
    const struct kiln_table table = {
        .fill = fill_for_key,
        .key = &key,
        .key_bytes = sizeof key,
        .bytes = sizeof(struct kiln_jpeg_encode_tables),
    };
    return kiln_stream_table(stream, &table);
}
