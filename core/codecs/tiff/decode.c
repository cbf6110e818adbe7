/* Turns a TIFF's strips or tiles, here both called blocks, into pixels. */
#include "core/codecs/tiff/tiff.h"

#include <stdlib.h>

#include "core/codecs/icc.h"

struct tiff_reader {
    struct kiln_tiff *tiff;
    const struct kiln_tiff_layout *layout;
    const struct kiln_bitmap *pixels;
    bool lenient;
    uint32_t sample_bytes; /* once unpacked */

    uint32_t block_width, block_height;
    size_t block_row_bytes;
    uint8_t *blocks; /* one for each plane in use */

    uint8_t *samples; /* a row of a block: the used samples, interleaved, at the output's depth */
    uint8_t *inks;    /* a row of CMYK, then a row of RGB */
    struct kiln_ink *ink;
    struct kiln_palette palette;
    struct kiln_tiff_lab lab;
};

/* The index in a stored pixel of one of the used samples. */
static uint16_t stored_index(const struct kiln_tiff_layout *layout, size_t used_index)
{
    return used_index < layout->colors ? (uint16_t)used_index : layout->alpha_sample;
}

static void unpack_sample(const struct kiln_tiff_layout *layout, const uint8_t *row, size_t index,
                          uint8_t *to)
{
    uint32_t bits = layout->bits;
    if (layout->shape.depth == KILN_F32) {
        uint64_t stored = 0;
        memcpy(&stored, row + index * (bits / 8), bits / 8);
        float value = kiln_float_from_ieee(stored, bits / 8);
        memcpy(to, &value, sizeof value);
    } else if (layout->shape.depth == KILN_S16 && bits < 16) { /* widened as if it were unsigned */
        uint32_t unsigned_value = kiln_load_bits(row, index, bits) ^ 1U << (bits - 1);
        uint16_t value = kiln_widen_to_u16(unsigned_value, bits) ^ 0x8000;
        memcpy(to, &value, sizeof value);
    } else if (bits == 8) {
        *to = row[index];
    } else if (bits == 16) {
        memcpy(to, row + 2 * index, 2);
    } else if (bits > 8) {
        uint16_t value = kiln_widen_to_u16(kiln_load_bits(row, index, bits), bits);
        memcpy(to, &value, sizeof value);
    } else {
        uint32_t value = kiln_load_bits(row, index, bits);
        bool is_index = layout->photometric == PHOTOMETRIC_PALETTE;
        *to = (uint8_t)(is_index ? value : kiln_widen_to_u16(value, bits) >> 8);
    }
}

static void unpack_row(const struct tiff_reader *reader, uint32_t y, uint32_t width, uint8_t *to)
{
    const struct kiln_tiff_layout *layout = reader->layout;
    size_t used = layout->used_samples;
    const uint8_t *row = reader->blocks + y * reader->block_row_bytes;
    if (layout->bits == 8 * reader->sample_bytes && layout->samples == used && !layout->planar) {
        memcpy(to, row, width * used * reader->sample_bytes);
        return;
    }
    size_t plane_bytes = reader->block_height * reader->block_row_bytes;
    for (size_t s = 0; s < used; s++)
        for (size_t x = 0; x < width; x++)
            unpack_sample(layout, layout->planar ? row + s * plane_bytes : row,
                          layout->planar ? x : x * layout->samples + stored_index(layout, s),
                          to + (x * used + s) * reader->sample_bytes);
}

static void invert_gray(struct kiln_shape shape, uint32_t width, uint8_t *pixel)
{
    for (uint32_t x = 0; x < width; x++, pixel += kiln_pixel_bytes(shape)) {
        if (shape.depth == KILN_F32)
            *(float *)pixel = 1 - *(float *)pixel;
        else
            for (uint32_t i = 0; i < kiln_sample_bytes(shape.depth); i++)
                pixel[i] = (uint8_t)~pixel[i];
    }
}

