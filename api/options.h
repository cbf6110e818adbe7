/* The parameters that every job takes, beside its operations' own. */
#ifndef KILN_API_OPTIONS_H
#define KILN_API_OPTIONS_H

#include "core/job/spec.h"

#define KILN_MAX_TIMEOUT_MS 3600000

/* With `device`, it is a block as kiln_args_start makes. */
struct kiln_job_options {
    int32_t format;
    int32_t quality;
    int32_t subsampling;
    int32_t lossless;
    int32_t effort;
    int32_t palette;
    int32_t max_bytes;
    int32_t metadata;
    int32_t frame;
    int32_t alpha;
    int32_t color;
    int32_t timeout_ms;
    struct kiln_color background;
    bool progressive;
    bool lenient;
    bool exact;
    bool draw;
    struct kiln_text device;
};

/* The table of struct kiln_job_options. */
struct kiln_params kiln_job_option_params(void);

/* The part of that table which each output can set for itself. */
struct kiln_params kiln_output_option_params(void);

struct kiln_batch_options {
    bool stack;
    bool transforms;
};

/* The table of struct kiln_batch_options. */
struct kiln_params kiln_batch_option_params(void);

/* The part of that table which a pipeline takes too. */
struct kiln_params kiln_pipeline_option_params(void);

/* Of an optional flag. */
enum kiln_wish kiln_wish_of(int32_t flag);

/* Fails if this build cannot write the format. */
KILN_MUST_CHECK enum kiln_status kiln_job_options_apply(const struct kiln_job_options *options,
                                                        struct kiln_encoding *encoding,
                                                        struct kiln_error *err);

#endif
