/* The body of one request: the job's head, a file, and the job's tail. The file is never held
 * whole. */
#ifndef KILN_SERVER_CLI_RUN_UPLOAD_H
#define KILN_SERVER_CLI_RUN_UPLOAD_H

#include "server/cli/run/job.h"

#include <sys/types.h>

struct kiln_upload {
    const struct kiln_cli_job *job;
    int fd;
    uint64_t file_bytes;
    uint64_t offset; /* in the body, of the next byte */
};

uint64_t kiln_upload_size(const struct kiln_upload *upload);

/* Copies the next bytes, and returns their count: 0 at the end, or -1 with errno set. ENODATA means
 * that the file has shrunk. */
ssize_t kiln_upload_read(struct kiln_upload *upload, char *out, size_t room);

/* Sends as much of the rest as a non-blocking socket takes, without copying the file. Returns 0 at
 * the end, or else an errno value, such as EAGAIN. */
int kiln_upload_send(struct kiln_upload *upload, int socket_fd);

#endif
