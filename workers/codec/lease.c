#include "workers/codec/lease.h"

#include "core/codecs/icc.h"
#include "core/codecs/samples.h"
#include "core/codecs/sniff.h"

#include <string.h>

static enum kiln_status take_process(struct kiln_codec_lease *lease, struct kiln_error *err)
{
    if (!lease->link)
        lease->link = kiln_codec_processes_take(lease->terms.processes, lease->terms.tenant);
    return lease->link ? KILN_OK
                       : kiln_fail(err, KILN_OVERLOADED,
                                   "The server could not start a codec process. Try again later.");
}

static bool is_loaded(const struct kiln_codec_lease *lease, struct kiln_span file)
{
    return file.data == lease->loaded.data && file.size == lease->loaded.size;
}

/* A copy, because the memory that a file arrives in holds other tenants' uploads too. One copy
 * serves for the header and the pixels. */
static enum kiln_status load(struct kiln_codec_lease *lease, uint32_t buffer,
                             struct kiln_span input, struct kiln_error *err)
{
    bool is_file = buffer == KILN_CODEC_FILE_BUFFER;
    if (input.size == 0 || (is_file && is_loaded(lease, input)))
        return KILN_OK;
    uint8_t *copy = kiln_codec_link_reserve(lease->link, buffer, input.size);
    if (is_file)
        lease->loaded = copy ? input : (struct kiln_span){0};
    if (!copy)
        return kiln_fail_memory(err);
    memcpy(copy, input.data, input.size);
    return KILN_OK;
}

static enum kiln_status call(struct kiln_codec_lease *lease, struct kiln_codec_request *request,
                             struct kiln_span input, struct kiln_codec_reply *reply,
                             struct kiln_bytes *following, struct kiln_error *err)
{
    if (take_process(lease, err) != KILN_OK ||
        load(lease, kiln_codec_input_buffer(request->call), input, err) != KILN_OK)
        return err->status;
    request->input_bytes = input.size;
    memcpy(request->fault, lease->fault, sizeof request->fault);
    enum kiln_status status =
        kiln_codec_link_call(lease->link, request, lease->terms.stop, reply, following, err);
    lease->lacked_memory |= status == KILN_OUT_OF_MEMORY;
    return status;
}

static enum kiln_status read_header(void *user, struct kiln_span file, struct kiln_reading reading,
                                    const struct kiln_limits *limits, struct kiln_header *header,
                                    struct kiln_error *err)
{
    *header = (struct kiln_header){.reading = reading};
    if (kiln_sniff(file, &header->format, err) != KILN_OK)
        return err->status;
    struct kiln_codec_request request = {KILN_CODEC_READ_HEADER, header->format, .limits = *limits,
                                         .reading = reading};
    struct kiln_codec_reply reply = {0};
    if (call(user, &request, file, &reply, &header->icc, err) != KILN_OK)
        return err->status;
    kiln_codec_reply_get_header(&reply, header);
    if (!kiln_icc_fits(kiln_bytes_span(&header->icc), header->shape))
        kiln_bytes_free(&header->icc);
    return KILN_OK;
}

static enum kiln_status read_metadata(void *user, struct kiln_span file,
                                      struct kiln_reading reading, enum kiln_metadata_level level,
                                      struct kiln_metadata *out, struct kiln_error *err)
{
    *out = (struct kiln_metadata){0};
    struct kiln_codec_request request = {KILN_CODEC_READ_METADATA, .reading = reading,
                                         .metadata = level};
    struct kiln_codec_reply reply = {0};
    if (kiln_sniff(file, &request.format, err) != KILN_OK ||
        call(user, &request, file, &reply, &out->bytes, err) != KILN_OK)
        return err->status;
    out->exif_bytes = KILN_MIN(reply.exif_bytes, out->bytes.size);
    return KILN_OK;
}

static enum kiln_status create_bitmap(void *user, struct kiln_shape shape, struct kiln_bitmap *out,
                                      struct kiln_error *err)
{
    struct kiln_codec_lease *lease = user;
    *out = (struct kiln_bitmap){.shape = shape};
    if (take_process(lease, err) != KILN_OK)
        return err->status;
    uint32_t buffer =
        (uint32_t)__builtin_ctz(~lease->bitmaps & ~0U << KILN_CODEC_FIRST_PIXEL_BUFFER);
    if (buffer >= KILN_CODEC_BUFFER_COUNT)
        return kiln_fail(err, KILN_INTERNAL,
                         "The job has more bitmaps than a codec process holds.");
    out->pixels = kiln_codec_link_reserve(lease->link, buffer, kiln_shape_bytes(shape));
    if (!out->pixels)
        return kiln_fail_memory(err);
    lease->bitmaps |= 1U << buffer;
    return KILN_OK;
}

