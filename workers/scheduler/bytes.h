/* The bounds on the bytes of bodies and replies in flight, for each tenant and for all. */
#ifndef KILN_WORKERS_SCHEDULER_BYTES_H
#define KILN_WORKERS_SCHEDULER_BYTES_H

#include "core/base/error.h"

#include <stdatomic.h>

/* Starts zeroed. */
struct kiln_byte_count {
    atomic_uint_fast64_t held; /* by bodies and replies */
    uint64_t replies;          /* kept only for a tenant */
    uint64_t reserved;         /* for the replies of running tasks; see replies.h */
    bool replies_lack_room;    /* the last planned reply did not fit */
};

/* Starts zeroed, but for the bound. */
struct kiln_byte_budget {
    uint64_t bound;
    struct kiln_byte_count all;
};

/* Grows a body from `counted` bytes to `size`. `tenant_bound` is 0 for none. Fails as
 * kiln_body_create does. */
KILN_MUST_CHECK enum kiln_status kiln_bytes_add_body(struct kiln_byte_budget *budget,
                                                     struct kiln_byte_count *tenant,
                                                     uint64_t tenant_bound, uint64_t counted,
                                                     uint64_t size, struct kiln_error *err);

/* Likewise for a batch's body with the replies that it has gathered. These exist already, so they
 * may take room that is only reserved. */
KILN_MUST_CHECK enum kiln_status kiln_bytes_add_gathered(struct kiln_byte_budget *budget,
                                                         struct kiln_byte_count *tenant,
                                                         uint64_t tenant_bound, uint64_t counted,
                                                         uint64_t size, struct kiln_error *err);

/* The one call here that needs no lock. */
void kiln_bytes_remove_body(struct kiln_byte_budget *budget, struct kiln_byte_count *tenant,
                            uint64_t bytes);

void kiln_bytes_add_reply(struct kiln_byte_budget *budget, struct kiln_byte_count *tenant,
                          uint64_t bytes);
void kiln_bytes_remove_reply(struct kiln_byte_budget *budget, struct kiln_byte_count *tenant,
                             uint64_t bytes);

static inline uint64_t kiln_bytes_bound(const struct kiln_byte_budget *budget,
                                        uint64_t tenant_bound)
{
    return tenant_bound ? KILN_MIN(budget->bound, tenant_bound) : budget->bound;
}

static inline uint64_t kiln_bytes_taken(const struct kiln_byte_count *count)
{
    return atomic_load(&count->held) + count->reserved;
}

/* The last eighth is kept for tenants that hold little, so a flood cannot shut them out. */
static inline uint64_t kiln_bytes_kept(const struct kiln_byte_budget *budget)
{
    return budget->bound / 8;
}

static inline bool kiln_bytes_are_few(uint64_t bound, uint64_t bytes)
{
    return bytes <= bound / 32;
}

/* What bodies or reservations may take of a bound, when they must leave room for each other. */
static inline uint64_t kiln_bytes_most_of(uint64_t bound)
{
    return bound - bound / 4;
}

#endif
