#include "api/text.h"

#include "api/percent.h"

#include <sodium.h>

#define BASE64URL sodium_base64_VARIANT_URLSAFE_NO_PADDING

struct kiln_span kiln_span_cut(struct kiln_span *rest, char separator)
{
    struct kiln_span piece = *rest;
    const uint8_t *end = piece.size ? memchr(piece.data, separator, piece.size) : NULL;
    *rest = (struct kiln_span){0};
    if (end) {
        *rest = (struct kiln_span){end + 1, (size_t)(piece.data + piece.size - end - 1)};
        piece.size = (size_t)(end - piece.data);
    }
    return piece;
}

void kiln_base64url_encode(struct kiln_bytes *out, struct kiln_span plain)
{
    size_t room = sodium_base64_encoded_len(plain.size, BASE64URL);
    char *text = (char *)kiln_bytes_reserve(out, room);
    if (text)
        out->size += strlen(sodium_bin2base64(text, room, plain.data, plain.size, BASE64URL));
}

bool kiln_base64url_decode(struct kiln_bytes *out, struct kiln_span text)
{
    while (text.size > 0 && (text.data[text.size - 1] == '=' || text.data[text.size - 1] == '/'))
        text.size--;
    uint8_t *plain = kiln_bytes_reserve(out, text.size + 1);
    size_t size = 0;
    if (!plain || sodium_base642bin(plain, text.size, (const char *)text.data, text.size, "/",
                                    &size, NULL, BASE64URL) != 0)
        return false;
    plain[size] = '\0';
    out->size += size;
    return true;
}

void kiln_span_unescape(struct kiln_bytes *out, struct kiln_span text)
{
    size_t start = out->size;
    kiln_bytes_printf(out, "%.*s", (int)text.size, text.size ? (const char *)text.data : "");
    if (!out->failed)
        out->size = start + kiln_percent_decode((char *)out->data + start);
}
