/* An event loop of downloads, with the connections that they reuse. It belongs to one thread.
 *
 * It is driven by epoll, so a download that is stalled costs the others nothing. */
#ifndef KILN_SERVER_SOURCES_LOOP_H
#define KILN_SERVER_SOURCES_LOOP_H

#include "server/sources/transfer.h"

struct kiln_download_loop;

/* A wait also ends when `wake_fd` is readable. `finished` is called once for each transfer, from
 * any call below. NULL without memory or descriptors. */
struct kiln_download_loop *
kiln_download_loop_create(int wake_fd, void (*finished)(void *user, struct kiln_source_transfer *),
                          void *user);

/* Finishes what is left, which must have been abandoned. */
void kiln_download_loop_destroy(struct kiln_download_loop **loop);

/* False while it has as many name lookups under way as it may. Each takes a thread. */
bool kiln_download_loop_has_room(const struct kiln_download_loop *loop);

void kiln_download_loop_add(struct kiln_download_loop *loop, struct kiln_source_transfer *transfer);

/* Finishes the transfers that are abandoned. A name lookup cannot be interrupted, so a transfer
 * that is in one ends when that does. */
void kiln_download_loop_sweep(struct kiln_download_loop *loop);

/* Waits for events, at most that long, and handles them. Returns whether `wake_fd` is readable. */
bool kiln_download_loop_turn(struct kiln_download_loop *loop, int timeout_ms);

#endif
