#include "server/config/settings.h"

#include "api/json.h"
#include "api/options.h"
#include "core/base/memory_budget.h"
#include "core/base/suggest.h"
#include "workers/pool.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum type {
    TEXT,
    PATH, /* of a file that may hold secrets */
    LIST, /* text with commas, or in the file a list of strings */
    FLAG,
    COUNT,
    BYTES,
};

struct setting {
    const char *name;
    size_t offset;
    enum type type;
    const char *value_name;
    const char *default_value; /* as a user would write it; NULL leaves the field zero */
    const char *help;
    uint64_t min, max;
};

#define FIELD(name) #name, offsetof(struct kiln_settings, name)
#define TIB (UINT64_C(1) << 40)
#define DAY_MS 86400000

static const struct setting table[] = {
    {FIELD(listen), TEXT, "HOST:PORT", "127.0.0.1:8080", "Address to serve on; port 0 picks one"},
    {FIELD(devices), LIST, "LIST", "auto", "Devices to attach, such as cuda:0,cpu:0"},
    {FIELD(workers), COUNT, "N", NULL, "Workers per device (by the kind of device)", 1,
     KILN_MAX_DEVICE_WORKERS},
    {FIELD(streams), COUNT, "N", NULL, "Jobs in flight per worker (by the kind of device)", 1,
     KILN_MAX_WORKER_STREAMS},
    {FIELD(spare_slots), FLAG, "", "true", "Keep room for tenants that have no job running"},
    {FIELD(http_threads), COUNT, "N", NULL, "Threads that serve HTTP (half the cores, up to 8)", 1,
     256},
    {FIELD(config), PATH, "FILE", NULL, "JSON file of tenants, keys and any of these settings"},
    {FIELD(images), PATH, "DIR", NULL, "Serve this folder by URL; only without keys"},
    {FIELD(tenant_files), PATH, "DIR", NULL,
     "The only folder that tenants made over HTTP may name"},
    {FIELD(open), FLAG, "", "false", "Allow serving without keys beyond loopback"},
    {FIELD(tls_cert), PATH, "FILE", NULL, "PEM certificate chain; turns on HTTPS"},
    {FIELD(tls_key), PATH, "FILE", NULL, "PEM private key of the certificate"},
    {FIELD(cors_origins), LIST, "LIST", NULL, "Web origins that may call the API, or *"},
    {FIELD(unconfined_hosts), FLAG, "", "false", "For a driver that fails in the sandbox"},
    {FIELD(log_requests), FLAG, "", "true", "Log one JSON line per request"},

    {FIELD(store), TEXT, "URL", "sqlite", "Where jobs are stored: sqlite, or redis://HOST:PORT/DB"},
    {FIELD(data_dir), TEXT, "DIR", NULL, "Folder of the SQLite store (~/.local/state/kiln)"},
    {FIELD(replica), TEXT, "NAME", NULL, "This server's name in replies (its host and port)"},
    {FIELD(max_stored_bytes), BYTES, "SIZE", "1GiB", "Stored jobs and results, of each tenant", 1,
     64 * TIB},
    {FIELD(job_ttl_seconds), COUNT, "N", "86400", "Life of a stored job once it has ended", 1,
     UINT32_MAX},
    {FIELD(max_job_interruptions), COUNT, "N", "5", "Lost servers after which a stored job fails",
     1, 1000000},

    {FIELD(max_body_bytes), BYTES, "SIZE", "128MiB", "Largest request body", 1, TIB},
    {FIELD(max_pixels), COUNT, "N", "256000000", "Largest image, at every step", 1, TIB},
    {FIELD(max_side), COUNT, "N", "65535", "Longest side, at every step", 1, KILN_MAX_SIDE},
    {FIELD(max_steps), COUNT, "N", "32", "Most steps in a pipeline", 1, KILN_MAX_STEPS},
    {FIELD(max_points), COUNT, "N", "100000", "Most points in a job", 1, 10000000},
    {FIELD(max_work_seconds), COUNT, "N", "40", "Most work in a job, as estimated for one core", 1,
     1000000},
    {FIELD(max_queued), COUNT, "N", "1024", "Most jobs that wait, of all tenants", 1, 1000000},
    {FIELD(max_queued_bytes), BYTES, "SIZE", NULL,
     "Bodies and replies held (2GiB, or a quarter of memory)", KILN_MIB, TIB},
    {FIELD(max_decoded_bytes), BYTES, "SIZE", NULL, "Pixels of running jobs (half of memory)",
     KILN_MIB, 64 * TIB},
    {FIELD(max_connections), COUNT, "N", NULL, "Most open connections (4096, or as memory allows)",
     1, 1000000},

    {FIELD(timeout_ms), COUNT, "MS", "30000", "Deadline of a job that sets none", 1,
     KILN_MAX_TIMEOUT_MS},
    {FIELD(max_timeout_ms), COUNT, "MS", NULL,
     "Longest deadline of a job (120000, or --timeout-ms)", 1, KILN_MAX_TIMEOUT_MS},
    {FIELD(idle_timeout_ms), COUNT, "MS", "75000", "Life of an idle connection", 1, DAY_MS},
    {FIELD(transfer_timeout_ms), COUNT, "MS", "30000", "How far an upload or download may lag", 1,
     DAY_MS},
    {FIELD(min_bytes_per_second), BYTES, "SIZE", "4KiB",
     "The slowest upload or download that is allowed", 1, TIB},
    {FIELD(hang_timeout_ms), COUNT, "MS", "60000", "Age at which an overdue job ends its host", 1,
     DAY_MS},
    {FIELD(drain_delay_ms), COUNT, "MS", "0", "Time to keep taking jobs after SIGTERM", 0, DAY_MS},
    {FIELD(grace_ms), COUNT, "MS", "25000", "Time for accepted work to finish after that", 0,
     DAY_MS},
    {FIELD(recycle_after_jobs), COUNT, "N", "0", "Rebuild a context after so many jobs; 0 is never",
     0, TIB},
    {FIELD(recycle_after_seconds), COUNT, "N", "0", "Rebuild a context at this age; 0 is never", 0,
     UINT32_MAX},
};

