#include "api/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void kiln_percent_encode(struct kiln_bytes *out, struct kiln_span plain)
{
    kiln_percent_encode_keeping(out, plain, "-._~,:");
}

void kiln_percent_encode_keeping(struct kiln_bytes *out, struct kiln_span plain, const char *kept)
{
    kiln_bytes_printf(out, "%s", "");
    for (size_t i = 0; i < plain.size; i++) {
        int byte = plain.data[i];
        if (byte > 0 && byte < 128 && (isalnum(byte) || strchr(kept, byte)))
            kiln_bytes_printf(out, "%c", byte);
        else
            kiln_bytes_printf(out, "%%%02X", (unsigned)byte);
    }
}

size_t kiln_percent_decode(char *text)
{
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            text[length++] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            text[length++] = *at;
        }
    }
    text[length] = '\0';
    return length;
}
