/* API keys. The server keeps only their SHA-256 digests. Call sodium_init() first. */
#ifndef KILN_SERVER_CONFIG_KEY_H
#define KILN_SERVER_CONFIG_KEY_H

#include "core/base/error.h"

struct kiln_digest {
    uint8_t bytes[32];
};

struct kiln_digest kiln_key_digest(const char *key, size_t length);

/* In constant time. */
bool kiln_digest_equal(const struct kiln_digest *a, const struct kiln_digest *b);

/* Reads a key as the config file has it: plain, or "sha256:" and hex. The error starts with
 * `subject`, and never quotes the key. */
KILN_MUST_CHECK enum kiln_status kiln_key_read(const char *text, const char *subject,
                                               struct kiln_digest *digest, struct kiln_error *err);

struct kiln_new_key {
    char key[64];
    char hash[80];
};

struct kiln_new_key kiln_key_generate(void);

#endif
