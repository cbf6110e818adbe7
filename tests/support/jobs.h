/* Runs operations from text, such as "resize width=9 | corners", as whole jobs. */
#ifndef KILN_TESTS_SUPPORT_JOBS_H
#define KILN_TESTS_SUPPORT_JOBS_H

#include "core/job/recipe.h"
#include "support/support.h"

/* The caller frees or destroys what each of these returns. Any error fails the case. */
struct kiln_bytes test_encode(const struct kiln_bitmap *bitmap, enum kiln_format format);
struct kiln_bytes test_noise_file(struct kiln_shape shape, enum kiln_format format);
struct kiln_bitmap test_decode(struct kiln_span file);

struct kiln_bytes test_run(struct kiln_stream *stream, const struct kiln_recipe *recipe);

/* The reply, once the device has given the same bytes as the CPU. */
struct kiln_bytes test_run_like_cpu(const struct test_device *test,
                                    const struct kiln_recipe *recipe);

/* Likewise, for image operations on one bitmap. */
struct kiln_bitmap test_apply(const struct test_device *test, const char *steps,
                              const struct kiln_bitmap *input);

/* The pieces of a job's reply, copied into one block. */
struct kiln_bytes test_join_reply(const struct kiln_job *job);

/* How often the text occurs in a reply. */
uint32_t test_occurrences(const struct kiln_bytes *reply, const char *text);

#endif
