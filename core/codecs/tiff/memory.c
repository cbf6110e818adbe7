/* Lets libtiff read and write memory, and keeps its reports off standard error. */
#include "core/codecs/tiff/tiff.h"

#include <stdio.h>

static struct kiln_span contents(const struct kiln_tiff *tiff)
{
    return tiff->out ? kiln_span_after(kiln_bytes_span(tiff->out), tiff->start) : tiff->in;
}

static tmsize_t read_bytes(thandle_t opaque, void *to, tmsize_t wanted)
{
    struct kiln_tiff *tiff = opaque;
    struct kiln_span rest = kiln_span_after(contents(tiff), tiff->position);
    size_t count = KILN_MIN((size_t)wanted, rest.size);
    if (count > 0)
        memcpy(to, rest.data, count);
    tiff->position += count;
    return (tmsize_t)count;
}

static tmsize_t write_bytes(thandle_t opaque, void *from, tmsize_t count)
{
    struct kiln_tiff *tiff = opaque;
    struct kiln_bytes *out = tiff->out;
    uint64_t offset = tiff->start + tiff->position;
    uint64_t end = offset + (uint64_t)count;
    if (!out || count <= 0)
        return 0;
    if (end > out->size) {
        uint8_t *room = kiln_bytes_reserve(out, end - out->size);
        if (!room)
            return 0;
        if (offset > out->size) /* a gap must not show what the heap held */
            memset(room, 0, offset - out->size);
        out->size = end;
    }
    memcpy(out->data + offset, from, (size_t)count);
    tiff->position += (uint64_t)count;
    return count;
}

static toff_t get_size(thandle_t opaque)
{
    return contents(opaque).size;
}

static toff_t seek(thandle_t opaque, toff_t offset, int whence)
{
    struct kiln_tiff *tiff = opaque;
    uint64_t base = whence == SEEK_CUR ? tiff->position : whence == SEEK_END ? get_size(tiff) : 0;
    tiff->position = base + offset;
    return tiff->position;
}

static int close_nothing(thandle_t opaque)
{
    (void)opaque;
    return 0;
}

/* libtiff never writes to a mapped file. */
static int map(thandle_t opaque, void **base, toff_t *size)
{
    const struct kiln_tiff *tiff = opaque;
    *base = (void *)tiff->in.data;
    *size = tiff->in.size;
    return tiff->out == NULL;
}

static void unmap(thandle_t opaque, void *base, toff_t size)
{
    (void)opaque;
    (void)base;
    (void)size;
}

__attribute__((format(printf, 4, 0))) static int
on_error(TIFF *handle, void *opaque, const char *module, const char *format, va_list args)
{
    (void)handle;
    (void)module;
    struct kiln_tiff *tiff = opaque;
    if (!tiff->problem[0])
        (void)vsnprintf(tiff->problem, sizeof tiff->problem, format, args);
    return 1;
}

/* The fax and JPEG decoders only warn when they run out of data, and make the rest up. */
__attribute__((format(printf, 4, 0))) static int
on_warning(TIFF *handle, void *opaque, const char *module, const char *format, va_list args)
{
    (void)handle;
    (void)module;
    struct kiln_tiff *tiff = opaque;
    char text[sizeof tiff->problem];
    (void)vsnprintf(text, sizeof text, format, args);
    if (!tiff->problem[0] && (strcasestr(text, "premature end") || strstr(text, "Premature EOF") ||
                              strstr(text, "Improper JPEG strip")))
        memcpy(tiff->problem, text, strlen(text) + 1);
    return 1;
}

enum kiln_status kiln_tiff_open(struct kiln_tiff *tiff, struct kiln_error *err)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return kiln_fail_memory(err);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, tiff);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, tiff);
    const char *writing = tiff->writes_big_endian ? "wb" : "wl";
    /* "O" loads the tables of strips only as they are needed. */
    const char *mode = tiff->out ? writing : "rO";
    tiff->handle = TIFFClientOpenExt("image", mode, tiff, read_bytes, write_bytes, seek,
                                     close_nothing, get_size, map, unmap, options);
    TIFFOpenOptionsFree(options);
    if (!tiff->handle)
        return kiln_tiff_fail(tiff, err);
    tiff->problem[0] = '\0'; /* it was about a tag that can be done without */
    return KILN_OK;
}

void kiln_tiff_close(struct kiln_tiff *tiff)
{
    if (tiff->handle)
        TIFFClose(tiff->handle);
    tiff->handle = NULL;
}

struct kiln_span kiln_tiff_block_data(const struct kiln_tiff *tiff, uint32_t block)
{
    uint64_t offset = TIFFGetStrileOffset(tiff->handle, block);
    uint64_t bytes = offset ? TIFFGetStrileByteCount(tiff->handle, block) : 0;
    struct kiln_span data = kiln_span_after(tiff->in, offset);
    data.size = KILN_MIN(data.size, bytes);
    return data;
}

enum kiln_status kiln_tiff_fail(const struct kiln_tiff *tiff, struct kiln_error *err)
{
    const char *cause = tiff->problem[0] ? tiff->problem : "its pixels do not decode";
    if (!tiff->out)
        return kiln_fail_damaged(err, KILN_FORMAT_TIFF, cause);
    if (tiff->out->failed)
        return kiln_fail_memory(err);
    return kiln_fail(err, KILN_INTERNAL, "The TIFF encoder failed: %s.", tiff->problem);
}
