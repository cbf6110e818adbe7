/* Faults in a codec process, for tests. docs/contributing/fault-injection.md lists them. */
#ifndef KILN_WORKERS_CODEC_FAULT_H
#define KILN_WORKERS_CODEC_FAULT_H

#include "workers/codec/protocol.h"

#ifdef KILN_FAULT_INJECTION

/* Between a call's work and its reply, if the request names a fault for that call. */
void kiln_fault_in_codec(const struct kiln_codec_request *request, struct kiln_codec_reply *reply);

#else

static inline void kiln_fault_in_codec(const struct kiln_codec_request *request,
                                       struct kiln_codec_reply *reply)
{
    (void)request;
    (void)reply;
}

#endif

#endif
