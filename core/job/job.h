/* Runs a request, from its body's bytes to its reply's, in stages that never wait for the device.
 */
#ifndef KILN_CORE_JOB_JOB_H
#define KILN_CORE_JOB_JOB_H

#include "core/codecs/calls.h"
#include "core/job/spec.h"

/* Where a codec ran. */
enum kiln_coder {
    KILN_CODER_NONE,
    KILN_CODER_CPU,
    KILN_CODER_DEVICE,
};

/* Plain data, so it can cross between processes. */
struct kiln_job_result {
    struct kiln_error error;
    enum kiln_coder decoder;      /* of the part `image` */
    enum kiln_coder encoder;      /* the CPU, if it wrote any of the files */
    uint64_t decode_ns;           /* on the CPU: headers, and pixels if it decoded them */
    uint64_t device_ns;           /* from the first transfer until the stream was idle */
    uint64_t encode_ns;           /* on the CPU */
    uint64_t refused_reply_bytes; /* the least size of a reply that was too large; else 0 */
};

/* Where kiln_job_advance is to be called next. */
enum kiln_job_next {
    KILN_JOB_ON_WORKER,     /* on the context's thread */
    KILN_JOB_ON_ANY_THREAD, /* slow CPU work that does not touch the context */
    KILN_JOB_AFTER_STREAM,  /* on the context's thread; it blocks unless the stream is idle */
    KILN_JOB_AFTER_GRANT,   /* on the context's thread, once its memory and reply have room */
    KILN_JOB_DONE,
};

/* What a job may plan without asking. */
struct kiln_job_allowance {
    uint64_t memory_bytes;
    uint64_t reply_bytes;
    uint64_t max_reply_bytes; /* a larger reply is refused */
};

#define KILN_NO_JOB_BOUNDS (&(const struct kiln_job_allowance){UINT64_MAX, UINT64_MAX, UINT64_MAX})

struct kiln_job;

/* On the context's thread. The job has the stream to itself, and borrows `codecs`, `spec` and
 * `body`, until it is destroyed. It asks before it takes more memory than its allowance, and holds
 * none then. It makes the slow calls of `codecs` only in stages for any thread. */
KILN_MUST_CHECK enum kiln_status kiln_job_create(struct kiln_stream *stream,
                                                 const struct kiln_codec_calls *codecs,
                                                 const struct kiln_job_spec *spec,
                                                 struct kiln_span body,
                                                 const struct kiln_job_allowance *allowance,
                                                 struct kiln_job **out, struct kiln_error *err);

/* Runs one stage. The first is for the context's thread, and is brief. */
enum kiln_job_next kiln_job_advance(struct kiln_job *job);

/* 0 until the job is planned, and then an estimate of the peak, which a measurement can raise. */
uint64_t kiln_job_memory_bytes(const struct kiln_job *job);

/* Likewise of the reply, for the hardest pixels, and at most the allowance's maximum. */
uint64_t kiln_job_reply_bytes(const struct kiln_job *job);

/* False if the job's files need `codecs`, as far as it has been planned. */
bool kiln_job_codecs_are_trusted(const struct kiln_job *job);

/* Runs every remaining stage on the context's thread. */
void kiln_job_run(struct kiln_job *job);

/* Once the job is done. */
const struct kiln_job_result *kiln_job_result(const struct kiln_job *job);

/* The reply that files.h describes, in pieces that the job owns. The first holds the entries. */
struct kiln_job_reply {
    uint64_t bytes;
    uint32_t count;
    struct kiln_span pieces[1 + 2 * KILN_MAX_OUTPUTS];
};

/* Once the job has succeeded. */
void kiln_job_reply(const struct kiln_job *job, struct kiln_job_reply *reply);

/* On the context's thread, between any two stages. Resets the stream. */
void kiln_job_destroy(struct kiln_job **job);

#endif
