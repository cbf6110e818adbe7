#include "server/config/delivery.h"

#include "api/options.h"
#include "api/text.h"
#include "server/config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define NAME_LETTERS KILN_ALPHANUMERICS "-._"
#define TOKEN_LETTERS NAME_LETTERS "+/=@"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    YEAR_SECONDS = 365 * 24 * 3600,
    MIN_SIGNATURE_BYTES = 4,
};

/* `letters` may be NULL, to allow any. */
static enum kiln_status read_text(const json_t *object, const char *key, const char *letters,
                                  const char **out, struct kiln_error *err)
{
    const json_t *value = kiln_json_member(object, key);
    if (!value)
        return KILN_OK;
    *out = json_string_value(value);
    if (!*out || !**out)
        return kiln_json_fail_member(err, key, "a string that is not empty");
    if (letters && (*out)[strspn(*out, letters)])
        return kiln_json_fail_member(err, key, "one word, without spaces or colons");
    return KILN_OK;
}

static enum kiln_status read_flag(const json_t *object, const char *key, bool *out,
                                  struct kiln_error *err)
{
    const json_t *value = kiln_json_member(object, key);
    if (value && !json_is_boolean(value))
        return kiln_json_fail_member(err, key, "true or false");
    if (value)
        *out = json_is_true(value);
    return KILN_OK;
}

static enum kiln_status read_count(const json_t *object, const char *key, uint64_t min,
                                   uint64_t max, uint64_t *out, struct kiln_error *err)
{
    if (!kiln_json_member(object, key))
        return KILN_OK;
    struct kiln_bytes text = {0};
    kiln_json_append_plain(&text, kiln_json_member(object, key));
    enum kiln_status status =
        text.failed ? kiln_fail_memory(err)
                    : kiln_count_read((const char *)text.data, false, min, max, key, out, err);
    kiln_bytes_free(&text);
    return status;
}

static enum kiln_status read_hex(const json_t *pair, const char *key, struct kiln_bytes *out,
                                 struct kiln_error *err)
{
    const json_t *value = kiln_json_member(pair, key);
    size_t length = json_string_length(value);
    if (!kiln_bytes_reserve(out, length / 2 + 1))
        return kiln_fail_memory(err);
    if (length == 0 || sodium_hex2bin(out->data, length / 2, json_string_value(value), length, NULL,
                                      &out->size, NULL) != 0)
        return kiln_json_fail_member(err, key, "pairs of hex digits, as from openssl rand -hex 32");
    return KILN_OK;
}

static enum kiln_status read_signing(struct kiln_delivery *self, struct kiln_error *err)
{
    static const char *const known[] = {"key", "salt", NULL};
    const json_t *list = kiln_json_member(self->object, "signing");
    if (list && !json_is_array(list))
        return kiln_json_fail_member(err, "signing",
                                     "a list, as in [{\"key\": \"HEX\", \"salt\": \"HEX\"}]");
    if (!(self->signing = calloc(json_array_size(list) + 1, sizeof *self->signing)))
        return kiln_fail_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *object = json_array_get(list, i);
        struct kiln_signing_pair *pair = &self->signing[self->signing_count++];
        if (kiln_json_check_keys(object, known, err) != KILN_OK ||
            read_hex(object, "key", &pair->key, err) != KILN_OK ||
            read_hex(object, "salt", &pair->salt, err) != KILN_OK)
            return kiln_error_prefix(err, "signing[%zu]: ", i);
    }
    self->trusted_signatures = kiln_json_member(self->object, "trusted_signatures");
    if (!kiln_json_is_list_of_texts(self->trusted_signatures))
        return kiln_json_fail_member(err, "trusted_signatures", "a list of strings");
    if (read_flag(self->object, "allow_unsigned", &self->allows_unsigned, err) != KILN_OK)
        return err->status;
    if (self->allows_unsigned && self->signing_count > 0)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "\"allow_unsigned\" makes \"signing\" pointless. Remove one of them.");
    return read_count(self->object, "signature_bytes", MIN_SIGNATURE_BYTES,
                      crypto_auth_hmacsha256_BYTES, &self->signature_bytes, err);
}

/* Hosts that run already cannot be confined further, so such a path is refused. */
static enum kiln_status check_hidden(const char *key, const char *path, struct kiln_error *err)
{
    if (!path || !kiln_sandbox_exposes(path))
        return KILN_OK;
    return kiln_json_fail_member(
        err, key,
        "outside the system's folders of libraries and programs, which device hosts can read");
}

