/* Makes an image's Huffman codes from its counts of symbols, alike on the CPU and on a GPU.
 *
 * There are four steps, each of which must be complete before the next: weigh each symbol, sort
 * each symbol, fit each table, and assign each place. Within a step, the calls are independent. */
#ifndef KILN_KERNELS_JPEG_ENCODE_CODE_BOOK_H
#define KILN_KERNELS_JPEG_ENCODE_CODE_BOOK_H

#include "kernels/jpeg_encode/jpeg_encode.h"

#ifdef KILN_HOST_COMPILER
#define KILN_LOCAL
#endif

struct kiln_jpeg_code_book {
    struct kiln_jpeg_code_lists lists;
    uint32_t nodes[KILN_JPEG_SYMBOLS]; /* the weights of `lists.symbols`, and then their tree */

    /* For each symbol: code << 8 | length, or 0 if it is unused. Until then, its key in the sort.
     */
    uint32_t codes[KILN_JPEG_SYMBOLS];
};

KILN_INLINE uint32_t kiln_jpeg_table_of_symbol(uint32_t symbol)
{
    return symbol / KILN_JPEG_CHROMA * 2 + (symbol % KILN_JPEG_CHROMA >= KILN_JPEG_DC);
}

KILN_INLINE void kiln_jpeg_weigh_symbol(KILN_LOCAL struct kiln_jpeg_code_book *book,
                                        uint32_t symbol, uint64_t count, uint32_t count_shift)
{
    uint32_t weight = (uint32_t)((count + (1U << count_shift) - 1) >> count_shift);
    book->codes[symbol] = weight << 8 | symbol % KILN_JPEG_CHROMA;
}

/* No two keys of a table are equal, so a symbol's place is the number of smaller ones. */
KILN_INLINE void kiln_jpeg_sort_symbol(KILN_LOCAL struct kiln_jpeg_code_book *book, uint32_t symbol)
{
    uint32_t table = kiln_jpeg_table_of_symbol(symbol);
    uint32_t first = kiln_jpeg_first_symbol(table);
    uint32_t end = kiln_jpeg_first_symbol(table + 1);
    uint32_t key = book->codes[symbol];
    uint32_t place = first;
    for (uint32_t other = first; other < end; other++)
        place += book->codes[other] < key;
    book->lists.symbols[place] = symbol;
    book->nodes[place] = key >> 8;
}

/* Huffman's algorithm in place, after Moffat and Katajainen. It takes two or more weights in rising
 * order, and leaves the depths of the tree's `count - 1` inner nodes, the root last. */
KILN_INLINE void kiln_jpeg_grow_tree(KILN_LOCAL uint32_t *nodes, uint32_t count)
{
    uint32_t leaf = 0;
    uint32_t inner = 0;
    for (uint32_t parent = 0; parent < count - 1; parent++) {
        uint32_t weight = 0;
        for (uint32_t child = 0; child < 2; child++) {
            if (inner < parent && (leaf == count || nodes[inner] < nodes[leaf])) {
                weight += nodes[inner];
                nodes[inner++] = parent;
            } else {
                weight += nodes[leaf++];
            }
        }
        nodes[parent] = weight;
    }
    nodes[count - 2] = 0;
    for (uint32_t node = count - 2; node > 0; node--)
        nodes[node - 1] = nodes[nodes[node - 1]] + 1;
}

/* Counts the leaves at each depth, where those deeper than a code may be count as the deepest.
 * Returns by how many codes that overfills the last depth. */
KILN_INLINE uint32_t kiln_jpeg_count_leaves(KILN_LOCAL const uint32_t *depths, uint32_t count,
                                            KILN_LOCAL uint32_t *length_counts)
{
    uint32_t inner_left = count - 2;
    uint32_t leaves_left = count;
    uint32_t room = 2;
    for (uint32_t depth = 1; depth < KILN_JPEG_CODE_LENGTHS; depth++) {
        uint32_t inner = 0;
        for (; inner_left > 0 && depths[inner_left - 1] == depth; inner_left--)
            inner++;
        length_counts[depth - 1] = room - inner;
        leaves_left -= room - inner;
        room = 2 * inner;
    }
    length_counts[KILN_JPEG_CODE_LENGTHS - 1] = leaves_left;
    return leaves_left - room;
}

/* Finds how many codes have each length. JPEG forbids a code of all ones, so an unused symbol,
 * which every table has, takes part as the rarest and is then dropped. */
KILN_INLINE void kiln_jpeg_fit_table(KILN_LOCAL struct kiln_jpeg_code_book *book, uint32_t table)
{
    KILN_LOCAL uint32_t *length_counts = book->lists.length_counts[table];
    uint32_t end = kiln_jpeg_first_symbol(table + 1);
    uint32_t count = 1;
    while (book->nodes[end - count] != 0)
        count++;
    if (count == 1) {
        for (uint32_t i = 0; i < KILN_JPEG_CODE_LENGTHS; i++)
            length_counts[i] = 0;
        return;
    }

    KILN_LOCAL uint32_t *nodes = book->nodes + (end - count);
    kiln_jpeg_grow_tree(nodes, count);
    for (uint32_t excess = kiln_jpeg_count_leaves(nodes, count, length_counts); excess > 0;
         excess--) {
        /* The longest code that can grow does so, and one of the deepest becomes its sibling. */
        uint32_t shorter = KILN_JPEG_CODE_LENGTHS - 2;
        while (length_counts[shorter] == 0)
            shorter--;
        length_counts[shorter]--;
        length_counts[shorter + 1] += 2;
        length_counts[KILN_JPEG_CODE_LENGTHS - 1]--;
    }
    uint32_t longest = KILN_JPEG_CODE_LENGTHS - 1;
    while (length_counts[longest] == 0)
        longest--;
    length_counts[longest]--;
}

/* Gives the symbol at a place in the list its code, as in ITU-T T.81, annex C. */
KILN_INLINE void kiln_jpeg_assign_code(KILN_LOCAL struct kiln_jpeg_code_book *book, uint32_t place)
{
    uint32_t table = kiln_jpeg_table_of_symbol(place);
    uint32_t rank = kiln_jpeg_first_symbol(table + 1) - 1 - place;
    uint32_t first_code = 0;
    uint32_t entry = 0;
    for (uint32_t length = 1; length <= KILN_JPEG_CODE_LENGTHS && entry == 0; length++) {
        uint32_t count = book->lists.length_counts[table][length - 1];
        if (rank < count)
            entry = (first_code + rank) << 8 | length;
        rank -= count;
        first_code = (first_code + count) * 2;
    }
    book->codes[book->lists.symbols[place]] = entry;
}

#endif
