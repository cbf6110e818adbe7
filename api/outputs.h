/* Reads `outputs`, a JSON list of the files that a pipeline is to give. */
#ifndef KILN_API_OUTPUTS_H
#define KILN_API_OUTPUTS_H

#include "api/json.h"
#include "api/options.h"
#include "core/job/builder.h"

/* What every output starts from. */
struct kiln_output_defaults {
    struct kiln_chain *chain; /* each output's steps are appended, and then removed */
    uint32_t max_steps;
    struct kiln_job_options options;
    struct kiln_accepted accepted;
};

/* Checks only that it is a list of an allowed length. */
KILN_MUST_CHECK enum kiln_status kiln_outputs_check_count(const json_t *outputs,
                                                          struct kiln_error *err);

/* After that check, and once the builder has the request's parts. */
KILN_MUST_CHECK enum kiln_status kiln_outputs_read(json_t *outputs,
                                                   const struct kiln_output_defaults *defaults,
                                                   struct kiln_builder *builder,
                                                   struct kiln_error *err);

#endif
