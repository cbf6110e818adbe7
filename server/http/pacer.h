/* Bounds the rate at which refused bodies are read.
 *
 * Reading a body to throw it away costs nearly as much as taking it, and clients that are refused
 * come straight back, so unpaced they fill the HTTP threads and starve the workers of uploads. A
 * connection that waits for its turn costs nothing. Any thread may call these. */
#ifndef KILN_SERVER_HTTP_PACER_H
#define KILN_SERVER_HTTP_PACER_H

#include "core/base/util.h"

#include <sys/queue.h>

/* The least Retry-After. A longer wait would slow a client more than it was asked to slow itself.
 */
#define KILN_LONGEST_TURN_NS KILN_NS_PER_SECOND

struct kiln_pacer;

/* The caller's, until `resume` is called. */
struct kiln_turn {
    uint64_t due_ns;
    void (*resume)(void *user);
    void *user;
    STAILQ_ENTRY(kiln_turn) link;
};

/* NULL without memory or a thread. */
struct kiln_pacer *kiln_pacer_create(uint64_t bytes_per_second);

/* Books the reading of so many bytes, and returns when it may start. */
uint64_t kiln_pacer_book(struct kiln_pacer *pacer, uint64_t bytes, uint64_t now_ns);

/* Calls `resume` once, when the turn is due, on any thread. */
void kiln_pacer_hold(struct kiln_pacer *pacer, struct kiln_turn *turn);

/* On return every turn has been resumed, and later ones are resumed at once. */
void kiln_pacer_stop(struct kiln_pacer *pacer);

/* After kiln_pacer_stop. */
void kiln_pacer_destroy(struct kiln_pacer **pacer);

#endif
