#include "core/job/selftest_cases.h"

#include "kernels/common/sample.h"

/* From 0 to 1: slanted tiles, which have edges and corners, under a little noise. */
static float scene_level(uint32_t x, uint32_t y, uint32_t channel)
{
    uint32_t tile = (4 * x + y) / 70 + y / 15;
    uint32_t noise = (x * 7919 + y * 104729 + channel * 613) * 2654435761U >> 28;
    return (float)(tile % 2 * 150 + (tile + channel) % 3 * 40 + noise) / 255.0F;
}

enum kiln_status kiln_scene_create(struct kiln_shape shape, uint32_t shift, struct kiln_bitmap *out,
                                   struct kiln_error *err)
{
    enum kiln_status status = kiln_bitmap_create(shape, out, err);
    if (status != KILN_OK)
        return status;
    float black = kiln_depth_min(shape.depth);
    float range = kiln_depth_max(shape.depth) - black;
    for (uint32_t y = 0; y < shape.height; y++) {
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            float level = scene_level(i / shape.channels + shift, y + shift, i % shape.channels);
            kiln_sample_store(kiln_bitmap_row(out, y), i, shape.depth, black + level * range);
        }
    }
    return KILN_OK;
}

uint64_t kiln_selftest_hash(struct kiln_span bytes)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ bytes.data[i]) * 0x100000001b3U;
    return hash;
}
