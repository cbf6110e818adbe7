/* The two partitions of a VP8 frame, entropy-coded in parallel.
 *
 * The coder is serial, but its state is only a range, of 128 values, and the start of an interval,
 * which is a sum. So each *chunk* is first run from every range, which gives a *map* to its last
 * range and its length. One thread follows the maps. Each chunk is then run from its true start,
 * and adds its part to the sum. A partition's chunks are the header, and then each macroblock. */
#include "kernels/common/shortcuts.h"
#include "kernels/webp_encode/modes.h"
#include "kernels/webp_encode/tokens.h"

#define ANSWERS (2 * KILN_VP8_ADAPTED_NODES)
#define PROBABILITY_WORDS (KILN_VP8_NODES / 4)
#define CHAIN_TILE 48
#define PIECE 40
#define WINDOW (KILN_WEBP_TEAM_THREADS * PIECE) /* decisions. Most chunks fit one */
#define RANGES_OF_A_THREAD (KILN_VP8_LEAST_RANGE / KILN_WEBP_TEAM_THREADS)

#define ENTROPY_BUFFERS                                                                            \
    KILN_GLOBAL const struct kiln_webp_tables *restrict tables,                                    \
        KILN_GLOBAL struct kiln_webp_macroblock *restrict macroblocks,                             \
        KILN_GLOBAL struct kiln_webp_scratch *restrict scratch,                                    \
        KILN_GLOBAL struct kiln_webp_summary *restrict summary

struct webp_chunk {
    uint16_t window[WINDOW];
    uint32_t lengths[KILN_WEBP_TEAM_THREADS];
    uint32_t probabilities[PROBABILITY_WORDS];
};

/* A thread's share of its group's chunk. */
struct webp_span {
    uint32_t has_modes;
    uint32_t chunk;
    uint32_t lane;
    uint32_t first; /* of its own decisions, among the chunk's */
    uint32_t total; /* of the chunk's */
};

/* A decision narrows the interval, whose width is then doubled until it is a range again. Each
 * doubling is a bit of the partition. */
struct webp_narrowing {
    uint32_t rise; /* of the interval's start, before the doublings */
    uint32_t doublings;
    uint32_t range;
};

/* The split of RFC 6386, section 7, rearranged so that one product serves either answer. */
KILN_INLINE struct webp_narrowing narrow(uint32_t range, uint32_t decision)
{
    uint32_t odds = decision & 255;
    uint32_t bit = decision >> 8;
    uint32_t scaled = range * odds + (256 - bit - odds);
    uint32_t width = scaled >> 8;
    uint32_t doublings = clz(scaled) - 16;
    struct webp_narrowing result = {(range - width) * bit, doublings, width << doublings};
    return result;
}

/* The maps of the group's partition, from a chunk of the slice on. */
KILN_INLINE KILN_GLOBAL uint32_t *
maps_at(struct kiln_webp_params p, KILN_GLOBAL struct kiln_webp_scratch *scratch, uint32_t chunk)
{
    return (KILN_GLOBAL uint32_t *)(scratch + 1) +
           ((uint32_t)get_group_id(1) * p.chunks + chunk) * KILN_VP8_LEAST_RANGE;
}

/* A team for each macroblock, in turn. It also marks those that are skipped. */
KILN_KERNEL(KILN_WEBP_THREADS, 1)
void webp_count_answers(struct kiln_webp_params p, ENTROPY_BUFFERS)
{
    KILN_SHARED uint32_t answers[ANSWERS];
    for (uint32_t i = get_local_id(0); i < ANSWERS; i += KILN_WEBP_THREADS)
        answers[i] = 0;
    kiln_barrier();

    uint32_t lane = (uint32_t)get_local_id(0) % KILN_WEBP_TEAM_THREADS;
    for (uint32_t index = (uint32_t)get_global_id(0) / KILN_WEBP_TEAM_THREADS;
         index < p.columns * p.rows;
         index += (uint32_t)get_global_size(0) / KILN_WEBP_TEAM_THREADS) {
        KILN_GLOBAL struct kiln_webp_macroblock *macroblock = macroblocks + index;
        uint32_t is_coded = !p.has_flags;
        for (uint32_t block = 0; block < KILN_VP8_BLOCKS; block++)
            is_coded |= macroblock->ends[block];
        struct webp_sink sink = {true, answers, 0, 0, 0, 0};
        if (lane == 0) {
            macroblock->is_skipped = !is_coded;
            decide_flags(&sink, macroblock->segment, !is_coded);
        }
        if (is_coded)
            decide_block(&sink, macroblock, lane);
    }
    kiln_barrier();

    for (uint32_t i = get_local_id(0); i < ANSWERS; i += KILN_WEBP_THREADS)
        if (answers[i])
            atomic_add(&scratch->answers[i], answers[i]);
}

