/* Windows icons. The entries show one picture at several sizes, so the largest is read, and of
 * those the deepest. Each is a PNG, or a bitmap that is followed by a mask of its holes. */
#include "core/codecs/common.h"
#include "core/codecs/png/png.h"

enum {
    HEAD_BYTES = 6,
    ENTRY_BYTES = 16,
    BITMAP_INFO_BYTES = 40,
};

/* What the entry's own header says, as the directory's sizes end at 256, and are often wrong. */
struct icon {
    struct kiln_span data;
    bool is_png;
    uint32_t width, height, bits;
};

struct icon_bitmap {
    struct kiln_palette palette;
    struct kiln_span colors, mask; /* rows from the bottom up. The mask may be empty */
};

/* Its size is 0 if its header lies beyond the file. */
static struct icon read_entry(struct kiln_span file, const uint8_t *entry)
{
    struct icon icon = {.data = kiln_span_after(file, kiln_load_le32(entry + 12))};
    const uint8_t *head = icon.data.data;
    if (icon.data.size < BITMAP_INFO_BYTES)
        return icon;
    icon.is_png = KILN_SPAN_HAS(icon.data, 0, "\x89PNG\r\n\x1A\n");
    if (icon.is_png) {
        icon.width = kiln_load_be32(head + KILN_PNG_IHDR_OFFSET);
        icon.height = kiln_load_be32(head + KILN_PNG_IHDR_OFFSET + 4);
        icon.bits = 32;
    } else {
        icon.width = kiln_load_le32(head + 4);
        icon.height = kiln_load_le32(head + 8) / 2; /* it counts the mask's rows too */
        icon.bits = kiln_load_le16(head + 14);
    }
    return icon;
}

static enum kiln_status choose_icon(struct kiln_span file, bool is_lenient, struct icon *best,
                                    struct kiln_error *err)
{
    *best = (struct icon){0};
    size_t count = file.size >= HEAD_BYTES ? kiln_load_le16(file.data + 4) : 0;
    if (file.size < HEAD_BYTES + count * ENTRY_BYTES)
        return kiln_fail_cut_off(err, KILN_FORMAT_ICO);
    for (size_t i = 0; i < count; i++) {
        struct icon icon = read_entry(file, file.data + HEAD_BYTES + i * ENTRY_BYTES);
        if (icon.data.size < BITMAP_INFO_BYTES && !is_lenient) /* it may have been the largest */
            return kiln_fail_cut_off(err, KILN_FORMAT_ICO);
        uint64_t pixels = (uint64_t)icon.width * icon.height;
        uint64_t best_pixels = (uint64_t)best->width * best->height;
        if (pixels > best_pixels || (pixels > 0 && pixels == best_pixels && icon.bits > best->bits))
            *best = icon;
    }
    return best->width > 0 ? KILN_OK : kiln_fail_damaged(err, KILN_FORMAT_ICO, "it has no picture");
}

static uint64_t stored_row_bytes(uint32_t width, uint32_t bits)
{
    return kiln_div_up((uint64_t)width * bits, 32) * 4;
}

/* The icon's size is within the limits. */
static enum kiln_status read_bitmap(const struct icon *icon, struct icon_bitmap *bitmap,
                                    struct kiln_error *err)
{
    *bitmap = (struct icon_bitmap){.colors = icon->data, .mask = icon->data};
    const uint8_t *info = icon->data.data;
    uint32_t bits = icon->bits;
    bool is_indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
    if (icon->data.size < BITMAP_INFO_BYTES || kiln_load_le32(info) < BITMAP_INFO_BYTES ||
        (!is_indexed && bits != 16 && bits != 24 && bits != 32))
        return kiln_fail_damaged(err, KILN_FORMAT_ICO, "its bitmap's header is impossible");
    if (kiln_load_le32(info + 16) != 0)
        return kiln_fail_unsupported(err, "an icon with a compressed bitmap");

