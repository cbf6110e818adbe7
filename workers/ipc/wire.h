/* What the front process and its children say to each other. Both are the same binary, so messages
 * are plain structs, one to a packet. */
#ifndef KILN_WORKERS_IPC_WIRE_H
#define KILN_WORKERS_IPC_WIRE_H

#include "core/base/system.h"
#include "core/job/job.h"
#include "workers/usage.h"

#include <sys/types.h>

/* A discovery child's only message. */
struct kiln_discovery_result {
    struct kiln_error error;
    uint32_t device_count;
    struct kiln_device devices[KILN_MAX_BACKEND_DEVICES];
};

/* On a host's own socket. The host answers a ping with one byte, and exits when it is closed.
 * The set-up is followed by a packet from kiln_discovery_send. */
enum kiln_host_request_kind {
    KILN_HOST_REQUEST_SET_UP,        /* first; brings the memory of bodies, then that of replies */
    KILN_HOST_REQUEST_START_WORKERS, /* brings a socket for each device's worker */
    KILN_HOST_REQUEST_PING,
};

struct kiln_host_request {
    enum kiln_host_request_kind kind;
    enum kiln_backend_id backend;
    uint32_t codec_threads;
    uint32_t device_mask;       /* by each device's `index` */
    uint32_t streams;           /* of each worker; when setting up, of the host, or 0 for many */
    uint64_t max_decoded_bytes; /* of the server, and so of any job */
    bool spare_streams;         /* each worker's last stream is a spare */
    bool spare_worker;          /* a last socket is for a worker whose only stream is a spare */
};

/* On a worker's socket. The worker ends when the front shuts it, and the host closes its own end
 * once the context and the thread are gone. */
enum kiln_worker_request_kind {
    KILN_WORKER_REQUEST_RUN,
    KILN_WORKER_REQUEST_GRANT, /* answers KILN_WORKER_EVENT_NEED */
    KILN_WORKER_REQUEST_CANCEL,
    KILN_WORKER_REQUEST_TRIM, /* answered once the jobs now in flight have ended */
};

struct kiln_worker_request {
    enum kiln_worker_request_kind kind;
    uint32_t slot;
    uint64_t tenant; /* its serial number */
    uint64_t body_offset;
    uint64_t body_bytes;
    uint64_t reply_offset;
    uint64_t reply_capacity;
    uint64_t deadline_ns;
    struct kiln_job_allowance allowance;
    uint64_t is_gathered; /* not 0 if the reply will wait for the rest of its batch */
};

/* KILN_WORKER_REQUEST_RUN is followed, in its packet, by the part of the spec that is in use. */
struct kiln_run_request {
    struct kiln_worker_request request;
    union kiln_spec_buffer spec;
};

enum kiln_worker_event_kind {
    KILN_WORKER_EVENT_READY,
    KILN_WORKER_EVENT_NOT_STARTED,
    KILN_WORKER_EVENT_NEED,   /* the job holds no memory, and waits for a grant; it may ask again */
    KILN_WORKER_EVENT_RESULT, /* a reply beyond the request's capacity comes as a sealed memfd */
    KILN_WORKER_EVENT_TRIMMED,
    KILN_WORKER_EVENT_LOST, /* the context is spoilt, and perhaps every other in the process */
};

struct kiln_worker_event {
    enum kiln_worker_event_kind kind;
    uint32_t slot;
    uint64_t bytes;               /* needed, or of the reply */
    uint64_t reply_bytes;         /* that a job in need plans */
    uint64_t pixel_bytes;         /* that the job planned for */
    uint32_t codec_crashed;       /* not 0 if that is why the job failed */
    uint32_t codec_lacked_memory; /* likewise */
    struct kiln_job_usage usage;
    struct kiln_device_context_stats stats;
    struct kiln_job_result result;
};

/* The event may hold any bytes. True if every field can now be used: the texts end, and the slot,
 * the format and each enum are in range. */
KILN_MUST_CHECK bool kiln_worker_event_validate(struct kiln_worker_event *event,
                                                uint32_t slot_count);

/* Descriptors that travel with a packet. The receiver owns its copies. */
struct kiln_fds {
    uint32_t count;
    int items[KILN_MAX_BACKEND_DEVICES];
};

struct kiln_packet {
    const void *head;
    size_t head_bytes;
    const void *tail; /* optional */
    size_t tail_bytes;
    const struct kiln_fds *fds; /* optional */
};

/* A connected pair for the front, whose end, pair[0], never blocks. */
KILN_MUST_CHECK bool kiln_wire_open(int pair[2]);

/* Whether the front's end has room for all that can be on its way to one worker: for each stream a
 * run request and two short ones, and a trim. The system's limit on socket buffers may deny it. */
bool kiln_wire_holds_all_requests(int socket);

KILN_MUST_CHECK bool kiln_wire_send(int socket, const struct kiln_packet *packet);

/* The packet's whole size, even if that is beyond `capacity`; 0 once the peer has gone; or -1 if
 * nothing is there yet. Without `fds`, any that arrive are dropped. */
ssize_t kiln_wire_receive(int socket, void *buffer, size_t capacity, struct kiln_fds *fds);

void kiln_fds_close(struct kiln_fds *fds);

#endif
