/* Decodes the commonest files with libdeflate, which is far faster than zlib but
 * only works on whole buffers. So the lines are inflated into the end of the bitmap itself, and
 * each moves up to its place as it is unfiltered. */
#include "core/codecs/png/png.h"

#include <libdeflate.h>
#include <stdlib.h>

/* libdeflate cannot be stopped, and crafted data takes it about 0.1 s for each MiB, however few the
 * pixels. A photo of 12 megapixels has less than this. */
#define MAX_DEFLATED_BYTES (32 * KILN_MIB)

struct plan {
    struct kiln_png_chunk header;
    struct kiln_span data_chunks;
    uint32_t data_chunk_count;
    size_t deflated_bytes;
    uint32_t spare_rows;
};

static bool has_plain_fields(struct kiln_png_chunk header, struct kiln_shape shape)
{
    if (header.content.size != KILN_PNG_IHDR_BYTES)
        return false;
    const uint8_t *fields = header.content.data;
    return fields[8] == 8 * kiln_sample_bytes(shape.depth) &&
           fields[9] == kiln_png_color_type(shape) &&
           KILN_SPAN_HAS(header.content, 10, "\0\0\0"); /* deflate, filters, no interlacing */
}

static bool make_plan(struct kiln_span file, struct kiln_shape shape, struct plan *plan)
{
    *plan = (struct plan){0};
    struct kiln_span rest = kiln_span_after(file, KILN_PNG_SIGNATURE_BYTES);
    if (shape.width == 0 || shape.width > KILN_MAX_SIDE || shape.height > KILN_MAX_SIDE ||
        kiln_shape_bytes(shape) > KILN_PNG_MAX_WHOLE_BYTES ||
        !kiln_png_take_chunk(&rest, &plan->header) || !has_plain_fields(plan->header, shape))
        return false;

    plan->data_chunks = rest;
    struct kiln_png_chunk chunk;
    for (uint32_t i = 0; i < KILN_PNG_MAX_CHUNKS && kiln_png_take_chunk(&rest, &chunk); i++) {
        if (kiln_png_chunk_is(chunk, "IDAT")) {
            plan->data_chunk_count++;
            plan->deflated_bytes += chunk.content.size;
        } else if (plan->data_chunk_count == 0 && kiln_png_chunk_is_ancillary(chunk)) {
            plan->data_chunks = rest;
        } else {
            break;
        }
    }
    /* A filtered line is a row and the byte that names its filter. */
    plan->spare_rows =
        (uint32_t)kiln_div_up(shape.height + KILN_PNG_LINE_MARGIN_BYTES, kiln_stride_bytes(shape));
    return plan->deflated_bytes > 0 && plan->deflated_bytes <= MAX_DEFLATED_BYTES &&
           shape.height + plan->spare_rows <= KILN_MAX_SIDE;
}

void kiln_png_plan_plain(struct kiln_span file, struct kiln_header *header)
{
    struct plan plan;
    if (!make_plan(file, header->shape, &plan))
        return;
    header->spare_rows = plan.spare_rows;
    header->working_bytes = plan.deflated_bytes + kiln_row_offset(header->shape, plan.spare_rows);
}

static bool join_data(const struct plan *plan, uint8_t *to)
{
    struct kiln_span rest = plan->data_chunks;
    for (uint32_t i = 0; i < plan->data_chunk_count; i++) {
        struct kiln_png_chunk chunk;
        if (!kiln_png_take_chunk(&rest, &chunk) || !kiln_png_chunk_is_intact(chunk))
            return false;
        to = mempcpy(to, chunk.content.data, chunk.content.size);
    }
    return true;
}

/* True only if the data gives exactly so many bytes, and its own checksum holds. */
static bool inflate_lines(const struct plan *plan, uint8_t *lines, size_t size)
{
    uint8_t *deflated = malloc(plan->deflated_bytes);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool inflated = deflated && inflater && join_data(plan, deflated) &&
                    libdeflate_zlib_decompress(inflater, deflated, plan->deflated_bytes, lines,
                                               size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    free(deflated);
    return inflated;
}

/* An output row may overlap its filtered line, so it is unfiltered into a buffer first. */
static bool unfilter_lines(const uint8_t *line, const struct kiln_bitmap *pixels)
{
    size_t row_bytes = kiln_row_bytes(pixels->shape);
    size_t pitch = row_bytes + KILN_PNG_LINE_MARGIN_BYTES;
    uint8_t *two_rows = calloc(2, pitch);
    bool valid = two_rows != NULL;
    for (uint32_t y = 0; valid && y < pixels->shape.height; y++, line += 1 + row_bytes) {
        uint8_t *row = two_rows + y % 2 * pitch;
        valid = kiln_png_unfilter(pixels->shape, line, two_rows + (y + 1) % 2 * pitch, row);
        memcpy(kiln_bitmap_row(pixels, y), row, row_bytes);
        if (pixels->shape.depth == KILN_U16)
            kiln_png_swap_samples(kiln_bitmap_row(pixels, y), row_bytes);
    }
    free(two_rows);
    return valid;
}

bool kiln_png_decode_plain(struct kiln_span file, const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = pixels->shape;
    struct plan plan;
    if (!make_plan(file, shape, &plan) || !kiln_png_chunk_is_intact(plan.header))
        return false;
    size_t size = (1 + kiln_row_bytes(shape)) * shape.height;
    uint8_t *lines =
        kiln_bitmap_row(pixels, shape.height + plan.spare_rows) - KILN_PNG_LINE_MARGIN_BYTES - size;
    memset(lines + size, 0, KILN_PNG_LINE_MARGIN_BYTES);
    return inflate_lines(&plan, lines, size) && unfilter_lines(lines, pixels);
}
