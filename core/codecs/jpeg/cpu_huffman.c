/* Decodes sequential scans, and the AC scans of a progression (T.81, F.2.2 and G.2). libjpeg keeps
 * the DC scans, which are short. */
#include "core/codecs/jpeg/cpu_decoder.h"

#include "core/codecs/jpeg/cpu_bits.h"
#include "core/codecs/jpeg/places.h"

enum {
    LAST_PLACE = DCTSIZE2 - 1,
    MAX_VALUE_BITS = 15,
};

struct kiln_jpeg_scans {
    struct kiln_jpeg_window window;
    struct kiln_jpeg_code dc_codes[MAX_COMPS_IN_SCAN];
    struct kiln_jpeg_code ac_codes[MAX_COMPS_IN_SCAN];
    uint32_t mcu; /* the index in the scan of the next MCU */
    uint32_t restarts;
    uint32_t restart_mcu; /* the index of the next MCU that follows a restart marker */
    int32_t last_dc[MAX_COMPS_IN_SCAN];
    uint32_t ended_blocks; /* left in a run of blocks with no new coefficient */

    uint64_t *nonzero[MAX_COMPONENTS]; /* a set for each block of a progressive file */
    struct kiln_jpeg_byte_places byte_places;
};

/* Abandons the decode, so that libjpeg alone tries the file. */
static _Noreturn void doubt(j_decompress_ptr jpeg)
{
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    kiln_fail_damaged(decoder->err, KILN_FORMAT_JPEG, "a scan is not plainly valid");
    longjmp(decoder->escape, 1);
}

static struct kiln_jpeg_scans *scans_of(j_decompress_ptr jpeg)
{
    return ((struct kiln_jpeg_decoder *)jpeg->client_data)->scans;
}

/* The coefficients that a scan codes, and what it multiplies their values by. */
struct spectral_band {
    uint32_t first, last;
    int step;
};

static struct spectral_band band_of(j_decompress_ptr jpeg)
{
    return (struct spectral_band){(uint32_t)jpeg->Ss, (uint32_t)jpeg->Se, 1 << jpeg->Al};
}

/* The current block's nonzero coefficients. An AC scan has one component and one block an MCU. */
static uint64_t *nonzero_set(j_decompress_ptr jpeg, const struct kiln_jpeg_scans *scans)
{
    return &scans->nonzero[jpeg->cur_comp_info[0]->component_index][scans->mcu];
}

static void start_interval(j_decompress_ptr jpeg, struct kiln_jpeg_scans *scans)
{
    scans->window.position_bits = scans->window.size = 0;
    scans->window.at_marker = false;
    scans->restart_mcu = jpeg->restart_interval ? scans->mcu + jpeg->restart_interval : UINT32_MAX;
    scans->ended_blocks = 0;
    memset(scans->last_dc, 0, sizeof scans->last_dc);
}

static void refill(j_decompress_ptr jpeg, struct kiln_jpeg_scans *scans)
{
    struct kiln_span source = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    if (scans->mcu == scans->restart_mcu) {
        const uint8_t marker[] = {0xFF, JPEG_RST0 + scans->restarts++ % 8};
        if (!kiln_span_has(source, 0, marker, sizeof marker))
            doubt(jpeg);
        source = kiln_span_after(source, sizeof marker);
        start_interval(jpeg, scans);
    }
    kiln_jpeg_window_fill(&scans->window, &source);
    jpeg->src->next_input_byte = source.data;
    jpeg->src->bytes_in_buffer = source.size;
}

/* Returns the bit position, after which the window holds a whole MCU of any length. */
static inline size_t start_mcu(j_decompress_ptr jpeg, struct kiln_jpeg_scans *scans)
{
    const struct kiln_jpeg_window *window = &scans->window;
    if (scans->mcu == scans->restart_mcu ||
        (!window->at_marker && window->position_bits / 8 + KILN_JPEG_MAX_MCU_BYTES > window->size))
        refill(jpeg, scans);
    return window->position_bits;
}

static inline boolean end_mcu(j_decompress_ptr jpeg, struct kiln_jpeg_scans *scans, size_t position)
{
    if (position > 8 * scans->window.size)
        doubt(jpeg);
    scans->window.position_bits = position;
    scans->mcu++;
    return TRUE;
}

/* Decodes a band for the first time, and adds the places that it fills to `nonzero`, unless that is
 * NULL. Returns the number of blocks that the last symbol ends, which may be 0. */
