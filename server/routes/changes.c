#include "api/json.h"
#include "server/routes/routes.h"

#include "server/async/isolation.h"
#include "server/routes/input.h"

#include <stdlib.h>
#include <string.h>

/* The state of an exchange that waits for its change. */
struct changed {
    char id[KILN_CONTEXT_ID_BYTES];
};

static void on_change_done(void *user, const struct kiln_error *err, const char *id)
{
    struct kiln_exchange *exchange = user;
    struct changed *changed = exchange->state;
    if (err->status != KILN_OK)
        exchange->error = *err;
    else
        (void)snprintf(changed->id, sizeof changed->id, "%s", id);
    if (err->status == KILN_OK && !kiln_path_argument(exchange, 0)[0])
        kiln_route_note_created(exchange, id);
    kiln_exchange_resume(exchange);
}

static enum kiln_status read_workers(const json_t *body, struct kiln_change *change,
                                     struct kiln_error *err)
{
    const json_t *value = kiln_json_member(body, "workers");
    if (!value)
        return KILN_OK;
    double count = json_number_value(value);
    if (count < 1 || count > KILN_MAX_DEVICE_WORKERS || count != (uint32_t)count)
        return kiln_fail_param(err, "workers", "\"workers\" must be a whole number from 1 to %d.",
                               KILN_MAX_DEVICE_WORKERS);
    change->workers = (uint32_t)count;
    return KILN_OK;
}

static enum kiln_status read_devices(const json_t *body, const char *ids[KILN_MAX_DEVICES],
                                     struct kiln_change *change, struct kiln_error *err)
{
    const json_t *list = json_object_get(body, "devices");
    size_t count = json_array_size(list);
    bool is_valid = count > 0 && count <= (size_t)KILN_MAX_DEVICES;
    for (size_t i = 0; i < count && is_valid; i++)
        is_valid = (ids[i] = json_string_value(json_array_get(list, i))) != NULL;
    if (!is_valid)
        return kiln_fail_param(err, "devices",
                               "The body needs a list of ids, as in {\"devices\": [\"cuda:0\"]}.");
    change->devices = ids;
    change->device_count = (uint32_t)count;
    return KILN_OK;
}

static enum kiln_status read_tenant(const json_t *body, struct kiln_change *change,
                                    struct kiln_error *err)
{
    const json_t *value = kiln_json_member(body, "tenant");
    if (!value)
        return KILN_OK;
    change->tenant = json_string_value(value);
    if (!change->tenant)
        return kiln_fail_param(err, "tenant", "\"tenant\" must be a tenant's id, as a string.");
    return KILN_OK;
}

static enum kiln_status show_device(struct kiln_exchange *exchange)
{
    const struct changed *changed = exchange->state;
    return kiln_route_show_changed(exchange, true, changed->id);
}

static enum kiln_status show_context(struct kiln_exchange *exchange)
{
    const struct changed *changed = exchange->state;
    return kiln_route_show_changed(exchange, false, changed->id);
}

static enum kiln_status show_new_context(struct kiln_exchange *exchange)
{
    const struct changed *changed = exchange->state;
    char location[sizeof "/v1/contexts/" + sizeof changed->id];
    (void)snprintf(location, sizeof location, "/v1/contexts/%s", changed->id);
    exchange->reply.status = KILN_HTTP_CREATED;
    kiln_reply_add_header(&exchange->reply, "Location", location);
    return show_context(exchange);
}

/* `known` names the members that the body may have. `answer` runs once the change is made. */
static enum kiln_status start(struct kiln_exchange *exchange, enum kiln_change_kind kind,
                              const char *const *known, kiln_step *answer)
{
    struct kiln_error *err = &exchange->error;
    kiln_exchange_set_state(exchange, calloc(1, sizeof(struct changed)), free);
    if (!exchange->state)
        return kiln_fail_memory(err);
    struct kiln_change change = {.kind = kind,
                                 .id = kiln_path_argument(exchange, 0),
                                 .done = on_change_done,
                                 .user = exchange};
    const char *devices[KILN_MAX_DEVICES];
    json_t *body = NULL;
    enum kiln_status status = kiln_route_read_body(exchange, known, &body);
    if (status == KILN_OK && kind == KILN_CREATE_CONTEXT)
        status = read_devices(body, devices, &change, err);
    if (status == KILN_OK)
        status = read_tenant(body, &change, err);
    if (status == KILN_OK)
        status = read_workers(body, &change, err);
    if (status == KILN_OK)
        status = kiln_route_accept(exchange);
    if (status == KILN_OK) {
        /* Not the exchange's own error, which the callback may be writing. */
        struct kiln_error refusal;
        kiln_exchange_suspend(exchange, answer);
        status = kiln_isolation_change(kiln_server_of(exchange)->isolation, &change, &refusal);
        if (status != KILN_OK)
            on_change_done(exchange, &refusal, "");
    }
    json_decref(body);
    return status;
}

static const char *const no_members[] = {NULL};

enum kiln_status kiln_route_attach_device(struct kiln_exchange *exchange)
{
    return start(exchange, KILN_ATTACH_DEVICE, (const char *const[]){"workers", NULL}, show_device);
}

enum kiln_status kiln_route_detach_device(struct kiln_exchange *exchange)
{
    return start(exchange, KILN_DETACH_DEVICE, no_members, show_device);
}

enum kiln_status kiln_route_recycle_device(struct kiln_exchange *exchange)
{
    return start(exchange, KILN_RECYCLE_DEVICE, no_members, show_device);
}

enum kiln_status kiln_route_create_context(struct kiln_exchange *exchange)
{
    return start(exchange, KILN_CREATE_CONTEXT,
                 (const char *const[]){"devices", "tenant", "workers", NULL}, show_new_context);
}

enum kiln_status kiln_route_recycle_context(struct kiln_exchange *exchange)
{
    return start(exchange, KILN_RECYCLE_CONTEXT, no_members, show_context);
}

enum kiln_status kiln_route_delete_context(struct kiln_exchange *exchange)
{
    exchange->reply.status = KILN_HTTP_NO_CONTENT;
    return start(exchange, KILN_DELETE_CONTEXT, no_members, NULL);
}
