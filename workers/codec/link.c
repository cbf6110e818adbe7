#include "workers/codec/link.h"

#include "workers/ipc/process.h"
#include "workers/ipc/wire.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STOP_PERIOD_MS = 10,
    END_TIMEOUT_MS = 5000,
    NO_STATUS = -1,
};

_Static_assert(KILN_CODEC_BUFFER_COUNT <= KILN_COUNT((struct kiln_fds){0}.items),
               "one packet can bring every buffer");

enum outcome {
    ANSWERED,
    STOPPED,
    GONE,
    NONSENSE,
    NO_ROOM,
};

struct kiln_codec_link *kiln_codec_link_open(int template_socket)
{
    struct kiln_codec_link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    for (uint32_t i = 0; i < KILN_CODEC_BUFFER_COUNT; i++)
        link->buffers[i].unsent_fd = -1;
    int calls[2];
    int leash[2] = {-1, -1};
    bool opened = kiln_wire_open(calls) && kiln_wire_open(leash);
    link->socket = calls[0];
    link->leash = leash[0];
    struct kiln_fds far_ends = {2, {calls[1], leash[1]}};
    if (!opened || !kiln_wire_send(template_socket, &(struct kiln_packet){"", 1, .fds = &far_ends}))
        kiln_codec_link_close(&link);
    kiln_fds_close(&far_ends);
    return link;
}

static void free_buffer(struct kiln_codec_buffer *buffer)
{
    if (buffer->data)
        munmap(buffer->data, buffer->capacity);
    kiln_fd_close(&buffer->unsent_fd);
    *buffer = (struct kiln_codec_buffer){.unsent_fd = -1};
}

void kiln_codec_link_close(struct kiln_codec_link **link_pointer)
{
    struct kiln_codec_link *link = *link_pointer;
    *link_pointer = NULL;
    if (!link)
        return;
    /* First, so that freeing the pages falls to the process as it ends. */
    for (uint32_t i = 0; i < KILN_CODEC_BUFFER_COUNT; i++)
        free_buffer(&link->buffers[i]);
    kiln_fd_close(&link->socket);
    kiln_fd_close(&link->leash);
    free(link);
}

bool kiln_codec_link_is_sound(const struct kiln_codec_link *link)
{
    return link->socket >= 0 && poll(&(struct pollfd){link->socket, POLLIN}, 1, 0) == 0;
}

static void trim_buffer(struct kiln_codec_buffer *buffer)
{
    if (buffer->resident_bytes > 0)
        madvise(buffer->data, buffer->capacity, MADV_REMOVE);
    buffer->resident_bytes = 0;
}

/* Sealed, as the host would crash on reading a buffer that the process had shrunk. */
static bool create_buffer(struct kiln_codec_buffer *buffer, uint64_t capacity)
{
    int fd = buffer->unsent_fd = memfd_create("kiln-codec", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)capacity) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    void *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

uint8_t *kiln_codec_link_reserve(struct kiln_codec_link *link, uint32_t index, uint64_t bytes)
{
    struct kiln_codec_buffer *buffer = &link->buffers[index];
    if (!buffer->data || bytes > buffer->capacity) {
        trim_buffer(buffer); /* the process maps it until its next call */
        free_buffer(buffer);
        /* Only written pages cost memory, so there is room for the next job to be larger. */
        if (!create_buffer(buffer, kiln_round_up(bytes + bytes / 2 + 1, KILN_MIB)))
            free_buffer(buffer);
    }
    if (buffer->data)
        buffer->resident_bytes = KILN_MAX(buffer->resident_bytes, bytes);
    return buffer->data;
}

void kiln_codec_link_trim(struct kiln_codec_link *link)
{
    for (uint32_t i = 0; i < KILN_CODEC_BUFFER_COUNT; i++)
        trim_buffer(&link->buffers[i]);
}

static bool send_request(struct kiln_codec_link *link, struct kiln_codec_request *request)
{
    struct kiln_fds fds = {0};
    for (uint32_t i = 0; i < KILN_CODEC_BUFFER_COUNT; i++) {
        struct kiln_codec_buffer *buffer = &link->buffers[i];
        request->new_buffer_bytes[i] = buffer->unsent_fd >= 0 ? buffer->capacity : 0;
        if (buffer->unsent_fd >= 0)
            fds.items[fds.count++] = buffer->unsent_fd;
        buffer->unsent_fd = -1;
    }
    bool sent =
        kiln_wire_send(link->socket, &(struct kiln_packet){request, sizeof *request, .fds = &fds});
    kiln_fds_close(&fds);
    return sent;
}

void kiln_codec_link_tell(struct kiln_codec_link *link, struct kiln_codec_request *request)
{
    if (link->socket >= 0 && !send_request(link, request))
        kiln_fd_close(&link->socket);
}

