/* Why something failed, in words that its caller can act on. */
#ifndef KILN_CORE_BASE_ERROR_H
#define KILN_CORE_BASE_ERROR_H

#include "core/base/util.h"

enum kiln_status {
    KILN_OK,
    KILN_INVALID_REQUEST,
    KILN_UNAUTHORIZED,
    KILN_FORBIDDEN,
    KILN_NOT_FOUND,
    KILN_METHOD_NOT_ALLOWED,
    KILN_CONFLICT,
    KILN_TOO_LARGE,
    KILN_UNSUPPORTED_FORMAT,
    KILN_INVALID_IMAGE,
    KILN_RATE_LIMITED,
    KILN_QUEUE_FULL,
    KILN_DEVICE_FAULT, /* the context cannot be trusted again */
    KILN_INTERNAL,
    KILN_NO_DEVICE,
    KILN_OVERLOADED,
    KILN_DRAINING,
    KILN_DEADLINE_EXCEEDED,
    KILN_OUT_OF_MEMORY,
    KILN_QUOTA_EXCEEDED,
    KILN_STORE_UNAVAILABLE,
    KILN_SOURCE_NOT_ALLOWED,
    KILN_SOURCE_NOT_FOUND,
    KILN_SOURCE_FAILED,
    KILN_STATUS_COUNT,
};

/* Plain data, so it can cross between processes. */
struct kiln_error {
    enum kiln_status status;
    char param[48];   /* the parameter or part at fault, or empty */
    char detail[400]; /* cause and remedy; may quote a client's text, and be cut anywhere */
    uint64_t limit;   /* for KILN_TOO_LARGE */
    uint64_t actual;
    uint32_t image_number; /* in a batch, from 1; or 0 */
};

/* Each fills *err and returns its status, for `return kiln_fail(...)`. */
KILN_PRINTF(3)
enum kiln_status kiln_fail(struct kiln_error *err, enum kiln_status status, const char *format,
                           ...);

KILN_PRINTF(3)
enum kiln_status kiln_fail_param(struct kiln_error *err, const char *param, const char *format,
                                 ...);

KILN_PRINTF(4)
enum kiln_status kiln_fail_too_large(struct kiln_error *err, uint64_t limit, uint64_t actual,
                                     const char *format, ...);

enum kiln_status kiln_fail_memory(struct kiln_error *err);

/* For work that ended early because its job was cancelled or overdue. */
enum kiln_status kiln_fail_stopped(struct kiln_error *err);

/* Names the parameter or part at fault in an error that is already filled, and returns its status.
 */
enum kiln_status kiln_error_blame(struct kiln_error *err, const char *param);

/* Puts words before the detail of an error that is already filled, and returns its status. */
KILN_PRINTF(2) enum kiln_status kiln_error_prefix(struct kiln_error *err, const char *format, ...);

#endif
