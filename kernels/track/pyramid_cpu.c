#include "kernels/common/rows.h"
#include "kernels/track/track.h"

static void load_frame(const struct kiln_cpu_call *call)
{
    const struct kiln_shape shape = *(const struct kiln_shape *)call->params;
    const uint8_t *frame = call->buffers[0];
    float *values = (float *)call->buffers[1] + KILN_PYRAMID_MARGIN;
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(call->stop);
         y++, values += shape.width) {
        kiln_row_load(frame + kiln_row_offset(shape, y), values, shape);
        for (size_t x = 0; shape.depth != KILN_U8 && x < shape.width; x++)
            values[x] = kiln_pyramid_value(values[x], shape.depth);
    }
}

static void smooth_down(const float *frame, struct kiln_level level, int32_t y,
                        float *restrict smooth)
{
    const float *rows[5];
    for (int32_t i = 0; i < 5; i++)
        rows[i] = frame + (size_t)kiln_mirror(y - 2 + i, level.height) * level.width;
    for (size_t x = 0; x < level.width; x++)
        smooth[x] = kiln_binomial(rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x]);
    kiln_mirror_margins(smooth, (struct kiln_shape){level.width, 1, 1, KILN_F32}, 2);
}

static void halve_across(const float *from, float *restrict halved, size_t count)
{
    for (size_t x = 0; x < count; x++)
        halved[x] = kiln_binomial(from[2 * x], from[2 * x + 1], from[2 * x + 2], from[2 * x + 3],
                                  from[2 * x + 4]);
}

static void halve_frame(const struct kiln_cpu_call *call)
{
    const struct kiln_level level = *(const struct kiln_level *)call->params;
    const struct kiln_level above = kiln_level_above(level);
    float *pyramid = call->buffers[0];
    float *smooth = call->scratch;
    float *target = pyramid + above.start;
    for (int32_t y = 0; y < (int32_t)above.height && !kiln_should_stop(call->stop);
         y++, target += above.width) {
        smooth_down(pyramid + level.start, level, 2 * y, smooth + 2);
        halve_across(smooth, target, above.width);
    }
}

KILN_CPU_KERNEL(load_frame);
KILN_CPU_KERNEL(halve_frame);

extern const struct kiln_program kiln_program_track;

const struct kiln_kernel kiln_kernel_load_frame = {"load_frame",
                                                   &kiln_program_track,
                                                   {KILN_PYRAMID_GROUP_X, KILN_PYRAMID_GROUP_Y},
                                                   &load_frame_cpu};
const struct kiln_kernel kiln_kernel_halve_frame = {"halve_frame",
                                                    &kiln_program_track,
                                                    {KILN_PYRAMID_GROUP_X, KILN_PYRAMID_GROUP_Y},
                                                    &halve_frame_cpu};
