/* Baseline JPEG encoding. jpeg_encode.h describes the method and the buffers. */
#include "kernels/jpeg_encode/entropy.h"

#include "kernels/jpeg_encode/code_book.h"

#define SUM_RUN 16
#define TABLE_WORDS (sizeof(struct kiln_jpeg_encode_tables) / 4)
#define HEADER_WORDS (sizeof(struct kiln_jpeg_scan_header) / 4)
#define THREAD_SYMBOLS (KILN_JPEG_SYMBOLS / KILN_JPEG_ENCODE_THREADS)
#define TABLE_THREADS (KILN_JPEG_ENCODE_THREADS / KILN_JPEG_CODE_TABLES)

/* Marks the DC of a dummy block. */
#define DUMMY_DC 32767

struct workspace {
    uint64_t addends[KILN_JPEG_ENCODE_THREADS];
    uint64_t run_totals[KILN_JPEG_ENCODE_THREADS / SUM_RUN];
    union {
        uint32_t words[TABLE_WORDS];
        struct kiln_jpeg_encode_tables named;
    } tables;
    int16_t tile[64 * TILE_SLOTS];
};

struct group_sum {
    uint64_t before; /* over the threads before this one */
    uint64_t total;
};

/* Every thread calls it, with a barrier between one call and the next. */
KILN_INLINE struct group_sum sum_over_group(uint64_t addend, KILN_LOCAL struct workspace *work)
{
    uint32_t thread = get_local_id(0);
    work->addends[thread] = addend;
    kiln_barrier();
    if (thread < KILN_JPEG_ENCODE_THREADS / SUM_RUN) {
        uint64_t total = 0;
        for (uint32_t i = thread * SUM_RUN; i < (thread + 1) * SUM_RUN; i++) {
            uint64_t next = work->addends[i];
            work->addends[i] = total;
            total += next;
        }
        work->run_totals[thread] = total;
    }
    kiln_barrier();

    struct group_sum sum = {work->addends[thread], 0};
    for (uint32_t run = 0; run < KILN_JPEG_ENCODE_THREADS / SUM_RUN; run++) {
        sum.before += run < thread / SUM_RUN ? work->run_totals[run] : 0;
        sum.total += work->run_totals[run];
    }
    return sum;
}

KILN_INLINE void load_tables(KILN_GLOBAL const uint32_t *tables, KILN_LOCAL struct workspace *work)
{
    for (uint32_t i = get_local_id(0); i < TABLE_WORDS; i += KILN_JPEG_ENCODE_THREADS)
        work->tables.words[i] = tables[i];
}

/* Replaces samples by quantised coefficients. Returns a bit for each AC coefficient that is not
 * zero, in zigzag order from the top bit down; the others' values are unspecified. The loops are
 * unrolled so that the block stays in registers. */
KILN_INLINE uint64_t transform_block(KILN_LOCAL int16_t *block,
                                     KILN_LOCAL const struct kiln_jpeg_quantiser *quantiser,
                                     KILN_LOCAL const uint32_t *zigzag_of_index)
{
    float values[64];
#pragma unroll
    for (uint32_t i = 0; i < 64; i++)
        values[i] = (float)block[(i % 8 * 8 + i / 8) * TILE_SLOTS];
#pragma unroll
    for (uint32_t x = 0; x < 8; x++)
        kiln_jpeg_transform_line(values + 8 * x, 1);
#pragma unroll
    for (uint32_t down = 0; down < 8; down++)
        kiln_jpeg_transform_line(values + down, 8);

    uint64_t nonzero = 0;
#pragma unroll
    for (uint32_t i = 0; i < 64; i++) {
        float steps = values[i] * quantiser->scales[i];
        block[i * TILE_SLOTS] = (int16_t)kiln_jpeg_round(steps);
        nonzero |= (uint64_t)(kiln_abs(steps) > quantiser->dead_zones[i])
                   << (63 - zigzag_of_index[i]);
    }
    return nonzero << 1;
}

/* A dummy block repeats the DC before it. */
KILN_INLINE int32_t dc_of_slot(KILN_LOCAL const int16_t *tile, uint32_t slot)
{
    while (tile[slot] == DUMMY_DC)
        slot--;
    return tile[slot];
}

