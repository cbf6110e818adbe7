/* Netpbm: PBM, PGM and PPM as text or bytes (P1 to P6), PAM (P7), and PFM (Pf and PF). Of a file
 * that holds several images, the first is read. */
#include <unistd.h>

#include "core/codecs/common.h"

enum {
    MAX_HEADER_BYTES = 1 << 20, /* with its comments */
    MAX_WORD_BYTES = 40,
};

struct pnm_layout {
    uint8_t kind; /* the letter after the P */
    struct kiln_shape shape;
    uint32_t maxval;
    bool is_big_endian; /* of floats */
    struct kiln_span samples;
};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_text(const struct pnm_layout *layout)
{
    return layout->kind >= '1' && layout->kind <= '3';
}

static void skip_line(struct kiln_span *rest)
{
    while (rest->size > 0 && rest->data[0] != '\n' && rest->data[0] != '\r')
        *rest = kiln_span_after(*rest, 1);
}

/* Passes white space and comments, and takes up to so many bytes of what follows. */
static struct kiln_span take_word(struct kiln_span *rest, size_t max_bytes)
{
    while (rest->size > 0 && (is_space(rest->data[0]) || rest->data[0] == '#')) {
        if (rest->data[0] == '#')
            skip_line(rest);
        *rest = kiln_span_after(*rest, 1);
    }
    struct kiln_span word = {rest->data, 0};
    while (word.size < KILN_MIN(rest->size, max_bytes) && !is_space(word.data[word.size]) &&
           word.data[word.size] != '#')
        word.size++;
    *rest = kiln_span_after(*rest, word.size);
    return word;
}

/* One that is too large for 32 bits becomes UINT32_MAX. */
static bool take_number(struct kiln_span *rest, size_t max_digits, uint32_t *number)
{
    struct kiln_span word = take_word(rest, max_digits);
    uint64_t value = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] < '0' || word.data[i] > '9')
            return false;
        value = KILN_MIN(value * 10 + (word.data[i] - '0'), UINT32_MAX);
    }
    *number = (uint32_t)value;
    return word.size > 0;
}

static bool word_is(struct kiln_span word, const char *text)
{
    return word.size == strlen(text) && kiln_span_has(word, 0, text, word.size);
}

static bool take_pam_fields(struct kiln_span *rest, struct pnm_layout *layout, bool *is_ink)
{
    for (;;) {
        struct kiln_span name = take_word(rest, MAX_WORD_BYTES);
        uint32_t *field = word_is(name, "WIDTH")    ? &layout->shape.width
                          : word_is(name, "HEIGHT") ? &layout->shape.height
                          : word_is(name, "DEPTH")  ? &layout->shape.channels
                          : word_is(name, "MAXVAL") ? &layout->maxval
                                                    : NULL;
        if (word_is(name, "TUPLTYPE")) {
            *is_ink |= KILN_SPAN_HAS(*rest, 1, "CMYK");
            skip_line(rest);
        } else if (!field || !take_number(rest, SIZE_MAX, field)) {
            return word_is(name, "ENDHDR");
        }
    }
}

static bool take_fields(struct kiln_span *rest, struct pnm_layout *layout)
{
    layout->shape.channels = strchr("36F", layout->kind) ? 3 : 1;
    layout->maxval = 1;
    if (!take_number(rest, SIZE_MAX, &layout->shape.width) ||
        !take_number(rest, SIZE_MAX, &layout->shape.height))
        return false;
    if (layout->kind == 'f' || layout->kind == 'F') { /* only its scale's sign has a meaning */
        struct kiln_span scale = take_word(rest, MAX_WORD_BYTES);
        layout->is_big_endian = !KILN_SPAN_HAS(scale, 0, "-");
        layout->shape.depth = KILN_F32;
        return scale.size > 0;
    }
    return strchr("14", layout->kind) || take_number(rest, SIZE_MAX, &layout->maxval);
}

/* Text takes a digit for each sample at least. */
static uint64_t stored_row_bytes(const struct pnm_layout *layout)
{
    if (layout->kind == '4')
        return kiln_div_up(layout->shape.width, 8);
    return is_text(layout) ? (uint64_t)layout->shape.width * layout->shape.channels
                           : kiln_row_bytes(layout->shape);
}

