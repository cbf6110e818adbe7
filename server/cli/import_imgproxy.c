/* `kiln import-imgproxy`: prints the tenant that serves the URLs of the imgproxy which the
 * IMGPROXY_* variables describe. Notes go to standard error, and quote no variable's value. */
#include "api/text.h"
#include "server/cli/commands.h"
#include "server/config/config.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "IMGPROXY_"

struct imgproxy_import {
    json_t *unread; /* the variables that nothing has taken yet, without their prefix */
    json_t *all;
    json_t *delivery;
    struct kiln_bytes defaults; /* options for the preset "default", each after a slash */
};

enum variable_kind {
    VARIABLE_TEXT,
    VARIABLE_LIST,
    VARIABLE_FLAG,
    VARIABLE_NUMBER,
    VARIABLE_SECONDS,     /* which become milliseconds */
    VARIABLE_FORMAT_FLAG, /* adds the format that its name ends in to a list */
    VARIABLE_OPTION,      /* becomes an option of the default preset */
};

static const struct imgproxy_variable {
    const char *name;
    enum variable_kind kind;
    const char *key;
} variables[] = {
    {"SIGNATURE_SIZE", VARIABLE_NUMBER, "signature_bytes"},
    {"TRUSTED_SIGNATURES", VARIABLE_LIST, "trusted_signatures"},
    {"PATH_PREFIX", VARIABLE_TEXT, "path_prefix"},
    {"LOCAL_FILESYSTEM_ROOT", VARIABLE_TEXT, "local_root"},
    {"BASE_URL", VARIABLE_TEXT, "base_url"},
    {"BASE64_URL_INCLUDES_FILENAME", VARIABLE_FLAG, "base64_includes_filename"},
    {"MAX_REDIRECTS", VARIABLE_NUMBER, "max_redirects"},
    {"DOWNLOAD_TIMEOUT", VARIABLE_SECONDS, "fetch_timeout_ms"},
    {"ONLY_PRESETS", VARIABLE_FLAG, "only_presets"},
    {"ALLOWED_PROCESSING_OPTIONS", VARIABLE_LIST, "allowed_options"},
    {"ALLOW_SECURITY_OPTIONS", VARIABLE_FLAG, "allow_security_options"},
    {"AUTO_WEBP", VARIABLE_FORMAT_FLAG, "auto_formats"},
    {"AUTO_AVIF", VARIABLE_FORMAT_FLAG, "auto_formats"},
    {"AUTO_JXL", VARIABLE_FORMAT_FLAG, "auto_formats"},
    {"ENFORCE_WEBP", VARIABLE_FORMAT_FLAG, "enforced_formats"},
    {"ENFORCE_AVIF", VARIABLE_FORMAT_FLAG, "enforced_formats"},
    {"ENFORCE_JXL", VARIABLE_FORMAT_FLAG, "enforced_formats"},
    {"PREFERRED_FORMATS", VARIABLE_LIST, "preferred_formats"},
    {"ENABLE_CLIENT_HINTS", VARIABLE_FLAG, "client_hints"},
    {"JPEG_PROGRESSIVE", VARIABLE_FLAG, "progressive"},
    {"PNG_QUANTIZE", VARIABLE_FLAG, "palette"},
    {"WATERMARK_PATH", VARIABLE_TEXT, "watermark"},
    {"WATERMARK_OPACITY", VARIABLE_NUMBER, "watermark_opacity"},
    {"TTL", VARIABLE_NUMBER, "ttl_seconds"},
    {"CACHE_CONTROL_PASSTHROUGH", VARIABLE_FLAG, "cache_control_passthrough"},
    {"QUALITY", VARIABLE_OPTION, "fq:jpeg"}, /* the other formats have defaults of their own */
    {"FORMAT_QUALITY", VARIABLE_OPTION, "fq"},
    {"AUTO_ROTATE", VARIABLE_OPTION, "ar"},
    {"STRIP_METADATA", VARIABLE_OPTION, "sm"},
    {"KEEP_COPYRIGHT", VARIABLE_OPTION, "kcr"},
    {"STRIP_COLOR_PROFILE", VARIABLE_OPTION, "scp"},
    {"PRESERVE_HDR", VARIABLE_OPTION, "ph"},
    {"ENFORCE_THUMBNAIL", VARIABLE_OPTION, "eth"},
    {"RETURN_ATTACHMENT", VARIABLE_OPTION, "att"},
    {"SKIP_PROCESSING_FORMATS", VARIABLE_OPTION, "skp"},
    {"MAX_SRC_RESOLUTION", VARIABLE_OPTION, "msr"},
    {"MAX_SRC_FILE_SIZE", VARIABLE_OPTION, "msfs"},
    {"MAX_ANIMATION_FRAMES", VARIABLE_OPTION, "maf"},
    {"MAX_ANIMATION_FRAME_RESOLUTION", VARIABLE_OPTION, "mafr"},
    {"MAX_RESULT_DIMENSION", VARIABLE_OPTION, "mrd"},
};

