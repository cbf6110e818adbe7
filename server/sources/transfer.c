#include "server/sources/transfer.h"

#include <inttypes.h>

enum kiln_status kiln_transfer_check_size(struct kiln_source_transfer *transfer, uint64_t bytes)
{
    if (bytes <= transfer->max_bytes)
        return KILN_OK;
    return kiln_fail_too_large(&transfer->result.error, transfer->max_bytes, bytes,
                               "The source has more than %" PRIu64
                               " bytes, which is the limit on a body.",
                               transfer->max_bytes);
}

enum kiln_status kiln_transfer_begin_body(struct kiln_source_transfer *transfer,
                                          uint64_t expected_bytes)
{
    enum kiln_status status = kiln_transfer_check_size(transfer, expected_bytes);
    if (status != KILN_OK)
        return status;
    return kiln_body_create(transfer->pool, &transfer->limits, expected_bytes,
                            &transfer->result.body, &transfer->result.error);
}

enum kiln_status kiln_transfer_fail_empty(struct kiln_source_transfer *transfer)
{
    return kiln_fail(&transfer->result.error, KILN_INVALID_IMAGE, "The source is empty.");
}

bool kiln_header_is_printable(const char *value)
{
    while (*value >= ' ' && *value <= '~')
        value++;
    return !*value;
}
