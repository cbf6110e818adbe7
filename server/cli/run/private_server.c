#include "server/cli/run/private_server.h"

#include "api/options.h"
#include "core/base/system.h"
#include "server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 4096,
    STOP_TIMEOUT_MS = 2000,
};

/* The user's KILN_* variables still choose devices and limits. These flags beat those that could
 * open the server to others, or give it a store. The default data folder then lies beneath
 * /dev/null, where nothing can be made. */
static _Noreturn void serve(pid_t parent, int config_fd, int log_fd)
{
    char *flags[] = {"--config=/proc/self/fd/0",
                     "--listen=127.0.0.1:0",
                     "--images=",
                     "--tenant-files=",
                     "--tls-cert=",
                     "--tls-key=",
                     "--cors-origins=",
                     "--store=sqlite",
                     "--data-dir=",
                     "--log-requests=false",
                     "--drain-delay-ms=0",
                     "--grace-ms=0",
                     NULL};
    /* In a session of its own, it does not get the terminal's Ctrl-C before the command has. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || setsid() < 0 ||
        dup2(config_fd, STDIN_FILENO) < 0 || dup2(log_fd, STDOUT_FILENO) < 0 ||
        dup2(log_fd, STDERR_FILENO) < 0 || setenv("XDG_STATE_HOME", "/dev/null", 1) != 0 ||
        unsetenv("NOTIFY_SOCKET") != 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);

    struct kiln_error err;
    if (kiln_serve(&(struct kiln_invocation){flags, environ}, &err) == KILN_OK)
        _exit(EXIT_SUCCESS);
    (void)fprintf(stderr, "%s\n", err.detail);
    _exit(EXIT_FAILURE);
}

/* A job gets the longest deadline, as it waits only for the user's own other jobs. */
static bool write_config(int fd, const char *key)
{
    struct kiln_digest digest = kiln_key_digest(key, strlen(key));
    return dprintf(fd, "{\"admin_keys\": [\"%s\"], \"timeout_ms\": %d}",
                   kiln_digest_format(&digest).text, KILN_MAX_TIMEOUT_MS) > 0;
}

enum kiln_status kiln_private_server_start(struct kiln_private_server *server,
                                           struct kiln_error *err)
{
    server->key = kiln_key_generate();
    pid_t parent = getpid();
    int ends[2] = {-1, -1};
    int config_fd = memfd_create("kiln-config", MFD_CLOEXEC);
    bool is_started = config_fd >= 0 && write_config(config_fd, server->key.text) &&
                      pipe2(ends, O_CLOEXEC) == 0 && (server->pid = fork()) >= 0;
    if (is_started && server->pid == 0)
        serve(parent, config_fd, ends[1]);
    enum kiln_status status = is_started ? KILN_OK : kiln_fail_system(err, "start a server");
    server->log_fd = ends[0];
    kiln_fd_close(&ends[1]);
    kiln_fd_close(&config_fd);
    return status;
}

static bool has_member(const json_t *line, const char *name, const char *value)
{
    const char *text = json_string_value(json_object_get(line, name));
    return text && strcmp(text, value) == 0;
}

static void take_line(struct kiln_private_server *server, const char *text,
                      struct kiln_cli_report *report)
{
    json_t *line = json_loads(text, 0, NULL);
    const char *message = json_string_value(json_object_get(line, "message"));
    const char *url = message ? strstr(message, "http://") : NULL;
    if (url && has_member(line, "event", "listening"))
        (void)snprintf(server->url, sizeof server->url, "%.*s", (int)strcspn(url, " "), url);
    else if (!line || (has_member(line, "level", "error") &&
                       !has_member(line, "event", "store_unavailable")))
        kiln_cli_report_line(report, "server", message ? message : text);
    json_decref(line);
}

enum kiln_status kiln_private_server_follow(struct kiln_private_server *server,
                                            struct kiln_cli_report *report, struct kiln_error *err)
{
    struct kiln_bytes *log = &server->log;
    uint8_t *room = kiln_bytes_reserve(log, READ_BYTES);
    ssize_t count = room ? read(server->log_fd, room, READ_BYTES) : -1;
    if (count <= 0) {
        kiln_fd_close(&server->log_fd);
        return kiln_fail(err, KILN_INTERNAL, "The private server %s.",
                         server->url[0] ? "has ended" : "could not start");
    }
    log->size += (size_t)count;
    for (uint8_t *end; (end = memchr(log->data, '\n', log->size));) {
        *end++ = '\0';
        take_line(server, (const char *)log->data, report);
        log->size -= (size_t)(end - log->data);
        memmove(log->data, end, log->size);
    }
    return KILN_OK;
}

/* The log ends once the server and its hosts all have. */
void kiln_private_server_stop(struct kiln_private_server *server, struct kiln_cli_report *report)
{
    if (server->pid > 0) {
        struct pollfd log = {.fd = server->log_fd, .events = POLLIN};
        struct kiln_error ended;
        kill(server->pid, SIGTERM);
        while (server->log_fd >= 0 && poll(&log, 1, STOP_TIMEOUT_MS) > 0 &&
               kiln_private_server_follow(server, report, &ended) == KILN_OK)
            continue;
        kill(server->pid, SIGKILL);
        waitpid(server->pid, NULL, 0);
    }
    kiln_fd_close(&server->log_fd);
    kiln_bytes_free(&server->log);
    server->pid = 0;
}
