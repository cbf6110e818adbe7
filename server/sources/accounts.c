#include "server/sources/accounts.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

enum {
    EASY_DOWNLOADS = 4 /* a lane with fewer has time to spare */
};

static int compare_tenants(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t) * (const struct kiln_tenant *const *)a;
    uintptr_t second = (uintptr_t) * (const struct kiln_tenant *const *)b;
    return (first > second) - (first < second);
}

struct kiln_source_account *kiln_source_accounts_get(struct kiln_source_accounts *accounts,
                                                     const struct kiln_tenant *tenant)
{
    struct kiln_source_account **found = tfind(&tenant, &accounts->tree, compare_tenants);
    if (found)
        return *found;
    struct kiln_source_account *account = malloc(sizeof *account);
    if (!account)
        return NULL;
    *account = (struct kiln_source_account){.tenant = tenant, .next = accounts->first};
    for (size_t i = 0; i < KILN_MAX_LANES; i++) {
        kiln_lane_init(&account->file_lanes[i], true, accounts->finished);
        kiln_lane_init(&account->download_lanes[i], false, accounts->finished);
    }
    if (!tsearch(account, &accounts->tree, compare_tenants)) {
        free(account);
        return NULL;
    }
    accounts->first = account;
    return account;
}

struct kiln_lane *kiln_source_accounts_pick_lane(const struct kiln_source_accounts *accounts,
                                                 struct kiln_source_account *account,
                                                 bool reads_files)
{
    struct kiln_lane *lanes = reads_files ? account->file_lanes : account->download_lanes;
    size_t count = reads_files ? KILN_MAX_LANES : accounts->download_lanes;
    unsigned easy_load = reads_files ? 1 : EASY_DOWNLOADS;
    struct kiln_lane *best = lanes;
    for (size_t i = 1; i < count && best->load >= easy_load; i++)
        if (lanes[i].load < best->load)
            best = &lanes[i];
    return best;
}

/* Two statuses share the code "overloaded", and a code must be one series. */
void kiln_source_account_count_end(struct kiln_source_account *account, int end)
{
    account->counts.ended[end == KILN_OUT_OF_MEMORY ? KILN_OVERLOADED : end]++;
}

static double read_figure(const struct kiln_source_account *account, size_t index)
{
    const struct kiln_fetch_counts *counts = &account->counts;
    const double figures[] = {(double)account->transfers, (double)counts->shared,
                              (double)counts->bytes, (double)counts->waited_ns / 1e9};
    return figures[index];
}

void kiln_source_accounts_write_metrics(const struct kiln_source_accounts *accounts,
                                        struct kiln_bytes *out)
{
    static const struct {
        const char *name, *type, *help;
    } figures[] = {
        {"kiln_fetches_in_flight", "gauge", "Sources that are being read."},
        {"kiln_fetches_shared_total", "counter", "Fetches that joined one under way."},
        {"kiln_fetched_bytes_total", "counter", "Bytes read from sources."},
        {"kiln_fetch_seconds_total", "counter", "Time that fetches were waited for."},
    };
    const char *label;
    for (size_t i = 0; i < KILN_COUNT(figures); i++) {
        kiln_metric_declare(out, figures[i].name, figures[i].type, figures[i].help);
        for (const struct kiln_source_account *at = accounts->first; at; at = at->next)
            if ((label = kiln_tenant_metric_label(at->tenant)))
                kiln_bytes_printf(out, "%s{tenant=\"%s\"} %.15g\n", figures[i].name, label,
                                  read_figure(at, i));
    }
    kiln_metric_declare(out, "kiln_fetches_total", "counter", "Fetches of sources, by outcome.");
    for (const struct kiln_source_account *at = accounts->first; at; at = at->next)
        for (int end = 0; end < KILN_END_COUNT; end++)
            if (at->counts.ended[end] > 0 && (label = kiln_tenant_metric_label(at->tenant)))
                kiln_bytes_printf(out,
                                  "kiln_fetches_total{tenant=\"%s\",code=\"%s\"} %" PRIu64 "\n",
                                  label, kiln_end_code(end), at->counts.ended[end]);
}

void kiln_source_accounts_stop(struct kiln_source_accounts *accounts)
{
    for (struct kiln_source_account *at = accounts->first; at; at = at->next) {
        for (size_t i = 0; i < KILN_MAX_LANES; i++) {
            kiln_lane_stop(&at->download_lanes[i]);
            kiln_lane_stop(&at->file_lanes[i]);
        }
    }
}

void kiln_source_accounts_destroy(struct kiln_source_accounts *accounts)
{
    tdestroy(accounts->tree, free);
    accounts->tree = accounts->first = NULL;
}
