/* The body of a job's reply: its one file as it is, or its files as a multipart form or a tar. The
 * files are not copied, so they must outlive the package. */
#ifndef KILN_API_PACKAGE_H
#define KILN_API_PACKAGE_H

#include "api/transform.h"
#include "core/job/files.h"

#define KILN_FORM_MEDIA_TYPE "multipart/form-data"
#define KILN_TAR_MEDIA_TYPE "application/x-tar"
#define KILN_FAILED_HEADER "Kiln-Failed"
#define KILN_FRAMES_HEADER "Kiln-Frames"
#define KILN_FRAMES_BYTES 24

enum kiln_packaging {
    KILN_PACKAGING_NONE, /* the members make one file */
    KILN_PACKAGING_FORM,
    KILN_PACKAGING_TAR,
    KILN_PACKAGING_TAR_WITH_TRANSFORMS, /* which ends with a file of its members' maps */
};

/* The names must hold no control character, quote or backslash. */
struct kiln_member {
    const char *name; /* of a form's part */
    const char *file_name;
    const char *media_type;
    const struct kiln_map *map; /* or NULL */
    struct kiln_frame_counts frames;
    struct kiln_span content;
    bool is_copied; /* so the content need not last */
};

/* Without its names. */
struct kiln_member kiln_member_of(const struct kiln_file *file);

/* Starts zeroed. Begin it, add the members and end it; destroy it whatever the outcome, which
 * zeroes it. It must not move in between. */
struct kiln_package {
    /* Once it has ended. */
    char media_type[96];
    char transform[KILN_TRANSFORM_BYTES]; /* of a file on its own; or empty */
    char frames[KILN_FRAMES_BYTES];       /* likewise */
    const struct kiln_span *spans;
    size_t span_count;
    uint64_t bytes;
    bool is_batch;
    uint32_t failed_images; /* of a batch */

    enum kiln_packaging packaging;
    struct kiln_bytes framing; /* what lies between the files */
    struct kiln_bytes pieces;  /* spans; until the end, those of the framing have no address */
    const char *boundary;
    struct archive *tar;
    struct kiln_span adding;      /* the content that the tar library has been given */
    struct kiln_bytes transforms; /* a JSON object, not yet closed */
};

void kiln_package_begin(struct kiln_package *package, enum kiln_packaging packaging);
void kiln_package_add(struct kiln_package *package, const struct kiln_member *member);
KILN_MUST_CHECK enum kiln_status kiln_package_end(struct kiln_package *package,
                                                  struct kiln_error *err);
void kiln_package_destroy(struct kiln_package *package);

/* All three steps, for the reply that a worker gave to this spec. */
KILN_MUST_CHECK enum kiln_status kiln_package_reply(struct kiln_package *package,
                                                    enum kiln_packaging packaging,
                                                    const struct kiln_job_spec *spec,
                                                    struct kiln_span reply, struct kiln_error *err);

#endif
