#include <string.h>

#include "core/ops/op.h"

/* Each is a kiln_op_NAME in a folder below this one. The API lists them in this order. */
// clang-format off
#define OPERATIONS(X) \
    X(convert) \
    X(resize) \
    X(flip) \
    X(crop) \
    X(pad) \
    X(rotate) \
    X(warp) \
    X(undistort) \
    X(trim) \
    X(pyr_down) \
    X(pyr_up) \
    X(gray) \
    X(adjust) \
    X(levels) \
    X(equalize) \
    X(threshold) \
    X(canny) \
    X(blur) \
    X(sharpen) \
    X(median) \
    X(morphology) \
    X(pixelate) \
    X(overlay) \
    X(text) \
    X(tensor) \
    X(info) \
    X(histogram) \
    X(placeholder) \
    X(hash) \
    X(match) \
    X(components) \
    X(corners) \
    X(features) \
    X(align) \
    X(track) \
    X(flow) \
    X(segments)
// clang-format on

#define DECLARE(name) extern const struct kiln_op kiln_op_##name;
#define ADDRESS(name) &kiln_op_##name,

OPERATIONS(DECLARE)
static const struct kiln_op *const operations[] = {OPERATIONS(ADDRESS)};

uint32_t kiln_op_count(void)
{
    return KILN_COUNT(operations);
}

const struct kiln_op *kiln_op_at(uint32_t index)
{
    return index < kiln_op_count() ? operations[index] : NULL;
}

bool kiln_op_find(const char *name, uint32_t *index)
{
    for (*index = 0; *index < kiln_op_count(); ++*index)
        if (strcmp(operations[*index]->name, name) == 0)
            return true;
    return false;
}
