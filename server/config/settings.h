/* One table describes every setting, as a flag, a KILN_* variable and a key of the config file. */
#ifndef KILN_SERVER_CONFIG_SETTINGS_H
#define KILN_SERVER_CONFIG_SETTINGS_H

#include "api/json.h"

#include <stdio.h>

#define KILN_SETTING_TEXT_BYTES 4096

/* Plain data. The table in settings.c says what each means. */
struct kiln_settings {
    char listen[KILN_SETTING_TEXT_BYTES];
    char devices[KILN_SETTING_TEXT_BYTES];
    char config[KILN_SETTING_TEXT_BYTES];
    char images[KILN_SETTING_TEXT_BYTES];
    char tenant_files[KILN_SETTING_TEXT_BYTES];
    char tls_cert[KILN_SETTING_TEXT_BYTES];
    char tls_key[KILN_SETTING_TEXT_BYTES];
    char cors_origins[KILN_SETTING_TEXT_BYTES];
    char data_dir[KILN_SETTING_TEXT_BYTES];
    char store[KILN_SETTING_TEXT_BYTES];
    char replica[KILN_SETTING_TEXT_BYTES];
    bool open;
    bool log_requests;
    bool spare_slots;
    bool unconfined_hosts;

    uint64_t workers;
    uint64_t streams;
    uint64_t http_threads;

    uint64_t max_body_bytes;
    uint64_t max_pixels;
    uint64_t max_side;
    uint64_t max_steps;
    uint64_t max_points;
    uint64_t max_work_seconds;
    uint64_t max_queued;
    uint64_t max_queued_bytes;
    uint64_t max_decoded_bytes;
    uint64_t max_connections;
    uint64_t max_stored_bytes;
    uint64_t max_job_interruptions;

    uint64_t timeout_ms;
    uint64_t max_timeout_ms;
    uint64_t idle_timeout_ms;
    uint64_t transfer_timeout_ms;
    uint64_t min_bytes_per_second;
    uint64_t hang_timeout_ms;
    uint64_t drain_delay_ms;
    uint64_t grace_ms;
    uint64_t recycle_after_jobs;
    uint64_t recycle_after_seconds;
    uint64_t job_ttl_seconds;
};

/* What the command line and the environment say. Both lists end with NULL. */
struct kiln_invocation {
    char *const *flags;
    char *const *environment;
};

/* Flag beats variable beats `file`, which may be NULL. The file's keys that are in `other_keys`,
 * which ends with NULL, are left for the caller. */
KILN_MUST_CHECK enum kiln_status kiln_settings_read(const struct kiln_invocation *invocation,
                                                    json_t *file, const char *const *other_keys,
                                                    struct kiln_settings *settings,
                                                    struct kiln_error *err);

/* A whole number in a range. With `is_bytes`, it may end in KiB, MiB, GiB, KB, MB or GB. */
KILN_MUST_CHECK enum kiln_status kiln_count_read(const char *text, bool is_bytes, uint64_t min,
                                                 uint64_t max, const char *subject, uint64_t *out,
                                                 struct kiln_error *err);

void kiln_settings_print_help(FILE *out);

#endif
