/* A request's body, in memory that the hosts can read. One thread at a time may use a body. */
#ifndef KILN_WORKERS_BODY_H
#define KILN_WORKERS_BODY_H

#include "core/base/bytes.h"
#include "workers/pool.h"

#include <sys/types.h>

struct kiln_body;

/* Sets aside `expected_bytes`, which is 0 if the size is unknown. KILN_QUEUE_FULL at the tenant's
 * bound, KILN_OVERLOADED at the pool's, and KILN_TOO_LARGE if the body alone is beyond either. */
KILN_MUST_CHECK enum kiln_status kiln_body_create(struct kiln_pool *pool,
                                                  const struct kiln_tenant_limits *limits,
                                                  uint64_t expected_bytes, struct kiln_body **out,
                                                  struct kiln_error *err);

/* Until the submit or the release, kiln_pool_admits counts the body as one of its tenant's jobs. */
void kiln_body_hold_place(struct kiln_body *body);

/* Grows the body if need be, which moves it, and can fail as creation does. Not after a submit. */
KILN_MUST_CHECK enum kiln_status kiln_body_append(struct kiln_body *body, const void *data,
                                                  size_t size, struct kiln_error *err);

/* Appends up to `size` bytes of a file, but no more than were set aside. Returns as read() does. */
ssize_t kiln_body_read(struct kiln_body *body, int fd, size_t size);

/* The bytes so far, 64-byte aligned; valid until the next append or the release. */
struct kiln_span kiln_body_span(const struct kiln_body *body);

/* Adds a hold on a body that is complete and holds no place. Each holder may then submit it and
 * release it, on a thread of its own. */
void kiln_body_hold(struct kiln_body *body);

/* A task keeps its own hold, so release the body straight after the submit. */
void kiln_body_release(struct kiln_body **body);

#endif
