#include "core/ops/analysis/list.h"

static uint32_t first_record_word(struct kiln_list list)
{
    return list.head_word + sizeof(struct kiln_list_head) / sizeof(uint32_t);
}

uint64_t kiln_list_end_bytes(struct kiln_list list)
{
    return first_record_word(list) * sizeof(uint32_t) + (uint64_t)list.capacity * list.record_bytes;
}

struct kiln_field_list kiln_list_records(struct kiln_list list, const void *download)
{
    const struct kiln_list_head *head = (const void *)((const uint32_t *)download + list.head_word);
    return (struct kiln_field_list){head + 1, KILN_MIN(head->count, list.capacity)};
}

void kiln_list_draw(struct kiln_stream *stream, struct kiln_image canvas, struct kiln_list list,
                    struct kiln_marks style)
{
    style.records = style.count = list.buffer;
    style.count_word = list.head_word;
    style.first_word = first_record_word(list);
    style.record_words = list.record_bytes / sizeof(uint32_t);
    style.capacity = list.capacity;
    kiln_image_draw(stream, canvas, &style);
}
