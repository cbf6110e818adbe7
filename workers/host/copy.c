#include "workers/host/copy.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

enum {
    LINE_BYTES = 64,
    LEAD_BYTES = 4096, /* hardware prefetching stops at the end of each page */
    LONG_COPY_BYTES = 64 * 1024,
};

/* glibc does the same, but only for copies of many megabytes. */
void kiln_copy_past_cache(uint8_t *target, const uint8_t *source, size_t bytes)
{
    size_t done = 0;
    if (bytes >= LONG_COPY_BYTES) {
        done = -(uintptr_t)target % LINE_BYTES;
        memcpy(target, source, done);
        for (; bytes - done >= LINE_BYTES; done += LINE_BYTES) {
            if (bytes - done > LEAD_BYTES)
                _mm_prefetch(source + done + LEAD_BYTES, _MM_HINT_T1);
            for (size_t i = done; i < done + LINE_BYTES; i += sizeof(__m128i))
                _mm_stream_si128((void *)(target + i), _mm_loadu_si128((const void *)(source + i)));
        }
        _mm_sfence(); /* these stores are not ordered with the message that announces them */
    }
    memcpy(target + done, source + done, bytes - done);
}

#else

void kiln_copy_past_cache(uint8_t *target, const uint8_t *source, size_t bytes)
{
    memcpy(target, source, bytes);
}

#endif