/* An editor or `echo` may have put a mark before the key, and a line break after it. */
static enum kiln_status read_secret_key(struct kiln_s3_config *s3, struct kiln_error *err)
{
    struct kiln_bytes file = {0};
    enum kiln_status status = kiln_secret_load(s3->secret_key_file, &file, err);
    if (status == KILN_OK) {
        const char *key = (const char *)file.data;
        if (strncmp(key, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            key += strlen(BYTE_ORDER_MARK);
        key += strspn(key, " \t\r\n");
        size_t length = strcspn(key, " \t\r\n");
        const char *end = key + length + strspn(key + length, " \t\r\n");
        if (length == 0 || end != (const char *)file.data + file.size)
            status = kiln_json_fail_member(err, "secret_key_file",
                                           "a file of UTF-8 that holds only the key");
        else if (!(s3->secret_key = strndup(key, length)))
            status = kiln_fail_memory(err);
    }
    kiln_secret_free(&file);
    return status;
}

static enum kiln_status read_endpoint(const json_t *object, struct kiln_s3_config *s3,
                                      struct kiln_error *err)
{
    char of_aws[128];
    (void)snprintf(of_aws, sizeof of_aws, "https://s3.%.64s.amazonaws.com", s3->region);
    const char *endpoint = of_aws;
    if (read_text(object, "endpoint", NULL, &endpoint, err) != KILN_OK)
        return err->status;
    if (kiln_source_url_parse(endpoint, &s3->endpoint, err) != KILN_OK ||
        !kiln_source_url_is_http(&s3->endpoint) || s3->endpoint.userinfo[0] ||
        s3->endpoint.query[0])
        return kiln_json_fail_member(err, "endpoint",
                                     "a URL such as https://s3.example:9000, with no password");
    s3->path_style = endpoint != of_aws;
    return read_flag(object, "path_style", &s3->path_style, err);
}

static enum kiln_status read_s3(json_t *object, struct kiln_s3_config *s3, struct kiln_error *err)
{
    static const char *const known[] = {
        "endpoint",      "region",     "path_style",      "access_key",
        "session_token", "secret_key", "secret_key_file", NULL};
    const char *secret_key = NULL;
    s3->region = "us-east-1";
    if (!json_is_object(object))
        return kiln_fail(err, KILN_INVALID_REQUEST, "It must be an object.");
    if (kiln_json_check_keys(object, known, err) != KILN_OK ||
        read_text(object, "region", NAME_LETTERS, &s3->region, err) != KILN_OK ||
        read_text(object, "access_key", TOKEN_LETTERS, &s3->access_key, err) != KILN_OK ||
        read_text(object, "session_token", TOKEN_LETTERS, &s3->session_token, err) != KILN_OK ||
        read_text(object, "secret_key", NULL, &secret_key, err) != KILN_OK ||
        read_text(object, "secret_key_file", NULL, &s3->secret_key_file, err) != KILN_OK ||
        read_endpoint(object, s3, err) != KILN_OK)
        return err->status;
    if (secret_key && s3->secret_key_file)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "Give \"secret_key\" or \"secret_key_file\", and not both.");
    if (!s3->access_key != !(secret_key || s3->secret_key_file) ||
        (s3->session_token && !s3->access_key))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "Give both \"access_key\" and \"secret_key_file\" (or \"secret_key\"), or "
                         "for public buckets no credentials.");
    if (!secret_key)
        return s3->access_key ? read_secret_key(s3, err) : KILN_OK;
    if (strpbrk(secret_key, " \t\r\n"))
        return kiln_json_fail_member(err, "secret_key",
                                     "the key alone, without spaces or line breaks");
    return (s3->secret_key = strdup(secret_key)) ? KILN_OK : kiln_fail_memory(err);
}

static enum kiln_status read_path(const json_t *object, const char *key, int open_flags,
                                  const char **out, struct kiln_error *err)
{
    enum kiln_status status = read_text(object, key, NULL, out, err);
    if (status != KILN_OK || !*out)
        return status;
    int fd = open(*out, open_flags | O_CLOEXEC);
    if (fd < 0)
        return kiln_fail(err, KILN_INVALID_REQUEST, "\"%s\": Cannot open %.200s: %s.", key, *out,
                         strerror(errno));
    close(fd);
    return KILN_OK;
}