struct spelling {
    char text[64];
};

static struct spelling as_flag(const char *name)
{
    struct spelling flag;
    (void)snprintf(flag.text, sizeof flag.text, "--%s", name);
    for (char *at = flag.text; (at = strchr(at, '_'));)
        *at = '-';
    return flag;
}

static struct spelling as_variable(const char *name)
{
    struct spelling variable;
    (void)snprintf(variable.text, sizeof variable.text, "KILN_%s", name);
    for (char *at = variable.text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return variable;
}

static double unit_bytes(const char *unit)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10},
                 {"KB", 1e3},   {"M", 0x1p20},   {"MiB", 0x1p20}, {"MB", 1e6},
                 {"G", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9}};
    for (size_t i = 0; i < KILN_COUNT(units); i++)
        if (strcasecmp(unit, units[i].name) == 0)
            return units[i].bytes;
    return NAN;
}

enum kiln_status kiln_count_read(const char *text, bool is_bytes, uint64_t min, uint64_t max,
                                 const char *subject, uint64_t *out, struct kiln_error *err)
{
    char *end = NULL;
    double value = strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    if (*unit)
        value = is_bytes ? floor(value * unit_bytes(unit)) : NAN;
    if (end == text || !(value >= (double)min && value <= (double)max) || value != floor(value))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s must be a whole number from %" PRIu64 " to %" PRIu64
                         "%s, not '%.60s'.",
                         subject, min, max, is_bytes ? ", or a size such as 64MiB" : "", text);
    *out = (uint64_t)value;
    return KILN_OK;
}

