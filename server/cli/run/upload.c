#include "server/cli/run/upload.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

/* What is left of the head, the file or the tail. */
struct upload_piece {
    const uint8_t *data; /* NULL for the file */
    off_t file_offset;
    size_t size;
};

uint64_t kiln_upload_size(const struct kiln_upload *upload)
{
    return upload->job->head.size + upload->file_bytes + upload->job->tail.size;
}

/* Only before the end. */
static struct upload_piece next_piece(const struct kiln_upload *upload)
{
    const struct kiln_bytes *head = &upload->job->head;
    const struct kiln_bytes *tail = &upload->job->tail;
    uint64_t at = upload->offset;
    if (at < head->size)
        return (struct upload_piece){.data = head->data + at, .size = head->size - at};
    at -= head->size;
    if (at < upload->file_bytes)
        return (struct upload_piece){.file_offset = (off_t)at, .size = upload->file_bytes - at};
    at -= upload->file_bytes;
    return (struct upload_piece){.data = tail->data + at, .size = tail->size - at};
}

static ssize_t advance(struct kiln_upload *upload, ssize_t count)
{
    if (count == 0)
        errno = ENODATA;
    if (count <= 0)
        return -1;
    upload->offset += (uint64_t)count;
    return count;
}

ssize_t kiln_upload_read(struct kiln_upload *upload, char *out, size_t room)
{
    if (upload->offset >= kiln_upload_size(upload))
        return 0;
    struct upload_piece piece = next_piece(upload);
    size_t size = KILN_MIN(piece.size, room);
    if (!piece.data)
        return advance(upload, pread(upload->fd, out, size, piece.file_offset));
    memcpy(out, piece.data, size);
    return advance(upload, (ssize_t)size);
}

int kiln_upload_send(struct kiln_upload *upload, int socket_fd)
{
    while (upload->offset < kiln_upload_size(upload)) {
        struct upload_piece piece = next_piece(upload);
        ssize_t count = piece.data
                            ? send(socket_fd, piece.data, piece.size, MSG_NOSIGNAL)
                            : sendfile(socket_fd, upload->fd, &piece.file_offset, piece.size);
        if (advance(upload, count) < 0)
            return errno;
    }
    return 0;
}
