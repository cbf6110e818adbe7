/* What a host, its template and its codec processes say to each other.
 *
 * A call is one request and one reply. Files and pixels lie in buffers, which are memfds that both
 * sides keep mapped. What a call makes of unknown length follows its reply, in packets. */
#ifndef KILN_WORKERS_CODEC_PROTOCOL_H
#define KILN_WORKERS_CODEC_PROTOCOL_H

#include "core/codecs/calls.h"

enum {
    KILN_CODEC_FILE_BUFFER,     /* what is being decoded, which stays while its frames are read */
    KILN_CODEC_METADATA_BUFFER, /* the input of any other call */
    KILN_CODEC_FIRST_PIXEL_BUFFER,
    KILN_CODEC_BUFFER_COUNT = 16,
    KILN_CODEC_PACKET_BYTES = 65536,
    KILN_CODEC_FAULT_BYTES = 32,
    KILN_CODEC_EXIT_NO_MEMORY = 12, /* the exit status of a process that could not map a buffer */
};

/* The template's first packet. Each later one asks for a process, and brings two sockets: the
 * process's own, and its leash. Shutting the leash kills the process. However that ends, its wait
 * status comes back on the leash, which just closes if there could be no process. */
struct kiln_template_setup {
    uint64_t max_data_bytes;  /* that a process may allocate */
    uint64_t kept_heap_bytes; /* of what it frees */
};

enum kiln_codec_call {
    KILN_CODEC_READ_HEADER,   /* a profile follows the reply */
    KILN_CODEC_READ_METADATA, /* EXIF and XMP follow the reply */
    KILN_CODEC_DECODE,
    KILN_CODEC_DECODE_PLANES,
    KILN_CODEC_ENCODE,         /* the file follows the reply */
    KILN_CODEC_DESCRIBE_SPACE, /* a description follows the reply */
    KILN_CODEC_MEASURE_TEXT,   /* the input of these two is a struct kiln_lettering */
    KILN_CODEC_DRAW_TEXT,
    KILN_CODEC_READ_FRAME,
    KILN_CODEC_WRITE_FRAME,  /* the file follows the last frame's reply */
    KILN_CODEC_CLOSE_FRAMES, /* the source and every sink. It has no reply */
};

static inline bool kiln_codec_call_reads_file(enum kiln_codec_call call)
{
    return call == KILN_CODEC_READ_HEADER || call == KILN_CODEC_READ_METADATA ||
           call == KILN_CODEC_DECODE || call == KILN_CODEC_DECODE_PLANES ||
           call == KILN_CODEC_READ_FRAME;
}

static inline uint32_t kiln_codec_input_buffer(enum kiln_codec_call call)
{
    return kiln_codec_call_reads_file(call) ? KILN_CODEC_FILE_BUFFER : KILN_CODEC_METADATA_BUFFER;
}

struct kiln_codec_request {
    enum kiln_codec_call call;
    enum kiln_format format;
    uint64_t input_bytes;
    uint32_t pixel_buffer;
    struct kiln_shape shape;
    struct kiln_shape converted; /* what planes become; `shape` is then their block's */
    struct kiln_limits limits;
    struct kiln_reading reading;
    enum kiln_metadata_level metadata;
    struct kiln_decode_options decode;
    struct kiln_encode_options encode;     /* its spans lie in the input */
    struct kiln_color_statement statement; /* its profile is the input */
    struct kiln_frame frame;
    uint32_t sink;
    uint64_t written_bytes; /* of the sink's file, before this frame */

    /* Not 0 for each buffer that is new. Their descriptors come along, in this order. */
    uint64_t new_buffer_bytes[KILN_CODEC_BUFFER_COUNT];
    char fault[KILN_CODEC_FAULT_BYTES]; /* only a build with fault injection reads it */
};

/* A process may send any bytes, so this has no pointer or bool. */
struct kiln_codec_reply {
    struct kiln_error error;
    uint64_t following_bytes;
    uint64_t heap_bytes;    /* that the process keeps */
    uint64_t exif_bytes;    /* of the metadata that follows */
    uint64_t duration_us;   /* of the frame that was read */
    uint64_t written_bytes; /* of the sink's file */
    struct kiln_yuv_format planes;

    /* Of a header. */
    struct kiln_shape shape;
    uint32_t orientation;
    uint32_t frames;
    uint32_t plays;
    uint64_t reader_bytes;
    uint32_t palette_colors;
    uint32_t spare_rows;
    uint32_t layers;
    uint64_t working_bytes;
    uint64_t plane_bytes;
    uint32_t is_lossless;
    uint32_t density_is_ratio;
    double density_x, density_y;
    struct kiln_color_label label;
};

void kiln_codec_reply_set_header(struct kiln_codec_reply *reply, const struct kiln_header *header);
void kiln_codec_reply_get_header(const struct kiln_codec_reply *reply, struct kiln_header *header);

/* True if the reply is one that a sound process could give to the request. Its texts then end. */
KILN_MUST_CHECK bool kiln_codec_reply_validate(struct kiln_codec_reply *reply,
                                               const struct kiln_codec_request *request);

#endif