static uint32_t buffer_of(const struct kiln_codec_lease *lease, const struct kiln_bitmap *bitmap)
{
    uint32_t buffer = 0;
    while (lease->link->buffers[buffer].data != bitmap->pixels)
        buffer++;
    return buffer;
}

static void destroy_bitmap(void *user, struct kiln_bitmap *bitmap)
{
    struct kiln_codec_lease *lease = user;
    lease->bitmaps &= ~(1U << buffer_of(lease, bitmap));
    bitmap->pixels = NULL;
}

static void name_pixels(const struct kiln_codec_lease *lease, struct kiln_codec_request *request,
                        const struct kiln_bitmap *pixels)
{
    request->pixel_buffer = buffer_of(lease, pixels);
    request->shape = pixels->shape;
}

static enum kiln_status call_on_pixels(struct kiln_codec_lease *lease,
                                       struct kiln_codec_request *request, struct kiln_span input,
                                       const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    name_pixels(lease, request, pixels);
    struct kiln_codec_reply reply;
    return call(lease, request, input, &reply, NULL, err);
}

static enum kiln_status decode(void *user, enum kiln_format format, struct kiln_span file,
                               const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_codec_request request = {KILN_CODEC_DECODE, format, .decode = *options};
    request.decode.stop = NULL; /* the process is killed instead */
    return call_on_pixels(user, &request, file, pixels, err);
}

static enum kiln_status decode_planes(void *user, enum kiln_format format, struct kiln_span file,
                                      const struct kiln_decode_options *options,
                                      struct kiln_yuv_picture *picture, struct kiln_error *err)
{
    struct kiln_codec_request request = {KILN_CODEC_DECODE_PLANES, format, .decode = *options,
                                         .converted = picture->shape};
    request.decode.stop = NULL;
    name_pixels(user, &request, &picture->block);
    struct kiln_codec_reply reply = {0};
    if (call(user, &request, file, &reply, NULL, err) != KILN_OK)
        return err->status;
    picture->format = reply.planes;
    return KILN_OK;
}

static enum kiln_status read_frame(void *user, struct kiln_frame_source *source,
                                   const struct kiln_decode_options *options,
                                   const struct kiln_bitmap *pixels, uint64_t *duration_us,
                                   struct kiln_error *err)
{
    struct kiln_codec_lease *lease = user;
    if (options->frame > 0 && !is_loaded(lease, source->file))
        return kiln_fail(err, KILN_INTERNAL, "The job read another file between two frames.");
    lease->has_frames = true;
    struct kiln_codec_request request = {KILN_CODEC_READ_FRAME, source->format, .decode = *options};
    request.decode.stop = NULL;
    name_pixels(lease, &request, pixels);
    struct kiln_codec_reply reply = {0};
    enum kiln_status status = call(lease, &request, source->file, &reply, NULL, err);
    *duration_us = reply.duration_us;
    return status;
}

/* The profile, the EXIF and the XMP are the call's input, one after another. */
static enum kiln_status call_encoder(struct kiln_codec_lease *lease,
                                     struct kiln_codec_request *request,
                                     const struct kiln_bitmap *pixels,
                                     struct kiln_codec_reply *reply, struct kiln_bytes *out,
                                     struct kiln_error *err)
{
    struct kiln_bitmap copy;
    if (create_bitmap(lease, pixels->shape, &copy, err) != KILN_OK)
        return err->status;
    kiln_copy_pixels(pixels, &copy);
    name_pixels(lease, request, &copy);

    struct kiln_encode_options *options = &request->encode;
    struct kiln_bytes input = {0};
    kiln_bytes_append(&input, options->icc.data, options->icc.size);
    kiln_bytes_append(&input, options->exif.data, options->exif.size);
    kiln_bytes_append(&input, options->xmp.data, options->xmp.size);
    options->stop = NULL;
    options->icc.data = options->exif.data = options->xmp.data = NULL;
    enum kiln_status status = input.failed
                                  ? kiln_fail_memory(err)
                                  : call(lease, request, kiln_bytes_span(&input), reply, out, err);
    kiln_bytes_free(&input);
    destroy_bitmap(lease, &copy);
    return status;
}

