#include "server/tenants/tenant_record.h"

#include "api/json.h"
#include "server/config/calendar.h"
#include "server/config/profile.h"

#include <string.h>

enum {
    MAX_KEYS = 100,
    MAX_LABEL_BYTES = 200,
};

static int64_t number_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* Consumes the value, which may be NULL. */
static enum kiln_status set(json_t *object, const char *name, json_t *value, struct kiln_error *err)
{
    return json_object_set_new(object, name, value) == 0 ? KILN_OK : kiln_fail_memory(err);
}

json_t *kiln_tenant_record_settings(const json_t *record)
{
    json_t *settings = json_object_get(record, "settings");
    return json_is_object(settings) ? settings : NULL;
}

uint32_t kiln_tenant_record_account(const json_t *record)
{
    return (uint32_t)number_of(record, "account");
}

int64_t kiln_tenant_record_updated_ms(const json_t *record)
{
    return number_of(record, "updated_ms");
}

enum kiln_status kiln_fail_no_tenant(struct kiln_error *err, const char *id)
{
    return kiln_fail(err, KILN_NOT_FOUND, "There is no tenant '%s'. GET /v1/tenants lists them.",
                     id);
}

static bool read_digest(const json_t *key, struct kiln_digest *digest)
{
    const char *hash = json_string_value(json_object_get(key, "hash"));
    struct kiln_error ignored;
    return hash && kiln_key_read(hash, "A key", digest, &ignored) == KILN_OK;
}

void kiln_tenant_record_read_keys(const json_t *record, struct kiln_bytes *out)
{
    const json_t *keys = json_object_get(record, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *stored = json_array_get(keys, i);
        struct kiln_tenant_config_key key = {.expires_ms = number_of(stored, "expires_ms")};
        if (read_digest(stored, &key.digest))
            kiln_bytes_append(out, &key, sizeof key);
    }
}

// clang-format off
json_t *kiln_key_describe(const struct kiln_digest *digest, const json_t *stored)
{
    return json_pack("{ss sO? so so sn}",
                     "id", kiln_key_id_of(digest).text,
                     "label", json_object_get(stored, "label"),
                     "created_at", kiln_json_time(number_of(stored, "created_ms")),
                     "expires_at", kiln_json_time(number_of(stored, "expires_ms")),
                     "last_used_at");
}

json_t *kiln_tenant_record_profile(const json_t *record, const char *problem)
{
    json_t *profile = kiln_profile_create(kiln_tenant_record_settings(record));
    json_t *own = json_pack("{ss sI sI so so}",
                            "source", "api",
                            "account", (json_int_t)kiln_tenant_record_account(record),
                            "version", (json_int_t)number_of(record, "version"),
                            "created_at", kiln_json_time(number_of(record, "created_ms")),
                            "problem", kiln_json_text(problem));
    if (json_object_update_new(profile, own) == 0)
        return profile;
    json_decref(profile);
    return NULL;
}
// clang-format on

json_t *kiln_tenant_record_describe_keys(const json_t *record)
{
    const json_t *keys = json_object_get(record, "keys");
    json_t *list = json_array();
    struct kiln_digest digest;
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (read_digest(json_array_get(keys, i), &digest))
            list = kiln_json_push(list, kiln_key_describe(&digest, json_array_get(keys, i)));
    return list;
}

/* A JSON merge patch (RFC 7396). False without memory. */
static bool merge(json_t *target, json_t *patch)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(patch, name, value)
    {
        bool ok = true;
        if (json_is_null(value))
            (void)json_object_del(target, name);
        else if (!json_is_object(value))
            ok = json_object_set(target, name, value) == 0;
        else if (!json_is_object(json_object_get(target, name)))
            ok = json_object_set_new(target, name, json_object()) == 0;
        if (!ok || (json_is_object(value) && !merge(json_object_get(target, name), value)))
            return false;
    }
    return true;
}

static enum kiln_status change(json_t *record, const struct kiln_tenant_edit *edit,
                               struct kiln_error *err)
{
    const json_t *id = json_object_get(edit->body, "id");
    const json_t *expected = json_object_get(edit->body, "version");
    json_t *settings = kiln_tenant_record_settings(record);
    json_int_t version = number_of(record, "version");
    if (json_object_get(edit->body, "keys"))
        return kiln_fail_param(
            err, "keys", "Leave \"keys\" out. POST /v1/tenants/%s/keys makes a key.", edit->id);
    if (id && (!json_is_string(id) || strcmp(json_string_value(id), edit->id) != 0))
        return kiln_fail_param(err, "id", "A tenant's \"id\" cannot change. Create a new tenant.");
    if (expected && !json_is_integer(expected))
        return kiln_fail_param(err, "version", "\"version\" must be the number that GET gave.");
    if (expected && json_integer_value(expected) != version)
        return kiln_fail(err, KILN_CONFLICT,
                         "The settings of '%s' are at version %" JSON_INTEGER_FORMAT
                         " now. Read them again, and then send your change.",
                         edit->id, version);
    if (!merge(settings, edit->body))
        return kiln_fail_memory(err);
    (void)json_object_del(settings, "id");
    (void)json_object_del(settings, "version");
    return set(record, "version", json_integer(version + 1), err);
}