static struct kiln_span trimmed(struct kiln_span text)
{
    for (; text.size > 0 && isspace(text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* NULL unless it is UTF-8. */
static json_t *trimmed_string(struct kiln_span text)
{
    text = trimmed(text);
    return json_stringn(text.size ? (const char *)text.data : "", text.size);
}

/* Without its empty items. `text` may be NULL. */
static json_t *split(const char *text, char separator)
{
    json_t *list = json_array();
    for (struct kiln_span rest = kiln_span_of(text ? text : ""); rest.data;) {
        struct kiln_span item = trimmed(kiln_span_cut(&rest, separator));
        if (item.size > 0)
            json_array_append_new(list, trimmed_string(item));
    }
    return list;
}

static const char *text_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index));
}

/* NULL if it is unset or empty. */
static const char *take(struct imgproxy_import *import, const char *name)
{
    json_object_del(import->unread, name);
    return json_string_value(json_object_get(import->all, name));
}

static bool is_true(const char *text)
{
    return text &&
           (strcmp(text, "1") == 0 || strcasecmp(text, "t") == 0 || strcasecmp(text, "true") == 0);
}

/* What is no number stays text, for the check of the result to name. */
static json_t *number_of(const char *text, double factor)
{
    char *end = NULL;
    double number = strtod(text, &end) * factor;
    if (*end || !(fabs(number) < 1e15))
        return json_string(text);
    return number == floor(number) ? json_integer((json_int_t)number) : json_real(number);
}

static json_t *member_or(json_t *object, const char *key, json_t *(*create)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, create());
    return json_object_get(object, key);
}

static void add_format(struct imgproxy_import *import, const struct imgproxy_variable *variable)
{
    char format[8] = "";
    const char *name = strchr(variable->name, '_') + 1;
    for (size_t i = 0; name[i] && i < sizeof format - 1; i++)
        format[i] = (char)tolower((unsigned char)name[i]);
    json_array_append_new(member_or(import->delivery, variable->key, json_array),
                          json_string(format));
}

/* A list such as "webp=70, avif=50" becomes the option's arguments. */
static void add_default(struct kiln_bytes *defaults, const char *option, const char *text)
{
    kiln_bytes_printf(defaults, "/%s:", option);
    for (const char *at = text; *at; at++)
        if (*at != ' ')
            kiln_bytes_printf(defaults, "%c", *at == ',' || *at == '=' ? ':' : *at);
}

static void import_variable(struct imgproxy_import *import,
                            const struct imgproxy_variable *variable, const char *text)
{
    json_t *value = NULL;
    switch (variable->kind) {
    case VARIABLE_TEXT:
        value = json_string(text);
        break;
    case VARIABLE_LIST:
        value = split(text, ',');
        break;
    case VARIABLE_FLAG:
        value = json_boolean(is_true(text));
        break;
    case VARIABLE_NUMBER:
    case VARIABLE_SECONDS:
        value = number_of(text, variable->kind == VARIABLE_SECONDS ? 1000 : 1);
        break;
    case VARIABLE_FORMAT_FLAG:
        if (is_true(text))
            add_format(import, variable);
        return;
    case VARIABLE_OPTION:
        add_default(&import->defaults, variable->key, text);
        return;
    }
    json_object_set_new(import->delivery, variable->key, value);
}

static enum kiln_status import_signing(struct imgproxy_import *import, struct kiln_error *err)
{
    json_t *keys = split(take(import, "KEY"), ',');
    json_t *salts = split(take(import, "SALT"), ',');
    size_t count = json_array_size(keys);
    bool are_paired = json_array_size(salts) == count;
    for (size_t i = 0; are_paired && i < count; i++)
        json_array_append_new(
            member_or(import->delivery, "signing", json_array),
            json_pack("{ss ss}", "key", text_at(keys, i), "salt", text_at(salts, i)));
    json_decref(keys);
    json_decref(salts);
    if (!are_paired)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         PREFIX "KEY and " PREFIX "SALT must have the same number of items.");
    if (count == 0 && json_object_get(import->all, "SECRET")) {
        (void)fputs("Kiln has nothing like " PREFIX "SECRET, so no URL is served until you add "
                    "\"signing\" or \"allow_unsigned\".\n",
                    stderr);
    } else if (count == 0) {
        json_object_set_new(import->delivery, "allow_unsigned", json_true());
        (void)fputs("There is no " PREFIX "KEY, so anyone can make URLs.\n", stderr);
    }
    return KILN_OK;
}

