/* The benchmark's origin: serves the files that it is given from memory, on a free loopback port,
 * which it prints. GET /N is the file N, modulo their number. It ends when its input does. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct canned_reply {
    char *data;
    size_t size;
};

struct origin_client {
    int fd;
    const struct canned_reply *replies;
    size_t count;
};

static struct canned_reply load(const char *path)
{
    struct stat file;
    char head[96];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) != 0)
        err(EXIT_FAILURE, "%s", path);
    size_t size = (size_t)file.st_size;
    size_t head_size =
        (size_t)snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
    char *data = malloc(head_size + size);
    if (!data || read(fd, data + head_size, size) != file.st_size)
        err(EXIT_FAILURE, "%s", path);
    memcpy(data, head, head_size);
    close(fd);
    return (struct canned_reply){data, head_size + size};
}

/* libcurl sends a request in one piece, and waits for its reply. */
static void *serve(void *argument)
{
    struct origin_client *client = argument;
    char request[4096] = "";
    while (read(client->fd, request, sizeof request - 1) > 0) {
        size_t number = strtoul(request + strlen("GET /"), NULL, 10);
        struct canned_reply reply = client->replies[number % client->count];
        if (send(client->fd, reply.data, reply.size, MSG_NOSIGNAL) != (ssize_t)reply.size)
            break;
    }
    close(client->fd);
    free(client);
    return NULL;
}

static void accept_client(int listener, const struct canned_reply *replies, size_t count)
{
    pthread_t thread;
    struct origin_client *client = malloc(sizeof *client);
    if (!client)
        err(EXIT_FAILURE, "malloc");
    *client = (struct origin_client){accept4(listener, NULL, NULL, SOCK_CLOEXEC), replies, count};
    if (setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        pthread_create(&thread, NULL, serve, client) != 0)
        err(EXIT_FAILURE, "accept");
    pthread_detach(thread);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(EXIT_FAILURE, "Usage: bench_static_server FILE...");
    size_t count = (size_t)argc - 1;
    struct canned_reply *replies = calloc(count, sizeof *replies);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!replies || listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        err(EXIT_FAILURE, "listen");
    for (size_t i = 0; i < count; i++)
        replies[i] = load(argv[i + 1]);
    printf("%u\n", ntohs(address.sin_port));
    (void)fflush(stdout);
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN}, {listener, POLLIN}};
    while (poll(watched, 2, -1) > 0 && !watched[0].revents)
        accept_client(listener, replies, count);
    _exit(EXIT_SUCCESS);
}
