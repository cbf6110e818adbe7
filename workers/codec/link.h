/* A host's end of one codec process: its sockets and its buffers. One thread at a time uses it. */
#ifndef KILN_WORKERS_CODEC_LINK_H
#define KILN_WORKERS_CODEC_LINK_H

#include "kernels/common/stop.h"
#include "workers/codec/protocol.h"

#include <sys/queue.h>

struct kiln_codec_buffer {
    uint8_t *data;
    uint64_t capacity;
    uint64_t resident_bytes;
    int unsent_fd; /* -1 once the process has it */
};

struct kiln_codec_link {
    int socket; /* -1 once the process has ended */
    int leash;
    bool crashed;        /* or sent a malformed reply */
    uint64_t heap_bytes; /* as the process last claimed */
    int cpu;             /* on which the last call ended */
    struct kiln_codec_buffer buffers[KILN_CODEC_BUFFER_COUNT];

    /* For processes.c. */
    uint64_t tenant;
    uint64_t kept_bytes;
    uint64_t idle_since_ns;
    TAILQ_ENTRY(kiln_codec_link) by_age;
};

/* Asks the template for a process, and does not wait for it. NULL on failure. */
struct kiln_codec_link *kiln_codec_link_open(int template_socket);

/* Has the process killed, and does not wait for that. */
void kiln_codec_link_close(struct kiln_codec_link **link);

/* Whether the process is alive, and has said nothing unasked. */
bool kiln_codec_link_is_sound(const struct kiln_codec_link *link);

/* Makes a buffer at least this large, and returns its bytes, which are unspecified; or NULL. */
uint8_t *kiln_codec_link_reserve(struct kiln_codec_link *link, uint32_t index, uint64_t bytes);

/* Gives the buffers' pages back to the system. */
void kiln_codec_link_trim(struct kiln_codec_link *link);

/* Makes a call that has no reply, and does not wait. A process that misses it counts as ended. */
void kiln_codec_link_tell(struct kiln_codec_link *link, struct kiln_codec_request *request);

/* Makes the call, and appends what follows the reply to `following`. A process that crashes, sends
 * a malformed reply or must stop has ended by the time this returns. Its buffers stay valid. */
KILN_MUST_CHECK enum kiln_status
kiln_codec_link_call(struct kiln_codec_link *link, struct kiln_codec_request *request,
                     const struct kiln_stop *stop, struct kiln_codec_reply *reply,
                     struct kiln_bytes *following, struct kiln_error *err);

#endif
