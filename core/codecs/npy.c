/* NumPy's array format: a Python dictionary as text, then the samples. */
#include <stdio.h>

#include "core/codecs/common.h"
#include "core/codecs/npy.h"

enum {
    MAGIC_BYTES = 6,
    VERSION_1_PREFIX_BYTES = 10,
    VERSION_2_PREFIX_BYTES = 12,
    MAX_DICTIONARY_BYTES = 65535,
    MAX_TYPE_NAME_BYTES = 8,
    TRANSPOSE_BAND_ROWS = 64,
};

struct sample_type {
    char name[3];
    uint8_t bytes;
    enum kiln_depth depth;
};

/* Kiln's own depths come first, in their order. */
static const struct sample_type sample_types[] = {
    {"u1", 1, KILN_U8}, {"u2", 2, KILN_U16}, {"i2", 2, KILN_S16}, {"f4", 4, KILN_F32},
    {"b1", 1, KILN_U8}, {"f2", 2, KILN_F32}, {"f8", 8, KILN_F32},
};

struct array {
    struct kiln_shape shape;
    const struct sample_type *type;
    bool big_endian;
    bool fortran_order;
    struct kiln_span samples;
};

static void skip_spaces(struct kiln_span *text)
{
    while (KILN_SPAN_HAS(*text, 0, " "))
        *text = kiln_span_after(*text, 1);
}

static bool take(struct kiln_span *text, const char *token)
{
    skip_spaces(text);
    if (!kiln_span_has(*text, 0, token, strlen(token)))
        return false;
    *text = kiln_span_after(*text, strlen(token));
    return true;
}

static bool take_quote(struct kiln_span *text)
{
    return take(text, "'") || take(text, "\"");
}

static bool take_number(struct kiln_span *text, uint32_t *number)
{
    skip_spaces(text);
    uint64_t value = 0;
    size_t digits = 0;
    for (; digits < text->size && text->data[digits] >= '0' && text->data[digits] <= '9'; digits++)
        value = KILN_MIN(value * 10 + (uint64_t)(text->data[digits] - '0'), UINT32_MAX);
    *text = kiln_span_after(*text, digits);
    (void)take(text, "L"); /* Python 2 */
    *number = (uint32_t)value;
    return digits > 0;
}

/* The text from the key's value on; empty without the key. */
static struct kiln_span find_value(struct kiln_span dictionary, const char *key)
{
    const uint8_t *found = memmem(dictionary.data, dictionary.size, key, strlen(key));
    struct kiln_span none = {dictionary.data, 0};
    if (!found)
        return none;
    struct kiln_span text =
        kiln_span_after(dictionary, (size_t)(found - dictionary.data) + strlen(key));
    return take_quote(&text) && take(&text, ":") ? text : none;
}

static enum kiln_status parse_type(struct kiln_span text, struct array *array,
                                   struct kiln_error *err)
{
    if (text.size == 0)
        return kiln_fail_damaged(err, KILN_FORMAT_NPY, "its header has no descr");
    char name[MAX_TYPE_NAME_BYTES + 1] = "records";
    if (take_quote(&text)) {
        array->big_endian = take(&text, ">");
        (void)(take(&text, "<") || take(&text, "|") || take(&text, "="));
        size_t length = 0;
        for (; length < KILN_MIN(text.size, MAX_TYPE_NAME_BYTES); length++) {
            if (text.data[length] < '0' || text.data[length] > 'z')
                break;
            name[length] = (char)text.data[length];
        }
        name[length] = '\0';
    }
    for (size_t i = 0; i < KILN_COUNT(sample_types); i++) {
        if (strcmp(name, sample_types[i].name) == 0) {
            array->type = &sample_types[i];
            array->shape.depth = array->type->depth;
            return KILN_OK;
        }
    }
    return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                     "The npy array has the dtype '%s', which is not a type of pixel. Convert it "
                     "with astype to uint8, uint16, int16 or float32.",
                     name);
}

static enum kiln_status parse_shape(struct kiln_span text, struct kiln_shape *shape,
                                    struct kiln_error *err)
{
    uint32_t sizes[3] = {0, 0, 1};
    uint32_t count = 0;
    bool opened = take(&text, "(");
    for (uint32_t size; opened && take_number(&text, &size); count++) {
        if (count < KILN_COUNT(sizes))
            sizes[count] = size;
        (void)take(&text, ",");
    }
    if (!opened || !take(&text, ")"))
        return kiln_fail_damaged(err, KILN_FORMAT_NPY, "its header has no valid shape");
    if (count != 2 && count != 3)
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The npy array has %u dimensions. Reshape it to (H, W) or (H, W, C).",
                         count);
    if (sizes[2] < 1 || sizes[2] > KILN_MAX_CHANNELS)
        return kiln_fail(err, KILN_UNSUPPORTED_FORMAT,
                         "The npy array has the shape (%u, %u, %u). Send (H, W, C) with 1 to 4 "
                         "channels; transpose(1, 2, 0) makes that of (C, H, W).",
                         sizes[0], sizes[1], sizes[2]);
    shape->height = sizes[0];
    shape->width = sizes[1];
    shape->channels = sizes[2];
    return KILN_OK;
}

