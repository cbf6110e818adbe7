#include "core/job/files.h"

#include <inttypes.h>
#include <string.h>

static enum kiln_status fail_malformed(struct kiln_error *err)
{
    return kiln_fail(err, KILN_INTERNAL, "A worker sent a malformed reply.");
}

enum kiln_status kiln_files_read(struct kiln_span reply, uint32_t count, struct kiln_file *files,
                                 struct kiln_error *err)
{
    size_t offset = count * sizeof(struct kiln_file_entry);
    if (reply.size < offset)
        return fail_malformed(err);
    for (uint32_t i = 0; i < count; i++) {
        struct kiln_file_entry entry; /* a copy, as its writer could still change the original */
        memcpy(&entry, reply.data + i * sizeof entry, sizeof entry);
        const struct kiln_codec *codec =
            (uint32_t)entry.format < KILN_FORMAT_COUNT ? kiln_codec_get(entry.format) : NULL;
        if (entry.bytes > reply.size - offset || (!codec && entry.format != KILN_UNSET))
            return fail_malformed(err);
        files[i] = (struct kiln_file){
            codec, {reply.data + offset, entry.bytes}, entry.frames, entry.has_map != 0, entry.map};
        offset += entry.bytes;
    }
    return offset == reply.size ? KILN_OK : fail_malformed(err);
}

enum kiln_status kiln_fail_reply_too_large(struct kiln_error *err, uint64_t limit, uint64_t bytes)
{
    return kiln_fail_too_large(err, limit, bytes,
                               "The reply takes at least %" PRIu64 " bytes, and all your requests "
                               "in flight may hold %" PRIu64 ". Ask for a smaller size, fewer "
                               "outputs or a compressed format.",
                               bytes, limit);
}
