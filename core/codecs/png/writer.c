/* Puts stills and animations together. A still is written as an animation's first frame is. */
#include <endian.h>
#include <stdlib.h>

#include "core/codecs/changes.h"
#include "core/codecs/png/animation.h"
#include "core/codecs/png/encode.h"
#include "core/codecs/png/indexed.h"

enum {
    TILE_SIDE = 4,
    US_PER_MS = 1000,
    US_PER_SECOND = 1000000,
    ANIMATION_EFFORT = 4,   /* the least that chooses filters, which patches gain much from */
    FEW_PIXELS = 128 * 128, /* for which a palette can take more bytes than it saves */
};

struct apng_writer {
    struct kiln_png_indexer indexer;
    struct kiln_frame_changes changes;
    uint32_t sequence; /* the number of the next chunk that has one */
};

static void pack(const struct kiln_png_indexer *indexer, const struct kiln_bitmap *pixels,
                 struct kiln_rectangle area, const struct kiln_encode_options *options,
                 struct kiln_bytes *packed)
{
    if (indexer->table.count > 0)
        kiln_png_indexer_pack(indexer, pixels, area, options, packed);
    else
        kiln_png_pack(pixels, options, false, packed);
}

static void append_data(struct kiln_bytes *out, struct kiln_span packed,
                        const struct kiln_stop *stop)
{
    for (size_t at = 0; at < packed.size && !kiln_should_stop(stop); at += KILN_MIB)
        kiln_png_append_chunk(out, "IDAT", packed.data + at, KILN_MIN(packed.size - at, KILN_MIB));
}

static enum kiln_status finish(struct kiln_bytes *packed, const struct kiln_bytes *out,
                               const struct kiln_stop *stop, struct kiln_error *err)
{
    bool failed = packed->failed || out->failed;
    kiln_bytes_free(packed);
    if (kiln_should_stop(stop))
        return kiln_fail_stopped(err);
    return failed ? kiln_fail_memory(err) : KILN_OK;
}

static enum kiln_status write_still(const struct kiln_png_indexer *indexer,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err)
{
    struct kiln_bytes packed = {0};
    kiln_png_append_start(out, pixels->shape, &indexer->table, options);
    pack(indexer, pixels, kiln_whole_area(pixels->shape), options, &packed);
    append_data(out, kiln_bytes_span(&packed), options->stop);
    kiln_png_append_chunk(out, "IEND", "", 0);
    return finish(&packed, out, options->stop, err);
}

/* Replaces the file that starts at `start`, if one of full colour is no larger. */
static enum kiln_status try_full_color(const struct kiln_bitmap *pixels,
                                       const struct kiln_encode_options *options, size_t start,
                                       struct kiln_bytes *out, struct kiln_error *err)
{
    struct kiln_bytes other = {0};
    enum kiln_status status =
        write_still(&(struct kiln_png_indexer){0}, pixels, options, &other, err);
    if (status == KILN_OK && other.size <= out->size - start) {
        out->size = start;
        kiln_bytes_append(out, other.data, other.size);
    }
    kiln_bytes_free(&other);
    return status;
}

enum kiln_status kiln_png_encode(const struct kiln_bitmap *pixels,
                                 const struct kiln_encode_options *options, struct kiln_bytes *out,
                                 struct kiln_error *err)
{
    struct kiln_png_indexer indexer = {0};
    size_t start = out->size;
    bool is_ready = !kiln_png_may_index(options) ||
                    (kiln_png_indexer_count(&indexer, pixels, options->stop, err) == KILN_OK &&
                     kiln_png_indexer_choose(&indexer, options, false, err) == KILN_OK);
    enum kiln_status status =
        is_ready ? write_still(&indexer, pixels, options, out, err) : err->status;
    if (status == KILN_OK && indexer.table.count > 0 && !options->palette &&
        kiln_shape_pixels(pixels->shape) <= FEW_PIXELS)
        status = try_full_color(pixels, options, start, out, err);
    kiln_png_indexer_destroy(&indexer);
    return status;
}

struct kiln_encode_cost kiln_png_encode_cost(struct kiln_shape shape,
                                             const struct kiln_encode_options *options)
{
    struct kiln_encode_cost cost = kiln_png_pack_cost(shape, options, false);
    if (kiln_png_may_index(options))
        kiln_png_add_index_cost(shape, options, &cost);
    return cost;
}

/* In seconds, as a fraction of two 16-bit numbers: milliseconds, or else the nearest continued
 * fraction, which gives 1/30 back for what was read as that. */
static uint32_t delay_of(uint64_t duration_us)
{
    if (duration_us % US_PER_MS == 0 && duration_us / US_PER_MS <= UINT16_MAX)
        return (uint32_t)(duration_us / US_PER_MS) << 16 | US_PER_SECOND / US_PER_MS;
    uint64_t numerators[2] = {0, 1};
    uint64_t denominators[2] = {1, 0};
    uint64_t rest = KILN_MIN(duration_us, (uint64_t)UINT16_MAX * US_PER_SECOND);
    for (uint64_t divisor = US_PER_SECOND; divisor > 0;) {
        uint64_t numerator = rest / divisor * numerators[1] + numerators[0];
        uint64_t denominator = rest / divisor * denominators[1] + denominators[0];
        if (numerator > UINT16_MAX || denominator > UINT16_MAX)
            break;
        numerators[0] = numerators[1];
        denominators[0] = denominators[1];
        numerators[1] = numerator;
        denominators[1] = denominator;
        uint64_t remainder = rest % divisor;
        rest = divisor;
        divisor = remainder;
    }
    return (uint32_t)(numerators[1] << 16 | denominators[1]);
}

