/* The routes that change tenants and keys, or list keys. Each reads its request here, and does the
 * rest on a thread of the store pool. */
#include "server/routes/routes.h"

#include "server/async/ledger.h"
#include "server/async/runner.h"
#include "server/async/tenant_sync.h"
#include "server/routes/input.h"
#include "server/routes/store_request.h"

#include <stdlib.h>
#include <string.h>

/* For an edit that other edits keep overtaking. */
#define EDIT_TIMEOUT_NS (20 * KILN_NS_PER_SECOND)

static const char *const no_members[] = {NULL};

static void add_location(struct kiln_exchange *exchange, const char *id, const char *key_id)
{
    char location[sizeof "/v1/tenants//keys/" + KILN_TENANT_ID_BYTES + sizeof(struct kiln_key_id)];
    (void)snprintf(location, sizeof location, "/v1/tenants/%s%s%s", id, key_id ? "/keys/" : "",
                   key_id ? key_id : "");
    exchange->reply.status = KILN_HTTP_CREATED;
    kiln_reply_add_header(&exchange->reply, "Location", location);
}

static void show_new_key(struct kiln_store_request *request, const json_t *record)
{
    const struct kiln_tenant_edit *edit = &request->editing.edit;
    json_t *keys = kiln_tenant_record_describe_keys(record);
    json_t *key = json_incref(json_array_get(keys, json_array_size(keys) - 1));
    json_decref(keys);
    if (json_object_set_new(key, "key", json_string(request->editing.key.text)) != 0) {
        json_decref(key);
        key = NULL;
    }
    add_location(request->exchange, edit->id, kiln_key_id_of(&edit->digest).text);
    kiln_exchange_reply_json(request->exchange, key);
}

/* The tenant is gone by now, so a failure here is left to async/cleanup.c. */
static enum kiln_store_next purge_deleted(struct kiln_store_operation *operation,
                                          struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_account_name account =
        kiln_account_name(request->editing.edit.id, request->account);
    struct kiln_error err;
    store->ops->purge(store, account.text, &request->purge, &err);
    if (kiln_async_report(request->async, &err) == KILN_OK && !request->purge.is_complete)
        return KILN_STORE_CONTINUES;
    kiln_runner_check_claims(request->async->runner);
    return KILN_STORE_DONE;
}

static enum kiln_store_next answer(struct kiln_store_request *request, const json_t *record)
{
    struct kiln_exchange *exchange = request->exchange;
    const struct kiln_tenant_edit *edit = &request->editing.edit;
    if (edit->kind == KILN_CREATE_TENANT)
        add_location(exchange, edit->id, NULL);
    if (edit->kind == KILN_CREATE_TENANT || edit->kind == KILN_CHANGE_TENANT)
        kiln_route_reply_tenant(exchange, edit->id);
    else if (edit->kind == KILN_CREATE_KEY)
        show_new_key(request, record);
    else
        exchange->reply.status = KILN_HTTP_NO_CONTENT;
    if (edit->kind != KILN_DELETE_TENANT)
        return KILN_STORE_DONE;
    request->account = kiln_tenant_record_account(record);
    request->operation.run = purge_deleted;
    return KILN_STORE_CONTINUES;
}

static enum kiln_store_next make_edit(struct kiln_store_operation *operation,
                                      struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_exchange *exchange = request->exchange;
    json_t *record = NULL;
    if (kiln_tenant_sync_edit(kiln_server_of(exchange)->tenant_sync, store, &request->editing.edit,
                              &record, &exchange->error) != KILN_OK)
        return KILN_STORE_DONE;
    if (record) {
        enum kiln_store_next next = answer(request, record);
        json_decref(record);
        return next;
    }
    if (kiln_now_ns() < exchange->started_ns + EDIT_TIMEOUT_NS)
        return KILN_STORE_CONTINUES;
    kiln_fail(&exchange->error, KILN_OVERLOADED,
              "Other changes of tenants kept coming first, so nothing was changed. Try again.");
    return KILN_STORE_DONE;
}

/* On an open server, anyone could otherwise make a key that the store's other servers accept. */
static enum kiln_status require_keys(struct kiln_exchange *exchange)
{
    if (!kiln_caller_of(exchange)->is_anonymous)
        return KILN_OK;
    return kiln_fail(
        &exchange->error, KILN_CONFLICT,
        "This server has no keys, so everyone is its admin and it cannot have tenants. "
        "Run kiln keygen, and put the hash in a file for --config: "
        "{\"admin_keys\": [\"sha256:...\"]}.");
}

/* NULL after a failure, which is the exchange's error. */
static struct kiln_store_request *begin(struct kiln_exchange *exchange, enum kiln_edit_kind kind,
                                        const char *const *known)
{
    struct kiln_store_request *request =
        require_keys(exchange) == KILN_OK ? kiln_store_request_create(exchange) : NULL;
    if (!request)
        return NULL;
    struct kiln_tenant_edit *edit = &request->editing.edit;
    *edit = (struct kiln_tenant_edit){.kind = kind,
                                      .id = kiln_path_argument(exchange, 0),
                                      .key_id = kiln_path_argument(exchange, 1)};
    return kiln_route_read_body(exchange, known, &edit->body) == KILN_OK ? request : NULL;
}

