/* Otsu, "A threshold selection method from gray-level histograms" (1979): the split with the
 * largest variance between its two classes. Floats settle clear cases, and whole numbers the close
 * ones, so the answer is exact. */
#ifndef KILN_KERNELS_LEVELS_OTSU_H
#define KILN_KERNELS_LEVELS_OTSU_H

#include "kernels/levels/histogram.h"

/* 192 bits, the lowest first. */
#define KILN_OTSU_LIMBS 6
struct kiln_otsu_number {
    uint32_t limb[KILN_OTSU_LIMBS];
};

/* Pixel counts, and sums of their levels, up to the threshold and above it. */
struct kiln_otsu_split {
    uint64_t dark, dark_sum;
    uint64_t light, light_sum;
};

/* A split after `level`, with bounds on its score. All zero, it stands for no split. */
struct kiln_otsu_choice {
    struct kiln_otsu_split split;
    float least, most;
    uint32_t level, unused;
};

/* Adds the product of five factors to the total. */
KILN_INLINE void kiln_otsu_add_product(struct kiln_otsu_number *total, const uint64_t *factors)
{
    struct kiln_otsu_number product = {{1, 0, 0, 0, 0, 0}};
    for (uint32_t f = 0; f < 5; f++) {
        /* A factor has at most 48 bits: 32 multiply this limb, and 16 the one before. */
        uint64_t carry = 0;
        uint64_t before = 0;
        for (uint32_t i = 0; i < KILN_OTSU_LIMBS; i++) {
            uint64_t low = product.limb[i] * (factors[f] & 0xffffffffU);
            carry += (low & 0xffffffffU) + before * (factors[f] >> 32);
            before = product.limb[i];
            product.limb[i] = (uint32_t)carry;
            carry = (carry >> 32) + (low >> 32);
        }
    }
    uint64_t carry = 0;
    for (uint32_t i = 0; i < KILN_OTSU_LIMBS; i++) {
        carry += (uint64_t)total->limb[i] + product.limb[i];
        total->limb[i] = (uint32_t)carry;
        carry >>= 32;
    }
}

/* The variance between the classes rises with dark_sum^2 / dark + light_sum^2 / light. This returns
 * that, multiplied by the four pixel counts of both splits to clear the fractions. */
KILN_INLINE struct kiln_otsu_number kiln_otsu_exact_score(struct kiln_otsu_split split,
                                                          struct kiln_otsu_split other)
{
    struct kiln_otsu_number score = {{0, 0, 0, 0, 0, 0}};
    for (uint32_t light = 0; light < 2; light++) {
        uint64_t sum = light ? split.light_sum : split.dark_sum;
        uint64_t factors[5] = {sum, sum, light ? split.dark : split.light, other.dark, other.light};
        kiln_otsu_add_product(&score, factors);
    }
    return score;
}

KILN_INLINE bool kiln_otsu_beats(struct kiln_otsu_split split, struct kiln_otsu_split other)
{
    struct kiln_otsu_number ours = kiln_otsu_exact_score(split, other);
    struct kiln_otsu_number theirs = kiln_otsu_exact_score(other, split);
    bool greater = false;
    for (uint32_t i = 0; i < KILN_OTSU_LIMBS; i++)
        if (ours.limb[i] != theirs.limb[i])
            greater = ours.limb[i] > theirs.limb[i];
    return greater;
}

/* The score is dark * light * gap^2, where the gap between the means is at least 1. Rounding moves
 * the gap by under 2^-21 of the larger mean, and as much again covers that of the products. */
KILN_INLINE struct kiln_otsu_choice kiln_otsu_choice_at(struct kiln_otsu_split split,
                                                        uint32_t level)
{
    float dark = (float)split.dark;
    float light = (float)split.light;
    float light_mean = (float)split.light_sum / light;
    float gap = light_mean - (float)split.dark_sum / dark;
    float slack = light_mean * 0x1p-20F;
    struct kiln_otsu_choice choice;
    choice.split = split;
    choice.least = dark * light * (gap - slack) * (gap - slack);
    choice.most = dark * light * (gap + slack) * (gap + slack);
    choice.level = level;
    choice.unused = 0;
    return choice;
}

/* Of equal splits, the one that was offered first stays. */
KILN_INLINE void kiln_otsu_offer(struct kiln_otsu_choice *best, struct kiln_otsu_choice choice)
{
    if (choice.least > best->most ||
        (choice.most > best->least && kiln_otsu_beats(choice.split, best->split)))
        *best = choice;
}

/* The best split after a level from `first` up to `end`. `split` is the one before `first`. */
KILN_INLINE struct kiln_otsu_choice kiln_otsu_search(KILN_GLOBAL const uint32_t *counts,
                                                     uint32_t first, uint32_t end,
                                                     struct kiln_otsu_split split)
{
    struct kiln_otsu_choice best = {{0, 0, 0, 0}, 0.0F, 0.0F, 0, 0};
    for (uint32_t level = first; level < end && counts[level] < split.light; level++) {
        uint64_t count = counts[level];
        if (count == 0)
            continue;
        split.dark += count;
        split.light -= count;
        split.dark_sum += count * level;
        split.light_sum -= count * level;
        kiln_otsu_offer(&best, kiln_otsu_choice_at(split, level));
    }
    return best;
}

/* The dark class ends at the lowest of equal levels, and at 0 if there is only one level. If the
 * means of the classes are less than `least_gap` apart, all is dark, unless the dark class is 0. */
KILN_INLINE void kiln_curve_otsu(KILN_GLOBAL const uint32_t *counts, uint32_t pixels,
                                 uint32_t least_gap, KILN_GLOBAL uint8_t *table)
{
    struct kiln_otsu_split split = {0, 0, pixels, 0};
    for (uint32_t level = 0; level < KILN_U8_LEVELS; level++)
        split.light_sum += (uint64_t)counts[level] * level;
    struct kiln_otsu_choice best = kiln_otsu_search(counts, 0, KILN_U8_LEVELS, split);
    bool is_faint = best.level > 0 && (float)best.split.light_sum / (float)best.split.light -
                                              (float)best.split.dark_sum / (float)best.split.dark <
                                          (float)least_gap;
    for (uint32_t level = 0; level < KILN_U8_LEVELS; level++)
        table[level] = level > best.level && !is_faint ? 255 : 0;
}

#endif
