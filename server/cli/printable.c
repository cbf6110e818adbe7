#include "server/cli/printable.h"

#include <string.h>
#include <unictype.h>
#include <unistr.h>

void kiln_printable_append(struct kiln_bytes *out, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        ucs4_t letter = 0;
        int bytes = u8_mbtoucr(&letter, (const uint8_t *)text, left);
        bool is_safe = bytes > 0 && !uc_is_cntrl(letter) && !uc_is_property_bidi_control(letter);
        size_t length = is_safe ? (size_t)bytes : 1;
        if (is_safe)
            kiln_bytes_append(out, text, length);
        else
            kiln_bytes_printf(out, "\\x%02x", (uint8_t)*text);
        text += length;
        left -= length;
    }
    kiln_bytes_printf(out, "%s", "");
}
