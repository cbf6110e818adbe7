/* A hidden file in the output folder that says which results `kiln run` wrote there, and from what.
 * A result is entered before it gets its name, so however a run ends, the next one knows its files.
 * Any thread may call these. */
#ifndef KILN_SERVER_CLI_RUN_MANIFEST_H
#define KILN_SERVER_CLI_RUN_MANIFEST_H

#include "core/base/error.h"
#include "server/cli/run/fingerprint.h"

#include <limits.h>
#include <sys/stat.h>

#define KILN_MANIFEST_NAME ".kiln-run.db"

/* What a result is made from. */
struct kiln_provenance {
    struct kiln_fingerprint owner;   /* the input's path and name */
    struct kiln_fingerprint file;    /* its name and file, which stay if its folder is moved */
    struct kiln_fingerprint version; /* the job, and that file as it is now */
};

struct kiln_manifest_entry {
    const char *name; /* within the output folder */
    const char *kind; /* which of its input's results it is: "webp", or "small.webp" */
    const struct kiln_provenance *from;
    const struct stat *written;
    const struct stat *in_the_way; /* the file that has the name now, or NULL */
};

enum kiln_name_claim {
    KILN_NAME_CLAIMED,
    KILN_NAME_TAKEN,   /* by another result */
    KILN_NAME_FOREIGN, /* by a file that is no result */
    KILN_NAME_EDITED,  /* by its earlier result, which someone has changed */
    KILN_NAME_FAILED,  /* see kiln_manifest_check */
};

struct kiln_manifest;

/* `folder` is a real path, and `folder_fd` must outlive the manifest. One run at a time has it:
 * without `waits`, another gets KILN_CONFLICT. Close *out whatever the outcome. */
KILN_MUST_CHECK enum kiln_status kiln_manifest_open(const char *folder, int folder_fd, bool waits,
                                                    struct kiln_manifest **out,
                                                    struct kiln_error *err);
void kiln_manifest_close(struct kiln_manifest **manifest);

/* Fails if any call has. */
KILN_MUST_CHECK enum kiln_status kiln_manifest_check(struct kiln_manifest *manifest,
                                                     struct kiln_error *err);

/* Whether this file is a result, as it was written. */
bool kiln_manifest_has_result(struct kiln_manifest *manifest, const char *name,
                              const struct stat *file);

/* How many results of this version of the input lie in the folder, as they were written. */
uint32_t kiln_manifest_count_current(struct kiln_manifest *manifest,
                                     const struct kiln_provenance *from);

/* The name that such a result of that input had before. False if there was none. */
bool kiln_manifest_find_name(struct kiln_manifest *manifest, const struct kiln_provenance *from,
                             const char *kind, char out[PATH_MAX]);

/* Enters the result if its name is free for it. With `overwrites`, only other results are spared.
 */
enum kiln_name_claim kiln_manifest_claim(struct kiln_manifest *manifest,
                                         const struct kiln_manifest_entry *entry, bool overwrites);

/* For a result that could not be given its name after all. */
void kiln_manifest_forget(struct kiln_manifest *manifest, const char *name);

#endif