static void look_up_colors(const struct tiff_reader *reader, uint32_t width, uint8_t *to)
{
    if (!kiln_has_alpha(reader->layout->shape)) {
        kiln_palette_apply(&reader->palette, reader->samples, width, 3, to);
        return;
    }
    for (size_t x = 0; x < width; x++) {
        memcpy(to + 4 * x, &reader->palette.colors[reader->samples[2 * x]], 3);
        to[4 * x + 3] =
            (uint8_t)(kiln_widen_to_u16(reader->samples[2 * x + 1], reader->layout->bits) >> 8);
    }
}

/* Premultiplied inks are divided by alpha before they are converted, not after. */
static void convert_inks(const struct tiff_reader *reader, uint32_t width, uint8_t *to)
{
    if (!kiln_has_alpha(reader->layout->shape)) {
        kiln_ink_to_rgb(reader->ink, reader->samples, to, width);
        return;
    }
    size_t bytes = reader->sample_bytes;
    uint8_t *rgb = reader->inks + 4 * bytes * width;
    for (size_t x = 0; x < width; x++) {
        uint8_t *pixel = reader->samples + 5 * bytes * x;
        if (reader->layout->premultiplied)
            kiln_unpremultiply_pixel(pixel, 4, reader->layout->shape.depth);
        memcpy(reader->inks + 4 * bytes * x, pixel, 4 * bytes);
    }
    kiln_ink_to_rgb(reader->ink, reader->inks, rgb, width);
    for (size_t x = 0; x < width; x++) {
        memcpy(to + 4 * bytes * x, rgb + 3 * bytes * x, 3 * bytes);
        memcpy(to + (4 * x + 3) * bytes, reader->samples + (5 * x + 4) * bytes, bytes);
    }
}

static void convert_row(const struct tiff_reader *reader, uint32_t y, uint32_t width, uint8_t *to)
{
    uint16_t photometric = reader->layout->photometric;
    bool is_direct = photometric != PHOTOMETRIC_PALETTE && photometric != PHOTOMETRIC_SEPARATED &&
                     !kiln_tiff_is_lab(reader->layout);
    unpack_row(reader, y, width, is_direct ? to : reader->samples);
    if (photometric == PHOTOMETRIC_MINISWHITE)
        invert_gray(reader->layout->shape, width, to);
    else if (photometric == PHOTOMETRIC_PALETTE)
        look_up_colors(reader, width, to);
    else if (photometric == PHOTOMETRIC_SEPARATED)
        convert_inks(reader, width, to);
    else if (kiln_tiff_is_lab(reader->layout))
        kiln_tiff_lab_to_rgb(&reader->lab, reader->layout, reader->samples, width, to);
}

/* The most rows, up to `wanted`, that decode from what the file has of a block. libtiff tells only
 * whether all that were asked for did, so they are found by bisection. */
static uint32_t salvage_rows(const struct tiff_reader *reader, uint32_t block, uint32_t wanted,
                             uint8_t *to)
{
    struct kiln_tiff *tiff = reader->tiff;
    struct kiln_span stored = kiln_tiff_block_data(tiff, block);
    struct kiln_bytes data = {0}; /* a copy, as libtiff may reverse its bits */
    kiln_bytes_append(&data, stored.data, stored.size);
    uint32_t sound = 0;
    uint32_t too_many = wanted + 1;
    /* A try that fails may spoil the rows before the fault, so the last must be one that works. */
    for (uint32_t rows = wanted; data.size > 0 && rows > 0; rows = (sound + too_many) / 2) {
        tiff->problem[0] = '\0';
        bool decodes = TIFFReadFromUserBuffer(tiff->handle, block, data.data, (tmsize_t)data.size,
                                              to, (tmsize_t)(rows * reader->block_row_bytes)) &&
                       !tiff->problem[0];
        if (rows == sound && !decodes)
            sound = 0;
        *(decodes ? &sound : &too_many) = rows;
        if (!reader->lenient || (decodes && sound + 1 == too_many))
            break;
    }
    kiln_bytes_free(&data);
    tiff->problem[0] = '\0';
    return sound;
}

/* Lowers *rows to those that are there, if the reader is lenient. A block whose stated size goes
 * beyond the file may still have them all. */
