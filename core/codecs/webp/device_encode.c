#include "core/codecs/webp/device_encode.h"

#include "core/codecs/webp/alpha.h"
#include "core/codecs/webp/encode_tables.h"
#include "core/codecs/webp/webp.h"

enum {
    MAX_EFFORT = 5, /* beyond it, libwebp searches harder than the kernels */

    /* Of the kernels that go over the whole frame with a few groups. */
    MACROBLOCKS_PER_GROUP = 16,
    GROUPS_PER_COMPUTE_UNIT = 4,

    MAX_LEVEL_BYTES = 4 * 16 * KILN_VP8_BLOCKS, /* more than any macroblock's can take */
};

static uint64_t count_macroblocks(const struct kiln_webp_params *params)
{
    return (uint64_t)params->columns * params->rows;
}

/* Of each partition: the header, and the macroblocks. */
static uint32_t count_chunks(const struct kiln_webp_params *params)
{
    return 1 + params->columns * params->rows;
}

static uint64_t scratch_bytes(const struct kiln_webp_params *params)
{
    uint64_t maps = KILN_VP8_PARTITIONS * KILN_MIN(count_chunks(params), KILN_WEBP_SLICE_CHUNKS);
    return sizeof(struct kiln_webp_scratch) + maps * KILN_VP8_LEAST_RANGE * sizeof(uint32_t);
}

static uint64_t output_bytes(const struct kiln_webp_params *params)
{
    return sizeof(struct kiln_webp_summary) +
           sizeof(uint32_t) * ((uint64_t)params->mode_words + params->level_words);
}

/* From a band's first macroblock to its last. */
static int32_t steps_of_band(const struct kiln_webp_params *params, uint32_t band)
{
    uint32_t rows = KILN_MIN(params->rows - band * KILN_WEBP_BAND_ROWS, KILN_WEBP_BAND_ROWS);
    return (int32_t)(params->columns + 2 * (rows - 1));
}

/* No launch is long, so that other streams' kernels run between them. */
static void code_bands(struct kiln_stream *stream, struct kiln_launch call,
                       struct kiln_webp_params params)
{
    uint32_t bands = (uint32_t)kiln_div_up(params.rows, KILN_WEBP_BAND_ROWS);
    int32_t lag = (int32_t)kiln_webp_band_lag_steps(params);
    call.kernel = &kiln_kernel_webp_code_bands;
    call.params = &params;
    while (params.first_band < bands) {
        if (params.first_step >= steps_of_band(&params, params.first_band)) {
            params.first_band++;
            params.first_step -= lag;
            continue;
        }
        int32_t last_step = params.first_step + (int32_t)params.launch_steps - 1;
        uint32_t begun = (uint32_t)((last_step + lag) / lag);
        call.threads[0] = KILN_MIN(begun, bands - params.first_band) * KILN_WEBP_THREADS;
        call.threads[1] = 1;
        kiln_stream_launch(stream, &call);
        params.first_step += (int32_t)params.launch_steps;
    }
}

static void code_macroblocks(struct kiln_stream *stream, const struct kiln_webp_encoding *encoding,
                             struct kiln_image image)
{
    const struct kiln_webp_params *params = &encoding->params;
    const struct kiln_launch call = {
        .kernel = &kiln_kernel_webp_convert,
        .threads = {params->columns * KILN_WEBP_THREADS, params->rows},
        .params = params,
        .params_bytes = sizeof *params,
        .buffers = {{encoding->tables},
                    {encoding->macroblocks},
                    {encoding->scratch},
                    {encoding->pixels},
                    {image.buffer}},
    };
    kiln_stream_launch(stream, &call);
    code_bands(stream, call, *params);
}

static void launch(struct kiln_stream *stream, struct kiln_launch *call,
                   const struct kiln_kernel *kernel, uint32_t groups)
{
    call->kernel = kernel;
    call->threads[0] = groups * kernel->group[0];
    kiln_stream_launch(stream, call);
}

static void code_partitions(struct kiln_stream *stream, struct kiln_webp_encoding *encoding)
{
    struct kiln_webp_params params = encoding->params;
    struct kiln_buffer *output = kiln_stream_buffer(stream, output_bytes(&params));
    struct kiln_launch call = {
        .params = &params,
        .params_bytes = sizeof params,
        .buffers = {{encoding->tables}, {encoding->macroblocks}, {encoding->scratch}, {output}},
    };
    uint32_t units = KILN_MAX(kiln_stream_device(stream)->compute_units, 1);
    uint32_t groups = (uint32_t)kiln_div_up(count_macroblocks(&params), MACROBLOCKS_PER_GROUP);
    groups = KILN_MIN(groups, GROUPS_PER_COMPUTE_UNIT * units);
    if (!encoding->is_second_try)
        launch(stream, &call, &kiln_kernel_webp_count_answers, groups);
    launch(stream, &call, &kiln_kernel_webp_begin_output, groups);
    call.threads[1] = KILN_VP8_PARTITIONS;
    for (; params.first_chunk < count_chunks(&params); params.first_chunk += params.chunks) {
        params.chunks =
            KILN_MIN(count_chunks(&params) - params.first_chunk, KILN_WEBP_SLICE_CHUNKS);
        launch(stream, &call, &kiln_kernel_webp_map_chunks, params.chunks);
        launch(stream, &call, &kiln_kernel_webp_chain_chunks, 1);
        launch(stream, &call, &kiln_kernel_webp_write_chunks, params.chunks);
    }
    encoding->output = kiln_stream_download(stream, output, 0, output_bytes(&params));
}

