/* API keys. The server keeps only their SHA-256 digests. Call sodium_init() first.
 *
 * Errors start with `subject`, and never quote the key. */
#ifndef KILN_SERVER_CONFIG_KEY_H
#define KILN_SERVER_CONFIG_KEY_H

#include "core/base/error.h"

#define KILN_MIN_KEY_LENGTH 16

struct kiln_digest {
    uint8_t bytes[32];
};

struct kiln_digest kiln_key_digest(const char *key, size_t length);

/* In constant time. */
bool kiln_digest_equal(const struct kiln_digest *a, const struct kiln_digest *b);

/* Reads an entry of the config file: "sha256:" and hex, or a plain key. A plain key must not be
 * short, nor look like a hash or a placeholder, as others may know or guess such text. */
KILN_MUST_CHECK enum kiln_status kiln_key_read(const char *text, const char *subject,
                                               struct kiln_digest *digest, struct kiln_error *err);

/* Reads a key that its owner says is one, so it may be short or all hex. *length is the key's,
 * without the white space around it. */
KILN_MUST_CHECK enum kiln_status kiln_key_import(const char *text, const char *subject,
                                                 struct kiln_digest *digest, size_t *length,
                                                 struct kiln_error *err);

struct kiln_key_text {
    char text[80];
};

struct kiln_key_text kiln_key_generate(void);

/* As the config file takes it. */
struct kiln_key_text kiln_digest_format(const struct kiln_digest *digest);

/* Names a key in logs and routes: the first 12 hex digits of its hash. */
struct kiln_key_id {
    char text[13];
};

struct kiln_key_id kiln_key_id_of(const struct kiln_digest *digest);

/* Whether the text has the form of kiln_key_generate's keys. */
bool kiln_key_looks_generated(const char *key);

#endif