static enum kiln_status read_plane(const struct tiff_reader *reader, uint32_t block, uint8_t *to,
                                   uint32_t *rows, struct kiln_error *err)
{
    struct kiln_tiff *tiff = reader->tiff;
    tmsize_t room = (tmsize_t)(reader->block_height * reader->block_row_bytes);
    tmsize_t size = TIFFIsTiled(tiff->handle) ? TIFFReadEncodedTile(tiff->handle, block, to, room)
                                              : TIFFReadEncodedStrip(tiff->handle, block, to, room);
    if (size >= (tmsize_t)(*rows * reader->block_row_bytes) && !tiff->problem[0])
        return KILN_OK;
    struct kiln_tiff faulty = *tiff;
    bool is_cut =
        kiln_tiff_block_data(tiff, block).size < TIFFGetStrileByteCount(tiff->handle, block);
    uint32_t sound = is_cut || reader->lenient ? salvage_rows(reader, block, *rows, to) : 0;
    if (sound < *rows && !reader->lenient)
        return is_cut ? kiln_fail_cut_off(err, KILN_FORMAT_TIFF) : kiln_tiff_fail(&faulty, err);
    *rows = sound;
    return KILN_OK;
}

static enum kiln_status read_block(const struct tiff_reader *reader, uint32_t left, uint32_t top,
                                   struct kiln_error *err)
{
    TIFF *handle = reader->tiff->handle;
    struct kiln_shape shape = reader->layout->shape;
    uint32_t width = KILN_MIN(reader->block_width, shape.width - left);
    uint32_t height = KILN_MIN(reader->block_height, shape.height - top);
    uint32_t rows = height;
    size_t plane_bytes = reader->block_height * reader->block_row_bytes;
    uint16_t planes = reader->layout->planar ? reader->layout->used_samples : 1;
    for (uint16_t plane = 0; plane < planes; plane++) {
        uint16_t sample = stored_index(reader->layout, plane);
        uint32_t block = TIFFIsTiled(handle) ? TIFFComputeTile(handle, left, top, 0, sample)
                                             : TIFFComputeStrip(handle, top, sample);
        if (read_plane(reader, block, reader->blocks + plane * plane_bytes, &rows, err) != KILN_OK)
            return err->status;
    }
    for (uint32_t y = 0; y < rows; y++)
        convert_row(reader, y, width,
                    reader->pixels->pixels + kiln_pixel_offset(shape, left, top + y));
    kiln_fill_gray(reader->pixels, (struct kiln_rectangle){left, top + rows, width, height - rows});
    return KILN_OK;
}

static bool read_palette(struct tiff_reader *reader)
{
    const uint16_t *red;
    const uint16_t *green;
    const uint16_t *blue;
    if (!TIFFGetField(reader->tiff->handle, TIFFTAG_COLORMAP, &red, &green, &blue))
        return false;
    /* Old writers put 8-bit colours in the 16-bit table. */
    uint32_t count = 1U << reader->layout->bits;
    uint32_t shift = 0;
    for (uint32_t i = 0; i < count; i++)
        if ((red[i] | green[i] | blue[i]) > UINT8_MAX)
            shift = 8;
    for (uint32_t i = 0; i < count; i++)
        reader->palette.colors[i] = (struct kiln_color){
            (uint8_t)(red[i] >> shift), (uint8_t)(green[i] >> shift), (uint8_t)(blue[i] >> shift)};
    return true;
}

static bool measure_blocks(struct tiff_reader *reader)
{
    TIFF *handle = reader->tiff->handle;
    const struct kiln_tiff_layout *layout = reader->layout;
    if (TIFFIsTiled(handle)) {
        (void)TIFFGetField(handle, TIFFTAG_TILEWIDTH, &reader->block_width);
        (void)TIFFGetField(handle, TIFFTAG_TILELENGTH, &reader->block_height);
        reader->block_row_bytes = TIFFTileRowSize64(handle);
    } else {
        (void)TIFFGetFieldDefaulted(handle, TIFFTAG_ROWSPERSTRIP, &reader->block_height);
        reader->block_width = layout->shape.width;
        reader->block_height = KILN_MIN(reader->block_height, layout->shape.height);
        reader->block_row_bytes = TIFFScanlineSize64(handle);
    }
    uint64_t row_samples = (uint64_t)reader->block_width * (layout->planar ? 1 : layout->samples);
    return reader->block_width > 0 && reader->block_height > 0 &&
           reader->block_row_bytes == kiln_div_up(row_samples * layout->bits, 8);
}

