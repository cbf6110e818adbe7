/* A colour space, as the tables that the conversion kernel reads. It never changes once it is made,
 * so any thread may read it. Wherever a function takes a space, NULL is sRGB. */
#ifndef KILN_CORE_COLOR_SPACE_H
#define KILN_CORE_COLOR_SPACE_H

#include <stdatomic.h>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/color/label.h"
#include "kernels/color/color.h"

/* What a file says of its pixels' colour. */
struct kiln_color_statement {
    struct kiln_span icc;          /* a profile that fits the pixels; if it is empty, then: */
    struct kiln_color_label label; /* normalised */
    bool is_gray;
};

bool kiln_color_statements_match(const struct kiln_color_statement *one,
                                 const struct kiln_color_statement *other);

/* A description is a space as plain bytes, which is how it leaves a codec process. It is this head,
 * the model's table, and then the profile that was made for a label. */
struct kiln_space_head {
    uint32_t model; /* enum kiln_color_model */
    struct kiln_color_label label;
    float to_light[9];
};

#define KILN_CURVES_FLOATS ((size_t)3 * KILN_CURVE_POINTS)
#define KILN_GRID_FLOATS ((size_t)3 * KILN_GRID_SIDE * KILN_GRID_SIDE * KILN_GRID_SIDE)
#define KILN_MAX_MADE_ICC_BYTES 4096
#define KILN_MAX_DESCRIPTION_BYTES                                                                 \
    (sizeof(struct kiln_space_head) + KILN_GRID_FLOATS * sizeof(float) + KILN_MAX_MADE_ICC_BYTES)

struct kiln_color_space {
    atomic_uint refcount;
    uint64_t id; /* random: it tells this space's table from others that a stream has cached */
    struct kiln_space_head head; /* its label is normalised; all zero for a profile that is SDR */
    bool holds_srgb;             /* every sRGB colour can be converted into it */
    float from_light[9];         /* the matrix for that */
    struct kiln_span made_icc;   /* says the same as the label; empty for a profile, and for HDR */
    size_t table_bytes;
    float table[];
};

/* Whether kiln_color_space_create takes these bytes. */
bool kiln_space_description_is_sound(struct kiln_span description);

/* Trusts nothing in the description. On success the caller holds the one reference to *out. */
KILN_MUST_CHECK enum kiln_status kiln_color_space_create(struct kiln_span description,
                                                         struct kiln_color_space **out,
                                                         struct kiln_error *err);
struct kiln_color_space *kiln_color_space_ref(struct kiln_color_space *space);
void kiln_color_space_unref(struct kiln_color_space **space);

static inline size_t kiln_color_space_bytes(const struct kiln_color_space *space)
{
    return space ? sizeof *space + space->table_bytes + space->made_icc.size : 0;
}

static inline bool kiln_color_space_is_hdr(const struct kiln_color_space *space)
{
    return space && kiln_label_is_hdr(&space->head.label);
}

#endif
