/* Finds the parts of a multipart/form-data body (RFC 7578) where they lie, without copying. */
#ifndef KILN_API_MULTIPART_H
#define KILN_API_MULTIPART_H

#include "api/batch/uploads.h"

#define KILN_MAX_FORM_PARTS (64 + KILN_MAX_NEXT_PARTS)

/* Starts a header of an image's part that stands for a source which could not be fetched. Stored
 * batches hold it. */
#define KILN_SOURCE_ERROR_HEADER "Kiln-Source-Error: "

struct kiln_form_part {
    char name[64];                 /* cut if longer; empty if the part has none */
    bool is_file;                  /* it has a file name that is not empty */
    struct kiln_span content;      /* within the body */
    struct kiln_span disposition;  /* that header's line */
    struct kiln_span source_error; /* that header's value */
};

struct kiln_form {
    bool is_form; /* false for any other body */
    size_t count;
    struct kiln_form_part parts[KILN_MAX_FORM_PARTS];
};

/* The bytes decide whether the body is a form: clients mislabel bodies, and drop the boundary
 * when they set Content-Type by hand. `content_type` may be NULL. */
KILN_MUST_CHECK enum kiln_status kiln_form_read(struct kiln_span body, const char *content_type,
                                                struct kiln_form *form, struct kiln_error *err);

/* Likewise, but the parts named "image" are added to `images`, and the URLs in those named
 * "source" to `sources`, and not to the form. Either list may be NULL. */
KILN_MUST_CHECK enum kiln_status
kiln_form_read_batch(struct kiln_span body, const char *content_type, struct kiln_form *form,
                     struct kiln_uploads *images, struct kiln_uploads *sources,
                     struct kiln_error *err);

#endif
