#include "support/plans.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/peak.h"

enum {
    IDLE_BYTES = 64 * 1024,
    /* A plan is for the hardest pixels, and counts copies that only a codec process needs. */
    MAX_EXCESS_FACTOR = 3,
};

static uint64_t buffer_bytes(const struct kiln_device_context *context)
{
    struct kiln_device_context_stats stats = kiln_device_context_stats(context);
    return context->device->unified_memory ? stats.device_bytes + stats.staging_bytes
                                           : KILN_MAX(stats.device_bytes, stats.staging_bytes);
}

static enum kiln_status create_and_count(struct kiln_buffer *buffer, struct kiln_error *err)
{
    struct test_plan_rig *rig = (struct test_plan_rig *)buffer->context->backend;
    rig->peak_buffer_bytes = KILN_MAX(rig->peak_buffer_bytes, buffer_bytes(buffer->context));
    return rig->real->memory_create(buffer, err);
}

void test_plan_open(struct test_plan_rig *rig, const struct test_device *test)
{
    if (test_small_inputs() || !test_peak_prepare())
        skip();
    /* Poisoned buffers have exact sizes, but all their pages are touched. */
    struct kiln_device_context_options options = {.device = test->device->index,
                                                  .max_idle_bytes = IDLE_BYTES,
                                                  .poison = test->device->runs_gpu_kernels};
    struct kiln_error err;
    *rig = (struct test_plan_rig){0};
    assert_int_equal(kiln_device_context_create(test->driver, &options, &rig->context, &err),
                     KILN_OK);
    rig->real = rig->context->backend;
    rig->counting = *rig->real;
    rig->counting.memory_create = create_and_count;
    rig->context->backend = &rig->counting;
    assert_int_equal(kiln_stream_create(rig->context, &rig->stream, &err), KILN_OK);
}

void test_plan_close(struct test_plan_rig *rig)
{
    kiln_device_context_destroy(&rig->context);
    assert_int_equal(rig->misses, 0);
}

/* As a worker does it, with the copy of the reply. */
static struct test_plan_figures run(struct test_plan_rig *rig, const struct kiln_job_spec *spec,
                                    struct kiln_span body)
{
    kiln_device_context_trim(rig->context);
    uint64_t table_bytes = rig->peak_buffer_bytes = buffer_bytes(rig->context);
    uint64_t start_bytes = test_peak_start();
    struct kiln_job *job;
    struct kiln_error err;
    assert_int_equal(kiln_job_create(rig->stream, &kiln_direct_codec_calls, spec, body,
                                     KILN_NO_JOB_BOUNDS, &job, &err),
                     KILN_OK);
    kiln_job_run(job);
    if (kiln_job_result(job)->error.status != KILN_OK)
        fail_msg("%s", kiln_job_result(job)->error.detail);
    struct kiln_bytes copy = test_join_reply(job);

    struct test_plan_figures figures = {kiln_job_memory_bytes(job), test_peak_bytes(start_bytes),
                                        kiln_job_reply_bytes(job), copy.size};
    if (rig->context->device->runs_gpu_kernels)
        figures.peak_bytes = rig->peak_buffer_bytes - table_bytes;
    kiln_bytes_free(&copy);
    kiln_job_destroy(&job);
    return figures;
}

struct test_plan_figures test_plan_measure(struct test_plan_rig *rig,
                                           const struct kiln_recipe *recipe)
{
    struct kiln_job_spec *spec;
    struct kiln_bytes body = {0};
    struct kiln_error err;
    if (kiln_recipe_build(recipe, &spec, &body, &err) != KILN_OK)
        fail_msg("%s: %s", recipe->steps, err.detail);
    struct test_plan_figures figures = run(rig, spec, kiln_bytes_span(&body));
    kiln_bytes_free(&body);
    free(spec);
    return figures;
}

static bool holds(const struct test_plan_rig *rig, struct test_plan_figures figures,
                  bool must_be_close)
{
    bool is_resident = !rig->context->device->runs_gpu_kernels;
    bool is_close = !is_resident || !must_be_close ||
                    figures.planned_bytes <= MAX_EXCESS_FACTOR * figures.peak_bytes + KILN_MIB;
    return is_close &&
           figures.peak_bytes <= figures.planned_bytes + (is_resident ? TEST_UNCERTAIN_BYTES : 0) &&
           figures.reply_bytes <= figures.planned_reply_bytes;
}

/* A first use of some code brings its pages in, so a miss is measured again. */
void test_plan_compare(struct test_plan_rig *rig, const char *name,
                       const struct kiln_recipe *recipe, bool must_be_close)
{
    struct test_plan_figures figures = test_plan_measure(rig, recipe);
    if (!holds(rig, figures, must_be_close))
        figures = test_plan_measure(rig, recipe);
    bool is_miss = !holds(rig, figures, must_be_close);
    rig->misses += is_miss;
    if (is_miss || test_long_run())
        printf("%s %s (%.60s): planned %.1f MB, took %.1f; a reply of %.3f, got %.3f\n",
               is_miss ? "MISSED" : "held", name, recipe->steps,
               (double)figures.planned_bytes / 1e6, (double)figures.peak_bytes / 1e6,
               (double)figures.planned_reply_bytes / 1e6, (double)figures.reply_bytes / 1e6);
}
