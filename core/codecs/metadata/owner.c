/* Spares most JPEGs the codec process that reading their metadata takes. */
#include <string.h>

#include "core/codecs/common.h"
#include "core/codecs/jpeg/syntax.h"
#include "core/codecs/metadata/metadata.h"

enum {
    MAX_SEARCHED_SEGMENTS = 64,
    MAX_SEARCHED_BYTES = 256 * 1024,
};

/* An APP1 that is not EXIF is XMP, whose text has too many encodings to search. In EXIF, the tag of
 * the artist or the copyright is followed by a type, whose upper byte is 0. */
static bool may_name_owner(struct kiln_span app1)
{
    static const uint8_t tags[][2] = {{0x01, 0x3b}, {0x82, 0x98}};
    if (!KILN_SPAN_HAS(app1, 0, "Exif"))
        return true;
    for (size_t i = 0; i < KILN_COUNT(tags); i++) {
        if (memmem(app1.data, app1.size, (uint8_t[]){tags[i][0], tags[i][1], 0}, 3))
            return true;
        const uint8_t *end = app1.data + app1.size - 2;
        const uint8_t swapped[] = {tags[i][1], tags[i][0]};
        for (const uint8_t *at = app1.data; (at = memmem(at, (size_t)(end - at), swapped, 2)); at++)
            if (at[3] == 0)
                return true;
    }
    return false;
}

bool kiln_metadata_may_name_owner(struct kiln_span file)
{
    if (!KILN_SPAN_HAS(file, 0, "\xff\xd8"))
        return true;
    size_t end = KILN_MIN(file.size, MAX_SEARCHED_BYTES);
    size_t at = 2;
    for (int count = 0; count < MAX_SEARCHED_SEGMENTS && at + 4 <= end; count++) {
        const uint8_t *segment = file.data + at;
        size_t length = kiln_load_be16(segment + 2);
        if (segment[0] != 0xff || segment[1] == 0xff || length < 2 || at + 2 + length > end)
            break;
        if (segment[1] == KILN_MARKER_SOS)
            return false;
        if (segment[1] == KILN_MARKER_APP1 &&
            may_name_owner((struct kiln_span){segment + 4, length - 2}))
            return true;
        at += 2 + length;
    }
    return true;
}
