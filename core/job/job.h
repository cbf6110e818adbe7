/* Runs a request, from its body's bytes to its reply's, in stages that never wait for the device.
 */
#ifndef KILN_CORE_JOB_JOB_H
#define KILN_CORE_JOB_JOB_H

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
    int32_t format; /* of the reply's body; KILN_UNSET for JSON */
    uint32_t width; /* of the reply's image, or of the image that was analysed */
    uint32_t height;
    enum kiln_coder decoder; /* of the part `image` */
    enum kiln_coder encoder;
    uint64_t decode_ns; /* on the CPU: headers, and pixels if it decoded them */
    uint64_t device_ns; /* from the first transfer until the stream was idle */
    uint64_t encode_ns; /* on the CPU */
};

/* Where kiln_job_advance is to be called next. */
enum kiln_job_next {
    KILN_JOB_ON_WORKER,     /* on the context's thread */
    KILN_JOB_ON_ANY_THREAD, /* slow CPU work that does not touch the context */
    KILN_JOB_AFTER_STREAM,  /* on the context's thread; it blocks unless the stream is idle */
    KILN_JOB_DONE,
};

struct kiln_job;

/* On the context's thread. The job has the stream to itself, and borrows `spec` and `body`, until
 * it is destroyed. */
KILN_MUST_CHECK enum kiln_status kiln_job_create(struct kiln_stream *stream,
                                                 const struct kiln_job_spec *spec,
                                                 struct kiln_span body, struct kiln_job **out,
                                                 struct kiln_error *err);

/* Runs one stage. The first, on the context's thread, only reads headers and plans. */
enum kiln_job_next kiln_job_advance(struct kiln_job *job);

/* After the first stage: an estimate of the peak, from the decoded inputs, each result that is the
 * largest yet, the steps' reports, and the working memory of steps and codecs. */
uint64_t kiln_job_memory_bytes(const struct kiln_job *job);

/* Runs every remaining stage on the context's thread. */
void kiln_job_run(struct kiln_job *job);

/* Once the job is done. The reply is empty after a failure. */
const struct kiln_job_result *kiln_job_result(const struct kiln_job *job);
struct kiln_span kiln_job_reply(const struct kiln_job *job);

/* On the context's thread, between any two stages. Resets the stream. */
void kiln_job_destroy(struct kiln_job **job);

#endif
