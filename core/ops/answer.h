/* Known answers: small jobs on a generated scene, with the hash of the reply that every sound
 * device gives. The self-test gathers them from the operations, and a worker runs it as it starts.
 * Together they must run every kernel.
 *
 * The suites check each operation against an independent reference, and the hash then pins that
 * result. For a new or changed answer, `kiln selftest cpu:0` prints the hash. */
#ifndef KILN_CORE_OPS_ANSWER_H
#define KILN_CORE_OPS_ANSWER_H

#include "core/image/image.h"

struct kiln_known_answer {
    const char *name;
    const char *steps; /* "resize width=64 filter=cubic | corners" */
    uint32_t channels;
    enum kiln_depth depth;
    uint64_t reply_hash;
    bool jpeg;        /* in and out, in place of npy */
    bool progressive; /* of the JPEG that goes in */
    bool draw;
    bool has_band; /* its last channel is not alpha */
    bool paired;   /* takes a second image, as `next` or `overlay` */
    bool clip;     /* and then the first again, as another `next` */
    bool large;    /* enough for several groups to share the JPEG's scan */
};

struct kiln_known_answers {
    const struct kiln_known_answer *items;
    size_t count;
};

#define KILN_ANSWERS(table)                                                                        \
    {                                                                                              \
        table, KILN_COUNT(table)                                                                   \
    }

#endif
