#include "core/codecs/jpeg/baseline.h"

#include <string.h>

bool kiln_jpeg_baseline_parse(struct kiln_span file, struct kiln_jpeg_baseline *out)
{
    struct kiln_jpeg_segments segments;
    if (!kiln_jpeg_segments_open(file, &segments, &out->picture) || segments.is_progressive)
        return false;

    const uint8_t all_coefficients_at_once[] = {0, 63, 0};
    const uint8_t *header = segments.scan_header.data;
    size_t count = out->picture.component_count;
    if (header[0] != count || memcmp(header + 1 + 2 * count, all_coefficients_at_once, 3) != 0)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        out->dc_tables[i] = kiln_jpeg_segments_table(&segments, i, false);
        out->ac_tables[i] = kiln_jpeg_segments_table(&segments, i, true);
        if (header[1 + 2 * i] != out->picture.components[i].id || !out->dc_tables[i].data ||
            !out->ac_tables[i].data)
            return false;
    }
    out->interval_mcus = segments.restart_mcus ? segments.restart_mcus : out->picture.mcu_count;
    out->scan = segments.rest;
    return true;
}