static inline __attribute__((always_inline)) uint32_t
decode_band(j_decompress_ptr jpeg, const struct kiln_jpeg_window *window,
            const struct kiln_jpeg_code *code, struct spectral_band band, size_t *position,
            JCOEF *block, uint64_t *nonzero)
{
    /* The next symbol is looked up in the bits left from this peek, so it need not wait for a load.
     */
    uint64_t ahead = kiln_jpeg_peek(window, *position);
    for (size_t place = band.first; place <= band.last; place++) {
        struct kiln_jpeg_symbol symbol = kiln_jpeg_symbol_at(code, ahead);
        uint64_t bits = kiln_jpeg_peek(window, *position);
        int16_t value = kiln_jpeg_value(symbol, bits);
        ahead = bits << symbol.bits;
        *position += symbol.bits;
        place += symbol.zeros;
        if (place > band.last) {
            if (symbol.zeros != KILN_JPEG_END_OF_BLOCK)
                doubt(jpeg);
            return (uint32_t)value;
        }
        if (value == 0) /* sixteen zeros */
            continue;
        block[kiln_jpeg_natural_of_zigzag[place]] = (JCOEF)(value * band.step);
        if (nonzero)
            *nonzero |= 1ULL << place;
    }
    return 0;
}

static boolean decode_sequential(j_decompress_ptr jpeg, JBLOCKROW *blocks)
{
    struct kiln_jpeg_scans *scans = scans_of(jpeg);
    size_t position = start_mcu(jpeg, scans);
    for (int i = 0; i < jpeg->blocks_in_MCU; i++) {
        int component = jpeg->MCU_membership[i];
        uint64_t bits = kiln_jpeg_peek(&scans->window, position);
        struct kiln_jpeg_symbol symbol = kiln_jpeg_symbol_at(&scans->dc_codes[component], bits);
        int32_t dc = scans->last_dc[component] += kiln_jpeg_value(symbol, bits);
        if (symbol.zeros > 0 || dc < INT16_MIN || dc > INT16_MAX)
            doubt(jpeg);
        blocks[i][0][0] = (JCOEF)dc;
        position += symbol.bits;
        decode_band(jpeg, &scans->window, &scans->ac_codes[component],
                    (struct spectral_band){1, LAST_PLACE, 1}, &position, blocks[i][0], NULL);
    }
    return end_mcu(jpeg, scans, position);
}

static boolean decode_first(j_decompress_ptr jpeg, JBLOCKROW *blocks)
{
    struct kiln_jpeg_scans *scans = scans_of(jpeg);
    size_t position = start_mcu(jpeg, scans);
    if (scans->ended_blocks == 0) {
        uint64_t added = 0;
        scans->ended_blocks = decode_band(jpeg, &scans->window, scans->ac_codes, band_of(jpeg),
                                          &position, blocks[0][0], &added);
        *nonzero_set(jpeg, scans) |= added;
    }
    scans->ended_blocks -= scans->ended_blocks > 0;
    return end_mcu(jpeg, scans, position);
}

/* One block's refinement. Each coefficient that was nonzero gets a correction bit, and those lie
 * scattered between the symbols that add new ones. They are gathered, and applied at the end. */
struct refinement {
    size_t position;
    uint64_t corrections; /* the latest is the lowest */
    uint32_t correction_count;
};

static inline void gather_corrections(const struct kiln_jpeg_window *window, uint32_t total,
                                      struct refinement *refinement)
{
    do {
        uint32_t count = KILN_MIN(total - refinement->correction_count, KILN_JPEG_PEEK_BITS);
        uint64_t bits = kiln_jpeg_top_bits(kiln_jpeg_peek(window, refinement->position), count);
        refinement->corrections = refinement->corrections << count | bits;
        refinement->correction_count += count;
        refinement->position += count;
    } while (__builtin_expect(refinement->correction_count < total, false));
}

/* Reads new coefficients, whose runs count only the places in `zero`. Returns the places filled. */
static inline uint64_t add_coefficients(j_decompress_ptr jpeg, struct kiln_jpeg_scans *scans,
                                        uint64_t zero, JCOEF *block, struct refinement *refinement)
{
    uint8_t places[KILN_JPEG_LISTED_PLACES];
    uint32_t count = kiln_jpeg_list_places(&scans->byte_places, zero, places);
    struct spectral_band band = band_of(jpeg);
    uint64_t added = 0;
    for (uint32_t index = 0, place = 0; place < band.last; index++) {
        uint64_t bits = kiln_jpeg_peek(&scans->window, refinement->position);
        struct kiln_jpeg_symbol symbol = kiln_jpeg_symbol_at(scans->ac_codes, bits);
        int16_t value = kiln_jpeg_value(symbol, bits);
        refinement->position += symbol.bits;
        index += symbol.zeros;
        if (index >= count) {
            if (symbol.zeros != KILN_JPEG_END_OF_BLOCK)
                doubt(jpeg);
            scans->ended_blocks = (uint32_t)value;
            break;
        }
        place = places[index];
        gather_corrections(&scans->window, place - band.first - index, refinement);
        block[kiln_jpeg_natural_of_zigzag[place]] = (JCOEF)(value * band.step);
        added |= (uint64_t)(value & 1) << place;
    }
    return added;
}

