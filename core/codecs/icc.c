#include "core/codecs/icc.h"

#include <lcms2.h>
#include <stdlib.h>

#include "core/codecs/common.h"

enum {
    ICC_HEADER_BYTES = 132, /* with the count of tags */
    ICC_SPACE_OFFSET = 16,
    ICC_MAGIC_OFFSET = 36,
};

struct kiln_ink {
    enum kiln_depth depth;
    cmsHTRANSFORM transform; /* NULL for ideal inks */
};

static bool describes(struct kiln_span icc, const char space[4])
{
    return icc.size >= ICC_HEADER_BYTES && kiln_load_be32(icc.data) <= icc.size &&
           KILN_SPAN_HAS(icc, ICC_MAGIC_OFFSET, "acsp") &&
           kiln_span_has(icc, ICC_SPACE_OFFSET, space, 4);
}

bool kiln_icc_fits(struct kiln_span icc, struct kiln_shape shape)
{
    return describes(icc, shape.channels <= 2 ? "GRAY" : "RGB ");
}

/* Leaves *out NULL for a profile that lcms2 cannot use. Returns false if memory ran out. */
static bool create_transform(struct kiln_span icc, uint32_t from_layout, uint32_t to_layout,
                             cmsHTRANSFORM *out)
{
    *out = NULL;
    cmsHPROFILE to = cmsCreate_sRGBProfile();
    if (!to)
        return false;
    cmsHPROFILE from = cmsOpenProfileFromMem(icc.data, (cmsUInt32Number)icc.size);
    if (from) {
        *out = cmsCreateTransform(from, from_layout, to, to_layout, INTENT_PERCEPTUAL, 0);
        cmsCloseProfile(from);
    }
    cmsCloseProfile(to);
    return true;
}

struct kiln_ink *kiln_ink_create(struct kiln_span icc, enum kiln_depth depth)
{
    struct kiln_ink *ink = calloc(1, sizeof *ink);
    if (!ink)
        return NULL;
    ink->depth = depth;
    bool narrow = depth == KILN_U8;
    if (describes(icc, "CMYK") &&
        !create_transform(icc, narrow ? TYPE_CMYK_8 : TYPE_CMYK_16,
                          narrow ? TYPE_RGB_8 : TYPE_RGB_16, &ink->transform))
        kiln_ink_destroy(&ink);
    return ink;
}

/* The light that passes a coloured ink and the black one. */
static inline uint32_t filter_light(uint32_t color, uint32_t black, uint32_t full)
{
    return ((full - color) * (full - black) + full / 2) / full;
}

void kiln_ink_to_rgb(const struct kiln_ink *ink, const void *cmyk, void *rgb, uint32_t count)
{
    if (ink->transform) {
        cmsDoTransform(ink->transform, cmyk, rgb, count);
    } else if (ink->depth == KILN_U8) {
        const uint8_t *from = cmyk;
        uint8_t *to = rgb;
        for (uint32_t i = 0; i < count; i++, from += 4, to += 3)
            for (int c = 0; c < 3; c++)
                to[c] = (uint8_t)filter_light(from[c], from[3], UINT8_MAX);
    } else {
        const uint16_t *from = cmyk;
        uint16_t *to = rgb;
        for (uint32_t i = 0; i < count; i++, from += 4, to += 3)
            for (int c = 0; c < 3; c++)
                to[c] = (uint16_t)filter_light(from[c], from[3], UINT16_MAX);
    }
}

void kiln_ink_destroy(struct kiln_ink **ink)
{
    if (*ink && (*ink)->transform)
        cmsDeleteTransform((*ink)->transform);
    free(*ink);
    *ink = NULL;
}
