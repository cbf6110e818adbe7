/* Steps in the order that a client wrote them: image operations, and then either analyses or one
 * step that writes the file. An analysis may also come before an image step that uses it. */
#ifndef KILN_CORE_JOB_CHAIN_H
#define KILN_CORE_JOB_CHAIN_H

#include "core/job/spec.h"

struct kiln_step {
    uint32_t op; /* an index into the registry */
    struct kiln_bytes args;
    enum kiln_layout_stage stage; /* which completes the arguments, so they are not checked */
};

/* Starts with `count` at 0; the steps need no clearing. */
struct kiln_chain {
    uint32_t count;
    struct kiln_step steps[KILN_MAX_STEPS];
};

/* Adds a step with its operation's defaults. An unknown name is KILN_NOT_FOUND. */
KILN_MUST_CHECK enum kiln_status kiln_chain_add(struct kiln_chain *chain, const char *op_name,
                                                struct kiln_error *err);

/* The last step's operation, or NULL without steps. */
const struct kiln_op *kiln_chain_last_op(const struct kiln_chain *chain);

/* Sets a parameter of the last step. */
KILN_MUST_CHECK enum kiln_status kiln_chain_set(struct kiln_chain *chain, const char *name,
                                                const char *text, struct kiln_error *err);

/* Once the last step's parameters are set: checks them together, and its place in the chain. */
KILN_MUST_CHECK enum kiln_status kiln_chain_check_last(const struct kiln_chain *chain,
                                                       struct kiln_error *err);

/* Where the steps begin that make the reply: those after the last image step. */
uint32_t kiln_chain_first_report(const struct kiln_chain *chain);

/* The analysis whose findings the step uses, or NULL. */
const struct kiln_op *kiln_step_follows(const struct kiln_step *step);

/* Once the chain is whole: fails if an analysis among its image steps serves none of them. */
KILN_MUST_CHECK enum kiln_status kiln_chain_check_findings(const struct kiln_chain *chain,
                                                           struct kiln_error *err);

/* Frees the steps after the first `count`. */
void kiln_chain_truncate(struct kiln_chain *chain, uint32_t count);

#endif
