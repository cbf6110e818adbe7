#include "core/codecs/jpeg/progression.h"

#include <string.h>

#include "core/codecs/common.h"
#include "core/codecs/jpeg/syntax.h"

enum {
    COEFFICIENTS = 64,
    MAX_SHIFT = 13,
    NOT_SENT = 0xff,
};

/* The shift of the latest scan of each coefficient of each component. */
struct sent_bits {
    uint8_t shifts[3][COEFFICIENTS];
};

static bool read_components(const struct kiln_jpeg_segments *segments,
                            const struct kiln_jpeg_picture *picture,
                            struct kiln_jpeg_progression_scan *scan)
{
    bool is_ac = scan->first > 0;
    uint32_t component = 0;
    for (uint32_t i = 0; i < scan->component_count; i++, component++) {
        while (component < picture->component_count &&
               picture->components[component].id != segments->scan_header.data[1 + 2 * i])
            component++;
        if (component == picture->component_count)
            return false;
        scan->components[i] = component;
        scan->tables[i] = kiln_jpeg_segments_table(segments, i, is_ac);
        if (!scan->tables[i].data && (is_ac || !scan->refines))
            return false;
    }
    return scan->component_count > 0;
}

/* The limits are those of T.81, G.1.1.1. */
static bool read_header(const struct kiln_jpeg_segments *segments,
                        const struct kiln_jpeg_picture *picture,
                        struct kiln_jpeg_progression_scan *scan)
{
    const uint8_t *band = segments->scan_header.data + segments->scan_header.size - 3;
    uint32_t earlier_shift = band[2] >> 4;
    *scan = (struct kiln_jpeg_progression_scan){
        .component_count = segments->scan_header.data[0],
        .first = band[0],
        .last = band[1],
        .shift = band[2] & 15,
        .refines = earlier_shift > 0,
        .restart_mcus = segments->restart_mcus,
    };
    bool is_dc = scan->first == 0 && scan->last == 0;
    bool is_ac = scan->first > 0 && scan->first <= scan->last && scan->last < COEFFICIENTS &&
                 scan->component_count == 1;
    return (is_dc || is_ac) && scan->shift <= MAX_SHIFT &&
           (!scan->refines || earlier_shift == scan->shift + 1) &&
           read_components(segments, picture, scan);
}

/* False unless the scan follows from those before it. A component starts with its DC. */
static bool note_sent(const struct kiln_jpeg_progression_scan *scan, struct sent_bits *sent)
{
    for (uint32_t i = 0; i < scan->component_count; i++) {
        uint8_t *shifts = sent->shifts[scan->components[i]];
        if (scan->first > 0 && shifts[0] == NOT_SENT)
            return false;
        for (uint32_t zigzag = scan->first; zigzag <= scan->last; zigzag++) {
            if (shifts[zigzag] != (scan->refines ? scan->shift + 1 : NOT_SENT))
                return false;
            shifts[zigzag] = (uint8_t)scan->shift;
        }
    }
    return true;
}

/* libjpeg smooths the blocks of a progression that is not. */
static bool is_complete(const struct sent_bits *sent, uint32_t component_count)
{
    static const struct sent_bits all = {0};
    return memcmp(sent, &all, component_count * sizeof all.shifts[0]) == 0;
}

/* Moves all that precedes the next marker, other than a restart, from `rest` to `data`. */
static bool take_data(struct kiln_span *rest, const struct kiln_stop *stop, struct kiln_span *data)
{
    const uint8_t *end = rest->data + rest->size;
    for (const uint8_t *at = rest->data; (at = memchr(at, 0xff, (size_t)(end - at))); at += 2) {
        if (end - at < 2 || kiln_should_stop(stop))
            return false;
        if (at[1] != 0 && (at[1] & ~7) != KILN_MARKER_RST0) {
            *data = (struct kiln_span){rest->data, (size_t)(at - rest->data)};
            *rest = kiln_span_after(*rest, data->size);
            return true;
        }
    }
    return false;
}

bool kiln_jpeg_progression_parse(struct kiln_span file, const struct kiln_stop *stop,
                                 struct kiln_jpeg_progression *out)
{
    struct kiln_jpeg_segments segments;
    if (!kiln_jpeg_segments_open(file, &segments, &out->picture) || !segments.is_progressive)
        return false;

    struct sent_bits sent;
    memset(&sent, NOT_SENT, sizeof sent);
    out->scan_count = 0;
    do {
        struct kiln_jpeg_progression_scan *scan = &out->scans[out->scan_count++];
        if (!read_header(&segments, &out->picture, scan) || !note_sent(scan, &sent) ||
            !take_data(&segments.rest, stop, &scan->data))
            return false;
        if (segments.rest.data[1] == KILN_MARKER_EOI) /* libjpeg too ignores what follows it */
            return is_complete(&sent, out->picture.component_count);
    } while (out->scan_count < KILN_COUNT(out->scans) && kiln_jpeg_segments_next_scan(&segments));
    return false;
}
