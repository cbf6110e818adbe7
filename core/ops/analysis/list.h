/* A list of an analysis's results on the device: a struct kiln_list_head, and then its records. */
#ifndef KILN_CORE_OPS_ANALYSIS_LIST_H
#define KILN_CORE_OPS_ANALYSIS_LIST_H

#include "core/image/draw.h"
#include "core/ops/field.h"
#include "kernels/corners/corners.h"

struct kiln_list {
    struct kiln_buffer *buffer;
    uint32_t capacity;
    uint32_t record_bytes; /* a multiple of 4 */
    uint32_t head_word;    /* where the head lies in the buffer */
};

/* From the buffer's start to the end of the list's capacity. */
uint64_t kiln_list_end_bytes(struct kiln_list list);

/* After the wait, in a download that starts where the buffer does. */
struct kiln_field_list kiln_list_records(struct kiln_list list, const void *download);

/* `style` gives the mark, its colour and any flag. */
void kiln_list_draw(struct kiln_stream *stream, struct kiln_image canvas, struct kiln_list list,
                    struct kiln_marks style);

#endif