    struct kiln_span entries = kiln_span_after(icon->data, kiln_load_le32(info));
    uint64_t count = kiln_load_le32(info + 32);
    count = count == 0 && is_indexed ? 1U << bits : count;
    bitmap->colors = kiln_span_after(entries, 4 * count);
    uint64_t color_bytes = stored_row_bytes(icon->width, bits) * icon->height;
    bitmap->mask = kiln_span_after(bitmap->colors, color_bytes);
    if (bitmap->mask.size < stored_row_bytes(icon->width, 1) * icon->height)
        bitmap->mask.size = 0;
    if (bitmap->colors.size < color_bytes || (bitmap->mask.size == 0 && bits != 32))
        return kiln_fail_cut_off(err, KILN_FORMAT_ICO);
    for (size_t i = 0; i < KILN_MIN(count, KILN_COUNT(bitmap->palette.colors)); i++) {
        const uint8_t *entry = entries.data + 4 * i;
        bitmap->palette.colors[i] = (struct kiln_color){entry[2], entry[1], entry[0]};
    }
    return KILN_OK;
}

static uint8_t widen_5_bits(uint32_t value)
{
    return (uint8_t)(((value & 31) * UINT8_MAX + 15) / 31);
}

/* Its alpha is 0 unless it has 32 bits. */
static struct kiln_color color_at(const struct icon_bitmap *bitmap, uint32_t bits,
                                  const uint8_t *row, size_t x)
{
    if (bits <= 8)
        return bitmap->palette.colors[kiln_load_bits(row, x, bits)];
    const uint8_t *pixel = row + x * bits / 8;
    if (bits > 16)
        return (struct kiln_color){pixel[2], pixel[1], pixel[0], bits == 32 ? pixel[3] : 0};
    uint32_t packed = kiln_load_le16(pixel);
    return (struct kiln_color){widen_5_bits(packed >> 10), widen_5_bits(packed >> 5),
                               widen_5_bits(packed)};
}

/* As in Windows, the mask counts only if no pixel has any alpha of its own. */
static void draw_bitmap(const struct icon *icon, const struct icon_bitmap *bitmap,
                        const struct kiln_bitmap *pixels)
{
    bool has_alpha = false;
    for (uint32_t y = 0; y < icon->height; y++) {
        const uint8_t *from = bitmap->colors.data + y * stored_row_bytes(icon->width, icon->bits);
        uint8_t *to = kiln_bitmap_row(pixels, icon->height - 1 - y);
        for (uint32_t x = 0; x < icon->width; x++) {
            struct kiln_color color = color_at(bitmap, icon->bits, from, x);
            memcpy(to + 4 * x, (uint8_t[]){color.red, color.green, color.blue, color.alpha}, 4);
            has_alpha |= color.alpha > 0;
        }
    }
    for (uint32_t y = 0; y < icon->height && !has_alpha; y++) {
        struct kiln_span holes =
            kiln_span_after(bitmap->mask, y * stored_row_bytes(icon->width, 1));
        uint8_t *to = kiln_bitmap_row(pixels, icon->height - 1 - y);
        for (uint32_t x = 0; x < icon->width; x++)
            to[4 * x + 3] = holes.size > 0 && kiln_load_bits(holes.data, x, 1) ? 0 : UINT8_MAX;
    }
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct icon icon;
    enum kiln_status status = choose_icon(file, header->reading.lenient, &icon, err);
    if (status == KILN_OK && icon.is_png)
        status = kiln_codec_png.read_header(icon.data, header, err);
    else
        header->shape = (struct kiln_shape){icon.width, icon.height, 4, KILN_U8};
    header->frames = 1;
    header->is_lossless = true;
    return status;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    struct icon icon;
    if (choose_icon(file, header->reading.lenient, &icon, err) != KILN_OK)
        return err->status;
    return icon.is_png ? kiln_codec_png.screen(icon.data, header, err)
                       : read_bitmap(&icon, &(struct icon_bitmap){0}, err);
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct icon icon;
    if (choose_icon(file, options->lenient, &icon, err) != KILN_OK)
        return err->status;
    if (icon.is_png)
        return kiln_codec_png.decode(icon.data, options, pixels, err);
    struct icon_bitmap bitmap;
    enum kiln_status status = read_bitmap(&icon, &bitmap, err);
    if (status == KILN_OK)
        draw_bitmap(&icon, &bitmap, pixels);
    return status;
}

const struct kiln_codec kiln_codec_ico = {
    .name = "ico",
    .media_type = "image/vnd.microsoft.icon",
    .decode_pace = {.pixel_byte_ns = 3, .file_byte_ns = 6},
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
};
