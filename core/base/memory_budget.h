/* The default bounds on memory. Together they fit a container's limit, because going over it may
 * kill every process at once, as Kubernetes does. docs/reference/deploying.md has the table. */
#ifndef KILN_CORE_BASE_MEMORY_BUDGET_H
#define KILN_CORE_BASE_MEMORY_BUDGET_H

#include <stdint.h>

/* The HTTP library's buffer of 128 KiB, and an allowance for TLS and the socket. */
#define KILN_CONNECTION_BYTES (UINT64_C(192) * 1024)

/* Beyond max_connections: enough to answer health checks, and to send the rest an error. */
#define KILN_SPARE_CONNECTIONS 256

/* For a front process and one host, with the default number of workers. */
struct kiln_memory_budget {
    uint64_t decoded_bytes; /* pixels and working memory of running jobs */
    uint64_t queued_bytes;  /* bodies and replies */
    uint32_t connections;   /* the most that may be open, excluding spare ones */
    uint64_t process_bytes; /* left for code, stacks, bookkeeping and a GPU's driver */

    /* The most idle memory that each of these may keep for the next job. */
    uint64_t cpu_pool_bytes; /* the buffer pool of a CPU worker's thread; two threads a core */
    uint64_t gpu_pool_bytes; /* host memory in a GPU worker's pool; four workers */
    uint64_t heap_bytes;     /* a thread's heap, with two threads a core */
    uint64_t codec_bytes;    /* the idle codec processes of a host, together */
    uint64_t arena_bytes;    /* each of two arenas: in free blocks, and again in those in use */
};

struct kiln_memory_budget kiln_memory_budget_split(uint64_t memory_bytes, uint32_t cores);

/* The split of what this process may use. Any thread; each call reads the limits afresh. */
struct kiln_memory_budget kiln_memory_budget_read(void);

#endif
