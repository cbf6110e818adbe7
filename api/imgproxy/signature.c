#include "api/imgproxy/signature.h"

#include "api/text.h"

#include <sodium.h>
#include <strings.h>

#define PLAIN "/plain/"
#define SCHEME_LETTERS KILN_ALPHANUMERICS "+-."

static void repair_options(struct kiln_bytes *out, const char *at, const char *end)
{
    for (const char *escape; (escape = memchr(at, '%', (size_t)(end - at)));) {
        bool is_colon = end - escape >= 3 && strncasecmp(escape, "%3A", 3) == 0;
        kiln_bytes_append(out, at, (size_t)(escape - at));
        kiln_bytes_append(out, is_colon ? ":" : "%", 1);
        at = escape + (is_colon ? 3 : 1);
    }
    kiln_bytes_append(out, at, (size_t)(end - at));
}

void kiln_imgproxy_repair(struct kiln_bytes *out, const char *target)
{
    const char *end = target + strcspn(target, "?");
    const char *plain = memmem(target, (size_t)(end - target), PLAIN, strlen(PLAIN));
    const char *source = plain ? plain + strlen(PLAIN) : end;
    repair_options(out, target, source);

    const char *colon = source + strspn(source, SCHEME_LETTERS);
    if (colon > source && end - colon > 2 && strncmp(colon, ":/", 2) == 0 && colon[2] != '/') {
        bool is_local = strncmp(source, "local:", strlen("local:")) == 0;
        kiln_bytes_printf(out, "%.*s:%s", (int)(colon - source), source, is_local ? "//" : "/");
        source = colon + 1;
    }
    kiln_bytes_printf(out, "%.*s", (int)(end - source), source);
}

struct kiln_signature kiln_imgproxy_sign(const struct kiln_signing_pair *pair, size_t bytes,
                                         struct kiln_span path)
{
    crypto_auth_hmacsha256_state state;
    uint8_t digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, pair->key.data, pair->key.size);
    crypto_auth_hmacsha256_update(&state, pair->salt.data, pair->salt.size);
    crypto_auth_hmacsha256_update(&state, path.data, path.size);
    crypto_auth_hmacsha256_final(&state, digest);
    struct kiln_signature signature;
    sodium_bin2base64(signature.text, sizeof signature.text, digest, KILN_MIN(bytes, sizeof digest),
                      sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return signature;
}

bool kiln_signature_matches(struct kiln_span given, const char *expected)
{
    return given.size == strlen(expected) && sodium_memcmp(given.data, expected, given.size) == 0;
}
