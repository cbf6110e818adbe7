/* The file names in a form or a tar. They follow the names of uploads and outputs, and are safe to
 * put in a header and to unpack: valid UTF-8, relative, with no "..", and unique even where a file
 * system ignores case or how accents are composed. */
#ifndef KILN_API_BATCH_NAMES_H
#define KILN_API_BATCH_NAMES_H

#include "api/batch/uploads.h"
#include "api/json.h"

#define KILN_STEM_BYTES 512
#define KILN_FILE_NAME_BYTES (KILN_STEM_BYTES + KILN_OUTPUT_NAME_BYTES + 32)

/* Starts zeroed. Destroy it whatever the outcome. */
struct kiln_file_names {
    json_t *taken; /* how often each name was wanted, by its folded form */
    bool failed;   /* for lack of memory */
};

/* Keeps the names of the uploads' folders from being given to files. `uploads` may be NULL. */
void kiln_file_names_begin(struct kiln_file_names *names, const struct kiln_uploads *uploads);

/* The upload's folders and name, without its extension; or its index, if it has no name. */
void kiln_file_stem(const struct kiln_uploads *uploads, uint32_t index, char out[KILN_STEM_BYTES]);

/* STEM-OUTPUT.EXTENSION, of which either of the first two may be empty, with -2, -3 and so on
 * before the dot of a repeat. An output whose name ends in the extension gets no second one. */
void kiln_file_names_take(struct kiln_file_names *names, const char *stem, const char *output,
                          const char *extension, char out[KILN_FILE_NAME_BYTES]);

void kiln_file_names_destroy(struct kiln_file_names *names);

#endif