static void append_control(struct apng_writer *writer, const struct kiln_patch *patch,
                           uint64_t duration_us, struct kiln_bytes *out)
{
    struct kiln_rectangle area = patch->area;
    const uint32_t words[] = {htobe32(writer->sequence++),
                              htobe32(area.width),
                              htobe32(area.height),
                              htobe32(area.x),
                              htobe32(area.y),
                              htobe32(delay_of(duration_us))};
    uint8_t fields[KILN_PNG_FCTL_BYTES] = {[KILN_PNG_FCTL_BYTES - 1] = patch->blends};
    memcpy(fields, words, sizeof words);
    kiln_png_append_chunk(out, "fcTL", fields, sizeof fields);
}

/* A patch can have transparent gaps only if the file has a way to say so. */
static bool can_have_gaps(const struct kiln_color_table *table, struct kiln_shape shape)
{
    return table->count > 0 ? kiln_color_table_find(table, 0) < table->count
                            : kiln_has_alpha(shape);
}

static enum kiln_status write_frame(struct apng_writer *writer, const struct kiln_frame *frame,
                                    const struct kiln_bitmap *pixels,
                                    const struct kiln_encode_options *options,
                                    struct kiln_bytes *out, struct kiln_error *err)
{
    const struct kiln_color_table *table = &writer->indexer.table;
    struct kiln_change_rules rules = {
        .alignment = 1, .tile_side = can_have_gaps(table, pixels->shape) ? TILE_SIDE : 0};
    struct kiln_patch patch;
    if (kiln_changes_cut(&writer->changes, pixels, &rules, &patch, err) != KILN_OK)
        return err->status;
    if (frame->index == 0) {
        const uint32_t counts[] = {htobe32(frame->count),
                                   htobe32(KILN_MIN(frame->plays, INT32_MAX))};
        kiln_png_append_start(out, pixels->shape, table, options);
        kiln_png_append_chunk(out, "acTL", counts, sizeof counts);
    }
    append_control(writer, &patch, frame->duration_us, out);

    struct kiln_bytes packed = {0};
    if (frame->index > 0)
        kiln_bytes_append(&packed, &(uint32_t){htobe32(writer->sequence++)},
                          KILN_PNG_SEQUENCE_BYTES);
    pack(&writer->indexer, &writer->changes.cut, patch.area, options, &packed);
    if (frame->index > 0)
        kiln_png_append_chunk(out, "fdAT", packed.data, packed.size);
    else
        append_data(out, kiln_bytes_span(&packed), options->stop);
    if (kiln_frame_is_last(frame))
        kiln_png_append_chunk(out, "IEND", "", 0);
    return finish(&packed, out, options->stop, err);
}

static struct kiln_encode_options frame_options(const struct kiln_encode_options *options)
{
    struct kiln_encode_options own = *options;
    own.effort = kiln_effort_or(options, ANIMATION_EFFORT);
    own.has_effort = true;
    return own;
}

static enum kiln_status add(void *state, const struct kiln_frame *frame,
                            const struct kiln_bitmap *pixels,
                            const struct kiln_encode_options *options, struct kiln_bytes *out,
                            struct kiln_error *err)
{
    struct apng_writer *writer = state;
    if (frame->is_preview)
        return kiln_png_indexer_count(&writer->indexer, pixels, options->stop, err);
    if (frame->index == 0 && writer->indexer.census &&
        kiln_png_indexer_choose(&writer->indexer, options, true, err) != KILN_OK)
        return err->status;
    struct kiln_encode_options own = frame_options(options);
    return write_frame(writer, frame, pixels, &own, out, err);
}

static void clear(void *state)
{
    struct apng_writer *writer = state;
    kiln_png_indexer_destroy(&writer->indexer);
    kiln_changes_destroy(&writer->changes);
}

/* All frames share one palette. */
static bool needs_preview(const struct kiln_encode_options *options)
{
    return kiln_png_may_index(options);
}

static struct kiln_encode_cost frame_cost(struct kiln_shape shape,
                                          const struct kiln_encode_options *options)
{
    struct kiln_encode_options own = frame_options(options);
    struct kiln_encode_cost cost = kiln_png_encode_cost(shape, &own);
    cost.work_ns += 2 * KILN_ENCODER_START_NS + 2 * kiln_shape_bytes(shape);
    cost.working_bytes += kiln_changes_bytes(shape) + cost.file_bytes;
    return cost;
}

const struct kiln_frame_writer kiln_png_writer = {.state_bytes = sizeof(struct apng_writer),
                                                  .needs_preview = needs_preview,
                                                  .frame_cost = frame_cost,
                                                  .add = add,
                                                  .clear = clear};
