#include "core/codecs/changes.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOSSY_TOLERANCE = 2, /* in levels. A slower drift is written once it has added up to more */
    LOSSY_REACH =
        2, /* in pixels: how far a colour bleeds out of its block, and must be painted over */
};

struct comparison {
    const struct kiln_bitmap *frame;
    const struct kiln_bitmap *written;
    const struct kiln_change_rules *rules;
};

static bool run_differs(const struct comparison *pair, uint32_t x, uint32_t y, uint32_t width)
{
    uint64_t offset = kiln_pixel_offset(pair->frame->shape, x, y);
    size_t bytes = (size_t)width * kiln_pixel_bytes(pair->frame->shape);
    const uint8_t *now = pair->frame->pixels + offset;
    const uint8_t *before = pair->written->pixels + offset;
    if (!pair->rules->is_lossy)
        return memcmp(now, before, bytes) != 0;
    int most = 0;
    for (size_t i = 0; i < bytes; i++)
        most = KILN_MAX(most, abs(now[i] - before[i]));
    return most > LOSSY_TOLERANCE;
}

static struct kiln_rectangle with_reach(const struct comparison *pair, struct kiln_rectangle area,
                                        uint32_t step)
{
    struct kiln_shape shape = pair->frame->shape;
    uint32_t reach = pair->rules->is_lossy ? LOSSY_REACH : 0;
    uint32_t x = (area.x - KILN_MIN(area.x, reach)) / step * step;
    uint32_t y = (area.y - KILN_MIN(area.y, reach)) / step * step;
    uint32_t right = (uint32_t)kiln_round_up(area.x + area.width + reach, step);
    uint32_t bottom = (uint32_t)kiln_round_up(area.y + area.height + reach, step);
    return (struct kiln_rectangle){x, y, KILN_MIN(right, shape.width) - x,
                                   KILN_MIN(bottom, shape.height) - y};
}

static struct kiln_rectangle find_area(const struct comparison *pair)
{
    struct kiln_shape shape = pair->frame->shape;
    struct kiln_rectangle area = {0};
    for (uint32_t y = 0; y < shape.height; y++) {
        if (!run_differs(pair, 0, y, shape.width))
            continue;
        uint32_t left = 0;
        uint32_t last = shape.width - 1;
        while (!run_differs(pair, left, y, 1))
            left++;
        while (!run_differs(pair, last, y, 1))
            last--;
        area = kiln_rectangle_join(area, (struct kiln_rectangle){left, y, last + 1 - left, 1});
    }
    return area.width ? with_reach(pair, area, pair->rules->alignment)
                      : (struct kiln_rectangle){0, 0, 1, 1};
}

static bool tile_differs(const struct comparison *pair, struct kiln_rectangle tile)
{
    for (uint32_t y = tile.y; y < tile.y + tile.height; y++)
        if (run_differs(pair, tile.x, y, tile.width))
            return true;
    return false;
}

/* Whether drawing it over the frame before gives this frame. */
static bool tile_can_blend(const struct comparison *pair, struct kiln_rectangle tile)
{
    struct kiln_shape shape = pair->frame->shape;
    size_t alpha_bytes = kiln_sample_bytes(shape.depth);
    for (uint32_t y = tile.y; kiln_has_alpha(shape) && y < tile.y + tile.height; y++) {
        for (uint32_t x = tile.x; x < tile.x + tile.width; x++) {
            uint64_t at = kiln_pixel_offset(shape, x + 1, y) - alpha_bytes;
            const uint8_t *alpha = pair->frame->pixels + at;
            bool stays_invisible = memcmp(alpha, "\0\0", alpha_bytes) == 0 &&
                                   memcmp(pair->written->pixels + at, "\0\0", alpha_bytes) == 0;
            if (!stays_invisible && memcmp(alpha, "\xFF\xFF", alpha_bytes) != 0)
                return false;
        }
    }
    return true;
}