static enum outcome receive(const struct kiln_codec_link *link, const struct kiln_stop *stop,
                            void *packet, size_t bytes)
{
    while (!kiln_should_stop(stop)) {
        if (poll(&(struct pollfd){link->socket, POLLIN}, 1, STOP_PERIOD_MS) <= 0)
            continue;
        ssize_t size = kiln_wire_receive(link->socket, packet, bytes, NULL);
        if (size >= 0)
            return size == 0 ? GONE : (size_t)size == bytes ? ANSWERED : NONSENSE;
    }
    return STOPPED;
}

static enum outcome exchange(struct kiln_codec_link *link, struct kiln_codec_request *request,
                             const struct kiln_stop *stop, struct kiln_codec_reply *reply,
                             struct kiln_bytes *following)
{
    enum outcome outcome =
        send_request(link, request) ? receive(link, stop, reply, sizeof *reply) : GONE;
    if (outcome != ANSWERED)
        return outcome;
    if (!kiln_codec_reply_validate(reply, request))
        return NONSENSE;
    link->heap_bytes = reply->heap_bytes;
    if (reply->following_bytes > 0 && !kiln_bytes_reserve(following, reply->following_bytes))
        return NO_ROOM;
    for (uint64_t left = reply->following_bytes; left > 0 && outcome == ANSWERED;) {
        size_t bytes = KILN_MIN(left, KILN_CODEC_PACKET_BYTES);
        outcome = receive(link, stop, following->data + following->size, bytes);
        following->size += outcome == ANSWERED ? bytes : 0;
        left -= bytes;
    }
    return outcome;
}

/* Waits until it is gone, since the job's memory is granted to another next. Returns its wait
 * status, or NO_STATUS. */
static int end_process(struct kiln_codec_link *link)
{
    int wait_status = NO_STATUS;
    shutdown(link->leash, SHUT_WR);
    if (poll(&(struct pollfd){link->leash, POLLIN}, 1, END_TIMEOUT_MS) > 0)
        kiln_wire_receive(link->leash, &wait_status, sizeof wait_status, NULL);
    kiln_fd_close(&link->socket);
    return wait_status;
}

/* `end` says what the process did. Only a reader can have met a stranger's bytes. */
static enum kiln_status fail_crashed(struct kiln_codec_link *link,
                                     const struct kiln_codec_request *request, const char *end,
                                     struct kiln_error *err)
{
    link->crashed = true;
    const char *format = kiln_format_title(request->format);
    if (request->call == KILN_CODEC_ENCODE || request->call == KILN_CODEC_WRITE_FRAME)
        return kiln_fail(err, KILN_INTERNAL,
                         "The %s encoder crashed: its process %s. Ask for another format.", format,
                         end);
    if (kiln_codec_call_reads_file(request->call)) /* some libraries abort at the memory's cap */
        return kiln_fail(err, KILN_INVALID_IMAGE,
                         "The %s decoder crashed on this file: its process %s. The file is "
                         "probably damaged%s. Save it again, or in another format.",
                         format, end,
                         kiln_codec_get(request->format)->can_exceed_plan
                             ? ", or needs far more memory than its size suggests"
                             : "");
    return kiln_fail(err, KILN_INVALID_IMAGE,
                     "Reading the image's ICC profile crashed: its process %s. Strip or replace "
                     "the profile.",
                     end);
}

static enum kiln_status fail_gone(struct kiln_codec_link *link,
                                  const struct kiln_codec_request *request, int wait_status,
                                  struct kiln_error *err)
{
    if (wait_status == NO_STATUS)
        return kiln_fail(err, KILN_OVERLOADED,
                         "The server could not start a codec process. Try again later.");
    if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == KILN_CODEC_EXIT_NO_MEMORY)
        return kiln_fail_memory(err);
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL)
        return kiln_fail(err, KILN_OVERLOADED,
                         "The job's codec process was killed, probably because the server ran out "
                         "of memory. Try again later, or send a smaller image.");
    char end[96];
    kiln_process_describe_end(wait_status, end, sizeof end);
    return fail_crashed(link, request, end, err);
}

enum kiln_status kiln_codec_link_call(struct kiln_codec_link *link,
                                      struct kiln_codec_request *request,
                                      const struct kiln_stop *stop, struct kiln_codec_reply *reply,
                                      struct kiln_bytes *following, struct kiln_error *err)
{
    enum outcome outcome = exchange(link, request, stop, reply, following);
    if (outcome == ANSWERED) {
        link->cpu = sched_getcpu();
        if (reply->error.status != KILN_OK)
            *err = reply->error;
        return reply->error.status;
    }
    int wait_status = end_process(link);
    if (outcome == STOPPED)
        return kiln_fail_stopped(err);
    if (outcome == NO_ROOM)
        return kiln_fail_memory(err);
    return outcome == GONE ? fail_gone(link, request, wait_status, err)
                           : fail_crashed(link, request, "gave an impossible answer", err);
}