static enum kiln_status parse(struct kiln_span file, struct array *array, struct kiln_error *err)
{
    *array = (struct array){.shape.channels = 1, .type = sample_types};
    if (file.size < VERSION_2_PREFIX_BYTES)
        return kiln_fail_cut_off(err, KILN_FORMAT_NPY);
    uint8_t version = file.data[MAGIC_BYTES];
    size_t prefix = version == 1 ? VERSION_1_PREFIX_BYTES : VERSION_2_PREFIX_BYTES;
    size_t length = version == 1 ? kiln_load_le16(file.data + 8) : kiln_load_le32(file.data + 8);
    if (version < 1 || version > 3 || length > MAX_DICTIONARY_BYTES)
        return kiln_fail_damaged(err, KILN_FORMAT_NPY, "its version or header size is impossible");
    if (length > file.size - prefix)
        return kiln_fail_cut_off(err, KILN_FORMAT_NPY);
    struct kiln_span dictionary = {file.data + prefix, length};
    array->samples = kiln_span_after(file, prefix + length);

    struct kiln_span order = find_value(dictionary, "fortran_order");
    array->fortran_order = take(&order, "True");
    if (!array->fortran_order && !take(&order, "False"))
        return kiln_fail_damaged(err, KILN_FORMAT_NPY, "its header has no fortran_order");
    enum kiln_status status = parse_type(find_value(dictionary, "descr"), array, err);
    if (status != KILN_OK)
        return status;
    return parse_shape(find_value(dictionary, "shape"), &array->shape, err);
}

static enum kiln_status read_header(struct kiln_span file, struct kiln_header *header,
                                    struct kiln_error *err)
{
    struct array array;
    enum kiln_status status = parse(file, &array, err);
    header->shape = array.shape;
    header->is_lossless = true;
    return status;
}

static uint64_t count_stored_pixels(const struct array *array)
{
    return array->samples.size / array->type->bytes / array->shape.channels;
}

static enum kiln_status parse_complete(struct kiln_span file, bool lenient, struct array *array,
                                       struct kiln_error *err)
{
    enum kiln_status status = parse(file, array, err);
    uint32_t ratio = lenient ? KILN_LENIENT_MAX_RATIO : 1;
    if (status == KILN_OK && count_stored_pixels(array) * ratio < kiln_shape_pixels(array->shape))
        return kiln_fail_cut_off(err, KILN_FORMAT_NPY);
    return status;
}

static enum kiln_status screen(struct kiln_span file, const struct kiln_header *header,
                               struct kiln_error *err)
{
    struct array array;
    return parse_complete(file, header->reading.lenient, &array, err);
}

static void convert_sample(const struct array *array, const uint8_t *from, uint8_t *to)
{
    const struct sample_type *type = array->type;
    uint64_t bits = 0;
    for (uint32_t i = 0; i < type->bytes; i++)
        bits = bits << 8 | from[array->big_endian ? i : type->bytes - 1 - i];
    if (type->depth == KILN_F32) {
        float value = kiln_float_from_ieee(bits, type->bytes);
        memcpy(to, &value, sizeof value);
    } else if (type->depth == KILN_U8) {
        to[0] = type->name[0] == 'b' && bits ? UINT8_MAX : (uint8_t)bits;
    } else {
        to[0] = (uint8_t)bits;
        to[1] = (uint8_t)(bits >> 8);
    }
}

/* Column by column within a band of rows, so that either order stays in the cache. */
static void convert_band(const struct array *array, uint32_t top, const struct kiln_bitmap *pixels)
{
    struct kiln_shape shape = array->shape;
    size_t x_step = array->fortran_order ? shape.height : shape.channels;
    size_t y_step = array->fortran_order ? 1 : (size_t)shape.width * shape.channels;
    size_t channel_step = array->fortran_order ? (size_t)shape.width * shape.height : 1;
    uint32_t bottom = KILN_MIN(top + TRANSPOSE_BAND_ROWS, shape.height);
    for (uint32_t x = 0; x < shape.width; x++) {
        for (uint32_t y = top; y < bottom; y++) {
            uint8_t *to = pixels->pixels + kiln_pixel_offset(shape, x, y);
            for (size_t c = 0; c < shape.channels; c++) {
                size_t index = x * x_step + y * y_step + c * channel_step;
                if ((index + 1) * array->type->bytes <= array->samples.size)
                    convert_sample(array, array->samples.data + index * array->type->bytes,
                                   to + c * kiln_sample_bytes(shape.depth));
            }
        }
    }
}

