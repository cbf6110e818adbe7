#include "server/sources/loop.h"

#include "core/base/system.h"
#include "server/sources/download.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum {
    MAX_LOOKUPS = 8,
    MAX_KEPT_CONNECTIONS = 64,
    EVENTS_PER_TURN = 64,
};

struct kiln_download_loop {
    CURLM *multi;
    int epoll_fd;
    int wake_fd;
    uint64_t timer_ns; /* when libcurl wants to be called; 0 for never */
    unsigned lookups;
    TAILQ_HEAD(, kiln_download) downloads;
    void (*finished)(void *user, struct kiln_source_transfer *transfer);
    void *user;
};

/* A failure is not passed to libcurl, which would end every download. The one whose socket goes
 * unwatched meets its deadline. */
static int on_socket(CURL *easy, curl_socket_t fd, int what, void *user, void *socket_user)
{
    const struct kiln_download_loop *loop = user;
    (void)easy;
    (void)socket_user;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? (uint32_t)EPOLLIN : 0) |
                                          (what & CURL_POLL_OUT ? (uint32_t)EPOLLOUT : 0),
                                .data.fd = fd};
    if (what == CURL_POLL_REMOVE)
        (void)epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0 && errno == EEXIST)
        (void)epoll_ctl(loop->epoll_fd, EPOLL_CTL_MOD, fd, &event);
    return 0;
}

static int on_timer(CURLM *multi, long timeout_ms, void *user)
{
    struct kiln_download_loop *loop = user;
    (void)multi;
    loop->timer_ns = timeout_ms < 0 ? 0 : kiln_now_ns() + (uint64_t)timeout_ms * KILN_NS_PER_MS;
    return 0;
}

struct kiln_download_loop *
kiln_download_loop_create(int wake_fd, void (*finished)(void *user, struct kiln_source_transfer *),
                          void *user)
{
    struct kiln_download_loop *loop = malloc(sizeof *loop);
    if (!loop)
        return NULL;
    *loop = (struct kiln_download_loop){.multi = curl_multi_init(),
                                        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                        .wake_fd = wake_fd,
                                        .finished = finished,
                                        .user = user};
    TAILQ_INIT(&loop->downloads);
    struct epoll_event event = {.events = EPOLLIN, .data.fd = wake_fd};
    if (!loop->multi || epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, wake_fd, &event) != 0) {
        kiln_download_loop_destroy(&loop);
        return NULL;
    }
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)MAX_KEPT_CONNECTIONS);
    return loop;
}

static void finish(struct kiln_download_loop *loop, struct kiln_download *download)
{
    struct kiln_source_transfer *transfer = download->transfer;
    curl_multi_remove_handle(loop->multi, download->easy);
    TAILQ_REMOVE(&loop->downloads, download, in_loop);
    kiln_download_destroy(&download);
    loop->finished(loop->user, transfer);
}

void kiln_download_loop_destroy(struct kiln_download_loop **loop)
{
    if (!*loop)
        return;
    KILN_FOREACH_SAFE (struct kiln_download, download, &(*loop)->downloads, in_loop) {
        curl_easy_setopt(download->easy, CURLOPT_QUICK_EXIT, 1L); /* waits for no lookup */
        finish(*loop, download);
    }
    curl_multi_cleanup((*loop)->multi);
    kiln_fd_close(&(*loop)->epoll_fd);
    free(*loop);
    *loop = NULL;
}

bool kiln_download_loop_has_room(const struct kiln_download_loop *loop)
{
    return loop->lookups < MAX_LOOKUPS;
}

static void launch(struct kiln_download_loop *loop, struct kiln_download *download)
{
    if (curl_multi_add_handle(loop->multi, download->easy) == CURLM_OK)
        return;
    kiln_fail_memory(&download->transfer->result.error);
    finish(loop, download);
}

/* The socket is CURL_SOCKET_TIMEOUT for the timer. */
static void act(struct kiln_download_loop *loop, curl_socket_t fd)
{
    int count = 0;
    curl_multi_socket_action(loop->multi, fd, 0, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(loop->multi, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct kiln_download *download = (void *)owner;
        if (kiln_download_conclude(download, message->data.result)) {
            curl_multi_remove_handle(loop->multi, download->easy);
            launch(loop, download);
        } else {
            finish(loop, download);
        }
    }
}

void kiln_download_loop_add(struct kiln_download_loop *loop, struct kiln_source_transfer *transfer)
{
    struct kiln_download *download = kiln_download_create(transfer, &loop->lookups);
    if (!download) {
        loop->finished(loop->user, transfer);
        return;
    }
    TAILQ_INSERT_TAIL(&loop->downloads, download, in_loop);
    launch(loop, download);
    act(loop, CURL_SOCKET_TIMEOUT); /* now, so that its lookup counts before the next is added */
}

void kiln_download_loop_sweep(struct kiln_download_loop *loop)
{
    KILN_FOREACH_SAFE (struct kiln_download, download, &loop->downloads, in_loop)
        if (download->transfer->is_abandoned && !download->is_resolving)
            finish(loop, download);
}

bool kiln_download_loop_turn(struct kiln_download_loop *loop, int timeout_ms)
{
    if (loop->timer_ns) {
        uint64_t now_ns = kiln_now_ns();
        uint64_t left_ms = kiln_div_up(KILN_MAX(loop->timer_ns, now_ns) - now_ns, KILN_NS_PER_MS);
        timeout_ms = (int)KILN_MIN(left_ms, (uint64_t)timeout_ms);
    }
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(loop->epoll_fd, events, EVENTS_PER_TURN, timeout_ms);
    bool is_woken = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == loop->wake_fd)
            is_woken = true;
        else
            act(loop, events[i].data.fd);
    }
    uint64_t now_ns = kiln_now_ns();
    if (loop->timer_ns && loop->timer_ns <= now_ns) {
        /* libcurl rounds down, and does not set the timer again if it was called too early. */
        long left_ms = 0;
        act(loop, CURL_SOCKET_TIMEOUT);
        curl_multi_timeout(loop->multi, &left_ms);
        on_timer(loop->multi, left_ms, loop);
    }
    return is_woken;
}
