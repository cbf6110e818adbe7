#include "workers/control.h"

const char *kiln_state_name(enum kiln_state state)
{
    static const char names[KILN_STATE_COUNT][12] = {
        [KILN_STATE_AVAILABLE] = "available", [KILN_STATE_READY] = "ready",
        [KILN_STATE_DRAINING] = "draining",   [KILN_STATE_RECOVERING] = "recovering",
        [KILN_STATE_FAILED] = "failed",
    };
    return names[state];
}