/* Every thread calls it. Leaves the coefficients of the group's nth tile in the workspace. */
KILN_INLINE struct block_summary transform_tile(struct kiln_jpeg_encode_params p,
                                                KILN_GLOBAL const uint8_t *image, uint32_t nth,
                                                KILN_LOCAL struct workspace *work)
{
    /* For the scan's first tile this wraps around, to an MCU outside the image. */
    uint32_t first_mcu = ((uint32_t)get_group_id(0) * p.group_tiles + nth) * p.tile_mcus - 1;
    kiln_barrier();
    load_samples(p, image, first_mcu, work->tile);
    kiln_barrier();

    struct kiln_jpeg_frame frame = p.frame;
    uint32_t slot = get_local_id(0);
    uint32_t mcu_in_tile = slot / frame.mcu_blocks;
    uint32_t block = slot % frame.mcu_blocks;
    uint32_t mcu = first_mcu + mcu_in_tile;
    uint32_t luma_blocks = frame.luma_across * frame.luma_down;
    uint32_t component = block < luma_blocks ? 0 : block - luma_blocks + 1;
    bool exists = mcu_in_tile <= p.tile_mcus && mcu < frame.mcu_count;

    struct block_summary summary = {0, 0, component != 0, exists && mcu_in_tile != 0};
    if (!exists)
        work->tile[slot] = 0; /* what the scan's first blocks are predicted from */
    else if (!summary.is_chroma &&
             kiln_jpeg_is_dummy(frame, mcu % frame.mcus_across, mcu / frame.mcus_across, block))
        work->tile[slot] = DUMMY_DC;
    else
        summary.nonzero =
            transform_block(work->tile + slot, &work->tables.named.quantisers[component],
                            work->tables.named.zigzag_of_index);
    kiln_barrier();

    if (summary.is_coded) {
        /* The distance to the last block of the same component. */
        uint32_t back = summary.is_chroma ? frame.mcu_blocks
                        : block != 0      ? 1
                                          : frame.mcu_blocks - luma_blocks + 1;
        summary.dc_difference = dc_of_slot(work->tile, slot) - dc_of_slot(work->tile, slot - back);
    }
    return summary;
}

KILN_KERNEL(KILN_JPEG_ENCODE_THREADS, 1)
void jpeg_count_symbols(struct kiln_jpeg_encode_params p, KILN_GLOBAL const uint8_t *restrict image,
                        KILN_GLOBAL const uint32_t *restrict tables,
                        KILN_GLOBAL uint32_t *restrict group_counts,
                        KILN_GLOBAL kiln_quad *restrict output)
{
    KILN_SHARED struct workspace work;
    KILN_SHARED uint32_t counts[KILN_JPEG_SYMBOLS];
    load_tables(tables, &work);
    for (uint32_t i = get_local_id(0); i < KILN_JPEG_SYMBOLS; i += KILN_JPEG_ENCODE_THREADS)
        counts[i] = 0;

    /* Clearing here saves the driver call that a fill would cost. */
    kiln_quad zero = {0, 0, 0, 0};
    for (uint32_t i = get_global_id(0); i < p.output_quads; i += get_global_size(0))
        output[i] = zero;

    /* PoCL 3.1 gets wrong sums from these kernels if the loops over tiles, which hold barriers,
     * test their condition first. */
    uint32_t nth = 0;
    do {
        struct block_summary summary = transform_tile(p, image, nth, &work);
        struct symbol_sink sink = start_counting(COUNTS_SYMBOLS, counts);
        put_block(&sink, summary, work.tile + get_local_id(0), work.tables.named.index_of_zigzag);
    } while (++nth < p.group_tiles);
    kiln_barrier();
    for (uint32_t i = get_local_id(0); i < KILN_JPEG_SYMBOLS; i += KILN_JPEG_ENCODE_THREADS)
        group_counts[get_group_id(0) * KILN_JPEG_SYMBOLS + i] = counts[i];
}

/* A thread answers for THREAD_SYMBOLS symbols, and as many places in the lists. */
KILN_INLINE uint32_t own_symbol(uint32_t nth)
{
    return nth * KILN_JPEG_ENCODE_THREADS + (uint32_t)get_local_id(0);
}

KILN_INLINE void add_counts(KILN_GLOBAL const uint32_t *restrict group_counts, uint32_t first_group,
                            uint32_t end_group, uint64_t *sums)
{
    for (uint32_t group = first_group; group < end_group; group++) {
        for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
            sums[i] += group_counts[group * KILN_JPEG_SYMBOLS + own_symbol(i)];
    }
}

