/* One job's codec calls, which run in a process of its tenant's. The job takes the process at its
 * first call and keeps it to its end, as its decoded pixels lie in the process's buffers. */
#ifndef KILN_WORKERS_CODEC_LEASE_H
#define KILN_WORKERS_CODEC_LEASE_H

#include "workers/codec/processes.h"
#include "workers/codec/profiles.h"

struct kiln_codec_lease_terms {
    struct kiln_codec_processes *processes;
    struct kiln_profile_cache *profiles;
    uint64_t tenant;
    const struct kiln_stop *stop;
};

struct kiln_codec_lease {
    struct kiln_codec_calls calls; /* for the job */
    char fault[KILN_CODEC_FAULT_BYTES];
    bool lacked_memory; /* a call failed for that reason, or so its process says */

    /* The lease's own. */
    struct kiln_codec_lease_terms terms;
    struct kiln_codec_link *link;
    struct kiln_span loaded; /* what the file buffer holds a copy of */
    bool has_frames;         /* the process may hold a source or sinks */
    uint32_t bitmaps;        /* a bit for each buffer that holds one */
};

/* The lease must then stay where it is. */
void kiln_codec_lease_begin(struct kiln_codec_lease *lease,
                            const struct kiln_codec_lease_terms *terms);

static inline bool kiln_codec_lease_crashed(const struct kiln_codec_lease *lease)
{
    return lease->link && lease->link->crashed;
}

/* Once every bitmap is destroyed. It never waits. A later call takes a process anew. */
void kiln_codec_lease_release(struct kiln_codec_lease *lease);

#endif