/* One byte of white space ends the header. Programs on Windows write two, which shows in the lines
 * before, or in the file's size. */
static struct kiln_span find_samples(const struct pnm_layout *layout, struct kiln_span header,
                                     struct kiln_span rest)
{
    if (KILN_SPAN_HAS(rest, 0, "#"))
        skip_line(&rest);
    uint64_t bytes = stored_row_bytes(layout) * layout->shape.height;
    bool has_two = KILN_SPAN_HAS(rest, 0, "\r\n") && rest.size > bytes + 1 &&
                   (rest.size == bytes + 2 || memmem(header.data, header.size, "\r\n", 2));
    return kiln_span_after(rest, has_two ? 2 : 1);
}

static enum kiln_status read_layout(struct kiln_span file, struct pnm_layout *layout,
                                    struct kiln_error *err)
{
    file = kiln_span_after_bom(file);
    *layout = (struct pnm_layout){.kind = file.data[1]};
    struct kiln_span head = {file.data, KILN_MIN(file.size, MAX_HEADER_BYTES)};
    struct kiln_span rest = kiln_span_after(head, 2);
    bool is_ink = false;
    bool is_valid =
        layout->kind == '7' ? take_pam_fields(&rest, layout, &is_ink) : take_fields(&rest, layout);
    if (rest.size == 0 && head.size == file.size)
        return kiln_fail_cut_off(err, KILN_FORMAT_PNM);
    if (!is_valid || rest.size == 0 || layout->shape.channels == 0)
        return kiln_fail_damaged(err, KILN_FORMAT_PNM, "its header is malformed");
    if (layout->maxval == 0 || layout->maxval > UINT16_MAX)
        return kiln_fail_damaged(err, KILN_FORMAT_PNM, "its maxval is not from 1 to 65535");
    if (is_ink || layout->shape.channels > KILN_MAX_CHANNELS)
        return kiln_fail_unsupported(err, "a PAM in CMYK, or of over four channels");
    if (layout->maxval > UINT8_MAX)
        layout->shape.depth = KILN_U16;
    head.size -= rest.size;
    layout->samples = find_samples(layout, head, kiln_span_after(file, head.size));
    return KILN_OK;
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct pnm_layout layout;
    enum kiln_status status = read_layout(file, &layout, err);
    header->shape = layout.shape;
    header->is_lossless = true;
    return status;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    struct pnm_layout layout;
    if (read_layout(file, &layout, err) != KILN_OK)
        return err->status;
    uint32_t rows = header->reading.lenient ? 1 : layout.shape.height;
    return layout.samples.size >= rows * stored_row_bytes(&layout)
               ? KILN_OK
               : kiln_fail_cut_off(err, KILN_FORMAT_PNM);
}

/* In PBM, 1 is black. A sample beyond the maxval is white, as in other readers. */
static void store(const struct pnm_layout *layout, uint32_t sample, uint8_t *row, size_t index)
{
    uint32_t maxval = layout->maxval;
    sample = layout->kind == '1' || layout->kind == '4' ? !sample : KILN_MIN(sample, maxval);
    if (layout->shape.depth == KILN_U8)
        row[index] = (uint8_t)((sample * UINT8_MAX + maxval / 2) / maxval);
    else
        ((uint16_t *)row)[index] = (uint16_t)((sample * UINT16_MAX + maxval / 2) / maxval);
}

static void read_stored_row(const struct pnm_layout *layout, const uint8_t *from, uint8_t *to)
{
    size_t count = (size_t)layout->shape.width * layout->shape.channels;
    bool is_float = layout->shape.depth == KILN_F32;
    if (layout->maxval == UINT8_MAX || (is_float && !layout->is_big_endian)) {
        memcpy(to, from, kiln_row_bytes(layout->shape));
        return;
    }
    uint32_t bits = layout->kind == '4' ? 1 : 8;
    for (size_t i = 0; i < count; i++) {
        if (is_float)
            ((uint32_t *)to)[i] = kiln_load_be32(from + 4 * i);
        else if (layout->shape.depth == KILN_U16)
            store(layout, kiln_load_be16(from + 2 * i), to, i);
        else
            store(layout, kiln_load_bits(from, i, bits), to, i);
    }
}