KILN_INLINE uint64_t rate_of_answers(KILN_GLOBAL const struct kiln_webp_tables *tables,
                                     uint32_t probability, uint64_t zeros, uint64_t ones)
{
    return zeros * tables->rate_of_odds[probability] +
           ones * tables->rate_of_odds[256 - probability];
}

/* A token's default is replaced only where that saves more than announcing it takes. */
KILN_INLINE uint8_t adapt_probability(KILN_GLOBAL const struct kiln_webp_tables *tables,
                                      KILN_GLOBAL const uint32_t *answers, uint32_t node)
{
    uint8_t standard = tables->default_probabilities[node];
    if (node >= KILN_VP8_ADAPTED_NODES)
        return standard;
    uint64_t zeros = answers[2 * node];
    uint64_t ones = answers[2 * node + 1];
    uint64_t total = zeros + ones > 0 ? zeros + ones : 1;
    uint8_t fitted = (uint8_t)clamp((int32_t)((256 * zeros + total / 2) / total), 1, 255);
    if (node >= KILN_VP8_TOKEN_NODES)
        return fitted;
    uint8_t update = tables->update_probabilities[node];
    uint64_t kept =
        rate_of_answers(tables, standard, zeros, ones) + rate_of_answers(tables, update, 1, 0);
    uint64_t replaced = rate_of_answers(tables, fitted, zeros, ones) +
                        rate_of_answers(tables, update, 0, 1) + 8 * KILN_WEBP_BIT;
    return replaced < kept ? fitted : standard;
}

/* Fits the probabilities to the counts, and clears the sums. */
KILN_KERNEL(KILN_WEBP_THREADS, 1)
void webp_begin_output(struct kiln_webp_params p, ENTROPY_BUFFERS)
{
    uint32_t thread = get_global_id(0);
    uint32_t threads = get_global_size(0);
    if (thread < KILN_VP8_PARTITIONS)
        summary->ends[thread] = KILN_VP8_FIRST_RANGE;
    for (uint32_t node = thread; node < KILN_VP8_NODES; node += threads)
        scratch->probabilities[node] = adapt_probability(tables, scratch->answers, node);
    for (uint32_t i = thread; i < p.mode_words + p.level_words; i += threads)
        ((KILN_GLOBAL uint32_t *)(summary + 1))[i] = 0;
}

/* PoCL 5 cannot compile these branches between the barriers of a loop, so OpenCL gets a call. The
 * function is not static, or its caller's local memory could be folded into it. */
#ifdef __CUDACC__
#define APART KILN_INLINE
#else
#define APART __attribute__((noinline))
#endif

/* Lists a lane's decisions from `place` on, and returns where they end. */
APART uint32_t list_lane(struct kiln_webp_params p,
                         KILN_GLOBAL const struct kiln_webp_tables *tables,
                         KILN_GLOBAL const struct kiln_webp_macroblock *macroblocks,
                         KILN_LOCAL struct webp_chunk *chunk, struct webp_span span, uint32_t place,
                         uint32_t window_size)
{
    struct webp_sink sink = {
        false,         0,           (KILN_LOCAL const uint8_t *)chunk->probabilities,
        chunk->window, window_size, place};
    uint32_t index = span.chunk - 1;
    if (span.has_modes && span.chunk == 0)
        decide_header(&sink, p, tables, span.lane);
    else if (span.has_modes)
        decide_modes(&sink, p, tables, macroblocks + index, index, span.lane);
    else if (span.chunk > 0 && !macroblocks[index].is_skipped)
        decide_block(&sink, macroblocks + index, span.lane);
    return sink.place;
}