static enum kiln_status prepare(struct tiff_reader *reader, struct kiln_error *err)
{
    const struct kiln_tiff_layout *layout = reader->layout;
    if (!measure_blocks(reader))
        return kiln_fail_damaged(err, KILN_FORMAT_TIFF, "its strips or tiles have no valid size");
    if (layout->photometric == PHOTOMETRIC_PALETTE && !read_palette(reader))
        return kiln_fail_damaged(err, KILN_FORMAT_TIFF, "its palette is missing");
    if (kiln_tiff_is_lab(layout))
        kiln_tiff_lab_prepare(reader->tiff->handle, &reader->lab);

    /* Zeroed, so that bytes which a decoder leaves unwritten cannot leak old heap data. */
    size_t planes = layout->planar ? layout->used_samples : 1;
    reader->blocks = calloc(planes * reader->block_height, reader->block_row_bytes);
    reader->samples = calloc(layout->shape.width, layout->used_samples * reader->sample_bytes);
    if (!reader->blocks || !reader->samples)
        return kiln_fail_memory(err);
    if (layout->photometric != PHOTOMETRIC_SEPARATED)
        return KILN_OK;
    reader->inks = calloc(layout->shape.width, (4 + 3) * reader->sample_bytes);
    reader->ink = kiln_ink_create(layout->icc, layout->shape.depth);
    return reader->inks && reader->ink ? KILN_OK : kiln_fail_memory(err);
}

static enum kiln_status read_blocks(const struct tiff_reader *reader, struct kiln_error *err)
{
    struct kiln_shape shape = reader->layout->shape;
    for (uint64_t top = 0; top < shape.height; top += reader->block_height)
        for (uint64_t left = 0; left < shape.width; left += reader->block_width)
            if (read_block(reader, (uint32_t)left, (uint32_t)top, err) != KILN_OK)
                return err->status;
    if (reader->layout->premultiplied && !reader->ink)
        kiln_unpremultiply(reader->pixels);
    return KILN_OK;
}

static enum kiln_status read_through_rgba(struct kiln_tiff *tiff, bool lenient,
                                          const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct kiln_shape shape = pixels->shape;
    uint32_t *raster = malloc(kiln_shape_pixels(shape) * sizeof *raster);
    if (!raster)
        return kiln_fail_memory(err);
    memset(raster, 0x80, kiln_shape_pixels(shape) * sizeof *raster); /* grey where it is not read */
    /* Asking for the file's own orientation leaves the rows as they are stored. */
    uint16_t orientation = ORIENTATION_TOPLEFT;
    (void)TIFFGetField(tiff->handle, TIFFTAG_ORIENTATION, &orientation);
    bool complete = TIFFReadRGBAImageOriented(tiff->handle, shape.width, shape.height, raster,
                                              orientation, 1) &&
                    !tiff->problem[0];
    complete |= lenient;
    for (uint32_t y = 0; complete && y < shape.height; y++)
        for (size_t x = 0; x < shape.width; x++)
            memcpy(kiln_bitmap_row(pixels, y) + 3 * x, &raster[(size_t)y * shape.width + x], 3);
    free(raster);
    return complete ? KILN_OK : kiln_tiff_fail(tiff, err);
}

enum kiln_status kiln_tiff_decode(struct kiln_tiff *tiff, const struct kiln_tiff_layout *layout,
                                  bool lenient, const struct kiln_bitmap *pixels,
                                  struct kiln_error *err)
{
    if (layout->needs_rgba_reader)
        return read_through_rgba(tiff, lenient, pixels, err);
    struct tiff_reader reader = {.tiff = tiff,
                                 .layout = layout,
                                 .pixels = pixels,
                                 .lenient = lenient,
                                 .sample_bytes = kiln_sample_bytes(layout->shape.depth)};
    enum kiln_status status = prepare(&reader, err);
    if (status == KILN_OK)
        status = read_blocks(&reader, err);
    free(reader.blocks);
    free(reader.samples);
    free(reader.inks);
    kiln_ink_destroy(&reader.ink);
    return status;
}
