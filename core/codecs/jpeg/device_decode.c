#include "core/codecs/jpeg/device_decode.h"

#include "core/codecs/jpeg/decode_upload.h"
#include "core/codecs/jpeg/device_planes.h"
#include "kernels/jpeg_decode/jpeg_decode.h"

struct decode {
    struct kiln_stream *stream;
    struct kiln_jpeg_baseline file;
    struct kiln_jpeg_upload plan;
    struct kiln_buffer *upload;
    struct kiln_buffer *groups;
    struct kiln_buffer *origins;
    struct kiln_buffer *blocks;
    struct kiln_buffer *verdict;
};

static void index_scan(struct decode *decode)
{
    struct kiln_stream *stream = decode->stream;
    const struct kiln_jpeg_scan_params *params = &decode->plan.params;
    struct kiln_buffer *slices =
        kiln_stream_buffer(stream, params->slice_count * sizeof(struct kiln_jpeg_slice));
    decode->groups =
        kiln_stream_buffer(stream, params->group_count * sizeof(struct kiln_jpeg_group));
    decode->origins =
        kiln_stream_buffer(stream, params->slice_count * sizeof(struct kiln_jpeg_origin));
    decode->blocks =
        kiln_stream_buffer(stream, params->block_count * sizeof(struct kiln_jpeg_block));

    struct kiln_launch settle = {
        .kernel = &kiln_kernel_jpeg_settle,
        .threads = {params->group_count * KILN_JPEG_SCAN_THREADS},
        .params = params,
        .params_bytes = sizeof(*params),
        .buffers = {{decode->upload}, {slices}, {decode->groups}, {decode->verdict}},
    };
    kiln_stream_launch(stream, &settle);

    struct kiln_launch stitch = {
        .kernel = &kiln_kernel_jpeg_stitch,
        .threads = {KILN_JPEG_SCAN_THREADS},
        .params = params,
        .params_bytes = sizeof(*params),
        .buffers = {{decode->upload}, {slices}, {decode->groups}},
    };
    if (params->group_count > 1)
        kiln_stream_launch(stream, &stitch);

    struct kiln_launch index = {
        .kernel = &kiln_kernel_jpeg_index,
        .threads = {params->slice_count},
        .params = params,
        .params_bytes = sizeof(*params),
        .buffers = {{decode->upload},
                    {slices},
                    {decode->groups},
                    {decode->origins},
                    {decode->blocks},
                    {decode->verdict}},
    };
    kiln_stream_launch(stream, &index);
}

static void decode_blocks(const struct decode *decode, struct kiln_image image)
{
    const struct kiln_jpeg_picture *picture = &decode->file.picture;
    struct kiln_jpeg_planes planes = kiln_jpeg_planes_create(decode->stream, picture, image);
    planes.params.luma.pair = decode->plan.pairs[0];
    planes.params.cb.pair = decode->plan.pairs[1];
    planes.params.cr.pair = decode->plan.pairs[2];
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_jpeg_blocks,
        .threads = {planes.threads},
        .params = &planes.params,
        .params_bytes = sizeof(planes.params),
        .buffers = {{decode->upload},
                    {decode->groups},
                    {decode->origins},
                    {decode->blocks},
                    {decode->verdict},
                    {planes.luma},
                    {planes.chroma}},
    };
    kiln_stream_launch(decode->stream, &launch);
    kiln_jpeg_planes_to_image(decode->stream, picture, &planes, image);
}

bool kiln_jpeg_device_decode(struct kiln_stream *stream, struct kiln_span file,
                             const struct kiln_decode_options *options,
                             struct kiln_device_decoding *out)
{
    struct decode decode = {.stream = stream};
    if (!kiln_jpeg_device_decodes(kiln_stream_device(stream)) ||
        !kiln_jpeg_baseline_parse(file, &decode.file) ||
        !kiln_jpeg_upload_plan(&decode.file, &decode.plan))
        return false;

    /* Without staging the stream has failed: the rest does nothing, and the wait says why. */
    void *staging = kiln_stream_staging(stream, decode.plan.bytes);
    if (staging && !kiln_jpeg_upload_write(&decode.file, &decode.plan, staging))
        return false;

    out->image = kiln_jpeg_image_create(stream, &decode.file.picture, options);
    decode.verdict = kiln_stream_result_buffer(stream, sizeof(struct kiln_jpeg_verdict));

    uint64_t scratch = kiln_stream_mark(stream);
    decode.upload = kiln_stream_buffer(stream, decode.plan.bytes);
    kiln_stream_upload(stream, decode.upload, 0, staging, decode.plan.bytes);
    index_scan(&decode);
    decode_blocks(&decode, out->image);
    kiln_stream_release_since(stream, scratch, NULL);

    out->verdict =
        kiln_stream_download(stream, decode.verdict, 0, sizeof(struct kiln_jpeg_verdict));
    return true;
}

bool kiln_jpeg_device_decode_trusted(const struct kiln_device_decoding *decoding)
{
    const struct kiln_jpeg_verdict *verdict = decoding->verdict;
    return verdict && !verdict->scan_doubted && !verdict->range_doubted;
}
