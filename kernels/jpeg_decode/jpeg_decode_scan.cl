/* From the bits of a scan to where each block starts, and its DC value. */
#include "kernels/jpeg_decode/settle.h"

/* Settles each group independently, in at worst one round for each thread. As the first kernel, it
 * also clears the counters that later ones add to. */
KILN_SPARSE_KERNEL(KILN_JPEG_SCAN_THREADS, 1)
void kiln_jpeg_settle(struct kiln_jpeg_scan_params p, KILN_GLOBAL const uint32_t *restrict upload,
                      KILN_GLOBAL struct kiln_jpeg_slice *restrict slices,
                      KILN_GLOBAL struct kiln_jpeg_group *restrict groups,
                      KILN_GLOBAL struct kiln_jpeg_verdict *restrict verdict)
{
    KILN_SHARED kiln_quad lookups[MAX_LOOKUP_QUADS];
    KILN_SHARED struct settle_shared shared;
    uint32_t group = get_group_id(0);

    if (get_global_id(0) == 0) {
        verdict->scan_doubted = 0;
        verdict->range_doubted = 0;
        groups[0].blocks_before = 0;
        groups[0].scan_doubted = 0;
    }
    if (get_local_id(0) < KILN_JPEG_COMPONENTS)
        groups[group].dc_before[get_local_id(0)] = 0;

    lookups_load(lookups, huffman_tables(upload), KILN_JPEG_TABLES_PER_PAIR * p.pair_count);
    struct lane lane = lane_guess(&p, upload, group);
    lanes_settle(&lane, true, KILN_JPEG_SCAN_THREADS, &p, upload, lookups, &shared);
    lanes_publish(&lane, group, &p, &shared, slices, groups);
}

/* The whole group calls this. Finds the next group after `after` that does not start in the state
 * in which the one before it ends, or else returns the number of groups. */
KILN_INLINE uint32_t open_seam_find(const struct kiln_jpeg_scan_params *p, uint32_t after,
                                    KILN_GLOBAL const struct kiln_jpeg_slice *slices,
                                    KILN_LOCAL uint32_t *found)
{
    if (get_local_id(0) == 0)
        *found = p->group_count;
    kiln_barrier();
    for (uint32_t group = after + 1 + get_local_id(0); group < p->group_count;
         group += KILN_JPEG_SCAN_THREADS) {
        uint32_t slice = group * KILN_JPEG_GROUP_SLICES;
        if (slices[slice].entry != slices[slice - 1].exit) {
            atomic_min(found, group);
            break;
        }
    }
    kiln_barrier();
    return *found;
}

KILN_INLINE void groups_number(const struct kiln_jpeg_scan_params *p, KILN_LOCAL uint32_t *sums,
                               KILN_GLOBAL struct kiln_jpeg_group *groups)
{
    uint32_t total = 0;
    uint32_t first = 0;
    do {
        uint32_t count = min(p->group_count - first, (uint32_t)KILN_JPEG_SCAN_THREADS);
        uint32_t thread = get_local_id(0);
        uint32_t blocks = thread < count ? groups[first + thread].blocks : 0;
        group_running_sums(sums, blocks, count);
        if (thread < count)
            groups[first + thread].blocks_before = total + sums[thread] - blocks;
        total += sums[count - 1];
        first += KILN_JPEG_SCAN_THREADS;
    } while (first < p->group_count);
}

/* One group of threads. It settles again, in order, the few groups whose lead-in was too short to
 * find the true state, and then counts the blocks before each group. */
KILN_SPARSE_KERNEL(KILN_JPEG_SCAN_THREADS, 1)
void kiln_jpeg_stitch(struct kiln_jpeg_scan_params p, KILN_GLOBAL const uint32_t *restrict upload,
                      KILN_GLOBAL struct kiln_jpeg_slice *slices,
                      KILN_GLOBAL struct kiln_jpeg_group *groups)
{
    KILN_SHARED kiln_quad lookups[MAX_LOOKUP_QUADS];
    KILN_SHARED struct settle_shared shared;
    KILN_SHARED uint32_t seam;

    uint32_t rounds_left = p.stitch_rounds;
    uint32_t group = 0;
    while (rounds_left > 0) {
        group = open_seam_find(&p, group, slices, &seam);
        if (group == p.group_count)
            break;
        lookups_load(lookups, huffman_tables(upload), KILN_JPEG_TABLES_PER_PAIR * p.pair_count);
        struct lane lane = lane_guess(&p, upload, group);
        if (lane.exists)
            lane.slice = slices[lane.index];
        rounds_left -= lanes_settle(&lane, false, rounds_left, &p, upload, lookups, &shared);
        lanes_publish(&lane, group, &p, &shared, slices, groups);
        kiln_barrier();
    }
    groups_number(&p, shared.sums, groups);
}

