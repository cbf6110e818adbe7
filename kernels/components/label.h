/* The stages of components.h, for GPUs and the CPU alike. */
#ifndef KILN_KERNELS_COMPONENTS_LABEL_H
#define KILN_KERNELS_COMPONENTS_LABEL_H

#include "kernels/common/union_find.h"
#include "kernels/components/mask.h"

/* A word of the foreground's mask. */
struct kiln_run_word {
    KILN_GLOBAL const uint32_t *at;
    uint32_t x, y;
    uint32_t node; /* of a run that starts at its first pixel */
};

/* These take a word that is not 0. */
KILN_INLINE uint32_t kiln_highest_bit(uint32_t bits)
{
#ifdef KILN_HOST_COMPILER
    return 31 - (uint32_t)__builtin_clz(bits);
#else
    return 31 - clz(bits);
#endif
}

KILN_INLINE uint32_t kiln_lowest_bit(uint32_t bits)
{
    return kiln_highest_bit(bits & (0U - bits));
}

/* Adding its lowest bit carries through the run, and clears it. */
KILN_INLINE uint32_t kiln_first_run(uint32_t bits)
{
    return bits & ~(bits + (bits & (0U - bits)));
}

KILN_INLINE uint32_t kiln_run_starts(uint32_t bits)
{
    return bits & ~(bits << 1);
}

/* From a word's first node to that of its run that holds the set bit `bit`. */
KILN_INLINE uint32_t kiln_run_offset(uint32_t bits, uint32_t bit)
{
    return kiln_highest_bit(kiln_run_starts(bits) & kiln_low_bits(bit + 1)) / 2;
}

/* Whether the word's first run goes on from the word before. */
KILN_INLINE bool kiln_run_continues(struct kiln_run_word word)
{
    return *word.at & 1 && word.x > 0 && word.at[-1] >> 31;
}

/* A bit of each run in the word above that touches this one. */
KILN_INLINE uint32_t kiln_runs_touched(struct kiln_components_params p, uint32_t above,
                                       uint32_t run)
{
    return kiln_run_starts(above & (run | run << p.diagonal | run >> p.diagonal));
}

/* The node of the first of those. */
KILN_INLINE uint32_t kiln_node_above(struct kiln_components_params p, struct kiln_run_word word,
                                     uint32_t above, uint32_t touched)
{
    return word.node - p.row_nodes + kiln_run_offset(above, kiln_lowest_bit(touched));
}

/* Most links are made here, where they need no atomics. */
KILN_INLINE void kiln_start_runs(struct kiln_components_params p, struct kiln_labeling job,
                                 struct kiln_run_word word)
{
    uint32_t above = word.y > 0 ? *(word.at - p.row_words) : 0;
    for (uint32_t rest = *word.at; rest; rest ^= kiln_first_run(rest)) {
        uint32_t node = word.node + kiln_lowest_bit(rest) / 2;
        uint32_t touched = kiln_runs_touched(p, above, kiln_first_run(rest));
        job.labels[node - 1] = touched ? kiln_node_above(p, word, above, touched) : node;
        job.values[node - 1] = 0;
    }
    if (kiln_run_continues(word))
        job.labels[word.node - 1] =
            word.node - KILN_MASK_WORD_PIXELS / 2 + kiln_run_offset(word.at[-1], 31);
}

/* All the threads of a long chain shorten it together. Otherwise the one thread that links its end
 * would walk it alone. */
KILN_INLINE void kiln_flatten_runs(struct kiln_labeling job, struct kiln_run_word word)
{
    for (uint32_t starts = kiln_run_starts(*word.at); starts; starts &= starts - 1) {
        uint32_t node = word.node + kiln_lowest_bit(starts) / 2;
        uint32_t root = kiln_set_root(job.labels, node);
        kiln_atomic_lower(job.labels + (node - 1), root);
    }
}

/* A word's first and last pixels also touch the words above to the left and right. If the pixel
 * straight above is set, that makes the link. */
