/* The images of a batch, as they lie in a request's body. */
#ifndef KILN_API_BATCH_UPLOADS_H
#define KILN_API_BATCH_UPLOADS_H

#include "core/job/spec.h"

#define KILN_MAX_BATCH_IMAGES 1024
#define KILN_SOURCE_FIELD "source"
#define KILN_MAX_SOURCE_URL_BYTES 8192

/* Why an upload has no bytes to work on. It fails alone. */
enum kiln_upload_flaw {
    KILN_UPLOAD_SOUND,
    KILN_UPLOAD_EMPTY,
    KILN_UPLOAD_SPARSE,
    KILN_UPLOAD_BROKEN_LINK,
    KILN_UPLOAD_UNFETCHED,
};

/* Starts zeroed. Destroy it whatever the outcome. */
struct kiln_uploads {
    uint32_t count;
    struct kiln_bytes extents; /* a struct kiln_extent for each; empty where it has a flaw */
    struct kiln_bytes details;
    struct kiln_bytes names;
};

/* `name` is the client's own, and may be empty or hold any bytes. Fails beyond the limit. */
KILN_MUST_CHECK enum kiln_status kiln_uploads_add(struct kiln_uploads *uploads, const char *name,
                                                  struct kiln_extent extent,
                                                  enum kiln_upload_flaw flaw,
                                                  struct kiln_error *err);

/* For a source that could not be fetched. `failure` is an error's code, a space and its detail. */
KILN_MUST_CHECK enum kiln_status kiln_uploads_add_unfetched(struct kiln_uploads *uploads,
                                                            const char *name,
                                                            struct kiln_span failure,
                                                            struct kiln_error *err);

/* For a list of sources, whose names are their URLs. Blanks around the URL are dropped. */
KILN_MUST_CHECK enum kiln_status kiln_uploads_add_url(struct kiln_uploads *uploads,
                                                      struct kiln_span url, struct kiln_error *err);

/* Makes a link stand for its target. */
void kiln_uploads_share(struct kiln_uploads *uploads, uint32_t link, uint32_t target);

static inline const struct kiln_extent *kiln_uploads_extents(const struct kiln_uploads *uploads)
{
    return (const struct kiln_extent *)uploads->extents.data;
}

const char *kiln_uploads_name(const struct kiln_uploads *uploads, uint32_t index);

/* Fails if the upload has a flaw. */
KILN_MUST_CHECK enum kiln_status kiln_uploads_check(const struct kiln_uploads *uploads,
                                                    uint32_t index, struct kiln_error *err);

void kiln_uploads_destroy(struct kiln_uploads *uploads);

#endif
