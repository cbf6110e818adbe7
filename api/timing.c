#include "api/timing.h"

#include <stdio.h>

const char *kiln_coder_name(enum kiln_coder coder)
{
    if (coder == KILN_CODER_DEVICE)
        return "device";
    return coder == KILN_CODER_CPU ? "cpu" : NULL;
}

void kiln_timing_write(char text[KILN_TIMING_BYTES], const struct kiln_job_result *result,
                       uint64_t queue_ns, uint64_t total_ns)
{
    const char *decoder = kiln_coder_name(result->decoder);
    const char *encoder = kiln_coder_name(result->encoder);
    char decode[56] = "";
    char encode[56] = "";
    if (decoder)
        (void)snprintf(decode, sizeof decode, "decode;desc=\"%s\";dur=" KILN_MS_FORMAT ", ",
                       decoder, KILN_MS_ARGUMENTS(result->decode_ns));
    if (encoder)
        (void)snprintf(encode, sizeof encode, "encode;desc=\"%s\";dur=" KILN_MS_FORMAT ", ",
                       encoder, KILN_MS_ARGUMENTS(result->encode_ns));
    (void)snprintf(text, KILN_TIMING_BYTES,
                   "queue;dur=" KILN_MS_FORMAT ", %sdevice;dur=" KILN_MS_FORMAT
                   ", %stotal;dur=" KILN_MS_FORMAT,
                   KILN_MS_ARGUMENTS(queue_ns), decode, KILN_MS_ARGUMENTS(result->device_ns),
                   encode, KILN_MS_ARGUMENTS(total_ns));
}