static enum kiln_status check_authorities(const char *path, struct kiln_error *err)
{
    gnutls_certificate_credentials_t trusted;
    if (!path)
        return KILN_OK;
    if (gnutls_certificate_allocate_credentials(&trusted) < 0)
        return kiln_fail_memory(err);
    int count = gnutls_certificate_set_x509_trust_file(trusted, path, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(trusted);
    return count > 0 ? KILN_OK
                     : kiln_json_fail_member(err, "ca_file", "a file of certificates in PEM");
}

static enum kiln_status read_rule(struct kiln_delivery *self, const char *text,
                                  struct kiln_error *err)
{
    struct kiln_source_url *rule = &self->sources[self->source_count++];
    if (kiln_source_rule_parse(text, rule, err) != KILN_OK)
        return err->status;
    if (rule->scheme == KILN_SCHEME_LOCAL && !self->local_root)
        return kiln_fail(err, KILN_INVALID_REQUEST, "It needs \"local_root\", the folder.");
    if (rule->scheme == KILN_SCHEME_S3 && !self->s3.region)
        return kiln_fail(err, KILN_INVALID_REQUEST, "It needs \"s3\", with the region and keys.");
    return KILN_OK;
}

static enum kiln_status read_sources(struct kiln_delivery *self, struct kiln_error *err)
{
    const json_t *object = self->object;
    const json_t *list = kiln_json_member(object, "sources");
    if (kiln_json_member(object, "s3") &&
        read_s3(kiln_json_member(object, "s3"), &self->s3, err) != KILN_OK)
        return kiln_error_prefix(err, "\"s3\": ");
    if (read_path(object, "local_root", O_PATH | O_DIRECTORY, &self->local_root, err) != KILN_OK ||
        read_path(object, "ca_file", O_RDONLY, &self->ca_file, err) != KILN_OK ||
        read_count(object, "max_redirects", 0, 30, &self->max_redirects, err) != KILN_OK ||
        read_count(object, "fetch_timeout_ms", 1, KILN_MAX_TIMEOUT_MS, &self->fetch_timeout_ms,
                   err) != KILN_OK)
        return err->status;
    if (check_authorities(self->ca_file, err) != KILN_OK ||
        check_hidden("local_root", self->local_root, err) != KILN_OK ||
        check_hidden("secret_key_file", self->s3.secret_key_file, err) != KILN_OK)
        return err->status;
    if (!kiln_json_is_list_of_texts(list))
        return kiln_json_fail_member(err, "sources",
                                     "a list of prefixes, as in [\"https://assets.example/\"]");
    if (!(self->sources = calloc(json_array_size(list) + 1, sizeof *self->sources)))
        return kiln_fail_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (read_rule(self, json_string_value(json_array_get(list, i)), err) != KILN_OK)
            return kiln_error_prefix(err, "sources[%zu]: ", i);
    return KILN_OK;
}

static enum kiln_status read_hosts(struct kiln_delivery *self, struct kiln_error *err)
{
    self->hosts = kiln_json_member(self->object, "hosts");
    bool is_valid = kiln_json_is_list_of_texts(self->hosts);
    for (size_t i = 0; i < json_array_size(self->hosts) && is_valid; i++) {
        const char *host = json_string_value(json_array_get(self->hosts, i));
        is_valid = *host && !host[strspn(host, NAME_LETTERS)];
    }
    return is_valid ? KILN_OK
                    : kiln_json_fail_member(
                          err, "hosts",
                          "a list of names with no scheme or port, as in [\"img.example\"]");
}

static enum kiln_status read_path_prefix(struct kiln_delivery *self, struct kiln_error *err)
{
    if (read_text(self->object, "path_prefix", NAME_LETTERS "/", &self->path_prefix, err) !=
        KILN_OK)
        return err->status;
    const char *prefix = self->path_prefix;
    if (prefix && (prefix[0] != '/' || prefix[strlen(prefix) - 1] == '/'))
        return kiln_json_fail_member(err, "path_prefix",
                                     "a path without a last slash, as in \"/images\"");
    return KILN_OK;
}

static enum kiln_status read_watermark(struct kiln_delivery *self, struct kiln_error *err)
{
    const char *path = NULL;
    enum kiln_status status = read_text(self->object, "watermark", NULL, &path, err);
    if (status != KILN_OK || !path)
        return status;
    struct kiln_bytes file = {0};
    if (kiln_secret_load(path, &file, err) != KILN_OK)
        status = kiln_error_prefix(err, "\"watermark\": ");
    else if (file.size == 0)
        status = kiln_json_fail_member(err, "watermark", "an image, and its file is empty");
    else
        kiln_bytes_append(&self->watermark, file.data, file.size);
    kiln_secret_free(&file);
    return self->watermark.failed ? kiln_fail_memory(err) : status;
}

static enum kiln_status read_members(struct kiln_delivery *self, struct kiln_error *err)
{
    static const char *const known[] = {"signing",
                                        "signature_bytes",
                                        "allow_unsigned",
                                        "sources",
                                        "local_root",
                                        "s3",
                                        "ca_file",
                                        "fetch_timeout_ms",
                                        "max_redirects",
                                        "hosts",
                                        "path_prefix",
                                        "trusted_signatures",
                                        "watermark",
                                        "cache_control_passthrough",
                                        "ttl_seconds",
                                        KILN_URL_RULE_KEYS,
                                        NULL};
    if (kiln_json_check_keys(self->object, known, err) != KILN_OK ||
        read_signing(self, err) != KILN_OK || read_sources(self, err) != KILN_OK ||
        read_hosts(self, err) != KILN_OK || read_path_prefix(self, err) != KILN_OK ||
        read_flag(self->object, "cache_control_passthrough", &self->passes_cache_control, err) !=
            KILN_OK ||
        read_watermark(self, err) != KILN_OK ||
        kiln_url_rules_read(self->object, kiln_bytes_span(&self->watermark), &self->urls, err) !=
            KILN_OK)
        return err->status;
    return read_count(self->object, "ttl_seconds", 0, INT32_MAX, &self->ttl_seconds, err);
}

enum kiln_status kiln_delivery_read(const json_t *object, struct kiln_delivery **out,
                                    struct kiln_error *err)
{
    *out = NULL;
    if (!json_is_object(object))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "It must be an object, as in {\"sources\": [\"https://a.example/\"]}.");
    struct kiln_delivery *self = *out = malloc(sizeof *self);
    if (!self)
        return kiln_fail_memory(err);
    *self = (struct kiln_delivery){.signature_bytes = crypto_auth_hmacsha256_BYTES,
                                   .fetch_timeout_ms = 10000,
                                   .max_redirects = 10,
                                   .ttl_seconds = YEAR_SECONDS,
                                   .object = json_deep_copy(object),
                                   .refcount = 1};
    enum kiln_status status = self->object ? read_members(self, err) : kiln_fail_memory(err);
    if (status != KILN_OK)
        kiln_delivery_release(out);
    return status;
}