/* False unless the whole row is there. */
static bool take_row(struct pnm_layout *layout, uint8_t *to)
{
    if (!is_text(layout)) {
        bool is_whole = layout->samples.size >= stored_row_bytes(layout);
        if (is_whole)
            read_stored_row(layout, layout->samples.data, to);
        layout->samples = kiln_span_after(layout->samples, stored_row_bytes(layout));
        return is_whole;
    }
    for (size_t i = 0; i < (size_t)layout->shape.width * layout->shape.channels; i++) {
        uint32_t sample;
        if (!take_number(&layout->samples, layout->kind == '1' ? 1 : SIZE_MAX, &sample))
            return false;
        store(layout, sample, to, i);
    }
    return true;
}

/* PFM's rows go from the bottom up. */
static uint8_t *stored_row(const struct kiln_bitmap *pixels, uint32_t number)
{
    return kiln_bitmap_row(
        pixels, pixels->shape.depth == KILN_F32 ? pixels->shape.height - 1 - number : number);
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct pnm_layout layout;
    if (read_layout(file, &layout, err) != KILN_OK)
        return err->status;
    assert(layout.samples.data);
    if (options->lenient)
        kiln_fill_gray(pixels, kiln_whole_area(pixels->shape));
    uint32_t rows = 0;
    while (rows < layout.shape.height && take_row(&layout, stored_row(pixels, rows)))
        rows++;
    if (rows == layout.shape.height || options->lenient)
        return KILN_OK;
    return layout.samples.size == 0
               ? kiln_fail_cut_off(err, KILN_FORMAT_PNM)
               : kiln_fail_damaged(err, KILN_FORMAT_PNM, "one of its samples is no whole number");
}

/* PFM has no alpha, and PAM no floats. */
static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    (void)err;
    *writable = shape;
    if (shape.depth == KILN_S16 || (shape.depth == KILN_F32 && kiln_has_alpha(shape)))
        writable->depth = KILN_U16;
    return KILN_OK;
}

static void write_header(struct kiln_shape shape, struct kiln_bytes *out)
{
    unsigned maxval = shape.depth == KILN_U8 ? UINT8_MAX : UINT16_MAX;
    bool is_gray = shape.channels < 3;
    if (kiln_has_alpha(shape))
        kiln_bytes_printf(
            out, "P7\nWIDTH %u\nHEIGHT %u\nDEPTH %u\nMAXVAL %u\nTUPLTYPE %s\nENDHDR\n", shape.width,
            shape.height, shape.channels, maxval, is_gray ? "GRAYSCALE_ALPHA" : "RGB_ALPHA");
    else if (shape.depth == KILN_F32)
        kiln_bytes_printf(out, "P%c\n%u %u\n-1.0\n", is_gray ? 'f' : 'F', shape.width,
                          shape.height);
    else
        kiln_bytes_printf(out, "P%c\n%u %u\n%u\n", is_gray ? '5' : '6', shape.width, shape.height,
                          maxval);
}

static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    (void)options;
    struct kiln_bytes header = {0};
    write_header(shape, &header);
    uint64_t bytes = header.size + (uint64_t)kiln_row_bytes(shape) * shape.height;
    kiln_bytes_free(&header);
    return (struct kiln_encode_cost){.work_ns = bytes, .file_bytes = bytes, .is_exact = true};
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    (void)options;
    struct kiln_shape shape = pixels->shape;
    size_t row_bytes = kiln_row_bytes(shape);
    write_header(shape, out);
    uint8_t *to = kiln_bytes_reserve(out, row_bytes * shape.height);
    if (!to)
        return kiln_fail_memory(err);
    for (uint32_t y = 0; y < shape.height; y++, to += row_bytes) {
        if (shape.depth == KILN_U16)
            swab(stored_row(pixels, y), to, (ssize_t)row_bytes);
        else
            memcpy(to, stored_row(pixels, y), row_bytes);
    }
    out->size += row_bytes * shape.height;
    return KILN_OK;
}

const struct kiln_codec kiln_codec_pnm = {
    .name = "pnm",
    .media_type = "image/x-portable-anymap",
    .decode_pace = {.pixel_byte_ns = 2, .file_byte_ns = 3},
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
    .writable_shape = writable_shape,
    .encode_cost = encode_cost,
    .encode = encode,
};
