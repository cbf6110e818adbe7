/* gravity=smart, for resize and crop. The device makes a thumbnail, and the host looks at that. */
#ifndef KILN_CORE_OPS_GEOMETRY_SMART_H
#define KILN_CORE_OPS_GEOMETRY_SMART_H

#include "core/ops/geometry/saliency.h"
#include "core/ops/op.h"

struct kiln_smart_state {
    struct kiln_bitmap thumbnail;
};

#define KILN_SMART_DETAILS                                                                         \
    "`gravity=smart` keeps the region that stands out by its colour or detail, and favours skin "  \
    "tones. It does not recognise faces or objects. For a plain image it keeps the centre. "       \
    "`Kiln-Transform` shows which region was chosen."

/* Adds the memory that measuring takes. */
void kiln_smart_add_cost(struct kiln_shape input, struct kiln_op_cost *total);

/* The most halvings that leave enough for the thumbnail. */
uint32_t kiln_smart_max_shrink_on_load(struct kiln_shape input);

/* An operation's `measure`. Its state is a struct kiln_smart_state. */
void kiln_smart_measure(const struct kiln_op_run *run);

#endif