/* `subject` is the setting as the user spelled it. */
static enum kiln_status set(const struct setting *setting, const char *text, const char *subject,
                            struct kiln_settings *settings, struct kiln_error *err)
{
    void *field = (char *)settings + setting->offset;
    char value[KILN_SETTING_TEXT_BYTES] = "";
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= sizeof value)
        return kiln_fail(err, KILN_INVALID_REQUEST, "%s is longer than %zu bytes.", subject,
                         sizeof value - 1);
    (void)snprintf(value, sizeof value, "%.*s", (int)length, text);

    if (setting->type == FLAG)
        return kiln_param_set(&(struct kiln_param){.name = subject, .type = KILN_PARAM_BOOL}, field,
                              length > 0 ? value : "false", err);
    if (setting->type == COUNT || setting->type == BYTES)
        return kiln_count_read(value, setting->type == BYTES, setting->min, setting->max, subject,
                               field, err);
    /* Errors quote paths, so this must not get as far as being opened. */
    if (setting->type == PATH && (value[0] == '{' || strstr(value, "-----BEGIN")))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s takes the name of a file, not its contents.", subject);
    memcpy(field, value, sizeof value);
    return KILN_OK;
}

static const struct setting *find(const char *name)
{
    for (size_t i = 0; i < KILN_COUNT(table); i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    return NULL;
}

static enum kiln_status read_member(const struct setting *setting, const json_t *value,
                                    struct kiln_settings *settings, struct kiln_error *err)
{
    struct spelling subject;
    (void)snprintf(subject.text, sizeof subject.text, "\"%s\"", setting->name);
    bool is_text = setting->type == TEXT || setting->type == PATH || setting->type == LIST;
    bool is_list = setting->type == LIST && json_is_array(value);
    size_t count = is_list ? json_array_size(value) : 1;
    struct kiln_bytes text = {0};
    enum kiln_status status = KILN_OK;
    kiln_bytes_printf(&text, "%s", "");
    for (size_t i = 0; i < count && status == KILN_OK; i++) {
        const json_t *item = is_list ? json_array_get(value, i) : value;
        kiln_bytes_append(&text, ",", i > 0);
        kiln_json_append_plain(&text, item);
        if (is_text && !json_is_string(item))
            status = kiln_fail(err, KILN_INVALID_REQUEST, "%s must be a string%s.", subject.text,
                               setting->type == LIST ? " or a list of strings" : "");
    }
    if (status == KILN_OK)
        status = text.failed ? kiln_fail_memory(err)
                             : set(setting, (const char *)text.data, subject.text, settings, err);
    kiln_bytes_free(&text);
    return status;
}

static enum kiln_status read_file(json_t *file, const char *const *other_keys,
                                  struct kiln_settings *settings, struct kiln_error *err)
{
    const char *known[KILN_COUNT(table) + 8] = {0};
    size_t count = 0;
    for (; other_keys[count] && count < 7; count++)
        known[count] = other_keys[count];
    for (size_t i = 0; i < KILN_COUNT(table); i++)
        if (strcmp(table[i].name, "config") != 0)
            known[count++] = table[i].name;
    enum kiln_status status = kiln_json_check_keys(file, known, err);
    for (size_t i = 0; i < KILN_COUNT(table) && status == KILN_OK; i++) {
        const json_t *value = kiln_json_member(file, table[i].name);
        if (value)
            status = read_member(&table[i], value, settings, err);
    }
    return status;
}

/* The value of a variable that is set and not empty, or NULL. */
static const char *find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = environment; *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=' && (*entry)[length + 1])
            return *entry + length + 1;
    return NULL;
}

/* Ignoring KILN_ADMIN_KEYS would leave a server open whose operator thinks that it has keys. */
static enum kiln_status refuse_variables(char *const *environment, const char *const *file_keys,
                                         struct kiln_error *err)
{
    for (; *file_keys; file_keys++)
        if (find_variable(environment, as_variable(*file_keys).text))
            return kiln_fail(err, KILN_INVALID_REQUEST,
                             "There is no variable %s. Put \"%s\" in the config file, and name "
                             "that in KILN_CONFIG.",
                             as_variable(*file_keys).text, *file_keys);
    return KILN_OK;
}