/* Every thread calls it. Fills the book, and returns how many bits the earlier groups write. Groups
 * are few, so each adds up the counts of all, and none waits for another. */
KILN_INLINE uint64_t make_codes(struct kiln_jpeg_frame frame,
                                KILN_GLOBAL const uint32_t *restrict group_counts,
                                KILN_LOCAL struct kiln_jpeg_code_book *book,
                                KILN_LOCAL struct workspace *work)
{
    uint64_t earlier[THREAD_SYMBOLS] = {0};
    uint64_t later[THREAD_SYMBOLS] = {0};
    add_counts(group_counts, 0, get_group_id(0), earlier);
    add_counts(group_counts, get_group_id(0), get_num_groups(0), later);
    for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
        kiln_jpeg_weigh_symbol(book, own_symbol(i), earlier[i] + later[i], frame.count_shift);
    kiln_barrier();
    for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
        kiln_jpeg_sort_symbol(book, own_symbol(i));
    kiln_barrier();
    /* This step is serial, so each table has a warp of its own. */
    if (get_local_id(0) % TABLE_THREADS == 0)
        kiln_jpeg_fit_table(book, get_local_id(0) / TABLE_THREADS);
    kiln_barrier();
    for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
        kiln_jpeg_assign_code(book, own_symbol(i));
    kiln_barrier();

    uint64_t bits = 0;
    for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
        bits +=
            earlier[i] * ((book->codes[own_symbol(i)] & 255) + kiln_jpeg_value_bits(own_symbol(i)));
    return sum_over_group(bits, work).total;
}

KILN_INLINE void write_header(KILN_GLOBAL struct kiln_jpeg_scan_header *header, uint64_t scan_bits,
                              KILN_LOCAL const struct kiln_jpeg_code_lists *lists)
{
    uint32_t thread = get_local_id(0);
    for (uint32_t i = 0; i < THREAD_SYMBOLS; i++)
        header->lists.symbols[own_symbol(i)] = lists->symbols[own_symbol(i)];
    uint32_t table = thread / TABLE_THREADS;
    uint32_t length = thread % TABLE_THREADS;
    if (length < KILN_JPEG_CODE_LENGTHS)
        header->lists.length_counts[table][length] = lists->length_counts[table][length];
    if (thread == 0) {
        header->bits_low = (uint32_t)scan_bits;
        header->bits_high = (uint32_t)(scan_bits >> 32);
    }
}

KILN_KERNEL(KILN_JPEG_ENCODE_THREADS, 1)
void jpeg_write_scan(struct kiln_jpeg_encode_params p, KILN_GLOBAL const uint8_t *restrict image,
                     KILN_GLOBAL const uint32_t *restrict tables,
                     KILN_GLOBAL const uint32_t *restrict group_counts,
                     KILN_GLOBAL uint32_t *restrict output)
{
    KILN_SHARED struct workspace work;
    KILN_SHARED struct kiln_jpeg_code_book book;
    load_tables(tables, &work);
    uint64_t offset_bits = make_codes(p.frame, group_counts, &book, &work);

    uint64_t scan_words = (uint64_t)p.output_quads * 4 - HEADER_WORDS;
    KILN_LOCAL const int16_t *block = work.tile + get_local_id(0);
    uint32_t nth = 0;
    do {
        struct block_summary summary = transform_tile(p, image, nth, &work);
        struct symbol_sink counter = start_counting(COUNTS_BITS, book.codes);
        put_block(&counter, summary, block, work.tables.named.index_of_zigzag);
        struct group_sum sum = sum_over_group(counter.pending, &work);
        if (summary.is_coded) {
            struct symbol_sink writer = start_writing(book.codes, output + HEADER_WORDS, scan_words,
                                                      offset_bits + sum.before);
            put_block(&writer, summary, block, work.tables.named.index_of_zigzag);
            finish_writing(&writer);
        }
        offset_bits += sum.total;
    } while (++nth < p.group_tiles);
    if (get_group_id(0) == get_num_groups(0) - 1)
        write_header((KILN_GLOBAL struct kiln_jpeg_scan_header *)output, offset_bits, &book.lists);
}