/* One thread's walk through its slice, from the state that settling found. */
struct walk {
    struct cursor cursor;
    uint32_t block;
    uint32_t end_block; /* of the interval */
    uint32_t dc[KILN_JPEG_COMPONENTS];
    bool odd;
};

KILN_INLINE uint32_t blocks_before(KILN_GLOBAL const struct kiln_jpeg_slice *slices,
                                   KILN_GLOBAL const struct kiln_jpeg_group *groups, uint32_t slice)
{
    return groups[slice / KILN_JPEG_GROUP_SLICES].blocks_before + slices[slice].blocks_before;
}

/* Returns the component's DC value so far. The fixed indices keep `dc` in registers. */
KILN_INLINE uint32_t walk_add_dc(struct walk *walk, uint32_t component, uint32_t difference)
{
    walk->dc[0] += component == 0 ? difference : 0;
    walk->dc[1] += component == 1 ? difference : 0;
    walk->dc[2] += component == 2 ? difference : 0;
    return component == 0 ? walk->dc[0] : component == 1 ? walk->dc[1] : walk->dc[2];
}

KILN_INLINE void walk_slice(struct walk *walk, uint32_t slice, const struct extent *extent,
                            const struct kiln_jpeg_scan_params *p,
                            KILN_GLOBAL const uint32_t *upload, KILN_LOCAL const kiln_quad *lookups,
                            KILN_GLOBAL struct kiln_jpeg_block *blocks)
{
    struct cursor *cursor = &walk->cursor;
    uint32_t slot = walk->block % p->mcu_blocks;
    while (cursor->reader.bit < extent->end_bit && walk->block < walk->end_block) {
        uint32_t symbol = cursor_symbol(cursor, upload, lookups);
        if (cursor->coefficient == 0) {
            uint32_t difference =
                (uint32_t)kiln_jpeg_symbol_value(symbol, reader_peek(&cursor->reader));
            uint32_t dc = walk_add_dc(walk, p->slot_components >> 2 * slot & 3, difference);
            uint32_t ac_bit =
                cursor->reader.bit + kiln_jpeg_symbol_bits(symbol) - extent->start_bit;
            struct kiln_jpeg_block block = {slice, ac_bit << 16 | (dc & 0xffffU)};
            blocks[walk->block] = block;
        }
        walk->odd |= cursor->coefficient + kiln_jpeg_symbol_step(symbol) > KILN_JPEG_COEFFICIENTS &&
                     kiln_jpeg_symbol_step(symbol) != KILN_JPEG_STEP_END_OF_BLOCK;
        if (cursor_pass(cursor, p, symbol)) {
            walk->block++;
            slot = slot + 1 < p->mcu_blocks ? slot + 1 : 0;
        }
    }
}

/* Walks the slice, and returns whether it is valid and joins the next. As each interval starts from
 * a known state, that makes the walks together the one true decoding of the scan. */
KILN_INLINE bool walk_checked(struct walk *walk, uint32_t slice, const struct extent *extent,
                              const struct kiln_jpeg_scan_params *p,
                              KILN_GLOBAL const uint32_t *upload,
                              KILN_LOCAL const kiln_quad *lookups,
                              KILN_GLOBAL const struct kiln_jpeg_slice *slices,
                              KILN_GLOBAL const struct kiln_jpeg_group *groups,
                              KILN_GLOBAL struct kiln_jpeg_block *blocks)
{
    uint32_t first_block = slices[slice].interval * p->interval_blocks;
    uint32_t block_zero = first_block - blocks_before(slices, groups, extent->first_slice);
    uint32_t entry = slice == extent->first_slice ? 0 : slices[slice - 1].exit;
    if (entry != slices[slice].entry)
        return false;

    walk->cursor = cursor_at(p, upload, extent->start_bit, entry);
    walk->block = block_zero + blocks_before(slices, groups, slice);
    walk->end_block = min(first_block + p->interval_blocks, p->block_count);
    walk_slice(walk, slice, extent, p, upload, lookups, blocks);

    uint32_t bit = walk->cursor.reader.bit;
    if (walk->odd)
        return false;
    if (slice == extent->last_slice)
        return walk->block == walk->end_block && bit <= extent->end_bit &&
               extent->end_bit - bit < 8;
    return bit >= extent->end_bit &&
           cursor_state(&walk->cursor, p, extent->end_bit) == slices[slice].exit &&
           walk->block == block_zero + blocks_before(slices, groups, slice + 1);
}

