/* A job's steps: one named operation, or a pipeline's `ops`. */
#ifndef KILN_API_STEPS_H
#define KILN_API_STEPS_H

#include "core/job/spec.h"

/* Gives the step its operation and that one's defaults. An unknown name is KILN_NOT_FOUND. */
KILN_MUST_CHECK enum kiln_status kiln_step_start(struct kiln_step *step, const char *op_name,
                                                 struct kiln_error *err);

/* Once every parameter is set: the required ones, and the rules between them. */
KILN_MUST_CHECK enum kiln_status kiln_step_check(const struct kiln_step *step,
                                                 struct kiln_error *err);

/* Fills and checks the spec's steps from JSON. Sets spec->draw if an analysis asks for it. */
KILN_MUST_CHECK enum kiln_status kiln_steps_read(struct kiln_span json, uint32_t max_steps,
                                                 struct kiln_job_spec *spec,
                                                 struct kiln_error *err);

#endif
