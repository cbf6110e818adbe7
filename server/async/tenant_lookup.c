#include "server/async/tenant_lookup.h"

#include "server/async/store/store.h"

#include <string.h>

/* It reads to the end, as a record that changes meanwhile comes again in a later page. */
static void search(struct kiln_store *store, const char *id, json_t **record,
                   struct kiln_error *err)
{
    struct kiln_tenant_feed feed = {0};
    while (store->ops->read_tenants(store, &feed, err) == KILN_OK && feed.texts.size > 0) {
        struct kiln_feed_entry entry;
        for (size_t at = 0; kiln_tenant_feed_next(&feed, &at, &entry);) {
            if (strcmp(entry.id, id) != 0)
                continue;
            json_decref(*record);
            *record = json_loads(entry.record, 0, NULL);
        }
        feed.texts.size = 0;
    }
    kiln_bytes_free(&feed.texts);
}

enum kiln_status kiln_tenant_lookup(const struct kiln_settings *settings, const char *id,
                                    json_t **record, struct kiln_error *err)
{
    struct kiln_store_options options = {
        .url = settings->store, .replica = "", .is_onlooker = true};
    struct kiln_store *store = NULL;
    *record = NULL;
    if (kiln_data_dir_create(settings->data_dir, 0, &options.data_dir, err) == KILN_OK &&
        kiln_store_create(&options, &store, err) == KILN_OK)
        search(store, id, record, err);
    kiln_store_destroy(&store);
    kiln_data_dir_destroy(&options.data_dir);
    return err->status;
}
