#include "core/codecs/jpeg/progressive_walk.h"

#include "core/codecs/jpeg/syntax.h"

/* Copies up to the end of the scan or the next restart marker, dropping the zero after each 0xff.
 */
static bool enter_interval(struct kiln_jpeg_walk *walk)
{
    walk->bit = walk->end_bit;
    walk->end_mcu = KILN_MIN(walk->mcu + walk->interval_mcus, walk->mcu_count);
    while (!kiln_should_stop(walk->stop)) {
        const uint8_t *found = memchr(walk->rest.data, 0xff, walk->rest.size);
        bool is_stuffed = found && found[1] == 0;
        size_t count = found ? (size_t)(found - walk->rest.data) + is_stuffed : walk->rest.size;
        memcpy(walk->upload + walk->end_bit / 8, walk->rest.data, count);
        walk->end_bit += 8 * count;
        walk->rest = kiln_span_after(walk->rest, count + is_stuffed);
        if (!is_stuffed)
            return true;
    }
    return false;
}

bool kiln_jpeg_walk_start(struct kiln_jpeg_walk *walk, const struct kiln_jpeg_picture *picture,
                          const struct kiln_jpeg_progression_scan *scan, uint8_t *upload,
                          size_t offset_bytes, const struct kiln_stop *stop)
{
    uint32_t mcus = scan->component_count > 1
                        ? picture->mcu_count
                        : kiln_jpeg_plane_blocks(picture, scan->components[0]);
    *walk = (struct kiln_jpeg_walk){
        .end_bit = 8 * offset_bytes,
        .mcu_count = mcus,
        .interval_mcus = scan->restart_mcus ? scan->restart_mcus : mcus,
        .rest = scan->data,
        .stop = stop,
    };
    walk->upload = upload;
    return enter_interval(walk);
}

bool kiln_jpeg_walk_go_on(struct kiln_jpeg_walk *walk)
{
    if (walk->mcu < walk->end_mcu)
        return !kiln_should_stop(walk->stop);
    if (walk->end_bit - walk->bit >= 8)
        return false;
    if (walk->mcu == walk->mcu_count)
        return walk->rest.size == 0;
    const uint8_t restart[] = {0xff, KILN_MARKER_RST0 + (walk->mcu / walk->interval_mcus - 1) % 8};
    if (!kiln_span_has(walk->rest, 0, restart, sizeof restart))
        return false;
    walk->rest = kiln_span_after(walk->rest, sizeof restart);
    return enter_interval(walk);
}
