#include "server/sources/local.h"

#include "core/base/system.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE_BYTES (4 * KILN_MIB) /* between two looks at whether anyone still waits */

/* Opens one name at a time and follows no link, so that whatever is renamed meanwhile, the file
 * lies beneath the root. openat2 would do that, but gVisor lacks it. The path has no "..". */
static int open_without_links(const char *root, const char *path)
{
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && *path) {
        char name[NAME_MAX + 2]; /* a longer one stays too long */
        size_t length = strcspn(++path, "/");
        (void)snprintf(name, sizeof name, "%.*s", (int)length, path);
        path += length;
        int flags = *path ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
        int inner = openat(fd, name, flags | O_NOFOLLOW | O_CLOEXEC);
        int cause = errno;
        close(fd);
        errno = cause;
        fd = inner;
    }
    return fd;
}

/* A link that leads outside looks like no file, so that nothing is learnt of what lies there. */
static int open_through_links(const char *root, const char *path)
{
    char real_root[PATH_MAX];
    char whole[PATH_MAX];
    char real[PATH_MAX];
    if (realpath(root, real_root) &&
        snprintf(whole, sizeof whole, "%s%s", real_root, path) < (int)sizeof whole &&
        realpath(whole, real)) {
        size_t length = strcmp(real_root, "/") == 0 ? 0 : strlen(real_root);
        if (strncmp(real, real_root, length) == 0 && real[length] == '/')
            return open_without_links(real_root, real + length);
    }
    errno = ENOENT;
    return -1;
}

static int open_beneath(const char *root, const char *path)
{
    int fd = open_without_links(root, path);
    return fd < 0 && (errno == ELOOP || errno == ENOTDIR) ? open_through_links(root, path) : fd;
}

/* A local path is not unescaped, but a URL's "?" starts its query. So unless a file has the very
 * name, "%3F" stands for that one character. */
static int open_source(const char *root, const char *path)
{
    int fd = open_beneath(root, path);
    if (fd >= 0 || errno != ENOENT || !strcasestr(path, "%3F") || strlen(path) >= PATH_MAX)
        return fd;
    char unescaped[PATH_MAX];
    size_t length = 0;
    for (; *path; length++) {
        bool is_mark = strncasecmp(path, "%3F", 3) == 0;
        unescaped[length] = *(is_mark ? "?" : path);
        path += is_mark ? 3 : 1;
    }
    unescaped[length] = '\0';
    return open_beneath(root, unescaped);
}

static void fail_file(struct kiln_source *result, int cause)
{
    char text[128];
    if (cause == ENOENT || cause == ENOTDIR || cause == ELOOP || cause == ENAMETOOLONG ||
        cause == ENXIO) {
        result->origin_status = KILN_ORIGIN_NOT_FOUND;
        kiln_fail(&result->error, KILN_SOURCE_NOT_FOUND,
                  "The folder has no such file. A link counts only if it stays in the folder.");
        return;
    }
    result->origin_status = cause == EACCES ? KILN_ORIGIN_FORBIDDEN : 0;
    kiln_fail(&result->error, KILN_SOURCE_FAILED, "The source's file cannot be read: %s.",
              strerror_r(cause, text, sizeof text));
}

/* The tag leaves out the inode, so that replicas with copies of one folder agree. */
static void write_validators(const struct stat *file, struct kiln_source_headers *headers)
{
    struct tm utc;
    (void)snprintf(headers->etag, sizeof headers->etag, "\"%" PRIx64 "-%" PRIx64 "-%" PRIx64 "\"",
                   (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec,
                   (uint64_t)file->st_size);
    if (gmtime_r(&file->st_mtim.tv_sec, &utc))
        (void)strftime(headers->last_modified, sizeof headers->last_modified,
                       "%a, %d %b %Y %H:%M:%S GMT", &utc);
}

/* RFC 9110, section 13.2.2: a date counts only without a tag. */
static bool is_unmodified(const struct kiln_source_transfer *transfer, const struct stat *file)
{
    const char *tags = transfer->if_none_match;
    if (tags)
        return strcmp(tags, "*") == 0 || strstr(tags, transfer->result.headers.etag);
    time_t since =
        transfer->if_modified_since ? curl_getdate(transfer->if_modified_since, NULL) : -1;
    return since >= 0 && file->st_mtim.tv_sec <= since;
}

static void read_whole(struct kiln_source_transfer *transfer, int fd, uint64_t size)
{
    struct kiln_source *result = &transfer->result;
    if (kiln_transfer_begin_body(transfer, size) != KILN_OK)
        return;
    while (size > 0 && !transfer->is_abandoned) {
        ssize_t count = kiln_body_read(result->body, fd, KILN_MIN(size, PIECE_BYTES));
        if (count <= 0) {
            fail_file(result, count < 0 ? errno : ENODATA);
            return;
        }
        size -= (uint64_t)count;
    }
}

static void read_open_file(struct kiln_source_transfer *transfer, int fd)
{
    struct kiln_source *result = &transfer->result;
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        fail_file(result, ENOENT);
        return;
    }
    write_validators(&file, &result->headers);
    result->is_unmodified = is_unmodified(transfer, &file);
    result->origin_status = result->is_unmodified ? KILN_ORIGIN_NOT_MODIFIED : KILN_ORIGIN_OK;
    if (result->is_unmodified)
        return;
    if (file.st_size == 0)
        kiln_transfer_fail_empty(transfer);
    else
        read_whole(transfer, fd, (uint64_t)file.st_size);
}

void kiln_local_read(struct kiln_source_transfer *transfer)
{
    int fd = open_source(transfer->delivery->local_root, transfer->url.path);
    if (fd < 0)
        fail_file(&transfer->result, errno);
    else
        read_open_file(transfer, fd);
    kiln_fd_close(&fd);
}