static boolean decode_refinement(j_decompress_ptr jpeg, JBLOCKROW *blocks)
{
    struct kiln_jpeg_scans *scans = scans_of(jpeg);
    struct refinement refinement = {.position = start_mcu(jpeg, scans)};
    JCOEF *block = blocks[0][0];
    uint64_t *nonzero = nonzero_set(jpeg, scans);
    uint64_t band = (UINT64_MAX << jpeg->Ss) & (UINT64_MAX >> (LAST_PLACE - jpeg->Se));
    uint64_t old = *nonzero & band;
    if (scans->ended_blocks == 0)
        *nonzero |= add_coefficients(jpeg, scans, band & ~old, block, &refinement);
    scans->ended_blocks -= scans->ended_blocks > 0;

    gather_corrections(&scans->window, (uint32_t)__builtin_popcountll(old), &refinement);
    int step = 1 << jpeg->Al;
    uint64_t corrections = refinement.corrections << 1 << (63 - refinement.correction_count);
    for (; corrections; corrections <<= 1, old &= old - 1) {
        JCOEF *coefficient = &block[kiln_jpeg_natural_of_zigzag[__builtin_ctzll(old)]];
        int growth = (int)((int64_t)corrections >> 63) & step & ~*coefficient;
        int negative = *coefficient >> 15;
        *coefficient = (JCOEF)(*coefficient + ((growth ^ negative) - negative));
    }
    return end_mcu(jpeg, scans, refinement.position);
}

static void build_codes(j_decompress_ptr jpeg, int index, struct kiln_jpeg_scans *scans)
{
    const jpeg_component_info *component = jpeg->cur_comp_info[index];
    const JHUFF_TBL *ac = jpeg->ac_huff_tbl_ptrs[component->ac_tbl_no];
    struct kiln_jpeg_code_spec spec = {.counts = ac->bits + 1,
                                       .bytes = ac->huffval,
                                       .is_ac = true,
                                       .max_value_bits = MAX_VALUE_BITS};
    if (jpeg->progressive_mode) {
        spec.has_runs = true;
        spec.max_value_bits = jpeg->Ah > 0 ? 1 : MAX_VALUE_BITS - (uint32_t)jpeg->Al;
    } else {
        const JHUFF_TBL *dc = jpeg->dc_huff_tbl_ptrs[component->dc_tbl_no];
        kiln_jpeg_code_build((struct kiln_jpeg_code_spec){.counts = dc->bits + 1,
                                                          .bytes = dc->huffval,
                                                          .max_value_bits = MAX_VALUE_BITS},
                             &scans->dc_codes[index]);
    }
    kiln_jpeg_code_build(spec, &scans->ac_codes[index]);
}

/* Freed with `jpeg`. Escapes if memory runs out. */
static void *allocate_zeros(j_decompress_ptr jpeg, size_t bytes)
{
    return memset(jpeg->mem->alloc_large((j_common_ptr)jpeg, JPOOL_IMAGE, bytes), 0, bytes);
}

static struct kiln_jpeg_scans *create_scans(j_decompress_ptr jpeg)
{
    struct kiln_jpeg_scans *scans = allocate_zeros(jpeg, sizeof *scans);
    if (!jpeg->progressive_mode)
        return scans;
    for (int c = 0; c < jpeg->num_components; c++) {
        const jpeg_component_info *component = &jpeg->comp_info[c];
        scans->nonzero[c] = allocate_zeros(jpeg, sizeof(uint64_t) * component->width_in_blocks *
                                                     component->height_in_blocks);
    }
    kiln_jpeg_byte_places_build(&scans->byte_places);
    return scans;
}

void kiln_jpeg_take_huffman_scan(struct kiln_jpeg_decoder *decoder)
{
    j_decompress_ptr jpeg = &decoder->jpeg;
    if (jpeg->progressive_mode && jpeg->Ss == 0)
        return;
    if (!decoder->scans)
        decoder->scans = create_scans(jpeg);
    struct kiln_jpeg_scans *scans = decoder->scans;
    for (int i = 0; i < jpeg->comps_in_scan; i++)
        build_codes(jpeg, i, scans);
    scans->mcu = scans->restarts = 0;
    start_interval(jpeg, scans);
    kiln_jpeg_scan_methods(jpeg)->decode_mcu = !jpeg->progressive_mode ? decode_sequential
                                               : jpeg->Ah == 0         ? decode_first
                                                                       : decode_refinement;
}
