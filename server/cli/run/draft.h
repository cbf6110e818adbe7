/* A file that gets its name only once it is whole. Until then it has none, so that not even a
 * SIGKILL leaves part of it. Where the file system cannot do that, as on NFS and FAT, it has a
 * hidden name, which the next draft with the same label takes over. */
#ifndef KILN_SERVER_CLI_RUN_DRAFT_H
#define KILN_SERVER_CLI_RUN_DRAFT_H

#include "core/base/bytes.h"

#include <limits.h>
#include <sys/stat.h>

struct kiln_draft {
    struct stat written;

    int root_fd;
    int fd; /* open while the file has no name */
    char hidden_name[PATH_MAX];
    bool has_hidden_name;
};

/* Paths are within `root_fd`. These two return 0 or an errno value. */

/* Makes the folder, which is empty or ends in a slash, if need be. No other draft may have the same
 * label at once. Discard *out whatever the outcome. */
KILN_MUST_CHECK int kiln_draft_write(int root_fd, const char *folder, const char *label,
                                     struct kiln_span content, struct kiln_draft *out);

/* The name must be in the draft's folder. Without `replaces`, one that exists gives EEXIST. */
KILN_MUST_CHECK int kiln_draft_publish(struct kiln_draft *draft, const char *name, bool replaces);

/* A file that was published stays. */
void kiln_draft_discard(struct kiln_draft *draft);

/* As mkdir -p. Returns 0 or an errno value. */
int kiln_folders_make(int root_fd, const char *path);

#endif
