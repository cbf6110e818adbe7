#include "server/config/profile.h"

#include <fnmatch.h>
#include <string.h>

static bool is_secret(const char *name, const json_t *value)
{
    static const char *const secrets[] = {"signing", "trusted_signatures", "access_key",
                                          "secret_key", "session_token"};
    for (size_t i = 0; i < KILN_COUNT(secrets); i++)
        if (strcmp(name, secrets[i]) == 0)
            return true;
    /* A URL, as in "base_url", may have a password before its host or a token in its query. */
    struct kiln_bytes text = {0};
    kiln_json_append_plain(&text, value);
    bool has_credentials = text.failed || fnmatch("*://*[@?]*", (const char *)text.data, 0) == 0;
    kiln_bytes_free(&text);
    return has_credentials;
}

/* Removes the object's secrets, and returns the list with their names added. */
static json_t *hide_secrets(json_t *object, const char *prefix, json_t *names)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(object, next, name, value)
    {
        if (json_is_null(value) || !is_secret(name, value))
            continue;
        names = kiln_json_push(names, json_sprintf("%s.%s", prefix, name));
        (void)json_object_del(object, name);
    }
    return names;
}

json_t *kiln_profile_create(const json_t *object)
{
    json_t *settings = object ? json_deep_copy(object) : json_object();
    (void)json_object_del(settings, "id");
    (void)json_object_del(settings, "keys");
    json_t *delivery = json_object_get(settings, "delivery");
    json_t *secrets = hide_secrets(json_object_get(delivery, "s3"), "delivery.s3", json_array());
    secrets = hide_secrets(delivery, "delivery", secrets);
    return json_pack("{ss si sn sn so so sn}", "source", "config", "account", 0, "version",
                     "created_at", "settings", settings, "secrets", secrets, "problem");
}
