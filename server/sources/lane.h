/* A thread that does one tenant's transfers: its files one after another, or its downloads side by
 * side. Tenants share no lane, so whatever holds one up holds up nobody else.
 *
 * The thread starts with the first transfer, and ends when it has been idle for a while. */
#ifndef KILN_SERVER_SOURCES_LANE_H
#define KILN_SERVER_SOURCES_LANE_H

#include "server/sources/transfer.h"

#include <pthread.h>

struct kiln_lane {
    bool reads_files;
    void (*finished)(struct kiln_source_transfer *transfer);
    atomic_uint load; /* transfers that it has yet to finish */
    atomic_bool has_abandoned;
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* guards the rest */
    TAILQ_HEAD(, kiln_source_transfer) queue;
    int wake_fd; /* -1 unless the thread runs */
    pthread_t thread;
    bool is_joinable;
};

/* `finished` runs on the lane's thread, and may submit. */
void kiln_lane_init(struct kiln_lane *lane, bool reads_files,
                    void (*finished)(struct kiln_source_transfer *transfer));

/* If this succeeds, `finished` gets the transfer back. It fails if no thread can be started. */
KILN_MUST_CHECK enum kiln_status kiln_lane_submit(struct kiln_lane *lane,
                                                  struct kiln_source_transfer *transfer,
                                                  struct kiln_error *err);

/* Makes one of its transfers end soon. That transfer's result must not be used. */
void kiln_lane_abandon(struct kiln_lane *lane, struct kiln_source_transfer *transfer);

/* Waits for the thread. Every transfer must have been abandoned, and no other may follow. */
void kiln_lane_stop(struct kiln_lane *lane);

#endif
