/* Reads the picture size from HEVC's sequence parameter set (H.265, 7.3.2.2). */
#include "core/codecs/heif/survey.h"

enum {
    NAL_SEQUENCE_PARAMETERS = 33,
    HEVC_PROFILE_BITS = 88,
    HEVC_LEVEL_BITS = 8,
    HEVC_SIZE_WITHIN_BYTES = 160,
};

struct bits {
    struct kiln_span bytes;
    size_t position;
};

/* Reads up to 32 bits. Those past the end are zeros. */
static uint32_t take_bits(struct bits *bits, uint32_t count)
{
    uint32_t value = 0;
    for (; count > 0; count--, bits->position++) {
        size_t index = bits->position / 8;
        uint32_t byte = index < bits->bytes.size ? bits->bytes.data[index] : 0;
        value = value << 1 | (byte >> (7 - bits->position % 8) & 1);
    }
    return value;
}

static uint32_t take_exp_golomb(struct bits *bits)
{
    uint32_t zeros = 0;
    while (!take_bits(bits, 1))
        if (++zeros == 32)
            return UINT32_MAX;
    return (1U << zeros) - 1 + take_bits(bits, zeros);
}

/* Removes emulation prevention bytes: each 3 that follows two zeros. */
static struct kiln_span unescape(struct kiln_span escaped, uint8_t plain[HEVC_SIZE_WITHIN_BYTES])
{
    size_t size = 0;
    for (size_t i = 0; i < escaped.size && size < HEVC_SIZE_WITHIN_BYTES; i++)
        if (i < 2 || !KILN_SPAN_HAS(escaped, i - 2, "\0\0\3"))
            plain[size++] = escaped.data[i];
    return (struct kiln_span){plain, size};
}

static void skip_profiles(struct bits *bits, uint32_t sub_layers)
{
    bits->position += HEVC_PROFILE_BITS + HEVC_LEVEL_BITS;
    size_t skipped = sub_layers > 0 ? 2 * (8 - sub_layers) : 0;
    for (uint32_t i = 0; i < sub_layers; i++) {
        skipped += take_bits(bits, 1) ? HEVC_PROFILE_BITS : 0;
        skipped += take_bits(bits, 1) ? HEVC_LEVEL_BITS : 0;
    }
    bits->position += skipped;
}

uint64_t kiln_hevc_picture_pixels(struct kiln_span nal_unit)
{
    /* Its type, then its layer. Only the base layer is decoded. */
    if ((kiln_take_number(&nal_unit, 2) >> 3 & 0xFFF) != NAL_SEQUENCE_PARAMETERS << 6)
        return 0;
    uint8_t plain[HEVC_SIZE_WITHIN_BYTES];
    struct bits bits = {unescape(nal_unit, plain), 4};
    uint32_t sub_layers = take_bits(&bits, 3);
    bits.position += 1;
    skip_profiles(&bits, sub_layers);
    (void)take_exp_golomb(&bits);    /* its id */
    if (take_exp_golomb(&bits) == 3) /* 4:4:4 has a flag */
        bits.position += 1;
    uint64_t width = take_exp_golomb(&bits);
    return width * take_exp_golomb(&bits);
}
