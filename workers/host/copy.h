/* A copy for bytes that will have left the cache before anybody reads them. */
#ifndef KILN_WORKERS_HOST_COPY_H
#define KILN_WORKERS_HOST_COPY_H

#include <stddef.h>
#include <stdint.h>

/* As memcpy, but a long copy neither reads the target's cache lines first, nor evicts others. */
void kiln_copy_past_cache(uint8_t *target, const uint8_t *source, size_t bytes);

#endif
