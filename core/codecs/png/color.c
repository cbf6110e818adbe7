/* What a PNG says of its colour. The standard ranks cICP first, then iCCP, sRGB, and gAMA with
 * cHRM. */
#include <endian.h>

#include "core/codecs/png/png.h"

enum {
    CICP_BYTES = 4,
    CLLI_BYTES = 8,
    MDCV_BYTES = 24,
    MDCV_PEAK_OFFSET = 16,
    GAMA_BYTES = 4,
    CHRM_BYTES = 32,
    UNITS_PER_NIT = 10000,
    /* Many programs write 1 / 2.2 to mean sRGB, so browsers take anything within 5% as that. */
    LEAST_SRGB_GAMMA = 43182,
    MOST_SRGB_GAMMA = 47727,
    /* In a PNG alone, Chromium shows the curve of video as BT.1886's display does: 1 / 2.4. */
    VIDEO_GAMMA = 41667,
};

static void note(struct kiln_png_chunk chunk, const char name[4], size_t bytes,
                 const uint8_t **fields)
{
    if (!*fields && kiln_png_chunk_is(chunk, name) && chunk.content.size == bytes)
        *fields = chunk.content.data;
}

void kiln_png_note_color(struct kiln_png_chunk chunk, struct kiln_png_color_chunks *found)
{
    note(chunk, "cICP", CICP_BYTES, &found->cicp);
    note(chunk, "cLLI", CLLI_BYTES, &found->clli);
    note(chunk, "mDCV", MDCV_BYTES, &found->mdcv);
    note(chunk, "sRGB", 1, &found->srgb);
    note(chunk, "gAMA", GAMA_BYTES, &found->gama);
    note(chunk, "cHRM", CHRM_BYTES, &found->chrm);
}

/* The content's peak, or else that of the display that it was mastered on. */
static uint16_t peak_nits(const struct kiln_png_color_chunks *found)
{
    uint32_t peak = found->clli ? kiln_load_be32(found->clli) : 0;
    if (peak == 0 && found->mdcv)
        peak = kiln_load_be32(found->mdcv + MDCV_PEAK_OFFSET);
    return (uint16_t)KILN_MIN(peak / UNITS_PER_NIT, UINT16_MAX);
}

/* Like browsers, this passes over a chunk that is not for full-range RGB. */
bool kiln_png_read_cicp(const struct kiln_png_color_chunks *found, struct kiln_color_label *label)
{
    const uint8_t *cicp = found->cicp;
    if (!cicp || cicp[2] != 0 || cicp[3] != 1 || !kiln_cicp_is_known(cicp[0], cicp[1]))
        return false;
    *label = (struct kiln_color_label){cicp[0], cicp[1], peak_nits(found)};
    if (kiln_transfer_is_video(label->transfer))
        *label = (struct kiln_color_label){label->primaries, .gamma = VIDEO_GAMMA};
    return true;
}

/* As in browsers, cHRM is ignored without gAMA. */
struct kiln_color_label kiln_png_read_gamma(const struct kiln_png_color_chunks *found)
{
    struct kiln_color_label label = {0};
    uint32_t gamma = found->gama && !found->srgb ? kiln_load_be32(found->gama) : 0;
    if (gamma == 0 || (!found->chrm && gamma >= LEAST_SRGB_GAMMA && gamma <= MOST_SRGB_GAMMA))
        return label;
    label.gamma = gamma;
    uint32_t points[CHRM_BYTES / 4] = {0};
    for (size_t i = 0; found->chrm && i < KILN_COUNT(points); i++)
        points[i] = kiln_load_be32(found->chrm + 4 * i);
    memcpy(&label.chromaticities, points, sizeof points);
    return label;
}

bool kiln_png_append_label(struct kiln_bytes *out, const struct kiln_color_label *label)
{
    if (label->primaries) {
        const uint8_t cicp[CICP_BYTES] = {label->primaries, label->transfer, 0, 1};
        kiln_png_append_chunk(out, "cICP", cicp, sizeof cicp);
    }
    if (label->primaries && label->peak_nits) {
        const uint32_t clli[] = {htobe32((uint32_t)label->peak_nits * UNITS_PER_NIT), 0};
        kiln_png_append_chunk(out, "cLLI", clli, sizeof clli);
    }
    if (!label->gamma)
        return false;
    uint32_t points[CHRM_BYTES / 4];
    memcpy(points, &label->chromaticities, sizeof points);
    for (size_t i = 0; i < KILN_COUNT(points); i++)
        points[i] = htobe32(points[i]);
    kiln_png_append_chunk(out, "gAMA", &(uint32_t){htobe32(label->gamma)}, GAMA_BYTES);
    kiln_png_append_chunk(out, "cHRM", points, sizeof points);
    return kiln_label_has_srgb_primaries(label);
}
