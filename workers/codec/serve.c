#include "workers/codec/serve.h"

#include "core/color/describe.h"
#include "workers/codec/fault.h"
#include "workers/ipc/wire.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define UNPLANNED_BYTES (192 * KILN_MIB) /* the libraries' own data, and their threads' stacks */

struct mapping {
    uint8_t *data;
    uint64_t bytes;
};

/* What a process keeps from one call to the next. */
struct memory {
    struct mapping buffers[KILN_CODEC_BUFFER_COUNT];
    struct kiln_frame_source source;
    struct kiln_frame_sink sinks[KILN_MAX_FRAME_SINKS];
};

static bool map_new_buffers(struct mapping *buffers, const struct kiln_codec_request *request,
                            const struct kiln_fds *fds)
{
    for (uint32_t i = 0, next = 0; i < KILN_CODEC_BUFFER_COUNT; i++) {
        uint64_t bytes = request->new_buffer_bytes[i];
        if (bytes == 0)
            continue;
        if (buffers[i].data)
            munmap(buffers[i].data, buffers[i].bytes);
        int fd = next < fds->count ? fds->items[next++] : -1;
        buffers[i] =
            (struct mapping){mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), bytes};
        if (buffers[i].data == MAP_FAILED)
            return false;
    }
    return true;
}

static struct kiln_span input_of(const struct memory *memory,
                                 const struct kiln_codec_request *request)
{
    return (struct kiln_span){memory->buffers[kiln_codec_input_buffer(request->call)].data,
                              request->input_bytes};
}

static struct kiln_encode_options encode_options(const struct kiln_codec_request *request,
                                                 struct kiln_span input)
{
    struct kiln_encode_options options = request->encode;
    options.icc.data = input.data;
    options.exif.data = options.exif.size ? input.data + options.icc.size : NULL;
    options.xmp.data = options.xmp.size ? input.data + input.size - options.xmp.size : NULL;
    return options;
}

static void close_frames(struct memory *memory)
{
    kiln_frame_source_close(&memory->source);
    for (uint32_t i = 0; i < KILN_MAX_FRAME_SINKS; i++)
        kiln_frame_sink_close(&memory->sinks[i]);
}

static enum kiln_status run(struct memory *memory, const struct kiln_codec_request *request,
                            struct kiln_codec_reply *reply, struct kiln_bytes *following)
{
    const struct kiln_codec_calls *calls = &kiln_direct_codec_calls;
    const struct mapping *buffers = memory->buffers;
    struct kiln_error *err = &reply->error;
    struct kiln_span input = input_of(memory, request);
    struct kiln_bitmap pixels = {request->shape, buffers[request->pixel_buffer].data};
    switch (request->call) {
    case KILN_CODEC_READ_HEADER: {
        struct kiln_header header;
        enum kiln_status status =
            calls->read_header(NULL, input, request->reading, &request->limits, &header, err);
        kiln_codec_reply_set_header(reply, &header);
        *following = header.icc;
        return status;
    }
    case KILN_CODEC_READ_METADATA: {
        struct kiln_metadata metadata;
        enum kiln_status status =
            kiln_metadata_read(input, request->reading, request->metadata, &metadata, err);
        reply->exif_bytes = metadata.exif_bytes;
        *following = metadata.bytes;
        return status;
    }
    case KILN_CODEC_DECODE:
        return calls->decode(NULL, request->format, input, &request->decode, &pixels, err);
    case KILN_CODEC_DECODE_PLANES: {
        struct kiln_yuv_picture picture = {request->converted, pixels};
        enum kiln_status status =
            calls->decode_planes(NULL, request->format, input, &request->decode, &picture, err);
        reply->planes = picture.format;
        return status;
    }
    case KILN_CODEC_ENCODE: {
        struct kiln_encode_options options = encode_options(request, input);
        return calls->encode(NULL, request->format, &pixels, &options, following, err);
    }
    case KILN_CODEC_DESCRIBE_SPACE: {
        struct kiln_color_statement statement = request->statement;
        statement.icc = input;
        kiln_color_describe(&statement, following);
        return KILN_OK;
    }
    case KILN_CODEC_MEASURE_TEXT:
        return kiln_lettering_measure((const void *)input.data, &reply->shape, err);
    case KILN_CODEC_DRAW_TEXT:
        return kiln_lettering_draw((const void *)input.data, &pixels, err);
    case KILN_CODEC_READ_FRAME:
        if (request->decode.frame == 0) {
            kiln_frame_source_close(&memory->source);
            memory->source = (struct kiln_frame_source){request->format, input};
        }
        return kiln_frame_source_read(&memory->source, &request->decode, &pixels,
                                      &reply->duration_us, err);
    case KILN_CODEC_WRITE_FRAME: {
        struct kiln_encode_options options = encode_options(request, input);
        struct kiln_frame_sink *sink = &memory->sinks[request->sink];
        sink->format = request->format;
        enum kiln_status status =
            kiln_frame_sink_write(sink, &request->frame, &pixels, &options, following, err);
        reply->written_bytes = status == KILN_OK ? sink->written_bytes : 0;
        return status;
    }
    case KILN_CODEC_CLOSE_FRAMES:
        break;
    }
    abort();
}