/* A CPU runs libwebp several times as fast as it runs these kernels through OpenCL. */
static bool takes(const struct kiln_device *device, struct kiln_shape shape,
                  const struct kiln_encode_options *options)
{
    struct kiln_webp_params params = kiln_vp8_plan_frame(shape, options->quality);
    return device->is_gpu && device->max_group_threads >= KILN_WEBP_THREADS && !options->lossless &&
           kiln_effort_or(options, 0) <= MAX_EFFORT &&
           count_macroblocks(&params) * MAX_LEVEL_BYTES <= device->max_buffer_bytes;
}

/* The hardest picture has a second output beside the first. Adding chunks copies the file. */
static struct kiln_device_encode_cost encode_cost(struct kiln_shape shape,
                                                  const struct kiln_encode_options *options)
{
    struct kiln_webp_params params = kiln_vp8_plan_frame(shape, options->quality);
    uint64_t first_bytes = output_bytes(&params);
    uint64_t file_bytes = kiln_webp_encode_cost(shape, options).file_bytes;
    params.level_words = (uint32_t)(file_bytes / 3);
    bool has_alpha = kiln_has_alpha(shape);
    uint64_t each_bytes = sizeof(struct kiln_webp_macroblock) + KILN_WEBP_PIXEL_BYTES;
    return (struct kiln_device_encode_cost){
        .scratch_bytes = count_macroblocks(&params) * each_bytes + scratch_bytes(&params),
        .download_bytes =
            first_bytes + output_bytes(&params) + (has_alpha ? kiln_shape_bytes(shape) : 0),
        .working_bytes = 2 * file_bytes + (has_alpha ? kiln_webp_alpha_working_bytes(shape) : 0)};
}

struct kiln_webp_encoding *kiln_webp_enqueue(struct kiln_stream *stream, struct kiln_image image,
                                             const struct kiln_encode_options *options,
                                             struct kiln_webp_params params)
{
    struct kiln_webp_encoding *encoding = kiln_stream_staging(stream, sizeof *encoding);
    if (!encoding)
        return NULL;
    uint64_t count = count_macroblocks(&params);
    *encoding = (struct kiln_webp_encoding){
        .params = params,
        .options = *options,
        .tables = kiln_webp_tables_get(stream, options->quality),
    };
    encoding->macroblocks = kiln_stream_buffer(stream, count * sizeof(struct kiln_webp_macroblock));
    encoding->scratch = kiln_stream_buffer(stream, scratch_bytes(&params));
    encoding->pixels = kiln_stream_buffer(stream, count * KILN_WEBP_PIXEL_BYTES);
    code_macroblocks(stream, encoding, image);
    code_partitions(stream, encoding);
    if (kiln_has_alpha(image.shape))
        encoding->picture = kiln_image_download(stream, image);
    return kiln_stream_failed(stream) ? NULL : encoding;
}

static void *encode(struct kiln_stream *stream, struct kiln_image image,
                    const struct kiln_encode_options *options)
{
    return kiln_webp_enqueue(stream, image, options,
                             kiln_vp8_plan_frame(image.shape, options->quality));
}

/* If the levels did not fit, their length is known now, and they are coded again. */
static enum kiln_collect collect(struct kiln_stream *stream, void *state, struct kiln_bytes *out)
{
    (void)out;
    struct kiln_webp_encoding *encoding = state;
    struct kiln_webp_params *params = &encoding->params;
    bool modes_fit =
        kiln_vp8_sum_words(encoding->output, KILN_VP8_MODE_PARTITION) <= params->mode_words;
    uint64_t words = kiln_vp8_sum_words(encoding->output, KILN_VP8_LEVEL_PARTITION);
    if (modes_fit && words <= params->level_words)
        return KILN_COLLECT_COMPLETE;
    if (!modes_fit || encoding->is_second_try ||
        3 * words > count_macroblocks(params) * MAX_LEVEL_BYTES) {
        struct kiln_error err;
        kiln_fail(&err, KILN_DEVICE_FAULT, "The WebP encoder on %s gave an impossible size.",
                  kiln_stream_device(stream)->id);
        kiln_stream_fail(stream, &err);
    } else {
        encoding->is_second_try = true;
        params->level_words = (uint32_t)words;
        code_partitions(stream, encoding);
    }
    return KILN_COLLECT_WAIT_AGAIN;
}

static enum kiln_status finish(const void *state, const struct kiln_codec_calls *calls,
                               struct kiln_bytes *out, struct kiln_error *err)
{
    const struct kiln_webp_encoding *encoding = state;
    const struct kiln_encode_options *options = &encoding->options;
    kiln_vp8_write_file(&encoding->params, encoding->output, out);
    enum kiln_status status = out->failed ? kiln_fail_memory(err) : KILN_OK;
    if (status == KILN_OK && encoding->picture.pixels)
        status = kiln_webp_add_alpha(out, &encoding->picture, calls, options->stop, err);
    if (status != KILN_OK || options->icc.size + options->exif.size + options->xmp.size == 0)
        return status;
    struct kiln_bytes bare = *out;
    *out = (struct kiln_bytes){0};
    status = kiln_webp_append_with_metadata(kiln_bytes_span(&bare), options, out, err);
    kiln_bytes_free(&bare);
    return status;
}

const struct kiln_device_coder kiln_webp_device_coder = {
    .takes = takes,
    .encode = encode,
    .collect = collect,
    .encode_cost = encode_cost,
    .finish = finish,
};