KILN_INLINE void kiln_link_corners(struct kiln_components_params p, struct kiln_labeling job,
                                   struct kiln_run_word word)
{
    KILN_GLOBAL const uint32_t *above = word.at - p.row_words;
    uint32_t node_above = word.node - p.row_nodes;
    uint32_t alone = *word.at & ~*above;
    if (alone & 1 && word.x > 0 && above[-1] >> 31)
        kiln_sets_unite(job.labels, word.node,
                        node_above - KILN_MASK_WORD_PIXELS / 2 + kiln_run_offset(above[-1], 31));
    if (alone >> 31 && word.x + KILN_MASK_WORD_PIXELS < p.image.width && above[1] & 1)
        kiln_sets_unite(job.labels, word.node + kiln_run_offset(*word.at, 31),
                        node_above + KILN_MASK_WORD_PIXELS / 2);
}

KILN_INLINE void kiln_link_runs(struct kiln_components_params p, struct kiln_labeling job,
                                struct kiln_run_word word)
{
    KILN_GLOBAL const uint32_t *above = word.at - p.row_words;
    /* A run's first link is made already, unless it continues. Even then the words before have made
     * it, if the row above continues too. */
    bool lacks_first = kiln_run_continues(word) && !(*above & 1 && above[-1] >> 31);
    for (uint32_t rest = *word.at; rest; rest ^= kiln_first_run(rest)) {
        uint32_t touched = kiln_runs_touched(p, *above, kiln_first_run(rest));
        if (!(lacks_first && rest & 1))
            touched &= touched - 1;
        for (; touched; touched &= touched - 1)
            kiln_sets_unite(job.labels, word.node + kiln_lowest_bit(rest) / 2,
                            kiln_node_above(p, word, *above, touched));
    }
    if (p.diagonal)
        kiln_link_corners(p, job, word);
}

/* Neighbouring runs of one component are added at once, since threads queue for its counter. */
KILN_INLINE void kiln_measure_runs(struct kiln_labeling job, struct kiln_run_word word)
{
    uint32_t last_root = 0;
    uint32_t area = 0;
    for (uint32_t rest = *word.at; rest; rest ^= kiln_first_run(rest)) {
        uint32_t node = word.node + kiln_lowest_bit(rest) / 2;
        uint32_t root = kiln_set_root(job.labels, node);
        kiln_atomic_lower(job.labels + (node - 1), root);
        if (area > 0 && root != last_root) {
            kiln_atomic_add(job.values + (last_root - 1), area);
            area = 0;
        }
        last_root = root;
        area += kiln_count_bits(kiln_first_run(rest));
    }
    kiln_atomic_add(job.values + (last_root - 1), area);
}

/* Only a root has an area. */
KILN_INLINE void kiln_collect_roots(struct kiln_components_params p, struct kiln_labeling job,
                                    struct kiln_run_word word)
{
    for (uint32_t starts = kiln_run_starts(*word.at); starts; starts &= starts - 1) {
        uint32_t node = word.node + kiln_lowest_bit(starts) / 2;
        uint32_t area = job.values[node - 1];
        if (area >= p.min_area)
            job.keys[kiln_atomic_next(&job.head->count)] = (uint64_t)area << 32 | ~node;
        if (area > 0)
            job.values[node - 1] = 0;
    }
}

KILN_INLINE KILN_GLOBAL struct kiln_component_record *kiln_component_at(struct kiln_labeling job,
                                                                        uint32_t index)
{
    return (KILN_GLOBAL struct kiln_component_record *)(job.head + 1) + index;
}

