#include "server/config/key.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/text.h"

#define HASH_PREFIX "sha256:"
#define KEY_PREFIX "kiln_" /* lets secret scanners, and people, recognise a key */
#define HEX "0123456789abcdefABCDEF"
#define BASE64 KILN_ALPHANUMERICS "+/-_"
#define SPACE " \t\r\n\f\v"

enum {
    SECRET_BYTES = 24,
    MD5_DIGITS = 32,
    SHA1_DIGITS = 40,
    /* Above the 48 of a generated key, and below the 64 of a hash that lost a few in copying. */
    MIN_HASH_DIGITS = 56,
    BASE64_SHA256_LETTERS = 43,
};

/* Patterns for fnmatch, whatever the case. */
static const char *const labels[] = {"hash:*", "key:*", "bearer *", "authorization:*", NULL};
static const char *const named_hashes[] = {
    "*sha256[-:= ]*", "sha-256[-:= ]*", "sha1[-:]*", "sha384[-:]*", "sha512[-:]*", "md5[-:]*",
    "{sha*}*",        "$[156y]$*",      "$2[aby]$*", "$apr1$*",     "$argon2*",    NULL,
};
static const char *const placeholders[] = {
    "*...*",
    "*…*",
    "<*>",
    "*${*}*",
    "$(*)",
    "{{*}}",
    "%*%",
    "$*_key",
    "$*_secret",
    "$*_token",
    "*changeme*",
    "*change[-_ ]me*",
    "*replaceme*",
    "replace[-_ ]*",
    "your[-_ ]*key*",
    "your[-_ ]*secret*",
    "*key*[-_ ]here",
    "*placeholder*",
    "*redacted*",
    "*xxxxxxxx*",
    "*[*][*][*][*]*",
    NULL,
};

struct kiln_digest kiln_key_digest(const char *key, size_t length)
{
    struct kiln_digest digest;
    crypto_hash_sha256(digest.bytes, (const unsigned char *)key, length);
    return digest;
}

bool kiln_digest_equal(const struct kiln_digest *a, const struct kiln_digest *b)
{
    return crypto_verify_32(a->bytes, b->bytes) == 0;
}

static bool matches(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool looks_like_hash(const char *text)
{
    size_t length = strlen(text);
    if (strspn(text, HEX) == length && (length == MD5_DIGITS || length == SHA1_DIGITS))
        return true;
    if (strspn(text, BASE64) == BASE64_SHA256_LETTERS &&
        strcmp(text + BASE64_SHA256_LETTERS, "=") == 0)
        return true;
    for (const char *at = text; *at; at++)
        if (strspn(at, HEX ":") >= MIN_HASH_DIGITS) /* fingerprints have colons */
            return true;
    return matches(text, named_hashes);
}

static bool has_hash_prefix(const char *text)
{
    return strncasecmp(text, HASH_PREFIX, strlen(HASH_PREFIX)) == 0;
}

/* HTTP drops the white space around a header's value, so it cannot be part of a key. Pass the copy
 * to wipe. NULL without memory. */
static char *copy_trimmed(const char *text)
{
    text += strspn(text, SPACE);
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return strndup(text, length);
}

static void wipe(char *copy)
{
    explicit_bzero(copy, strlen(copy));
    free(copy);
}

/* Refuses what is neither a key nor a hash. */
static enum kiln_status check_text(const char *text, const char *subject, struct kiln_error *err)
{
    if (!*text)
        return kiln_fail(err, KILN_INVALID_REQUEST, "%s is empty. Make a key with kiln keygen.",
                         subject);
    if (matches(text, labels))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s starts with a label, such as \"hash:\", \"key:\" or \"Bearer\". Keep "
                         "only what follows the label.",
                         subject);
    if (matches(text, placeholders))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s looks like a placeholder, or a variable that was not filled in. Make "
                         "a key with kiln keygen, and put its hash in the config file.",
                         subject);
    for (size_t i = 0; text[i]; i++)
        if (!isprint((unsigned char)text[i]))
            return kiln_fail(err, KILN_INVALID_REQUEST,
                             "%s has a character that is not printable ASCII, at position %zu. "
                             "Copy it again, as one line.",
                             subject, i + 1);
    return KILN_OK;
}

