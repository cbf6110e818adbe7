/* Hysteresis is a union-find over the weak pixels, so it takes two launches however far an edge
 * winds. A pixel's node is its offset plus 1, and node 0 stands for all strong pixels. Labels only
 * ever fall, so the sets that touch a strong pixel end up with the root 0 in any order of work. */
#include "kernels/canny/canny.h"
#include "kernels/common/gpu.h"
#include "kernels/common/union_find.h"

#define GROUP_THREADS (KILN_CANNY_GROUP_X * KILN_CANNY_GROUP_Y)
#define TILE_WIDTH (KILN_CANNY_GROUP_X * 4)
#define TILE_HEIGHT (KILN_CANNY_GROUP_Y * KILN_CANNY_ROWS_PER_THREAD)
#define GRAY_WORDS (KILN_CANNY_GROUP_X + 2) /* a word of margin on each side */
#define GRAY_ROWS (TILE_HEIGHT + 4)
#define GRADIENT_FOURS (KILN_CANNY_GROUP_X + 1) /* two pixels of margin on each side */
#define GRADIENT_PITCH (GRADIENT_FOURS * 4)
#define GRADIENT_ROWS (TILE_HEIGHT + 2)
#define STRONG_NODE 0U

/* Four pixels from a multiple of 4. Beyond the image, its border repeats. */
KILN_INLINE uint32_t gray_word(struct kiln_shape shape, KILN_SOURCE(source), int32_t x, int32_t y)
{
    int32_t last_x = (int32_t)shape.width - 1;
    uint32_t row =
        (uint32_t)clamp(y, 0, (int32_t)shape.height - 1) * (kiln_stride_bytes(shape) / 4);
    uint32_t word = kiln_source_word(KILN_PASS(source), row + (uint32_t)clamp(x, 0, last_x) / 4);
    if (x >= 0 && x + 3 <= last_x)
        return word;
    uint32_t repeated = 0;
    for (int32_t i = 0; i < 4; i++)
        repeated |= (word >> 8 * (clamp(x + i, 0, last_x) & 3) & 0xffU) << 8 * i;
    return repeated;
}

/* Computes the gradients of the middle four pixels of two words, starting at x. Each is stored as
 * its size times 4 plus its axis, and is 0 outside the image. `gray` points into the row above. */
KILN_INLINE void measure_four(struct kiln_shape shape, KILN_LOCAL const uint32_t *gray, int32_t x,
                              int32_t y, KILN_LOCAL uint16_t *gradients)
{
    int32_t smooth[6];
    int32_t change[6];
    for (int32_t i = 0; i < 6; i++) {
        KILN_LOCAL const uint32_t *word = gray + (i + 1) / 4;
        int32_t shift = (i + 1) % 4 * 8;
        int32_t above = (int32_t)(word[0] >> shift & 0xffU);
        int32_t below = (int32_t)(word[2 * GRAY_WORDS] >> shift & 0xffU);
        smooth[i] = above + 2 * (int32_t)(word[GRAY_WORDS] >> shift & 0xffU) + below;
        change[i] = below - above;
    }
    for (int32_t i = 0; i < 4; i++) {
        int16_t dx = (int16_t)(smooth[i + 2] - smooth[i]);
        int16_t dy = (int16_t)(change[i] + 2 * change[i + 1] + change[i + 2]);
        int32_t gradient =
            (kiln_gradient_size(dx) + kiln_gradient_size(dy)) * 4 + kiln_gradient_axis(dx, dy);
        gradients[i] = (uint32_t)(x + i) < shape.width && (uint32_t)y < shape.height ? gradient : 0;
    }
}

KILN_INLINE uint32_t classify(struct kiln_canny_params p, KILN_LOCAL const uint16_t *gradient)
{
    int32_t size = gradient[0] >> 2;
    int32_t axis = gradient[0] & 3;
    if (size <= p.low)
        return 0;
    /* The step to a neighbour, a byte for each axis. A chain of conditions would become a switch on
     * two bits, which Oclgrind gets wrong. */
    uint32_t steps =
        1U | GRADIENT_PITCH << 8 | (GRADIENT_PITCH + 1) << 16 | (GRADIENT_PITCH - 1U) << 24;
    int32_t step = (int32_t)(steps >> 8 * axis & 0xffU);
    int32_t wins_tie = axis <= KILN_AXIS_DOWN ? 1 : 0;
    if (size <= gradient[-step] >> 2 || size + wins_tie <= gradient[step] >> 2)
        return 0;
    return size > p.high ? KILN_EDGE_STRONG : KILN_EDGE_WEAK;
}

