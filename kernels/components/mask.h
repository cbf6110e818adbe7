/* Packs an image into the masks of components.h, with the leftmost pixel in a word's lowest bit. */
#ifndef KILN_KERNELS_COMPONENTS_MASK_H
#define KILN_KERNELS_COMPONENTS_MASK_H

#include "kernels/common/atomics.h"
#include "kernels/components/components.h"

/* The bits below one from 0 to 32. */
KILN_INLINE uint32_t kiln_low_bits(uint32_t count)
{
    return count < 32 ? (1U << count) - 1 : ~0U;
}

KILN_INLINE uint32_t kiln_count_bits(uint32_t bits)
{
#ifdef KILN_HOST_COMPILER
    return (uint32_t)__builtin_popcount(bits);
#else
    return popcount(bits);
#endif
}

/* Eight at a time, so bits past `count` may be set. The sum carries into the top bit of each byte
 * that is not 0, and the product gathers those. */
KILN_INLINE uint32_t kiln_nonzero_bytes(KILN_GLOBAL const uint8_t *bytes, uint32_t count)
{
    const uint64_t low = 0x7f7f7f7f7f7f7f7fU;
    uint32_t bits = 0;
    for (uint32_t i = 0; i < count; i += 8) {
        uint64_t eight = *(KILN_GLOBAL const uint64_t *)(bytes + i);
        uint64_t tops = (((eight & low) + low) | eight) & ~low;
        bits |= (uint32_t)(tops * 0x0002040810204081U >> 56) << i;
    }
    return bits;
}

/* Of the pixels of a word. */
struct kiln_mask_bits {
    uint32_t inside;
    uint32_t visible; /* inside, and neither transparent nor NaN */
    uint32_t nonzero; /* also set for pixels that are not visible */
};

KILN_INLINE struct kiln_mask_bits
kiln_mask_load(struct kiln_shape shape, KILN_GLOBAL const uint8_t *image, uint32_t x, uint32_t y)
{
    KILN_GLOBAL const uint8_t *pixels = image + kiln_pixel_offset(shape, x, y);
    uint32_t count =
        shape.width - x < KILN_MASK_WORD_PIXELS ? shape.width - x : KILN_MASK_WORD_PIXELS;
    struct kiln_mask_bits bits;
    bits.inside = bits.visible = kiln_low_bits(count);
    bits.nonzero = 0;
    if (kiln_pixel_bytes(shape) == 1) {
        bits.nonzero = kiln_nonzero_bytes(pixels, count);
    } else {
        for (uint32_t i = 0; i < count; i++) {
            float gray = kiln_sample_load(pixels, i * shape.channels, shape.depth);
            bits.nonzero |= (uint32_t)(gray > 0.0F || gray < 0.0F) << i;
            if (gray != gray || (kiln_has_alpha(shape) &&
                                 !(kiln_sample_load(pixels, 2 * i + 1, shape.depth) > 0.0F)))
                bits.visible ^= 1U << i;
        }
    }
    return bits;
}

/* The pixels of a word that lie on the image's edge, and perhaps some beyond it. */
KILN_INLINE uint32_t kiln_edge_bits(struct kiln_shape shape, uint32_t x, uint32_t y)
{
    uint32_t last = shape.width - 1 - x;
    if (y == 0 || y == shape.height - 1)
        return ~0U;
    return (x == 0 ? 1U : 0U) | (last < KILN_MASK_WORD_PIXELS ? 1U << last : 0U);
}

/* Writes one word of each mask, and adds to the tallies of `found`. */
KILN_INLINE void kiln_mask_word(struct kiln_components_params p, KILN_GLOBAL const uint8_t *gray,
                                KILN_GLOBAL const uint8_t *split, KILN_GLOBAL uint32_t *masks,
                                uint32_t word, struct kiln_components_head *found)
{
    uint32_t x = word % p.row_words * KILN_MASK_WORD_PIXELS;
    uint32_t y = word / p.row_words;
    struct kiln_mask_bits bits = kiln_mask_load(p.image, gray, x, y);
    bits.nonzero &= bits.visible;
    masks[word] = bits.nonzero;
    if (p.foreground == KILN_FOREGROUND_NONZERO)
        return;
    struct kiln_shape split_shape = p.image;
    split_shape.depth = KILN_U8;
    uint32_t light = kiln_mask_load(split_shape, split, x, y).nonzero & bits.visible;
    uint32_t dark = ~light & bits.visible;
    masks[KILN_FOREGROUND_LIGHT * kiln_mask_words(p) + word] = light;
    masks[KILN_FOREGROUND_DARK * kiln_mask_words(p) + word] = dark;
    uint32_t edge = kiln_edge_bits(p.image, x, y);
    found->zeros += kiln_count_bits(bits.inside ^ bits.nonzero);
    found->has_hidden |= bits.inside ^ bits.visible;
    found->is_shaded |= light ^ bits.nonzero;
    found->light_lead += kiln_count_bits(light & edge) - kiln_count_bits(dark & edge);
}

#endif