KILN_INLINE void kiln_select_component(struct kiln_components_params p, struct kiln_labeling job,
                                       uint32_t index)
{
    uint32_t root = ~(uint32_t)job.keys[index];
    uint32_t top = (root - 1) / p.row_nodes;
    KILN_GLOBAL struct kiln_component_record *record = kiln_component_at(job, index);
    job.values[root - 1] = index + 1;
    record->left = ~0U;
    record->top = kiln_bits_from_float((float)top);
    record->right = record->bottom = 0;
    record->area = (uint32_t)(job.keys[index] >> 32);
    record->x_sum[0] = record->x_sum[1] = record->y_sum[0] = record->y_sum[1] = 0;
}

/* OpenCL 1.2 has no atomics of 64 bits. */
KILN_INLINE void kiln_add_to_sum(KILN_GLOBAL uint32_t *sum, uint32_t value)
{
    if (kiln_atomic_add(sum, value) > ~value)
        kiln_atomic_add(sum + 1, 1U);
}

/* Adds some of a word's pixels to the record with this number. 0 stands for none. */
KILN_INLINE void kiln_add_pixels(struct kiln_labeling job, struct kiln_run_word word,
                                 uint32_t number, uint32_t bits)
{
    if (number == 0)
        return;
    KILN_GLOBAL struct kiln_component_record *record = kiln_component_at(job, number - 1);
    uint32_t left = kiln_bits_from_float((float)(word.x + kiln_lowest_bit(bits)));
    uint32_t right = kiln_bits_from_float((float)(word.x + kiln_highest_bit(bits)));
    kiln_atomic_lower(&record->left, left);
    kiln_atomic_raise(&record->right, right);
    kiln_atomic_raise(&record->bottom, kiln_bits_from_float((float)word.y));
    /* The sum of the bits' places, by each binary digit of a place. */
    uint32_t places =
        kiln_count_bits(bits & 0xaaaaaaaaU) + 2 * kiln_count_bits(bits & 0xccccccccU) +
        4 * kiln_count_bits(bits & 0xf0f0f0f0U) + 8 * kiln_count_bits(bits & 0xff00ff00U) +
        16 * kiln_count_bits(bits & 0xffff0000U);
    kiln_add_to_sum(record->x_sum, kiln_count_bits(bits) * word.x + places);
    kiln_add_to_sum(record->y_sum, kiln_count_bits(bits) * word.y);
}

KILN_INLINE void kiln_gather_runs(struct kiln_labeling job, struct kiln_run_word word)
{
    uint32_t last_number = 0;
    uint32_t bits = 0;
    for (uint32_t rest = *word.at; rest; rest ^= kiln_first_run(rest)) {
        uint32_t root = job.labels[word.node + kiln_lowest_bit(rest) / 2 - 1];
        uint32_t number = job.values[root - 1];
        if (number == 0)
            continue;
        if (number != last_number) {
            kiln_add_pixels(job, word, last_number, bits);
            bits = 0;
        }
        last_number = number;
        bits |= kiln_first_run(rest);
    }
    kiln_add_pixels(job, word, last_number, bits);
}

KILN_INLINE void kiln_label_word(struct kiln_components_params p, struct kiln_labeling job,
                                 uint32_t foreground, uint32_t column, uint32_t y)
{
    struct kiln_run_word word;
    word.at = job.masks + (foreground * kiln_mask_words(p) + y * p.row_words + column);
    word.x = column * KILN_MASK_WORD_PIXELS;
    word.y = y;
    word.node = y * p.row_nodes + word.x / 2 + 1;
    if (*word.at == 0)
        return;
    if (p.stage == KILN_COMPONENTS_START)
        kiln_start_runs(p, job, word);
    else if (p.stage == KILN_COMPONENTS_FLATTEN)
        kiln_flatten_runs(job, word);
    else if (p.stage == KILN_COMPONENTS_MEASURE)
        kiln_measure_runs(job, word);
    else if (p.stage == KILN_COMPONENTS_COLLECT)
        kiln_collect_roots(p, job, word);
    else if (p.stage == KILN_COMPONENTS_GATHER)
        kiln_gather_runs(job, word);
    else if (y > 0)
        kiln_link_runs(p, job, word);
}

#endif