/* Every thread of the group calls it. */
KILN_INLINE struct webp_span open_chunk(struct kiln_webp_params p,
                                        KILN_GLOBAL const struct kiln_webp_tables *tables,
                                        KILN_GLOBAL const struct kiln_webp_macroblock *macroblocks,
                                        KILN_GLOBAL const struct kiln_webp_scratch *scratch,
                                        KILN_LOCAL struct webp_chunk *chunk)
{
    uint32_t thread = get_local_id(0);
    struct webp_span span = {get_group_id(1) == KILN_VP8_MODE_PARTITION,
                             p.first_chunk + (uint32_t)get_group_id(0), thread, 0, 0};
    for (uint32_t i = thread; i < PROBABILITY_WORDS; i += KILN_WEBP_TEAM_THREADS)
        chunk->probabilities[i] = ((KILN_GLOBAL const uint32_t *)scratch->probabilities)[i];
    kiln_barrier();
    chunk->lengths[thread] = list_lane(p, tables, macroblocks, chunk, span, 0, 0);
    kiln_barrier();

    for (uint32_t i = 0; i < KILN_WEBP_TEAM_THREADS; i++) {
        span.first += i < thread ? chunk->lengths[i] : 0;
        span.total += chunk->lengths[i];
    }
    return span;
}

/* A group for each chunk of each partition. Its threads list the decisions, and share the ranges.
 */
KILN_KERNEL(KILN_WEBP_TEAM_THREADS, 1)
void webp_map_chunks(struct kiln_webp_params p, ENTROPY_BUFFERS)
{
    KILN_SHARED struct webp_chunk chunk;
    struct webp_span span = open_chunk(p, tables, macroblocks, scratch, &chunk);
    uint32_t first = RANGES_OF_A_THREAD * (uint32_t)get_local_id(0);
    uint32_t ranges[RANGES_OF_A_THREAD];
    uint32_t bits[RANGES_OF_A_THREAD];
    KILN_UNROLL
    for (uint32_t k = 0; k < RANGES_OF_A_THREAD; k++) {
        ranges[k] = KILN_VP8_LEAST_RANGE + first + k;
        bits[k] = 0;
    }
    uint32_t done = 0;
    do {
        kiln_barrier();
        list_lane(p, tables, macroblocks, &chunk, span, span.first - done, WINDOW);
        kiln_barrier();
        uint32_t count = min(span.total - done, (uint32_t)WINDOW);
        KILN_UNROLL_IN_CUDA(8)
        for (uint32_t i = 0; i < count; i++) {
            KILN_UNROLL
            for (uint32_t k = 0; k < RANGES_OF_A_THREAD; k++) {
                struct webp_narrowing narrowing = narrow(ranges[k], chunk.window[i]);
                ranges[k] = narrowing.range;
                bits[k] += narrowing.doublings;
            }
        }
    } while ((done += WINDOW) < span.total);
    KILN_UNROLL
    for (uint32_t k = 0; k < RANGES_OF_A_THREAD; k++)
        maps_at(p, scratch, get_group_id(0))[first + k] = bits[k] << 8 | ranges[k];
}

/* A group for each partition. It leaves each chunk's start in the first two words of its map. */
KILN_KERNEL(KILN_VP8_LEAST_RANGE, 1)
void webp_chain_chunks(struct kiln_webp_params p, ENTROPY_BUFFERS)
{
    KILN_SHARED uint32_t tile[CHAIN_TILE][KILN_VP8_LEAST_RANGE];
    uint32_t thread = get_local_id(0);
    uint64_t state = thread == 0 ? summary->ends[get_group_id(1)] : 0;
    uint32_t done = 0;
    do {
        kiln_barrier();
        KILN_GLOBAL uint32_t *maps = maps_at(p, scratch, done);
        uint32_t count = min(p.chunks - done, (uint32_t)CHAIN_TILE);
        KILN_UNROLL_IN_CUDA(CHAIN_TILE)
        for (uint32_t i = 0; i < CHAIN_TILE; i++)
            tile[i][thread] = maps[min(i, count - 1) * KILN_VP8_LEAST_RANGE + thread];
        kiln_barrier();
        for (uint32_t i = 0; i < (thread == 0 ? count : 0); i++) {
            *(KILN_GLOBAL uint64_t *)(maps + i * KILN_VP8_LEAST_RANGE) = state;
            state = (state >> 8 << 8) + tile[i][(uint32_t)state % KILN_VP8_LEAST_RANGE];
        }
    } while ((done += CHAIN_TILE) < p.chunks);
    if (thread == 0)
        summary->ends[get_group_id(1)] = state;
}

