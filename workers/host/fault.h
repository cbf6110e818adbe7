/* Faults on request, for tests. Without the build option KILN_FAULT_INJECTION these do nothing.
 *
 * A job asks for one by ending its image with "KILN-FAULT:" and a name. Contexts take theirs from
 * the file that the variable KILN_FAULT_FILE names. docs/contributing/fault-injection.md lists
 * both. */
#ifndef KILN_WORKERS_HOST_FAULT_H
#define KILN_WORKERS_HOST_FAULT_H

#include "workers/host/slot.h"

#ifdef KILN_FAULT_INJECTION

/* Once the context and its streams exist, before they are tested. */
enum kiln_status kiln_fault_at_start(struct kiln_host_worker *worker, struct kiln_error *err);

/* Before the job is created. Takes the request for a fault off its image. */
void kiln_fault_at_job(struct kiln_slot *slot, struct kiln_span body);

#else

static inline enum kiln_status kiln_fault_at_start(struct kiln_host_worker *worker,
                                                   struct kiln_error *err)
{
    (void)worker;
    (void)err;
    return KILN_OK;
}

static inline void kiln_fault_at_job(struct kiln_slot *slot, struct kiln_span body)
{
    (void)slot;
    (void)body;
}

#endif

#endif
