/* Sends a stored result to its client. Whatever its size, one piece of it is in memory at a time,
 * and counts among its tenant's bytes in flight. */
#ifndef KILN_SERVER_ROUTES_DELIVERY_H
#define KILN_SERVER_ROUTES_DELIVERY_H

#include "server/routes/visit.h"

/* As the errand of a visit whose job has succeeded: waits for room, reads the first piece and fills
 * in the reply, which fetches the others as the client takes them. */
enum kiln_errand_next kiln_delivery_begin(struct kiln_visit *visit, struct kiln_store *store,
                                          const struct kiln_stored_job *job);

#endif