/* Adds each NAME=VALUE of the list, but for comments. Returns whether all have that form. */
static bool add_pairs(struct imgproxy_import *import, const char *key, const char *text,
                      char separator)
{
    json_t *pairs = split(text, separator);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < json_array_size(pairs); i++) {
        if (text_at(pairs, i)[0] == '#')
            continue;
        struct kiln_span value = kiln_span_of(text_at(pairs, i));
        struct kiln_span name = trimmed(kiln_span_cut(&value, '='));
        is_valid = value.data && json_object_setn_new(member_or(import->delivery, key, json_object),
                                                      (const char *)name.data, name.size,
                                                      trimmed_string(value)) == 0;
    }
    json_decref(pairs);
    return is_valid;
}

static enum kiln_status import_presets(struct imgproxy_import *import, struct kiln_error *err)
{
    const char *separator = take(import, "PRESETS_SEPARATOR");
    const char *path = take(import, "PRESETS_PATH");
    struct kiln_bytes file = {0};
    enum kiln_status status = path ? kiln_secret_load(path, &file, err) : KILN_OK;
    const char *lines = (const char *)file.data;
    if (status == KILN_OK && lines && strncmp(lines, "\xef\xbb\xbf", 3) == 0)
        lines += 3; /* a byte-order mark */
    if (status == KILN_OK &&
        (!add_pairs(import, "presets", take(import, "PRESETS"), *(separator ? separator : ",")) ||
         !add_pairs(import, "presets", lines, '\n')))
        status = kiln_fail(err, KILN_INVALID_REQUEST, "A preset is not of the form NAME=OPTIONS.");
    kiln_secret_free(&file);
    if (status != KILN_OK || import->defaults.size == 0)
        return status;
    json_t *presets = member_or(import->delivery, "presets", json_object);
    const char *own = json_string_value(json_object_get(presets, "default"));
    kiln_bytes_printf(&import->defaults, "%s%s", own ? "/" : "", own ? own : "");
    if (import->defaults.failed)
        return kiln_fail_memory(err);
    json_object_set_new(presets, "default", json_string((const char *)import->defaults.data + 1));
    return KILN_OK;
}

static void import_s3(struct imgproxy_import *import)
{
    const char *region = take(import, "S3_REGION");
    const char *endpoint = take(import, "S3_ENDPOINT");
    const char *path_style = take(import, "S3_ENDPOINT_USE_PATH_STYLE");
    if (!region)
        region = getenv("AWS_REGION");
    json_t *s3 =
        json_pack("{ss ss*}", "region", region ? region : "us-west-1", "endpoint", endpoint);
    if (endpoint && path_style)
        json_object_set_new(s3, "path_style", json_boolean(is_true(path_style)));
    json_object_set_new(import->delivery, "s3", s3);
    (void)fputs("Unless the buckets are public, add \"access_key\" and \"secret_key_file\" to "
                "\"s3\".\n",
                stderr);
}

/* A bare scheme stands for every host. Unless `buckets` is NULL, S3 is narrowed to those. */
static void add_source(json_t *sources, const char *prefix, const json_t *buckets)
{
    const char *rest = strstr(prefix, "://");
    bool is_bare = rest && !rest[strlen("://")];
    bool is_s3 = strncmp(prefix, "s3://", strlen("s3://")) == 0;
    if (!is_s3 || !buckets) {
        const char *all = strcmp(prefix, "local://") == 0 ? "/" : "*/";
        json_array_append_new(sources, json_sprintf("%s%s", prefix, is_bare ? all : ""));
        return;
    }
    struct kiln_span path = kiln_span_of(prefix + strlen("s3://"));
    struct kiln_span bucket = kiln_span_cut(&path, '/');
    for (size_t i = 0; i < json_array_size(buckets); i++)
        if (is_bare || kiln_span_is(bucket, "*") || kiln_span_is(bucket, text_at(buckets, i)))
            json_array_append_new(sources, json_sprintf("s3://%s/%s", text_at(buckets, i),
                                                        path.data ? (const char *)path.data : ""));
}

/* NULL for all. Kiln cannot allow all but a few, so denied ones leave only those that are named. */
static json_t *allowed_buckets(struct imgproxy_import *import)
{
    const char *allowed_text = take(import, "S3_ALLOWED_BUCKETS");
    const char *denied_text = take(import, "S3_DENIED_BUCKETS");
    if (!allowed_text && !denied_text)
        return NULL;
    if (!allowed_text)
        (void)fputs("Kiln has no list of denied buckets. Add each allowed one to \"sources\".\n",
                    stderr);
    json_t *allowed = split(allowed_text, ',');
    json_t *denied = split(denied_text, ',');
    for (size_t i = json_array_size(allowed); i-- > 0;)
        for (size_t k = 0; k < json_array_size(denied); k++)
            if (json_equal(json_array_get(allowed, i), json_array_get(denied, k)))
                json_array_remove(allowed, i);
    json_decref(denied);
    return allowed;
}

