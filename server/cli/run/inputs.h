/* The list of a run's inputs. It is complete before any result is written, so no result is taken
 * for an input or replaces one. It lies in a temporary file, so memory does not grow with it.
 *
 * One thread adds to it. After that, any thread may call the rest. */
#ifndef KILN_SERVER_CLI_RUN_INPUTS_H
#define KILN_SERVER_CLI_RUN_INPUTS_H

#include "core/base/error.h"

#include <limits.h>
#include <sys/stat.h>

struct kiln_cli_input {
    char path[PATH_MAX];      /* as the user would type it */
    char real_path[PATH_MAX]; /* the same, however its folder was spelt */
    char name[PATH_MAX];      /* its place in the output folder, with its own extension */
    uint64_t number;          /* from 1, among the inputs that have this name */
};

struct kiln_inputs;

/* NULL without memory. */
struct kiln_inputs *kiln_inputs_create(void);
void kiln_inputs_destroy(struct kiln_inputs **inputs);

/* Returns false if the list has it already. */
bool kiln_inputs_add(struct kiln_inputs *inputs, const struct kiln_cli_input *input);

/* Marks a file as one that must not be replaced, under any of its names. */
void kiln_inputs_protect(struct kiln_inputs *inputs, const struct stat *file);
bool kiln_inputs_is_protected(struct kiln_inputs *inputs, const struct stat *file);

/* In the order of their names. False after the last. */
bool kiln_inputs_next(struct kiln_inputs *inputs, struct kiln_cli_input *out);

/* Whether an input that has another name than `own_name` has this stem, in any case. */
bool kiln_inputs_has_stem(struct kiln_inputs *inputs, const char *stem, const char *own_name);

/* Fails if any call has. From then on the list is at its end, and every file is protected. */
KILN_MUST_CHECK enum kiln_status kiln_inputs_check(struct kiln_inputs *inputs,
                                                   struct kiln_error *err);

#endif
