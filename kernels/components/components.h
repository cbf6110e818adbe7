/* Connected components, by a union-find over the runs of a mask of bits.
 *
 * A run is a row of set bits within one word, and its node comes from the place of its first pixel.
 * A set's root is thus the run where the component starts in reading order. Every stage takes one
 * pass, however the components wind, and sums only integers, so the order of work cannot matter. */
#ifndef KILN_KERNELS_COMPONENTS_COMPONENTS_H
#define KILN_KERNELS_COMPONENTS_COMPONENTS_H

#include "kernels/common/sample.h"

#define KILN_COMPONENTS_GROUP 128
#define KILN_MAX_COMPONENT_PIXELS (1U << 30)
#define KILN_MASK_WORD_PIXELS 32

/* The first three each have a mask. */
enum kiln_foreground {
    KILN_FOREGROUND_NONZERO,
    KILN_FOREGROUND_LIGHT,
    KILN_FOREGROUND_DARK,
    KILN_FOREGROUND_AUTO,
};

/* In their order. A thread takes a word of the mask, except where noted. */
enum kiln_components_stage {
    KILN_COMPONENTS_START,   /* puts each run in the set of an earlier one that it touches */
    KILN_COMPONENTS_FLATTEN, /* points each run at its root */
    KILN_COMPONENTS_LINK,    /* joins the sets of all other runs that touch */
    KILN_COMPONENTS_MEASURE, /* flattens again, and adds up the areas */
    KILN_COMPONENTS_COLLECT, /* makes a key of each large enough component, for sorting */
    KILN_COMPONENTS_SELECT,  /* a thread starts the record of one sorted key */
    KILN_COMPONENTS_GATHER,  /* adds each run to its component's record */
};

/* mask_components takes grey, perhaps with alpha; that split into u8 black and white, or for
 * KILN_FOREGROUND_NONZERO any buffer; the masks; and the list.
 * label_components takes the members of struct kiln_labeling. */
struct kiln_components_params {
    struct kiln_shape image;
    uint32_t row_words;  /* of a mask */
    uint32_t row_nodes;  /* one for two pixels, where no more than one run can start */
    uint32_t foreground; /* enum kiln_foreground */
    uint32_t mask_zeros; /* with this many pixels of 0, KILN_FOREGROUND_AUTO takes it for a mask */
    uint32_t diagonal;   /* 1 if pixels that meet at a corner touch, or 0 */
    uint32_t min_area;
    uint32_t capacity; /* of the list */
    uint32_t stage;    /* enum kiln_components_stage */
};

/* Starts zeroed. The records follow it. */
struct kiln_components_head {
    uint32_t count;      /* may be above the capacity */
    uint32_t zeros;      /* pixels that are black or hidden */
    uint32_t has_hidden; /* not 0 if any pixel is transparent or NaN */
    uint32_t is_shaded;  /* not 0 if the light pixels are not simply those that are not 0 */
    uint32_t light_lead; /* light less dark pixels along the image's edge, in two's complement */
};

struct kiln_component_record {
    /* The bits of floats, which drawing takes. Not being negative, they sort as integers do. */
    uint32_t left, top, right, bottom;
    uint32_t area;
    uint32_t x_sum[2], y_sum[2]; /* the low word first */
};

struct kiln_labeling {
    KILN_GLOBAL const uint32_t *masks;
    KILN_GLOBAL uint32_t *labels; /* for each node */
    KILN_GLOBAL uint32_t *values; /* for each root: its area, then its record's number from 1 */
    KILN_GLOBAL uint64_t *keys;   /* the area, and then the inverted root */
    KILN_GLOBAL struct kiln_components_head *head;
};

#ifdef KILN_HOST_COMPILER
#include "kernels/common/kernel.h"
extern const struct kiln_kernel kiln_kernel_mask_components;
extern const struct kiln_kernel kiln_kernel_label_components;
#endif

KILN_INLINE uint32_t kiln_mask_words(struct kiln_components_params p)
{
    return p.row_words * p.image.height;
}

/* In a photo, the background is the side of the split that has most of the image's edge. */
KILN_INLINE uint32_t kiln_foreground_of(struct kiln_components_params p,
                                        KILN_GLOBAL const struct kiln_components_head *head)
{
    if (p.foreground != KILN_FOREGROUND_AUTO)
        return p.foreground;
    if (head->has_hidden && head->zeros == p.image.width * p.image.height)
        return KILN_FOREGROUND_DARK; /* black shapes on transparency */
    if (!head->is_shaded || head->zeros >= p.mask_zeros)
        return KILN_FOREGROUND_NONZERO;
    return (int32_t)head->light_lead > 0 ? KILN_FOREGROUND_DARK : KILN_FOREGROUND_LIGHT;
}

#endif
