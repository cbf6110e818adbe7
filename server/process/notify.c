#include "server/process/notify.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns an errno value. A name that starts with "@" is in the abstract namespace. */
static int send_datagram(const char *name, const char *text)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if (length >= sizeof address.sun_path)
        return ENAMETOOLONG;
    memcpy(address.sun_path, name, length + 1);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    ssize_t sent = sendto(fd, text, strlen(text), 0, (const struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    int failure = sent < 0 ? errno : 0;
    close(fd);
    return failure;
}

void kiln_notify_manager(struct kiln_log *log, const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    int failure = name && *name ? send_datagram(name, state) : 0;
    if (failure)
        kiln_log(log, KILN_LOG_WARNING, "notify_failed", "Cannot send %s to NOTIFY_SOCKET: %s.",
                 state, strerror(failure));
}
