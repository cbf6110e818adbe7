/* Runs the kernels of kernels/flow over a pyramid of two frames. */
#ifndef KILN_CORE_OPS_ANALYSIS_FLOW_FIELD_H
#define KILN_CORE_OPS_ANALYSIS_FLOW_FIELD_H

#include "core/image/image.h"
#include "kernels/flow/flow.h"

struct kiln_flow_level kiln_flow_level_at(struct kiln_shape frame, uint32_t halvings);

/* The most that kiln_flow_field_find holds. */
uint64_t kiln_flow_field_bytes(struct kiln_shape frame, uint32_t halvings);

/* Enqueues on the stream. The frames are grey and of one size, and may differ in depth. The field
 * is that of the level after `halvings`, in its own pixels. */
struct kiln_buffer *kiln_flow_field_find(struct kiln_stream *stream, struct kiln_image first,
                                         struct kiln_image next, uint32_t halvings);

#endif
