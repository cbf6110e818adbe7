#include "server/cli/run/fingerprint.h"

#include <sodium.h>
#include <string.h>

struct kiln_fingerprint kiln_fingerprint_of(const char *text, const void *data, size_t size)
{
    struct kiln_fingerprint out;
    uint8_t hash[sizeof out.text / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, (const uint8_t *)text, strlen(text) + 1);
    crypto_generichash_update(&state, data, size);
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(out.text, sizeof out.text, hash, sizeof hash);
    return out;
}