/* Other KILN_* variables are ignored: Kubernetes sets KILN_PORT for a service named kiln. */
static enum kiln_status read_environment(char *const *environment, struct kiln_settings *settings,
                                         struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (size_t i = 0; i < KILN_COUNT(table) && status == KILN_OK; i++) {
        struct spelling variable = as_variable(table[i].name);
        const char *value = find_variable(environment, variable.text);
        if (value)
            status = set(&table[i], value, variable.text, settings, err);
    }
    return status;
}

static enum kiln_status fail_unknown_flag(const char *flag, const char *name,
                                          struct kiln_error *err)
{
    if (flag[0] != '-') /* it is not quoted, as it may be a key or a URL with a password */
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "An argument is neither a flag nor a flag's value. Flags start with --, "
                         "as in --config FILE. See kiln --help.");
    struct kiln_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < KILN_COUNT(table); i++)
        kiln_suggestion_offer(&suggestion, table[i].name);
    int length = (int)KILN_MIN(strcspn(flag, "= "), 60);
    if (suggestion.nearest)
        return kiln_fail(err, KILN_INVALID_REQUEST, "There is no flag %.*s. Did you mean %s?",
                         length, flag, as_flag(suggestion.nearest).text);
    return kiln_fail(err, KILN_INVALID_REQUEST, "There is no flag %.*s. See kiln --help.", length,
                     flag);
}

static enum kiln_status read_flags(char *const *flags, struct kiln_settings *settings,
                                   struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (; *flags && status == KILN_OK; flags++) {
        const char *flag = *flags;
        size_t dashes = strspn(flag, "-");
        struct spelling name;
        (void)snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(flag + dashes, "="),
                       flag + dashes);
        for (char *at = name.text; (at = strchr(at, '-'));)
            *at = '_';
        const struct setting *setting = dashes == 2 ? find(name.text) : NULL;
        if (!setting)
            return fail_unknown_flag(flag, name.text, err);

        const char *value = strchr(flag, '=');
        if (value)
            value++;
        else if (setting->type == FLAG)
            value = "true";
        else if (flags[1] && strncmp(flags[1], "--", 2) != 0)
            value = *++flags;
        else
            return kiln_fail(err, KILN_INVALID_REQUEST, "%s needs a value: %s %s", flag, flag,
                             setting->value_name);
        status = set(setting, value, as_flag(setting->name).text, settings, err);
    }
    return status;
}

enum kiln_status kiln_settings_read(const struct kiln_invocation *invocation, json_t *file,
                                    const char *const *other_keys, struct kiln_settings *settings,
                                    struct kiln_error *err)
{
    memset(settings, 0, sizeof *settings);
    enum kiln_status status = refuse_variables(invocation->environment, other_keys, err);
    for (size_t i = 0; i < KILN_COUNT(table) && status == KILN_OK; i++)
        if (table[i].default_value)
            status = set(&table[i], table[i].default_value, table[i].name, settings, err);
    settings->max_connections = kiln_memory_budget_read().connections;
    if (status == KILN_OK && file)
        status = read_file(file, other_keys, settings, err);
    if (status == KILN_OK)
        status = read_environment(invocation->environment, settings, err);
    return status == KILN_OK ? read_flags(invocation->flags, settings, err) : status;
}

void kiln_settings_print_help(FILE *out)
{
    for (size_t i = 0; i < KILN_COUNT(table); i++) {
        const struct setting *setting = &table[i];
        struct spelling flag = as_flag(setting->name);
        (void)fprintf(out, "  %s %-*s %s", flag.text, (int)(31 - strlen(flag.text)),
                      setting->value_name, setting->help);
        if (setting->default_value)
            (void)fprintf(out, " (%s)", setting->default_value);
        (void)fputc('\n', out);
    }
}