static enum kiln_status submit(struct kiln_exchange *exchange, struct kiln_store_request *request)
{
    return request ? kiln_store_request_submit(request, make_edit) : exchange->error.status;
}

enum kiln_status kiln_route_create_tenant(struct kiln_exchange *exchange)
{
    struct kiln_error *err = &exchange->error;
    struct kiln_store_request *request = begin(exchange, KILN_CREATE_TENANT, NULL);
    if (!request)
        return err->status;
    struct kiln_tenant_edit *edit = &request->editing.edit;
    edit->id = json_string_value(json_object_get(edit->body, "id"));
    if (kiln_tenant_check_id(edit->id, err) != KILN_OK)
        return kiln_error_blame(err, "id");
    if (strcmp(edit->id, ".") == 0 || strcmp(edit->id, "..") == 0)
        return kiln_fail_param(err, "id", "No URL can name the id '%s'. Choose another.", edit->id);
    kiln_route_note_created(exchange, edit->id);
    kiln_route_note_fields(exchange, edit->body);
    return submit(exchange, request);
}

enum kiln_status kiln_route_change_tenant(struct kiln_exchange *exchange)
{
    struct kiln_store_request *request = begin(exchange, KILN_CHANGE_TENANT, NULL);
    if (request && !request->editing.edit.body)
        return kiln_fail_param(&exchange->error, "body",
                               "The body needs the settings to change, as in {\"weight\": 2}.");
    if (request)
        kiln_route_note_fields(exchange, request->editing.edit.body);
    return submit(exchange, request);
}

enum kiln_status kiln_route_delete_tenant(struct kiln_exchange *exchange)
{
    return submit(exchange, begin(exchange, KILN_DELETE_TENANT, no_members));
}

enum kiln_status kiln_route_create_key(struct kiln_exchange *exchange)
{
    struct kiln_store_request *request =
        begin(exchange, KILN_CREATE_KEY, (const char *const[]){"label", "expires_at", NULL});
    if (request) {
        struct kiln_key_text *key = &request->editing.key;
        *key = kiln_key_generate();
        request->editing.edit.digest = kiln_key_digest(key->text, strlen(key->text));
        kiln_route_note_created(exchange, kiln_key_id_of(&request->editing.edit.digest).text);
    }
    return submit(exchange, request);
}

enum kiln_status kiln_route_delete_key(struct kiln_exchange *exchange)
{
    return submit(exchange, begin(exchange, KILN_DELETE_KEY, no_members));
}

static enum kiln_status add_last_uses(struct kiln_store_request *request, struct kiln_store *store,
                                      json_t *keys)
{
    struct kiln_error *err = &request->exchange->error;
    size_t count = json_array_size(keys);
    struct kiln_key_use *uses = calloc(count + 1, sizeof *uses);
    if (!uses)
        return kiln_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        kiln_account_id(kiln_path_argument(request->exchange, 0), uses[i].tenant);
        (void)snprintf(uses[i].key_id, sizeof uses[i].key_id, "%s",
                       json_string_value(json_object_get(json_array_get(keys, i), "id")));
    }
    kiln_ledger_save(request->async->ledger, store);
    store->ops->read_key_uses(store, uses, count, err);
    for (size_t i = 0; i < count && err->status == KILN_OK; i++)
        if (json_object_set_new(json_array_get(keys, i), "last_used_at",
                                kiln_json_time(uses[i].used_ms)) != 0)
            kiln_fail_memory(err);
    free(uses);
    return kiln_async_report(request->async, err);
}

static enum kiln_store_next list_keys(struct kiln_store_operation *operation,
                                      struct kiln_store *store)
{
    struct kiln_store_request *request = (struct kiln_store_request *)operation;
    struct kiln_exchange *exchange = request->exchange;
    struct kiln_tenant_sync *sync = kiln_server_of(exchange)->tenant_sync;
    json_t *keys = NULL;
    if (kiln_tenant_sync_refresh(sync, store, &exchange->error) == KILN_OK &&
        kiln_tenant_sync_describe_keys(sync, kiln_path_argument(exchange, 0), &keys,
                                       &exchange->error) == KILN_OK &&
        add_last_uses(request, store, keys) == KILN_OK)
        kiln_exchange_reply_json(exchange, json_pack("{sO}", "keys", keys));
    json_decref(keys);
    return KILN_STORE_DONE;
}

enum kiln_status kiln_route_list_keys(struct kiln_exchange *exchange)
{
    struct kiln_store_request *request = kiln_store_request_create(exchange);
    if (!request || kiln_route_read_query(exchange, no_members, NULL) != KILN_OK)
        return exchange->error.status;
    return kiln_store_request_submit(request, list_keys);
}
