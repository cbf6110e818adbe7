#include "core/codecs/jpeg/device_progressive.h"

#include "core/codecs/jpeg/device_planes.h"
#include "kernels/jpeg_progressive/jpeg_progressive.h"

bool kiln_jpeg_device_decode_progressive(struct kiln_stream *stream, struct kiln_span file,
                                         struct kiln_span prepared,
                                         const struct kiln_decode_options *options,
                                         struct kiln_device_decoding *out)
{
    struct kiln_jpeg_segments segments;
    struct kiln_jpeg_picture picture;
    if (!kiln_jpeg_device_decodes(kiln_stream_device(stream)) ||
        !kiln_jpeg_segments_open(file, &segments, &picture))
        return false;

    out->image = kiln_jpeg_image_create(stream, &picture, options);
    struct kiln_buffer *verdict = kiln_stream_buffer(stream, sizeof(struct kiln_jpeg_verdict));
    kiln_stream_fill(stream, verdict, 0, sizeof(struct kiln_jpeg_verdict));

    uint64_t scratch = kiln_stream_mark(stream);
    struct kiln_buffer *upload = kiln_stream_buffer(stream, prepared.size);
    kiln_stream_upload(stream, upload, 0, prepared.data, prepared.size);
    struct kiln_jpeg_planes planes = kiln_jpeg_planes_create(stream, &picture, out->image);
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_jpeg_progressive_blocks,
        .threads = {planes.threads},
        .params = &planes.params,
        .params_bytes = sizeof(planes.params),
        .buffers = {{upload}, {verdict}, {planes.luma}, {planes.chroma}},
    };
    kiln_stream_launch(stream, &launch);
    kiln_jpeg_planes_to_image(stream, &picture, &planes, out->image);
    kiln_stream_release_since(stream, scratch, NULL);

    out->verdict = kiln_stream_download(stream, verdict, 0, sizeof(struct kiln_jpeg_verdict));
    return true;
}