KILN_KERNEL(KILN_CANNY_GROUP_X, KILN_CANNY_GROUP_Y)
void classify_edges(struct kiln_canny_params p, KILN_SOURCE(source), KILN_GLOBAL uint32_t *map,
                    KILN_GLOBAL uint32_t *labels)
{
    KILN_SHARED uint32_t gray[GRAY_ROWS * GRAY_WORDS];
    KILN_SHARED uint16_t gradients[GRADIENT_ROWS * GRADIENT_PITCH];
    int32_t height = (int32_t)p.shape.height;
    int32_t row_words = (int32_t)kiln_stride_bytes(p.shape) / 4;
    int32_t left = (int32_t)get_group_id(0) * TILE_WIDTH;
    int32_t top = (int32_t)get_group_id(1) * TILE_HEIGHT;
    int32_t thread = (int32_t)(get_local_id(1) * KILN_CANNY_GROUP_X + get_local_id(0));

    for (int32_t i = thread; i < GRAY_ROWS * GRAY_WORDS; i += GROUP_THREADS) {
        int32_t row = i / GRAY_WORDS;
        gray[i] = gray_word(p.shape, KILN_PASS(source), left - 4 + 4 * (i - row * GRAY_WORDS),
                            top - 2 + row);
    }
    kiln_barrier();

    for (int32_t i = thread; i < GRADIENT_ROWS * GRADIENT_FOURS; i += GROUP_THREADS) {
        int32_t row = i / GRADIENT_FOURS;
        measure_four(p.shape, gray + i + row, left - 2 + 4 * (i - row * GRADIENT_FOURS),
                     top - 1 + row, gradients + 4 * i);
    }
    kiln_barrier();

    int32_t word = (int32_t)get_global_id(0);
    for (int32_t row = get_local_id(1); row < TILE_HEIGHT; row += KILN_CANNY_GROUP_Y) {
        if (word >= row_words || top + row >= height)
            break;
        uint32_t index = (uint32_t)((top + row) * row_words + word);
        uint32_t kinds = 0;
        for (uint32_t byte = 0; byte < 4; byte++) {
            uint32_t kind = classify(p, gradients + (row + 1) * GRADIENT_PITCH +
                                            4 * get_local_id(0) + byte + 2);
            if (kind == KILN_EDGE_WEAK)
                labels[4 * index + byte] = 4 * index + byte + 1;
            kinds |= kind << 8 * byte;
        }
        map[index] = kinds;
    }
}

/* The lowest bit of each weak byte. */
KILN_INLINE uint32_t weak_bytes(uint32_t kinds)
{
    return kinds & ~(kinds >> 1) & 0x01010101U;
}

KILN_INLINE uint32_t kind_at(struct kiln_shape shape, KILN_GLOBAL const uint8_t *map, uint32_t x,
                             uint32_t y)
{
    return x < shape.width && y < shape.height ? map[y * kiln_stride_bytes(shape) + x] : 0;
}

KILN_KERNEL(KILN_CANNY_GROUP_X, KILN_CANNY_GROUP_Y)
void link_edges(struct kiln_canny_params p, KILN_GLOBAL const uint32_t *words,
                KILN_GLOBAL uint32_t *labels)
{
    uint32_t stride = kiln_stride_bytes(p.shape);
    uint32_t first_x = get_global_id(0) * 4;
    uint32_t y = get_global_id(1);
    if (first_x >= p.shape.width || y >= p.shape.height)
        return;
    KILN_GLOBAL const uint8_t *map = (KILN_GLOBAL const uint8_t *)words;
    for (uint32_t weak = weak_bytes(words[(y * stride + first_x) / 4]); weak; weak &= weak - 1) {
        uint32_t x = first_x + popcount((weak - 1) & ~weak) / 8;
        uint32_t node = y * stride + x + 1;
        /* Bits 0 to 3 are the weak neighbours that come earlier; bit 4 is any strong one. */
        uint32_t links = 0;
        for (uint32_t i = 0; i < 9; i++) {
            uint32_t kind = kind_at(p.shape, map, x + i % 3 - 1, y + i / 3 - 1);
            links |= kind == KILN_EDGE_STRONG ? 16 : i < 4 ? kind << i : 0;
        }
        while (links) {
            uint32_t i = 31 - clz(links);
            links ^= 1U << i;
            kiln_sets_unite(labels, node,
                            i == 4   ? STRONG_NODE
                            : i == 3 ? node - 1
                                     : node - stride + i - 1);
        }
    }
}

KILN_KERNEL(KILN_CANNY_GROUP_X, KILN_CANNY_GROUP_Y)
void keep_edges(struct kiln_canny_params p, KILN_GLOBAL uint32_t *map, KILN_GLOBAL uint32_t *labels)
{
    if (get_global_id(0) * 4 >= p.shape.width || get_global_id(1) >= p.shape.height)
        return;
    uint32_t index = get_global_id(1) * (kiln_stride_bytes(p.shape) / 4) + get_global_id(0);
    uint32_t kinds = map[index];
    uint32_t weak = weak_bytes(kinds);
    if (!weak)
        return;
    for (kinds ^= weak; weak; weak &= weak - 1) {
        uint32_t shift = popcount((weak - 1) & ~weak);
        if (kiln_set_root(labels, 4 * index + shift / 8 + 1) == STRONG_NODE)
            kinds |= (uint32_t)KILN_EDGE_STRONG << shift;
    }
    map[index] = kinds;
}
