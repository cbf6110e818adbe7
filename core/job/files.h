/* A job's reply as it travels to the front process: an entry for each output, and then their files,
 * one after another. */
#ifndef KILN_CORE_JOB_FILES_H
#define KILN_CORE_JOB_FILES_H

#include "core/job/spec.h"

/* Frames or pages. */
struct kiln_frame_counts {
    uint32_t written; /* or analysed */
    uint32_t read;    /* that the input has */
};

struct kiln_file_entry {
    uint64_t bytes;
    int32_t format; /* KILN_UNSET for JSON */
    uint32_t has_map;
    struct kiln_frame_counts frames;
    struct kiln_map map;
};

struct kiln_file {
    const struct kiln_codec *codec; /* NULL for JSON */
    struct kiln_span content;
    struct kiln_frame_counts frames;
    bool has_map;
    struct kiln_map map; /* from the upright image's coordinates to this file's */
};

/* Finds the `count` files of a reply, which they borrow. The reply comes from another process, so
 * it may hold any bytes. */
KILN_MUST_CHECK enum kiln_status kiln_files_read(struct kiln_span reply, uint32_t count,
                                                 struct kiln_file *files, struct kiln_error *err);

/* KILN_TOO_LARGE, for a reply of at least `bytes`. */
enum kiln_status kiln_fail_reply_too_large(struct kiln_error *err, uint64_t limit, uint64_t bytes);

static inline const char *kiln_file_media_type(const struct kiln_file *file)
{
    return file->codec ? file->codec->media_type : "application/json";
}

static inline const char *kiln_file_extension(const struct kiln_file *file)
{
    if (!file->codec)
        return "json";
    return file->codec->extension ? file->codec->extension : file->codec->name;
}

#endif