/* Goes from a zeroed tile through those of the area. False after the last. */
static bool next_tile(struct kiln_rectangle area, uint32_t side, struct kiln_rectangle *tile)
{
    uint32_t x = tile->width ? tile->x + side : area.x;
    uint32_t y = tile->width ? tile->y : area.y;
    if (x >= area.x + area.width) {
        x = area.x;
        y += side;
    }
    if (y >= area.y + area.height)
        return false;
    *tile = (struct kiln_rectangle){x, y, KILN_MIN(side, area.x + area.width - x),
                                    KILN_MIN(side, area.y + area.height - y)};
    return true;
}

/* A few transparent tiles cost more than they save. */
static bool gains_by_blending(const struct comparison *pair, struct kiln_rectangle area)
{
    uint64_t tiles = 0;
    uint64_t unchanged = 0;
    for (struct kiln_rectangle tile = {0}; next_tile(area, pair->rules->tile_side, &tile);
         tiles++) {
        if (!tile_differs(pair, with_reach(pair, tile, 1)))
            unchanged++;
        else if (!tile_can_blend(pair, tile))
            return false;
    }
    return tiles > 1 && unchanged * 8 >= tiles;
}

/* A lossy format blurs colours across the tile's edge, so there a transparent tile keeps its own.
 */
static void cut_tile(const struct comparison *pair, struct kiln_rectangle tile, bool is_written,
                     struct kiln_rectangle area, const struct kiln_bitmap *cut)
{
    struct kiln_shape shape = pair->frame->shape;
    size_t from_bytes = kiln_pixel_bytes(shape);
    size_t to_bytes = kiln_pixel_bytes(cut->shape);
    size_t color_bytes = to_bytes - kiln_sample_bytes(shape.depth);
    for (uint32_t y = tile.y; y < tile.y + tile.height; y++) {
        uint64_t offset = kiln_pixel_offset(shape, tile.x, y);
        const uint8_t *from = pair->frame->pixels + offset;
        uint8_t *to = cut->pixels + kiln_pixel_offset(cut->shape, tile.x - area.x, y - area.y);
        if (is_written && from_bytes == to_bytes) {
            memcpy(to, from, tile.width * to_bytes);
            continue;
        }
        memset(to, is_written ? UINT8_MAX : 0, tile.width * to_bytes);
        for (size_t x = 0; (is_written || pair->rules->is_lossy) && x < tile.width; x++)
            memcpy(to + x * to_bytes, from + x * from_bytes, color_bytes);
    }
}

enum kiln_status kiln_changes_cut(struct kiln_frame_changes *changes,
                                  const struct kiln_bitmap *frame,
                                  const struct kiln_change_rules *rules, struct kiln_patch *patch,
                                  struct kiln_error *err)
{
    struct comparison pair = {frame, &changes->written, rules};
    *patch = (struct kiln_patch){.area = {0, 0, frame->shape.width, frame->shape.height}};
    if (changes->written.pixels) {
        patch->area = find_area(&pair);
        patch->blends = rules->tile_side > 0 && gains_by_blending(&pair, patch->area);
    } else if (kiln_bitmap_create(frame->shape, &changes->written, err) != KILN_OK ||
               kiln_bitmap_create(kiln_patch_shape(frame->shape, patch->area), &changes->cut,
                                  err) != KILN_OK) {
        return err->status;
    }
    changes->cut.shape = kiln_patch_shape(frame->shape, patch->area);
    if (!patch->blends)
        changes->cut.shape.channels = frame->shape.channels;
    patch->has_alpha = kiln_has_alpha(changes->cut.shape);
    uint32_t side = patch->blends ? rules->tile_side : KILN_MAX_SIDE;
    for (struct kiln_rectangle tile = {0}; next_tile(patch->area, side, &tile);)
        cut_tile(&pair, tile, !patch->blends || tile_differs(&pair, with_reach(&pair, tile, 1)),
                 patch->area, &changes->cut);
    for (struct kiln_rectangle tile = {0}; next_tile(patch->area, side, &tile);)
        if (!patch->blends || tile_differs(&pair, tile))
            kiln_copy_area(frame, &changes->written, tile);
    return KILN_OK;
}

void kiln_changes_destroy(struct kiln_frame_changes *changes)
{
    kiln_bitmap_destroy(&changes->written);
    kiln_bitmap_destroy(&changes->cut);
}
