/* Tells an arithmetic scan that was cut short from a whole one.
 *
 * An encoder drops the zero bytes that end a scan, so libjpeg silently reads zeros from any marker
 * on, and a whole scan may need kilobytes of them. But those zeros code the likeliest choice each
 * time, which gives every block the same AC magnitudes. After a cut, they decode to noise. */
#include "core/codecs/jpeg/cpu_decoder.h"

#include <stdlib.h>

/* The decoder sees the marker while it still holds up to three bytes of real data. */
enum {
    MAX_CHANGED_BLOCKS = 32
};

struct watch {
    boolean (*decode_mcu)(j_decompress_ptr jpeg, JBLOCKROW *blocks);
    /* What a refinement adds depends on what the block had, so it can vary in a whole file too. It
     * is held only against a file that shows another sign of a cut. */
    bool is_last_refinement;
    uint32_t changed_blocks;
    uint32_t last_digests[MAX_COMPS_IN_SCAN];
};

/* Of the magnitudes of the AC coefficients that a scan has added. */
static uint32_t digest_additions(const JCOEF *before, const JCOEF *after)
{
    uint32_t digest = 0;
    for (int i = 1; i < DCTSIZE2; i++)
        digest = digest * 31 + (before[i] == 0 ? (uint32_t)abs(after[i]) : 0);
    return digest;
}

static boolean decode_watched(j_decompress_ptr jpeg, JBLOCKROW *blocks)
{
    struct kiln_jpeg_decoder *decoder = jpeg->client_data;
    struct watch *watch = decoder->scan_state;
    if (jpeg->unread_marker != JPEG_EOI || (watch->is_last_refinement && !decoder->ran_out))
        return watch->decode_mcu(jpeg, blocks);

    JBLOCK before[D_MAX_BLOCKS_IN_MCU];
    int count = jpeg->blocks_in_MCU;
    for (int i = 0; i < count; i++)
        memcpy(before[i], blocks[i], sizeof before[i]);
    boolean decoded = watch->decode_mcu(jpeg, blocks);

    /* DC values can follow any pattern for free, but no encoder ends a file with their first scan.
     */
    bool is_first_dc = jpeg->progressive_mode && jpeg->Ss == 0 && jpeg->Ah == 0;
    for (int i = 0; i < count; i++) {
        uint32_t digest = digest_additions(before[i], blocks[i][0]);
        uint32_t *last = &watch->last_digests[jpeg->MCU_membership[i]];
        watch->changed_blocks += is_first_dc || digest != *last;
        *last = digest;
    }
    if (watch->changed_blocks > MAX_CHANGED_BLOCKS) {
        kiln_fail_cut_off(decoder->err, KILN_FORMAT_JPEG);
        longjmp(decoder->escape, 1);
    }
    return decoded;
}

void kiln_jpeg_watch_arithmetic_scan(struct kiln_jpeg_decoder *decoder)
{
    j_decompress_ptr jpeg = &decoder->jpeg;
    if (!decoder->scan_state)
        decoder->scan_state = kiln_jpeg_allocate_zeros(jpeg, sizeof(struct watch));
    *(struct watch *)decoder->scan_state = (struct watch){
        .decode_mcu = kiln_jpeg_scan_methods(jpeg)->decode_mcu,
        .is_last_refinement =
            jpeg->progressive_mode && jpeg->Ah > 0 && kiln_jpeg_is_fully_refined(jpeg),
    };
    kiln_jpeg_scan_methods(jpeg)->decode_mcu = decode_watched;
}
