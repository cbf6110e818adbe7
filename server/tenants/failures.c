#include "server/tenants/failures.h"

#include "server/config/calendar.h"

#include <stdlib.h>
#include <string.h>

static bool has_same_cause(const struct kiln_failure *a, const struct kiln_failure *b)
{
    return a->error.status == b->error.status && a->op == b->op &&
           a->is_stored_job == b->is_stored_job && strcmp(a->error.detail, b->error.detail) == 0;
}

/* The index of the entry that gives way to `failure`, or the count if none need. */
static size_t find_replaced(const struct kiln_failures *failures,
                            const struct kiln_failure *failure)
{
    size_t oldest_of_code = 0;
    size_t of_code = 0;
    for (size_t i = 0; i < failures->count; i++) {
        if (has_same_cause(&failures->items[i], failure))
            return i;
        if (failures->items[i].error.status == failure->error.status && of_code++ == 0)
            oldest_of_code = i;
    }
    if (of_code == KILN_MAX_FAILURES_OF_A_CODE)
        return oldest_of_code;
    return failures->count == KILN_MAX_FAILURES ? 0 : failures->count;
}

void kiln_failures_add(struct kiln_failures *failures, const struct kiln_failure *failure)
{
    if (!failures->items)
        failures->items = calloc(KILN_MAX_FAILURES, sizeof *failures->items);
    if (!failures->items)
        return;

    uint64_t earlier = 0;
    size_t index = find_replaced(failures, failure);
    if (index < failures->count) {
        struct kiln_failure *old = &failures->items[index];
        earlier = has_same_cause(old, failure) ? old->count : 0;
        failures->count--;
        memmove(old, old + 1, (failures->count - index) * sizeof *old);
    }

    struct kiln_failure *added = &failures->items[failures->count++];
    *added = *failure;
    added->time_ms = kiln_wall_ms();
    added->count = earlier + 1;
}

void kiln_failures_clear(struct kiln_failures *failures)
{
    free(failures->items);
    *failures = (struct kiln_failures){0};
}