/* The version goes on from the deleted tenant's, so a change meant for that one cannot match. */
static enum kiln_status create(json_t *record, const struct kiln_tenant_edit *edit, int64_t now_ms,
                               struct kiln_error *err)
{
    if (kiln_tenant_record_settings(record))
        return kiln_fail(err, KILN_CONFLICT,
                         "The tenant '%s' exists. PATCH it, or choose another id.", edit->id);
    if (json_object_get(edit->body, "version"))
        return kiln_fail_param(err, "version", "A new tenant has no \"version\". Leave it out.");
    json_t *fresh =
        json_pack("{sI sI s{} s[]}", "account", (json_int_t)kiln_tenant_record_account(record) + 1,
                  "created_ms", (json_int_t)now_ms, "settings", "keys");
    if (json_object_update_new(record, fresh) != 0)
        return kiln_fail_memory(err);
    return change(record, edit, err);
}

static enum kiln_status read_expiry(const json_t *value, int64_t now_ms, int64_t *expires_ms,
                                    struct kiln_error *err)
{
    if (!value)
        return KILN_OK;
    if (!json_is_string(value) || !kiln_time_read(json_string_value(value), expires_ms))
        return kiln_fail_param(err, "expires_at",
                               "\"expires_at\" must be a date, a time and a zone, as in "
                               "\"2030-01-31T12:00:00Z\".");
    if (*expires_ms <= now_ms)
        return kiln_fail_param(err, "expires_at", "\"expires_at\" has passed. Give a later time.");
    return KILN_OK;
}

static enum kiln_status create_key(json_t *keys, const struct kiln_tenant_edit *edit,
                                   int64_t now_ms, struct kiln_error *err)
{
    json_t *label = kiln_json_member(edit->body, "label");
    int64_t expires_ms = 0;
    if (label && (!json_is_string(label) || json_string_length(label) > MAX_LABEL_BYTES))
        return kiln_fail_param(err, "label", "\"label\" must be a string of at most %d bytes.",
                               MAX_LABEL_BYTES);
    if (read_expiry(kiln_json_member(edit->body, "expires_at"), now_ms, &expires_ms, err) !=
        KILN_OK)
        return err->status;
    if (json_array_size(keys) >= MAX_KEYS)
        return kiln_fail(err, KILN_CONFLICT,
                         "'%s' has %d keys, which is the limit. Delete an expired or unused one.",
                         edit->id, MAX_KEYS);
    json_t *key =
        json_pack("{ss sO? sI sI}", "hash", kiln_digest_format(&edit->digest).text, "label", label,
                  "created_ms", (json_int_t)now_ms, "expires_ms", (json_int_t)expires_ms);
    return json_array_append_new(keys, key) == 0 ? KILN_OK : kiln_fail_memory(err);
}

/* The message leaves the id out, as the caller may have sent the key in its place. */
static enum kiln_status delete_key(json_t *keys, const struct kiln_tenant_edit *edit,
                                   struct kiln_error *err)
{
    struct kiln_digest digest;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        if (read_digest(json_array_get(keys, i), &digest) &&
            strcmp(kiln_key_id_of(&digest).text, edit->key_id) == 0) {
            (void)json_array_remove(keys, i);
            return KILN_OK;
        }
    }
    return kiln_fail(err, KILN_NOT_FOUND,
                     "'%s' has no key with this id. GET /v1/tenants/%s/keys lists them.", edit->id,
                     edit->id);
}

enum kiln_status kiln_tenant_record_edit(json_t *record, const struct kiln_tenant_edit *edit,
                                         int64_t now_ms, struct kiln_error *err)
{
    if (edit->kind != KILN_CREATE_TENANT && !kiln_tenant_record_settings(record))
        return kiln_fail_no_tenant(err, edit->id);
    int64_t updated_ms = KILN_MAX(kiln_tenant_record_updated_ms(record) + 1, now_ms);
    if (set(record, "updated_ms", json_integer(updated_ms), err) != KILN_OK)
        return err->status;
    switch (edit->kind) {
    case KILN_CREATE_TENANT:
        return create(record, edit, now_ms, err);
    case KILN_CHANGE_TENANT:
        return change(record, edit, err);
    case KILN_CREATE_KEY:
        return create_key(json_object_get(record, "keys"), edit, now_ms, err);
    case KILN_DELETE_KEY:
        return delete_key(json_object_get(record, "keys"), edit, err);
    case KILN_DELETE_TENANT:
        (void)json_object_del(record, "settings");
        (void)json_object_del(record, "keys");
        break;
    }
    return KILN_OK;
}
