#include "core/codecs/jpeg/cpu.h"

#include <math.h>

#include "core/codecs/jpeg/device_decode.h"
#include "core/codecs/jpeg/device_encode.h"
#include "core/codecs/jpeg/device_progressive.h"
#include "core/codecs/jpeg/encode_tables.h"
#include "core/codecs/jpeg/progressive_upload.h"

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    *writable = shape;
    writable->channels = shape.channels <= 2 ? 1 : 3;
    writable->depth = KILN_U8;
    return kiln_check_writable_side(KILN_FORMAT_JPEG, shape, KILN_JPEG_MAX_SIDE, err);
}

static const struct kiln_device_coder kernels = {
    .decode = kiln_jpeg_device_decode,
    .preparation_bytes = kiln_jpeg_progressive_upload_bytes,
    .prepare = kiln_jpeg_progressive_upload_write,
    .decode_prepared = kiln_jpeg_device_decode_progressive,
    .trusts = kiln_jpeg_device_decode_trusted,
    .takes = kiln_jpeg_device_encode_takes,
    .encode = kiln_jpeg_device_encode,
    .collect = kiln_jpeg_device_encode_collect,
};

/* A sample of noise takes one bit fewer for each doubling of the step, and chroma takes a little
 * less than luma. */
static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    static const double chroma_samples[] = {
        [KILN_SUBSAMPLING_420] = 0.5, [KILN_SUBSAMPLING_422] = 1, [KILN_SUBSAMPLING_444] = 2};
    double chroma = shape.channels == 3 ? chroma_samples[options->subsampling] : 0;
    double samples = (double)(kiln_round_up(shape.width, 16) * kiln_round_up(shape.height, 16)) *
                     (1 + 0.85 * chroma);
    const struct kiln_jpeg_frame frame = kiln_jpeg_frame_for(shape, options->subsampling);
    double step = kiln_jpeg_typical_step(options->quality, kiln_jpeg_layout_of(&frame));
    double bytes = samples * fmax(8.6 - log2(step), 0.6) / 8;
    uint64_t coefficients = 64 * kiln_jpeg_block_count(&frame);
    struct kiln_encode_cost cost = {
        .work_ns = (uint64_t)(3 * samples + 6 * bytes),
        .working_bytes = sizeof(uint32_t) * KILN_MIN(coefficients, KILN_JPEG_KEPT_TOKENS),
        .file_bytes = (uint64_t)bytes + KILN_FILE_HEADER_BYTES,
    };
    if (options->progressive) {
        cost.work_ns *= 5;
        cost.working_bytes = sizeof(int16_t) * coefficients;
    }
    return cost;
}

const struct kiln_codec kiln_codec_jpeg = {
    .name = "jpeg",
    .media_type = "image/jpeg",
    .is_lossy = true,
    .default_quality = 85,
    .extension = "jpg",
    .device_coder = &kernels,
    .max_shrink_on_load = 3,
    .carries_icc = true,
    .is_trusted = true,
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 6},
    .read_header = kiln_jpeg_read_header,
    .screen = kiln_jpeg_screen,
    .decode = kiln_jpeg_cpu_decode,
    .writable_shape = writable_shape,
    .encode_cost = encode_cost,
    .encode = kiln_jpeg_cpu_encode,
};
