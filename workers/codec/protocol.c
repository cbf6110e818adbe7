#include "workers/codec/protocol.h"

#define MAX_WORKING_BYTES (UINT64_C(1) << 48) /* so that no sum of them overflows */

void kiln_codec_reply_set_header(struct kiln_codec_reply *reply, const struct kiln_header *header)
{
    reply->shape = header->shape;
    reply->orientation = header->orientation;
    reply->frames = header->frames;
    reply->plays = header->plays;
    reply->reader_bytes = header->reader_bytes;
    reply->palette_colors = header->palette_colors;
    reply->label = header->label;
    reply->layers = header->layers;
    reply->spare_rows = header->spare_rows;
    reply->working_bytes = header->working_bytes;
    reply->plane_bytes = header->plane_bytes;
    reply->is_lossless = header->is_lossless;
    reply->density_is_ratio = header->density.is_ratio;
    reply->density_x = header->density.x;
    reply->density_y = header->density.y;
}

void kiln_codec_reply_get_header(const struct kiln_codec_reply *reply, struct kiln_header *header)
{
    header->shape = reply->shape;
    header->orientation = reply->orientation;
    header->frames = KILN_MAX(reply->frames, 1);
    header->plays = reply->plays;
    header->reader_bytes = KILN_MIN(reply->reader_bytes, MAX_WORKING_BYTES);
    header->palette_colors = reply->palette_colors;
    header->label = reply->label;
    header->layers = KILN_MIN(reply->layers, UINT8_MAX);
    header->spare_rows = reply->spare_rows;
    header->working_bytes = KILN_MIN(reply->working_bytes, MAX_WORKING_BYTES);
    header->plane_bytes = KILN_MIN(reply->plane_bytes, KILN_MAX_PLANE_BYTES);
    header->is_lossless = reply->is_lossless != 0;
    header->density =
        (struct kiln_density){reply->density_x, reply->density_y, reply->density_is_ratio != 0};
}

/* Any other would speak for the device or the server: a device fault, for one, ends the host. */
static bool is_codec_status(enum kiln_status status)
{
    return status == KILN_OK || status == KILN_INVALID_IMAGE || status == KILN_UNSUPPORTED_FORMAT ||
           status == KILN_TOO_LARGE || status == KILN_INVALID_REQUEST ||
           status == KILN_OUT_OF_MEMORY || status == KILN_INTERNAL;
}

static bool is_sound_header(const struct kiln_codec_reply *reply, const struct kiln_limits *limits)
{
    struct kiln_shape shape = reply->shape;
    struct kiln_error beyond;
    return shape.width > 0 && shape.height > 0 && shape.channels > 0 &&
           shape.channels <= KILN_MAX_CHANNELS && shape.depth < KILN_DEPTH_COUNT &&
           kiln_limits_check(limits, shape.width, shape.height, "", &beyond) == KILN_OK &&
           reply->orientation >= KILN_UPRIGHT && reply->orientation <= KILN_TURN_270_CLOCKWISE &&
           reply->spare_rows <= KILN_MAX_SIDE - shape.height &&
           kiln_row_offset(shape, reply->spare_rows) <= reply->working_bytes;
}

static bool are_sound_planes(const struct kiln_codec_reply *reply,
                             const struct kiln_codec_request *request)
{
    return kiln_yuv_is_sound(&(struct kiln_yuv_picture){
        request->converted, {request->shape}, reply->planes, request->decode.may_be_parsed});
}

/* Placing it must not overflow. Pango counts in 22 bits. */
static bool is_sound_text(struct kiln_shape shape)
{
    return shape.width > 0 && shape.height > 0 && KILN_MAX(shape.width, shape.height) <= 1U << 22;
}

/* No encoder doubles even noise. The rest is for the profile and the container. */
static uint64_t max_file_bytes(const struct kiln_codec_request *request)
{
    return request->written_bytes + 2 * kiln_shape_bytes(request->shape) + request->input_bytes +
           KILN_MIB;
}

static uint64_t max_following_bytes(const struct kiln_codec_request *request)
{
    if (request->call == KILN_CODEC_READ_HEADER)
        return KILN_MAX_ICC_BYTES;
    if (request->call == KILN_CODEC_DESCRIBE_SPACE)
        return KILN_MAX_DESCRIPTION_BYTES;
    if (request->call == KILN_CODEC_READ_METADATA)
        return 2 * KILN_MAX_KEPT_METADATA_BYTES;
    bool ends_file =
        request->call == KILN_CODEC_ENCODE ||
        (request->call == KILN_CODEC_WRITE_FRAME && kiln_frame_is_last(&request->frame));
    return ends_file ? max_file_bytes(request) : 0;
}

bool kiln_codec_reply_validate(struct kiln_codec_reply *reply,
                               const struct kiln_codec_request *request)
{
    struct kiln_error *err = &reply->error;
    err->param[sizeof err->param - 1] = '\0';
    err->detail[sizeof err->detail - 1] = '\0';
    if (err->status != KILN_OK)
        return is_codec_status(err->status) && reply->following_bytes == 0;
    return reply->following_bytes <= max_following_bytes(request) &&
           reply->written_bytes <= max_file_bytes(request) &&
           reply->duration_us <= KILN_MAX_FRAME_DURATION_US &&
           (request->call != KILN_CODEC_DECODE_PLANES || are_sound_planes(reply, request)) &&
           (request->call != KILN_CODEC_MEASURE_TEXT || is_sound_text(reply->shape)) &&
           (request->call != KILN_CODEC_READ_HEADER || is_sound_header(reply, &request->limits));
}
