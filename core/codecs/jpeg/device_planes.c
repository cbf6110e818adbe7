#include "core/codecs/jpeg/device_planes.h"

#include "kernels/jpeg_decode/jpeg_decode.h"

bool kiln_jpeg_device_decodes(const struct kiln_device *device)
{
    return device->runs_gpu_kernels && device->max_group_threads >= KILN_JPEG_SCAN_THREADS;
}

struct kiln_image kiln_jpeg_image_create(struct kiln_stream *stream,
                                         const struct kiln_jpeg_picture *picture,
                                         const struct kiln_decode_options *options)
{
    struct kiln_shape shape = kiln_jpeg_plane_shape(picture, 0);
    shape.channels = options->luma_only ? 1 : picture->component_count;
    return kiln_image_create(stream, shape);
}

/* Returns the number of groups that the first `wanted` planes take. */
static uint32_t plan_planes(const struct kiln_jpeg_picture *picture, uint32_t wanted,
                            struct kiln_jpeg_block_params *params)
{
    struct kiln_jpeg_plane *planes[] = {&params->luma, &params->cb, &params->cr};
    uint32_t slots = 0;
    uint32_t groups = 0;
    for (uint32_t i = 0; i < KILN_COUNT(planes); i++) {
        struct kiln_shape shape = kiln_jpeg_plane_shape(picture, i);
        *planes[i] = (struct kiln_jpeg_plane){
            .shape = shape,
            .first_row = i == 2 ? shape.height : 0,
            .first_slot = slots,
            .mcu_columns = picture->components[i].mcu_columns,
            .mcu_rows = picture->components[i].mcu_rows,
            .first_group = groups,
        };
        slots += planes[i]->mcu_columns * planes[i]->mcu_rows;
        uint64_t blocks = kiln_div_up(shape.width, 8) * kiln_div_up(shape.height, 8);
        if (i < wanted)
            groups += (uint32_t)kiln_div_up(blocks, KILN_JPEG_BLOCK_THREADS);
    }
    return groups;
}

struct kiln_jpeg_planes kiln_jpeg_planes_create(struct kiln_stream *stream,
                                                const struct kiln_jpeg_picture *picture,
                                                struct kiln_image image)
{
    struct kiln_jpeg_planes planes = {
        .params = {.mcus_across = picture->mcus_across, .mcu_blocks = picture->mcu_blocks},
        .luma = image.buffer,
        .chroma = image.buffer,
    };
    planes.threads =
        plan_planes(picture, image.shape.channels, &planes.params) * KILN_JPEG_BLOCK_THREADS;
    if (image.shape.channels > 1) {
        planes.luma = kiln_stream_buffer(stream, kiln_shape_bytes(planes.params.luma.shape));
        planes.chroma = kiln_stream_buffer(stream, 2 * kiln_shape_bytes(planes.params.cb.shape));
    }
    return planes;
}

void kiln_jpeg_planes_to_image(struct kiln_stream *stream, const struct kiln_jpeg_picture *picture,
                               const struct kiln_jpeg_planes *planes, struct kiln_image image)
{
    if (image.shape.channels == 1)
        return;
    struct kiln_jpeg_color_params params = {
        .luma = planes->params.luma.shape,
        .chroma = planes->params.cb.shape,
        .target = image.shape,
        .half_width = picture->half_width,
        .half_height = picture->half_height,
    };
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_jpeg_color,
        .threads = {(uint32_t)kiln_div_up(image.shape.width, KILN_JPEG_COLOR_RUN_PIXELS),
                    image.shape.height},
        .params = &params,
        .params_bytes = sizeof(params),
        .buffers = {{planes->luma}, {planes->chroma}, {image.buffer}},
    };
    kiln_stream_launch(stream, &launch);
}
