#include "core/base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

uint8_t *kiln_bytes_reserve(struct kiln_bytes *bytes, size_t count)
{
    if (count > SIZE_MAX / 2 - bytes->size)
        bytes->failed = true;
    if (bytes->failed)
        return NULL;
    size_t needed = bytes->size + count;
    if (!bytes->data || needed > bytes->capacity) {
        size_t capacity = KILN_MAX(needed, bytes->capacity + bytes->capacity / 2 + FIRST_CAPACITY);
        uint8_t *data = realloc(bytes->data, capacity);
        if (!data) {
            bytes->failed = true;
            return NULL;
        }
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return bytes->data + bytes->size;
}

void kiln_bytes_append(struct kiln_bytes *bytes, const void *data, size_t count)
{
    uint8_t *room = kiln_bytes_reserve(bytes, count);
    if (room && count > 0) {
        memcpy(room, data, count);
        bytes->size += count;
    }
}

void kiln_bytes_printf(struct kiln_bytes *bytes, const char *format, ...)
{
    for (size_t wanted = 1; kiln_bytes_reserve(bytes, wanted);) {
        size_t room = bytes->capacity - bytes->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf((char *)bytes->data + bytes->size, room, format, args);
        va_end(args);
        if (length < 0) {
            bytes->failed = true;
        } else if ((size_t)length < room) {
            bytes->size += (size_t)length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

void kiln_bytes_free(struct kiln_bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct kiln_bytes){0};
}