static enum kiln_status read_hash(const char *hex, const char *subject, struct kiln_digest *digest,
                                  struct kiln_error *err)
{
    if (strlen(hex) != 2 * sizeof digest->bytes ||
        sodium_hex2bin(digest->bytes, sizeof digest->bytes, hex, strlen(hex), NULL, NULL, NULL) !=
            0)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s needs 64 hex digits after \"" HASH_PREFIX "\", as kiln keygen prints.",
                         subject);
    return KILN_OK;
}

static enum kiln_status read_plain(const char *key, const char *subject, struct kiln_digest *digest,
                                   struct kiln_error *err)
{
    if (looks_like_hash(key))
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s looks like a hash, but would work as the key itself. Write a SHA-256 "
                         "hash as \"" HASH_PREFIX "\" and its 64 hex digits. If it is a key, put "
                         "here what kiln keygen --hash makes of it.",
                         subject);
    if (strlen(key) < KILN_MIN_KEY_LENGTH)
        return kiln_fail(err, KILN_INVALID_REQUEST,
                         "%s has fewer than %d characters, so it could be guessed. Make a key with "
                         "kiln keygen, and put its hash here.",
                         subject, KILN_MIN_KEY_LENGTH);
    *digest = kiln_key_digest(key, strlen(key));
    return KILN_OK;
}

enum kiln_status kiln_key_read(const char *text, const char *subject, struct kiln_digest *digest,
                               struct kiln_error *err)
{
    char *entry = copy_trimmed(text);
    if (!entry)
        return kiln_fail_memory(err);
    enum kiln_status status = check_text(entry, subject, err);
    if (status == KILN_OK)
        status = has_hash_prefix(entry)
                     ? read_hash(entry + strlen(HASH_PREFIX), subject, digest, err)
                     : read_plain(entry, subject, digest, err);
    wipe(entry);
    return status;
}

enum kiln_status kiln_key_import(const char *text, const char *subject, struct kiln_digest *digest,
                                 size_t *length, struct kiln_error *err)
{
    char *key = copy_trimmed(text);
    if (!key)
        return kiln_fail_memory(err);
    enum kiln_status status = check_text(key, subject, err);
    if (status == KILN_OK && has_hash_prefix(key))
        status = kiln_fail(err, KILN_INVALID_REQUEST,
                           "%s is a hash already. Put it in the config file as it is.", subject);
    *length = strlen(key);
    *digest = kiln_key_digest(key, *length);
    wipe(key);
    return status;
}

static struct kiln_key_text format_hex(const char *prefix, const uint8_t *bytes, size_t count)
{
    struct kiln_key_text out;
    size_t used = (size_t)snprintf(out.text, sizeof out.text, "%s", prefix);
    sodium_bin2hex(out.text + used, sizeof out.text - used, bytes, count);
    return out;
}

struct kiln_key_text kiln_key_generate(void)
{
    uint8_t secret[SECRET_BYTES];
    randombytes_buf(secret, sizeof secret);
    return format_hex(KEY_PREFIX, secret, sizeof secret);
}

struct kiln_key_text kiln_digest_format(const struct kiln_digest *digest)
{
    return format_hex(HASH_PREFIX, digest->bytes, sizeof digest->bytes);
}

struct kiln_key_id kiln_key_id_of(const struct kiln_digest *digest)
{
    struct kiln_key_id id;
    sodium_bin2hex(id.text, sizeof id.text, digest->bytes, sizeof id.text / 2);
    return id;
}

bool kiln_key_looks_generated(const char *key)
{
    return strncmp(key, KEY_PREFIX, strlen(KEY_PREFIX)) == 0 &&
           strlen(key) == strlen(KEY_PREFIX) + (size_t)2 * SECRET_BYTES;
}