static void import_sources(struct imgproxy_import *import)
{
    json_t *sources = member_or(import->delivery, "sources", json_array);
    json_t *allowed = split(take(import, "ALLOWED_SOURCES"), ',');
    json_t *buckets = allowed_buckets(import);
    const char *base_url = take(import, "BASE_URL");
    bool uses_s3 = is_true(take(import, "USE_S3"));
    if (uses_s3)
        import_s3(import);
    for (size_t i = 0; i < json_array_size(allowed); i++)
        add_source(sources, text_at(allowed, i), buckets);
    if (json_array_size(allowed) == 0 && base_url) {
        add_source(sources, base_url, buckets);
    } else if (json_array_size(allowed) == 0) {
        add_source(sources, "https://", buckets);
        add_source(sources, "http://", buckets);
        if (uses_s3)
            add_source(sources, "s3://", buckets);
        if (take(import, "LOCAL_FILESYSTEM_ROOT"))
            add_source(sources, "local://", buckets);
        (void)fputs("There is no " PREFIX "ALLOWED_SOURCES, so \"sources\" allows every public "
                    "host. Narrow it, and name any host that has a private address.\n",
                    stderr);
    }
    json_decref(allowed);
    json_decref(buckets);
}

static enum kiln_status read_environment(struct imgproxy_import *import, struct kiln_error *err)
{
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        struct kiln_span value = kiln_span_of(*entry + strlen(PREFIX));
        struct kiln_span name = kiln_span_cut(&value, '=');
        if (trimmed(value).size > 0 && json_object_setn_new(import->all, (const char *)name.data,
                                                            name.size, trimmed_string(value)) != 0)
            return kiln_fail(err, KILN_INVALID_REQUEST, PREFIX "%.*s is not in UTF-8.",
                             KILN_QUOTED(name));
    }
    if (json_object_size(import->all) == 0)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "No " PREFIX "* variable is set. Run this with imgproxy's environment.");
    import->unread = json_copy(import->all);
    return import->unread ? KILN_OK : kiln_fail_memory(err);
}

static enum kiln_status import_all(struct imgproxy_import *import, struct kiln_error *err)
{
    if (read_environment(import, err) != KILN_OK || import_signing(import, err) != KILN_OK)
        return err->status;
    import_sources(import);
    for (size_t i = 0; i < KILN_COUNT(variables); i++) {
        const char *text = take(import, variables[i].name);
        if (text)
            import_variable(import, &variables[i], text);
    }
    if (!add_pairs(import, "url_replacements", take(import, "URL_REPLACEMENTS"), ';'))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         PREFIX "URL_REPLACEMENTS is not of the form PATTERN=TEXT;PATTERN=TEXT.");
    return import_presets(import, err);
}

/* The files that the tenant names may be on another machine, so a fault here is only a note. */
static void print_notes(const struct imgproxy_import *import)
{
    for (void *at = json_object_iter(import->unread); at;
         at = json_object_iter_next(import->unread, at))
        (void)fprintf(stderr, "Not carried over: " PREFIX "%s\n", json_object_iter_key(at));
    struct kiln_delivery *delivery = NULL;
    struct kiln_error fault;
    if (kiln_delivery_read(import->delivery, &delivery, &fault) != KILN_OK)
        (void)fprintf(stderr, "On this machine, kiln serve would refuse it: %s\n", fault.detail);
    kiln_delivery_release(&delivery);
}

enum kiln_status kiln_command_import_imgproxy(char *const *arguments, struct kiln_error *err)
{
    const char *id = arguments[0] ? arguments[0] : "images";
    if (id[0] == '-' || !kiln_tenant_id_is_valid(id))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "'%.64s' cannot be a tenant's id. Use a word such as shop.", id);
    struct imgproxy_import import = {.all = json_object(), .delivery = json_object()};
    json_t *tenant = json_pack("{ss s[] so}", "id", id, "keys", "delivery", import.delivery);
    enum kiln_status status =
        tenant && import.all ? import_all(&import, err) : kiln_fail_memory(err);
    if (status == KILN_OK) {
        json_dumpf(tenant, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        (void)puts("");
        (void)fflush(stdout);
        print_notes(&import);
    }
    json_decref(tenant);
    json_decref(import.all);
    json_decref(import.unread);
    kiln_bytes_free(&import.defaults);
    return status;
}