bool kiln_delivery_has_host(const struct kiln_delivery *delivery, const char *host)
{
    size_t length = strcspn(host, ":");
    for (size_t i = 0; delivery && i < json_array_size(delivery->hosts); i++) {
        const json_t *name = json_array_get(delivery->hosts, i);
        if (json_string_length(name) == length &&
            strncasecmp(json_string_value(name), host, length) == 0)
            return true;
    }
    return false;
}

struct kiln_delivery *kiln_delivery_hold(struct kiln_delivery *delivery)
{
    if (delivery)
        atomic_fetch_add(&delivery->refcount, 1);
    return delivery;
}

void kiln_delivery_release(struct kiln_delivery **delivery)
{
    struct kiln_delivery *self = *delivery;
    *delivery = NULL;
    if (!self || atomic_fetch_sub(&self->refcount, 1) != 1)
        return;
    for (size_t i = 0; i < self->signing_count; i++) {
        kiln_secret_free(&self->signing[i].key);
        kiln_secret_free(&self->signing[i].salt);
    }
    for (size_t i = 0; i < self->source_count; i++)
        kiln_source_url_destroy(&self->sources[i]);
    if (self->s3.secret_key)
        explicit_bzero(self->s3.secret_key, strlen(self->s3.secret_key));
    free(self->s3.secret_key);
    kiln_source_url_destroy(&self->s3.endpoint);
    kiln_url_rules_destroy(&self->urls);
    kiln_bytes_free(&self->watermark);
    free(self->signing);
    free(self->sources);
    json_decref(self->object);
    free(self);
}
