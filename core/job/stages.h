/* The stages that a job goes through. Each sets the next, and says where that must run. */
#ifndef KILN_CORE_JOB_STAGES_H
#define KILN_CORE_JOB_STAGES_H

#include "core/job/job.h"

/* The first stage. */
enum kiln_job_next kiln_job_start(struct kiln_job *job);

#endif