/* What the job has planned for a call that could take far more; else 0. */
static uint64_t bytes_to_enforce(const struct kiln_codec_request *request, struct kiln_span input)
{
    if (!kiln_codec_call_reads_file(request->call) ||
        !kiln_codec_get(request->format)->can_exceed_plan)
        return 0;
    if (request->call == KILN_CODEC_READ_HEADER || request->call == KILN_CODEC_READ_METADATA)
        return input.size + kiln_header_working_bytes(input);
    return request->decode.planned_bytes;
}

/* The limit counts memory whether or not it is touched, so it has a wide margin. 0 lifts it. */
static void cap_memory(uint64_t planned_bytes)
{
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* they map terabytes */
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    if (planned_bytes > 0) {
        struct mallinfo2 heap = mallinfo2();
        uint64_t bytes = heap.arena + heap.hblkhd + 2 * planned_bytes + UNPLANNED_BYTES;
        limit.rlim_cur = KILN_MIN(bytes, limit.rlim_max);
    }
    (void)setrlimit(RLIMIT_DATA, &limit);
#else
    (void)planned_bytes;
#endif
}

static bool answer(int socket, struct memory *memory, const struct kiln_codec_request *request)
{
    struct kiln_codec_reply reply = {0};
    struct kiln_bytes following = {0};
    cap_memory(bytes_to_enforce(request, input_of(memory, request)));
    reply.error.status = run(memory, request, &reply, &following);
    if (following.failed)
        kiln_fail_memory(&reply.error);
    reply.following_bytes = reply.error.status == KILN_OK ? following.size : 0;
    reply.heap_bytes = mallinfo2().arena;
    kiln_fault_in_codec(request, &reply);

    bool sent = kiln_wire_send(socket, &(struct kiln_packet){&reply, sizeof reply});
    uint64_t bytes = KILN_MIN(reply.following_bytes, following.size);
    for (uint64_t done = 0; sent && done < bytes; done += KILN_CODEC_PACKET_BYTES) {
        size_t size = KILN_MIN(bytes - done, KILN_CODEC_PACKET_BYTES);
        sent = kiln_wire_send(socket, &(struct kiln_packet){following.data + done, size});
    }
    kiln_bytes_free(&following);
    return sent;
}

int kiln_codec_serve(int socket)
{
    struct memory memory = {0};
    struct kiln_codec_request request;
    struct kiln_fds fds;
    while (kiln_wire_receive(socket, &request, sizeof request, &fds) == sizeof request) {
        bool mapped = map_new_buffers(memory.buffers, &request, &fds);
        kiln_fds_close(&fds);
        if (!mapped)
            return KILN_CODEC_EXIT_NO_MEMORY;
        if (request.call == KILN_CODEC_CLOSE_FRAMES)
            close_frames(&memory);
        else if (!answer(socket, &memory, &request))
            break;
    }
    close_frames(&memory);
    return EXIT_SUCCESS;
}
