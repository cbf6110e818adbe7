/* Writes JSON numbers for large arrays, many times faster than printf and free of the locale.
 *
 * Each function writes at `at`, adds no NUL, and returns the end. A number needs KILN_NUMBER_BYTES
 * of room, even when it turns out shorter. Reserve room for the whole array first:
 *
 *     char *at = kiln_put_begin(json, count * (sizeof "{\"x\":}," + KILN_NUMBER_BYTES));
 *     if (!at)
 *         return;
 *     ... at = kiln_put_float(kiln_put_text(at, "{\"x\":"), x); ...
 *     kiln_put_end(json, at); */
#ifndef KILN_CORE_BASE_NUMBERS_H
#define KILN_CORE_BASE_NUMBERS_H

#include <string.h>

#include "core/base/bytes.h"

#define KILN_NUMBER_BYTES 24

char *kiln_put_uint(char *at, uint32_t value);
char *kiln_put_int(char *at, int32_t value);

/* At most 9 significant digits, which read back as the same float. A value that was read from 6
 * digits or fewer gets those back. NaN and infinity, which JSON lacks, become null. */
char *kiln_put_float(char *at, float value);

/* The text is not escaped. */
static inline char *kiln_put_text(char *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}

/* NULL once `json` has failed. */
static inline char *kiln_put_begin(struct kiln_bytes *json, size_t most_bytes)
{
    return (char *)kiln_bytes_reserve(json, most_bytes);
}

static inline void kiln_put_end(struct kiln_bytes *json, const char *at)
{
    json->size = (size_t)(at - (const char *)json->data);
}

#endif