static enum kiln_status encode(void *user, enum kiln_format format,
                               const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    struct kiln_codec_request request = {KILN_CODEC_ENCODE, format, .encode = *options};
    struct kiln_codec_reply reply;
    return call_encoder(user, &request, pixels, &reply, out, err);
}

static enum kiln_status write_frame(void *user, struct kiln_frame_sink *sink,
                                    const struct kiln_frame *frame,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err)
{
    struct kiln_codec_lease *lease = user;
    lease->has_frames = true;
    struct kiln_codec_request request = {
        KILN_CODEC_WRITE_FRAME, sink->format,         .encode = *options,
        .frame = *frame,        .sink = sink->number, .written_bytes = sink->written_bytes};
    struct kiln_codec_reply reply = {0};
    out->size = 0;
    enum kiln_status status = call_encoder(lease, &request, pixels, &reply, out, err);
    sink->written_bytes = reply.written_bytes;
    return status;
}

static struct kiln_span bytes_of(const struct kiln_lettering *lettering)
{
    return (struct kiln_span){(const uint8_t *)lettering, sizeof *lettering};
}

static enum kiln_status measure_text(void *user, const struct kiln_lettering *lettering,
                                     struct kiln_shape *whole, struct kiln_error *err)
{
    struct kiln_codec_request request = {KILN_CODEC_MEASURE_TEXT};
    struct kiln_codec_reply reply = {0};
    enum kiln_status status = call(user, &request, bytes_of(lettering), &reply, NULL, err);
    *whole = (struct kiln_shape){reply.shape.width, reply.shape.height, 4, KILN_U8};
    return status;
}

static enum kiln_status draw_text(void *user, const struct kiln_lettering *lettering,
                                  const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_codec_request request = {KILN_CODEC_DRAW_TEXT};
    struct kiln_bitmap shared;
    if (create_bitmap(user, pixels->shape, &shared, err) != KILN_OK)
        return err->status;
    enum kiln_status status = call_on_pixels(user, &request, bytes_of(lettering), &shared, err);
    if (status == KILN_OK)
        kiln_copy_pixels(&shared, pixels);
    destroy_bitmap(user, &shared);
    return status;
}

static struct kiln_color_space *recall_space(void *user,
                                             const struct kiln_color_statement *statement)
{
    const struct kiln_codec_lease *lease = user;
    return kiln_profile_cache_find(lease->terms.profiles, lease->terms.tenant, statement);
}

static enum kiln_status describe_space(void *user, const struct kiln_color_statement *statement,
                                       struct kiln_color_space **out, struct kiln_error *err)
{
    struct kiln_codec_lease *lease = user;
    struct kiln_codec_request request = {KILN_CODEC_DESCRIBE_SPACE, .statement = *statement};
    request.statement.icc.data = NULL;
    struct kiln_codec_reply reply = {0};
    struct kiln_bytes description = {0};
    enum kiln_status status = call(lease, &request, statement->icc, &reply, &description, err);
    if (status == KILN_OK)
        status = kiln_color_space_create(kiln_bytes_span(&description), out, err);
    if (status == KILN_OK)
        kiln_profile_cache_add(lease->terms.profiles, lease->terms.tenant, statement, *out);
    kiln_bytes_free(&description);
    return status;
}

void kiln_codec_lease_begin(struct kiln_codec_lease *lease,
                            const struct kiln_codec_lease_terms *terms)
{
    *lease = (struct kiln_codec_lease){
        .calls = {.user = lease,
                  .read_header = read_header,
                  .read_metadata = read_metadata,
                  .create_bitmap = create_bitmap,
                  .destroy_bitmap = destroy_bitmap,
                  .decode = decode,
                  .decode_planes = decode_planes,
                  .encode = encode,
                  .read_frame = read_frame,
                  .write_frame = write_frame,
                  .measure_text = measure_text,
                  .draw_text = draw_text,
                  .recall_space = recall_space,
                  .describe_space = describe_space},
        .terms = *terms,
    };
}

void kiln_codec_lease_release(struct kiln_codec_lease *lease)
{
    if (lease->link && lease->has_frames)
        kiln_codec_link_tell(lease->link, &(struct kiln_codec_request){KILN_CODEC_CLOSE_FRAMES});
    lease->has_frames = false;
    kiln_codec_processes_give_back(lease->terms.processes, &lease->link);
    lease->loaded = (struct kiln_span){0};
}
