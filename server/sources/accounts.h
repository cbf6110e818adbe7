/* What each tenant has of the sources: its lanes and its counts. The caller locks. */
#ifndef KILN_SERVER_SOURCES_ACCOUNTS_H
#define KILN_SERVER_SOURCES_ACCOUNTS_H

#include "server/sources/lane.h"
#include "server/telemetry/metrics.h"
#include "server/tenants/tenant.h"

#define KILN_MAX_LANES 8 /* of each kind, for each tenant */

struct kiln_fetch_counts {
    uint64_t ended[KILN_END_COUNT];
    uint64_t shared;
    uint64_t bytes;
    uint64_t waited_ns;
};

struct kiln_source_account {
    const struct kiln_tenant *tenant; /* first, as it is the key */
    struct kiln_source_account *next;
    struct kiln_lane file_lanes[KILN_MAX_LANES];
    struct kiln_lane download_lanes[KILN_MAX_LANES];
    uint64_t transfers;
    struct kiln_fetch_counts counts;
};

/* Fill in the first two fields, and zero the rest. */
struct kiln_source_accounts {
    size_t download_lanes; /* that a tenant may use */
    void (*finished)(struct kiln_source_transfer *transfer);
    void *tree;
    struct kiln_source_account *first;
};

/* Opens the account if need be. It lasts until the destruction. NULL without memory. */
struct kiln_source_account *kiln_source_accounts_get(struct kiln_source_accounts *accounts,
                                                     const struct kiln_tenant *tenant);

/* The first lane with time to spare, so that few threads run and their connections are reused; or
 * else the least busy. */
struct kiln_lane *kiln_source_accounts_pick_lane(const struct kiln_source_accounts *accounts,
                                                 struct kiln_source_account *account,
                                                 bool reads_files);

/* `end` is an enum kiln_status or a KILN_END. */
void kiln_source_account_count_end(struct kiln_source_account *account, int end);

void kiln_source_accounts_write_metrics(const struct kiln_source_accounts *accounts,
                                        struct kiln_bytes *out);

/* As kiln_lane_stop, and so without the lock. No account may be opened meanwhile. */
void kiln_source_accounts_stop(struct kiln_source_accounts *accounts);
void kiln_source_accounts_destroy(struct kiln_source_accounts *accounts);

#endif
