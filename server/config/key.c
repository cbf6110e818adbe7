#include "server/config/key.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>

#define HASH_PREFIX "sha256:"
#define KEY_PREFIX "kiln_" /* lets secret scanners, and people, recognise a key */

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

enum kiln_status kiln_key_read(const char *text, const char *subject, struct kiln_digest *digest,
                               struct kiln_error *err)
{
    /* HTTP drops the white space around a header's value, so it cannot be part of a key. */
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length == 0)
        return kiln_fail(err, KILN_INVALID_REQUEST, "%s is empty. Make a key with kiln keygen.",
                         subject);

    size_t prefix = strlen(HASH_PREFIX);
    if (strncasecmp(text, HASH_PREFIX, prefix) == 0) {
        if (length - prefix != 2 * sizeof digest->bytes ||
            sodium_hex2bin(digest->bytes, sizeof digest->bytes, text + prefix, length - prefix,
                           NULL, NULL, NULL) != 0)
            return kiln_fail(err, KILN_INVALID_REQUEST,
                             "%s needs 64 hex digits after \"" HASH_PREFIX
                             "\", as kiln keygen prints.",
                             subject);
        return KILN_OK;
    }
    for (size_t i = 0; i < length; i++)
        if (!isprint((unsigned char)text[i]))
            return kiln_fail(err, KILN_INVALID_REQUEST,
                             "%s has a character that is not printable ASCII, at position %zu.",
                             subject, i + 1);
    *digest = kiln_key_digest(text, length);
    return KILN_OK;
}

struct kiln_new_key kiln_key_generate(void)
{
    struct kiln_new_key made = {.key = KEY_PREFIX, .hash = HASH_PREFIX};
    uint8_t secret[24];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(made.key + strlen(KEY_PREFIX), sizeof made.key - strlen(KEY_PREFIX), secret,
                   sizeof secret);
    struct kiln_digest digest = kiln_key_digest(made.key, strlen(made.key));
    sodium_bin2hex(made.hash + strlen(HASH_PREFIX), sizeof made.hash - strlen(HASH_PREFIX),
                   digest.bytes, sizeof digest.bytes);
    return made;
}
