/* A profile is judged by what lcms2 does with it, not by its name or its tags. */
#include "core/color/describe.h"

#include <lcms2.h>
#include <math.h>
#include <string.h>

/* In light. Beside black, where sRGB is steepest, these are a third of a level, and three. Common
 * sRGB profiles differ from each other by up to half of the latter. */
#define CURVES_TOLERANCE 0.0001F
#define SRGB_MATRIX_TOLERANCE 0.001F

enum {
    PROBE_STEP = (KILN_CURVE_POINTS - 1) / 10,
    PROFILE_COPIES = 6, /* in lcms2, which widens tables of bytes and then copies them */
    ICC_DATE_OFFSET = 24,
    ICC_DATE_BYTES = 12,
    CICP_TAG_BYTES = 12,
};

static cmsCIExyY point_of(const uint32_t xy[2])
{
    return (cmsCIExyY){(double)xy[0] / KILN_LABEL_UNIT, (double)xy[1] / KILN_LABEL_UNIT, 1};
}

/* NULL if the chromaticities make no space, or memory runs out. */
static cmsHPROFILE create_profile(const struct kiln_color_label *label, bool is_gray)
{
    struct kiln_transfer_curve form = kiln_label_curve(label);
    const double parameters[] = {form.g, form.a, form.b, form.c, form.d};
    cmsToneCurve *curve = cmsBuildParametricToneCurve(NULL, form.a == 1 ? 1 : 4, parameters);
    if (!curve)
        return NULL;
    struct kiln_chromaticities points = kiln_label_chromaticities(label);
    cmsCIExyY white = point_of(points.white);
    cmsCIExyYTRIPLE corners = {point_of(points.red), point_of(points.green), point_of(points.blue)};
    cmsHPROFILE profile =
        is_gray ? cmsCreateGrayProfile(cmsD50_xyY(), curve)
                : cmsCreateRGBProfile(&white, &corners, (cmsToneCurve *[]){curve, curve, curve});
    cmsFreeToneCurve(curve);
    return profile;
}

void kiln_label_make_profile(const struct kiln_color_label *label, bool is_gray,
                             struct kiln_bytes *icc)
{
    cmsHPROFILE profile = create_profile(label, is_gray);
    if (!profile)
        return;
    cmsUInt32Number size = 0;
    uint8_t *room =
        cmsSaveProfileToMem(profile, NULL, &size) ? kiln_bytes_reserve(icc, size) : NULL;
    if (room && cmsSaveProfileToMem(profile, room, &size)) {
        memset(room + ICC_DATE_OFFSET, 0, ICC_DATE_BYTES); /* no reply depends on the clock */
        icc->size += size;
    }
    cmsCloseProfile(profile);
}

/* An HDR profile names its space in a `cicp` tag. Its tables only approximate that. */
static struct kiln_color_label hdr_label_of(cmsHPROFILE profile, bool is_gray)
{
    uint8_t tag[CICP_TAG_BYTES] = {0};
    (void)cmsReadRawTag(profile, cmsSigcicpTag, tag, sizeof tag);
    struct kiln_color_label label = {.primaries = tag[8], .transfer = tag[9]};
    return kiln_label_is_hdr(&label) ? kiln_label_normalize(label, is_gray)
                                     : (struct kiln_color_label){0};
}

/* Sets the label that the space goes by. NULL if lcms2 cannot open the profile. */
static cmsHPROFILE open_profile(const struct kiln_color_statement *statement,
                                struct kiln_color_label *label)
{
    *label = statement->label;
    if (statement->icc.size > 0) {
        cmsHPROFILE own =
            cmsOpenProfileFromMem(statement->icc.data, (cmsUInt32Number)statement->icc.size);
        *label = own ? hdr_label_of(own, statement->is_gray) : (struct kiln_color_label){0};
        if (!kiln_label_is_hdr(label))
            return own;
        cmsCloseProfile(own);
    }
    return create_profile(label, statement->is_gray);
}

/* From samples to light. In floats, lcms2 clips nothing. NULL if it cannot use the profile. */
static cmsHTRANSFORM create_transform(cmsHPROFILE profile, bool is_gray, struct kiln_bytes *out)
{
    cmsHPROFILE light =
        create_profile(&(struct kiln_color_label){.transfer = KILN_TRANSFER_LINEAR}, false);
    out->failed |= !light;
    if (!light)
        return NULL;
    cmsHTRANSFORM transform =
        cmsCreateTransform(profile, is_gray ? TYPE_GRAY_FLT : TYPE_RGB_FLT, light, TYPE_RGB_FLT,
                           INTENT_PERCEPTUAL, cmsFLAGS_NOOPTIMIZE);
    cmsCloseProfile(light);
    return transform;
}

static float curve_sample(size_t point)
{
    return (float)point / (KILN_CURVE_POINTS - 1);
}

static void measure_gray(cmsHTRANSFORM transform, struct kiln_space_head *head, float *curves)
{
    head->to_light[0] = head->to_light[4] = head->to_light[8] = 1;
    for (size_t i = 0; i < KILN_CURVES_FLOATS; i++) {
        float light[3];
        cmsDoTransform(transform, &(float){curve_sample(i % KILN_CURVE_POINTS)}, light, 1);
        curves[i] = light[1];
    }
}

/* A channel's light at its fullest is its column of the matrix, and its curve is the share of that
 * light which each sample gives. */
