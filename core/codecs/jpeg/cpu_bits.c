#include "core/codecs/jpeg/cpu_bits.h"

#include "core/codecs/jpeg/syntax.h"

void kiln_jpeg_window_fill(struct kiln_jpeg_window *window, struct kiln_span *source)
{
    size_t read_bytes = window->position_bits / 8;
    window->size -= read_bytes;
    window->position_bits %= 8;
    memmove(window->bytes, window->bytes + read_bytes, window->size);

    while (window->size < KILN_JPEG_WINDOW_BYTES && !window->at_marker) {
        size_t most = KILN_MIN(source->size, KILN_JPEG_WINDOW_BYTES - window->size);
        const uint8_t *found = memchr(source->data, 0xFF, most);
        size_t count = found ? (size_t)(found - source->data) : most;
        bool stuffed = found && KILN_SPAN_HAS(*source, count, "\xFF\0");
        memcpy(window->bytes + window->size, source->data, count + stuffed);
        window->size += count + stuffed;
        size_t taken = count + (stuffed ? 2 : 0);
        *source = (struct kiln_span){source->data + taken, source->size - taken};
        window->at_marker = (found && !stuffed) || source->size == 0;
    }
}

/* `signed_code` is a code of `length` bits and the bit after it. A 0 there makes a value negative.
 */
static struct kiln_jpeg_symbol make_symbol(const struct kiln_jpeg_code_spec *spec, uint32_t index,
                                           uint32_t length, uint32_t signed_code)
{
    uint8_t byte = spec->bytes[index];
    uint32_t zeros = byte >> 4;
    uint32_t value_bits = byte & 15;
    uint32_t offset = signed_code & 1 ? 0 : 1 - (1U << value_bits);
    if (value_bits > spec->max_value_bits) {
        zeros = KILN_JPEG_INVALID;
    } else if (spec->is_ac && value_bits == 0 && byte != KILN_JPEG_SIXTEEN_ZEROS) {
        value_bits = zeros;
        offset = 1U << value_bits;
        zeros = byte == 0 || spec->has_runs ? KILN_JPEG_END_OF_BLOCK : KILN_JPEG_INVALID;
    }
    return (struct kiln_jpeg_symbol){(uint8_t)(length + value_bits), (uint8_t)zeros,
                                     (int16_t)(offset - (signed_code >> 1 << value_bits))};
}

void kiln_jpeg_code_build(struct kiln_jpeg_code_spec spec, struct kiln_jpeg_code *code)
{
    code->spec = spec;
    uint32_t cell = 0;
    uint32_t index = 0;
    for (uint32_t length = 1; length < KILN_JPEG_LOOKUP_BITS; length++) {
        uint32_t free_bits = KILN_JPEG_LOOKUP_BITS - length - 1;
        for (uint32_t i = 0; i < 2U * spec.counts[length - 1]; i++) {
            struct kiln_jpeg_symbol symbol =
                make_symbol(&spec, index + i / 2, length, cell >> free_bits);
            uint32_t end = cell + (1U << free_bits);
            assert(end <= KILN_COUNT(code->lookup));
            while (cell < end)
                code->lookup[cell++] = symbol;
        }
        index += spec.counts[length - 1];
    }
    memset(code->lookup + cell, 0, sizeof code->lookup - cell * sizeof *code->lookup);
}

struct kiln_jpeg_symbol kiln_jpeg_long_symbol(const struct kiln_jpeg_code_spec *spec, uint64_t bits)
{
    uint32_t first_code = 0;
    uint32_t first_index = 0;
    for (uint32_t length = 1; length <= KILN_JPEG_MAX_CODE_BITS; length++) {
        uint32_t signed_code = (uint32_t)kiln_jpeg_top_bits(bits, length + 1);
        uint32_t rank = (signed_code >> 1) - first_code;
        uint32_t count = spec->counts[length - 1];
        if (rank < count)
            return make_symbol(spec, first_index + rank, length, signed_code);
        first_code = (first_code + count) << 1;
        first_index += count;
    }
    return (struct kiln_jpeg_symbol){.bits = 1, .zeros = KILN_JPEG_INVALID};
}