/* The whole group calls this. Returns the sum of a component's DC differences from the start of
 * the interval or of the group, whichever is later, up to this thread's slice. The sum at the
 * group's end goes to each later group that starts in the same interval. */
KILN_INLINE uint32_t dc_share(const struct kiln_jpeg_scan_params *p, uint32_t component,
                              uint32_t own_sum, const struct extent *own, const struct extent *last,
                              KILN_LOCAL uint32_t *sums, KILN_GLOBAL struct kiln_jpeg_group *groups)
{
    uint32_t thread = get_local_id(0);
    uint32_t group = get_group_id(0);
    uint32_t base = group * KILN_JPEG_GROUP_SLICES;
    uint32_t count = group_slice_count(p, group);
    group_running_sums(sums, own_sum, count);

    uint32_t carried =
        sums[count - 1] - (last->first_slice > base ? sums[last->first_slice - base - 1] : 0);
    for (uint32_t later = group + 1 + thread; later <= last->last_slice / KILN_JPEG_GROUP_SLICES;
         later += KILN_JPEG_GROUP_SLICES)
        atomic_add(&groups[later].dc_before[component], carried);
    return sums[thread] - own_sum -
           (own->first_slice > base ? sums[own->first_slice - base - 1] : 0);
}

/* Decodes each slice from its settled state, verifies it, and records where each block starts. */
KILN_SPARSE_KERNEL(KILN_JPEG_GROUP_SLICES, 1)
void kiln_jpeg_index(struct kiln_jpeg_scan_params p, KILN_GLOBAL const uint32_t *restrict upload,
                     KILN_GLOBAL const struct kiln_jpeg_slice *restrict slices,
                     KILN_GLOBAL struct kiln_jpeg_group *restrict groups,
                     KILN_GLOBAL struct kiln_jpeg_origin *restrict origins,
                     KILN_GLOBAL struct kiln_jpeg_block *restrict blocks,
                     KILN_GLOBAL struct kiln_jpeg_verdict *restrict verdict)
{
    KILN_SHARED kiln_quad lookups[MAX_LOOKUP_QUADS];
    KILN_SHARED uint32_t sums[KILN_JPEG_GROUP_SLICES];
    uint32_t group = get_group_id(0);
    uint32_t base = group * KILN_JPEG_GROUP_SLICES;
    uint32_t last_slice = base + group_slice_count(&p, group) - 1;
    uint32_t slice = min((uint32_t)get_global_id(0), last_slice);
    bool exists = get_global_id(0) <= last_slice;

    lookups_load(lookups, huffman_tables(upload), KILN_JPEG_TABLES_PER_PAIR * p.pair_count);
    struct extent extent = extent_of(&p, upload, slices[slice].interval, slice);
    struct extent last = extent_of(&p, upload, slices[last_slice].interval, last_slice);
    kiln_barrier();

    struct walk walk = {0};
    if (exists &&
        !walk_checked(&walk, slice, &extent, &p, upload, lookups, slices, groups, blocks)) {
        groups[0].scan_doubted = 1;
        verdict->scan_doubted = 1;
    }

    struct kiln_jpeg_origin origin;
    origin.start_bit = extent.start_bit;
    origin.dc_group = extent.first_slice < base ? group : 0;
    origin.dc_before[0] = dc_share(&p, 0, walk.dc[0], &extent, &last, sums, groups);
    origin.dc_before[1] = dc_share(&p, 1, walk.dc[1], &extent, &last, sums, groups);
    origin.dc_before[2] = dc_share(&p, 2, walk.dc[2], &extent, &last, sums, groups);
    if (exists)
        origins[slice] = origin;
}