static void measure_channel(cmsHTRANSFORM transform, size_t channel, struct kiln_space_head *head,
                            float *curve)
{
    float samples[3] = {0};
    float full[3];
    samples[channel] = 1;
    cmsDoTransform(transform, samples, full, 1);
    for (size_t row = 0; row < 3; row++)
        head->to_light[3 * row + channel] = full[row];
    float norm = kiln_color_weigh(full, full[0], full[1], full[2]);
    for (size_t i = 0; i < KILN_CURVE_POINTS; i++) {
        float light[3];
        samples[channel] = curve_sample(i);
        cmsDoTransform(transform, samples, light, 1);
        curve[i] = norm > 0 ? kiln_color_weigh(light, full[0], full[1], full[2]) / norm : 0;
    }
}

static bool curves_predict(cmsHTRANSFORM transform, const struct kiln_space_head *head,
                           const float *curves, const size_t points[3])
{
    float samples[3];
    float linear[3];
    float light[3];
    for (size_t c = 0; c < 3; c++) {
        samples[c] = curve_sample(points[c]);
        linear[c] = curves[c * KILN_CURVE_POINTS + points[c]];
    }
    cmsDoTransform(transform, samples, light, 1);
    for (size_t c = 0; c < 3; c++) {
        const float *row = head->to_light + 3 * c;
        if (!(fabsf(kiln_color_weigh(linear, row[0], row[1], row[2]) - light[c]) <=
              CURVES_TOLERANCE))
            return false;
    }
    return true;
}

static bool curves_suffice(cmsHTRANSFORM transform, const struct kiln_space_head *head,
                           const float *curves)
{
    for (size_t red = 0; red < KILN_CURVE_POINTS; red += PROBE_STEP)
        for (size_t green = 0; green < KILN_CURVE_POINTS; green += PROBE_STEP)
            for (size_t blue = 0; blue < KILN_CURVE_POINTS; blue += PROBE_STEP)
                if (!curves_predict(transform, head, curves, (size_t[]){red, green, blue}))
                    return false;
    return true;
}

static void measure_grid(cmsHTRANSFORM transform, float *grid)
{
    float *point = grid;
    for (int red = 0; red < KILN_GRID_SIDE; red++) {
        for (int green = 0; green < KILN_GRID_SIDE; green++) {
            for (int blue = 0; blue < KILN_GRID_SIDE; blue++) {
                *point++ = (float)red / (KILN_GRID_SIDE - 1);
                *point++ = (float)green / (KILN_GRID_SIDE - 1);
                *point++ = (float)blue / (KILN_GRID_SIDE - 1);
            }
        }
    }
    cmsDoTransform(transform, grid, grid, KILN_GRID_FLOATS / 3);
}

/* Whether converting would only add rounding: each curve is within a level of sRGB's. */
static bool acts_as_srgb(const struct kiln_space_head *head, const float *curves)
{
    for (size_t i = 0; i < KILN_COUNT(head->to_light); i++)
        if (!(fabsf(head->to_light[i] - (i % 4 == 0 ? 1.0F : 0.0F)) <= SRGB_MATRIX_TOLERANCE))
            return false;
    for (size_t i = 0; i < KILN_CURVES_FLOATS; i++)
        if (!(fabsf(kiln_srgb_from_linear(curves[i]) - curve_sample(i % KILN_CURVE_POINTS)) <=
              1.0F / 255))
            return false;
    return true;
}

/* Fills in the head's model and matrix, and returns how many floats the table has. */
static size_t measure(cmsHTRANSFORM transform, bool is_gray, struct kiln_space_head *head,
                      float *table)
{
    if (is_gray)
        measure_gray(transform, head, table);
    for (size_t c = 0; !is_gray && c < 3; c++)
        measure_channel(transform, c, head, table + c * KILN_CURVE_POINTS);
    if (!is_gray && !curves_suffice(transform, head, table)) {
        *head = (struct kiln_space_head){KILN_MODEL_GRID, head->label};
        measure_grid(transform, table);
        return KILN_GRID_FLOATS;
    }
    for (size_t i = 0; kiln_label_is_hdr(&head->label) && i < KILN_CURVES_FLOATS; i++)
        table[i] = (float)kiln_label_hdr_light(&head->label, curve_sample(i % KILN_CURVE_POINTS));
    head->model = acts_as_srgb(head, table) ? KILN_MODEL_SRGB : KILN_MODEL_CURVES;
    return KILN_CURVES_FLOATS;
}

void kiln_color_describe(const struct kiln_color_statement *statement, struct kiln_bytes *out)
{
    struct kiln_space_head head = {KILN_MODEL_SRGB};
    uint8_t *room = kiln_bytes_reserve(out, KILN_MAX_DESCRIPTION_BYTES);
    if (!room)
        return;
    cmsHPROFILE profile = open_profile(statement, &head.label);
    cmsHTRANSFORM transform = profile ? create_transform(profile, statement->is_gray, out) : NULL;
    if (transform) {
        float *table = (float *)(room + sizeof head);
        out->size =
            sizeof head + measure(transform, statement->is_gray, &head, table) * sizeof *table;
        memcpy(room, &head, sizeof head);
        cmsDeleteTransform(transform);
    }
    if (profile)
        cmsCloseProfile(profile);

    if (head.model == KILN_MODEL_SRGB || !kiln_space_description_is_sound(kiln_bytes_span(out))) {
        out->size = 0;
        kiln_bytes_append(out, &(struct kiln_space_head){KILN_MODEL_SRGB}, sizeof head);
    } else if (statement->icc.size == 0 && !kiln_label_is_hdr(&head.label)) {
        kiln_label_make_profile(&head.label, statement->is_gray, out);
    }
}

/* The description is made, sent, and copied into a space. */
uint64_t kiln_color_describe_bytes(uint64_t icc_bytes)
{
    return 3 * KILN_MAX_DESCRIPTION_BYTES + PROFILE_COPIES * icc_bytes;
}
