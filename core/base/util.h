/* Small helpers that every folder above the kernels uses. */
#ifndef KILN_CORE_BASE_UTIL_H
#define KILN_CORE_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define KILN_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KILN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KILN_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KILN_CLAMP(value, low, high) KILN_MIN(KILN_MAX(value, low), high)
#define KILN_MUST_CHECK __attribute__((warn_unused_result))
#define KILN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define KILN_MIB ((size_t)1 << 20)
#define KILN_NS_PER_MS UINT64_C(1000000)
#define KILN_NS_PER_SECOND UINT64_C(1000000000)

/* Like TAILQ_FOREACH, but the body may remove or free the item. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them
#define KILN_FOREACH_SAFE(type, item, list, field)                                                 \
    for (type *item = TAILQ_FIRST(list), *item##_next;                                             \
         (item) && (item##_next = TAILQ_NEXT(item, field), true); (item) = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t kiln_div_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t kiln_round_up(uint64_t value, uint64_t multiple)
{
    return kiln_div_up(value, multiple) * multiple;
}

/* CLOCK_MONOTONIC, so instants compare across the processes of one server. */
static inline uint64_t kiln_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * KILN_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Up to 10 ms behind kiln_now_ns, and several times quicker to read. */
static inline uint64_t kiln_coarse_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * KILN_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec kiln_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / KILN_NS_PER_SECOND), (long)(ns % KILN_NS_PER_SECOND)};
}

#endif
