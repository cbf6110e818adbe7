/* The parameters that every job takes, beside its operations' own. */
#ifndef KILN_API_OPTIONS_H
#define KILN_API_OPTIONS_H

#include "core/job/spec.h"

#define KILN_MAX_TIMEOUT_MS 3600000

/* `device` is an option too, outside the table, as it is free text. */
#define KILN_DEVICE_OPTION_HELP "A device's id, such as cuda:0, or a back end's name"

struct kiln_job_options {
    int32_t format;
    int32_t quality;
    int32_t subsampling;
    int32_t color;
    int32_t timeout_ms;
    struct kiln_color background;
    bool exact;
    bool draw;
};

/* The table of struct kiln_job_options. */
struct kiln_params kiln_job_option_params(void);

/* Fails if this build cannot write the format. */
KILN_MUST_CHECK enum kiln_status kiln_job_options_apply(const struct kiln_job_options *options,
                                                        struct kiln_job_spec *spec,
                                                        struct kiln_error *err);

#endif