/* A part of a sum, which one thread adds. */
struct webp_addend {
    KILN_GLOBAL uint32_t *sum;
    uint32_t sum_words;
    uint32_t word; /* where `low` begins */
    uint32_t bits; /* in `low`, beyond the 8 that line up with the range */
    uint64_t low;  /* what is not added yet */
};

KILN_INLINE void add_word(struct webp_addend *addend)
{
    addend->bits -= KILN_WEBP_SUM_WORD_BITS;
    uint64_t ready = addend->low >> (addend->bits + 8);
    addend->low -= ready << (addend->bits + 8);
    if (ready && addend->word < addend->sum_words)
        atomic_add(addend->sum + addend->word, (uint32_t)ready);
    addend->word++;
}

/* Codes decisions from the coder's state before them. */
KILN_INLINE void add_decisions(struct kiln_webp_params p,
                               KILN_GLOBAL struct kiln_webp_summary *summary, uint64_t state,
                               KILN_LOCAL const uint16_t *decisions, uint32_t count)
{
    bool has_modes = get_group_id(1) == KILN_VP8_MODE_PARTITION;
    struct webp_addend addend = {(KILN_GLOBAL uint32_t *)(summary + 1) +
                                     (has_modes ? 0 : p.mode_words),
                                 has_modes ? p.mode_words : p.level_words,
                                 (uint32_t)((state >> 8) / KILN_WEBP_SUM_WORD_BITS),
                                 (uint32_t)((state >> 8) % KILN_WEBP_SUM_WORD_BITS), 0};
    uint32_t range = (uint32_t)state & 255;
    for (uint32_t i = 0; i < count; i++) {
        struct webp_narrowing narrowing = narrow(range, decisions[i]);
        addend.low = (addend.low + narrowing.rise) << narrowing.doublings;
        addend.bits += narrowing.doublings;
        range = narrowing.range;
        if (addend.bits >= KILN_WEBP_SUM_WORD_BITS)
            add_word(&addend);
    }
    addend.low <<= 2 * KILN_WEBP_SUM_WORD_BITS - addend.bits; /* the rest lies within two words */
    addend.bits = 2 * KILN_WEBP_SUM_WORD_BITS;
    add_word(&addend);
    add_word(&addend);
}

/* Follows only the range through a window, and notes the state at the start of each piece. */
KILN_INLINE uint64_t find_starts(uint64_t state, KILN_LOCAL const uint16_t *decisions,
                                 uint32_t count, KILN_LOCAL uint64_t *starts)
{
    uint32_t range = (uint32_t)state & 255;
    uint32_t bits = 0;
    for (uint32_t first = 0; first < count; first += PIECE) {
        starts[first / PIECE] = ((state >> 8) + bits) << 8 | range;
        uint32_t end = min(first + PIECE, count);
        KILN_UNROLL_IN_CUDA(8)
        for (uint32_t i = first; i < end; i++) {
            struct webp_narrowing narrowing = narrow(range, decisions[i]);
            range = narrowing.range;
            bits += narrowing.doublings;
        }
    }
    return ((state >> 8) + bits) << 8 | range;
}

/* A group for each chunk of each partition, with a thread for each piece of a window. */
KILN_KERNEL(KILN_WEBP_TEAM_THREADS, 1)
void webp_write_chunks(struct kiln_webp_params p, ENTROPY_BUFFERS)
{
    KILN_SHARED struct webp_chunk chunk;
    KILN_SHARED uint64_t starts[KILN_WEBP_TEAM_THREADS];
    uint32_t thread = get_local_id(0);
    uint64_t state = *(KILN_GLOBAL const uint64_t *)maps_at(p, scratch, get_group_id(0));
    struct webp_span span = open_chunk(p, tables, macroblocks, scratch, &chunk);
    uint32_t done = 0;
    do {
        kiln_barrier();
        list_lane(p, tables, macroblocks, &chunk, span, span.first - done, WINDOW);
        kiln_barrier();
        uint32_t count = min(span.total - done, (uint32_t)WINDOW);
        if (thread == 0)
            state = find_starts(state, chunk.window, count, starts);
        kiln_barrier();
        if (thread * PIECE < count)
            add_decisions(p, summary, starts[thread], chunk.window + thread * PIECE,
                          min(count - thread * PIECE, (uint32_t)PIECE));
    } while ((done += WINDOW) < span.total);
}