static enum kiln_status decode(struct kiln_span file, const struct kiln_decode_options *options,
                               const struct kiln_bitmap *pixels, struct kiln_error *err)
{
    struct array array;
    enum kiln_status status = parse_complete(file, options->lenient, &array, err);
    if (status != KILN_OK)
        return status;
    bool is_whole = count_stored_pixels(&array) >= kiln_shape_pixels(array.shape);
    if (!is_whole)
        kiln_fill_gray(pixels, kiln_whole_area(pixels->shape));
    if (is_whole && array.type == &sample_types[array.shape.depth] && !array.big_endian &&
        !array.fortran_order) {
        size_t row_bytes = kiln_row_bytes(array.shape);
        for (uint32_t y = 0; y < array.shape.height && !kiln_should_stop(options->stop); y++)
            memcpy(kiln_bitmap_row(pixels, y), array.samples.data + y * row_bytes, row_bytes);
    } else {
        for (uint32_t top = 0; top < array.shape.height && !kiln_should_stop(options->stop);
             top += TRANSPOSE_BAND_ROWS)
            convert_band(&array, top, pixels);
    }
    return kiln_should_stop(options->stop) ? kiln_fail_stopped(err) : KILN_OK;
}

static enum kiln_status writable_shape(struct kiln_shape shape, struct kiln_shape *writable,
                                       struct kiln_error *err)
{
    (void)err;
    *writable = shape;
    return KILN_OK;
}

/* Up to the first side. Returns where the header will end. */
static size_t begin_header(struct kiln_bytes *out, const char *type)
{
    size_t end = out->size + KILN_NPY_HEADER_BYTES;
    kiln_bytes_printf(out, "\x93NUMPY%c%c%c%c{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      1, 0, KILN_NPY_HEADER_BYTES - VERSION_1_PREFIX_BYTES, 0,
                      type[1] == '1' ? '|' : '<', type);
    return end;
}

/* Padded with spaces and a newline, so that the samples are aligned. */
static void end_header(struct kiln_bytes *out, size_t end)
{
    kiln_bytes_printf(out, "%-*s\n", (int)(end - out->size) - 1, "), }");
}

void kiln_npy_write_header(struct kiln_bytes *out, const char *type, const uint32_t *sides,
                           uint32_t axes)
{
    size_t end = begin_header(out, type);
    for (uint32_t i = 0; i < axes; i++)
        kiln_bytes_printf(out, "%s%u", i ? ", " : "", sides[i]);
    end_header(out, end);
}

void kiln_npy_write_stack_header(struct kiln_bytes *out, const struct kiln_npy_array *array,
                                 uint32_t count)
{
    size_t end = begin_header(out, array->type);
    kiln_bytes_printf(out, "%u, %s", count, array->shape);
    end_header(out, end);
}

bool kiln_npy_read_own(struct kiln_span file, struct kiln_npy_array *array)
{
    char dictionary[KILN_NPY_HEADER_BYTES - VERSION_1_PREFIX_BYTES + 1] = "";
    if (file.size < KILN_NPY_HEADER_BYTES)
        return false;
    memcpy(dictionary, file.data + VERSION_1_PREFIX_BYTES, sizeof dictionary - 1);
    *array = (struct kiln_npy_array){.samples = kiln_span_after(file, KILN_NPY_HEADER_BYTES)};
    return sscanf(dictionary,
                  "{'descr': '%*c%2[fiu124]', 'fortran_order': False, 'shape': (%39[0-9, ]",
                  array->type, array->shape) == 2;
}

static enum kiln_status encode(const struct kiln_bitmap *pixels,
                               const struct kiln_encode_options *options, struct kiln_bytes *out,
                               struct kiln_error *err)
{
    struct kiln_shape shape = pixels->shape;
    const uint32_t sides[] = {shape.height, shape.width, shape.channels};
    kiln_npy_write_header(out, sample_types[shape.depth].name, sides, shape.channels > 1 ? 3 : 2);
    size_t row_bytes = kiln_row_bytes(shape);
    if (!kiln_bytes_reserve(out, row_bytes * shape.height))
        return kiln_fail_memory(err);
    for (uint32_t y = 0; y < shape.height && !kiln_should_stop(options->stop); y++)
        kiln_bytes_append(out, kiln_bitmap_row(pixels, y), row_bytes);
    return kiln_should_stop(options->stop) ? kiln_fail_stopped(err) : KILN_OK;
}

static struct kiln_encode_cost encode_cost(struct kiln_shape shape,
                                           const struct kiln_encode_options *options)
{
    (void)options;
    uint64_t bytes = (uint64_t)kiln_row_bytes(shape) * shape.height;
    return (struct kiln_encode_cost){
        .work_ns = bytes, .file_bytes = KILN_NPY_HEADER_BYTES + bytes, .is_exact = true};
}

const struct kiln_codec kiln_codec_npy = {
    .name = "npy",
    .media_type = "application/x-npy",
    .is_array = true,
    .is_trusted = true,
    .decode_pace = {.pixel_byte_ns = 0, .file_byte_ns = 1},
    .read_header = read_header,
    .screen = screen,
    .decode = decode,
    .writable_shape = writable_shape,
    .encode_cost = encode_cost,
    .encode = encode,
};
