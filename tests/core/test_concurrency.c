/* Eight threads, each with a context of its own, run different jobs at once. Every reply must equal
 * the one that the same job gave alone. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "support/jobs.h"

enum {
    THREADS = 8,
    KINDS = 10,
    SCENES = 2, /* a thread alternates, so what one job leaves behind would spoil the next */
    JOBS_PER_THREAD = KINDS * SCENES,
    SHORT_RUN_JOBS = 2 * THREADS * JOBS_PER_THREAD,
    LONG_RUN_JOBS = 100000,
    LONG_RUN_JOBS_WITHOUT_GPU = 4000,
};

struct job {
    char steps[128];
    struct kiln_bytes image, next, solo_reply;
};

struct race {
    const struct test_device *test;
    uint32_t jobs_per_thread;
    pthread_barrier_t start;
    atomic_bool failed;
};

struct runner {
    struct race *race;
    pthread_t thread;
    struct job jobs[JOBS_PER_THREAD];
    uint32_t done;
    struct kiln_error err;
};

/* Slanted tiles under noise, which have corners, lines and texture. */
static struct kiln_bytes scene_file(uint32_t variant, uint32_t shift)
{
    struct kiln_shape shape = {80 + 3 * variant, 90 - variant, variant % 3 ? 3 : 1, KILN_U8};
    struct kiln_bitmap bitmap = test_noise(shape, variant);
    for (uint32_t y = 0; y < shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(&bitmap, y);
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            uint32_t x = i / shape.channels + shift;
            uint32_t tile = (8 * x + variant % 4 * y) / (150 + 5 * variant) + y / (17 + variant);
            row[i] = (uint8_t)(30 + tile % 2 * 170 + row[i] / 32);
        }
    }
    struct kiln_bytes file = test_encode(&bitmap, KILN_FORMAT_NPY);
    kiln_bitmap_destroy(&bitmap);
    return file;
}

/* Returns text that the reply holds only if the job found something. */
static const char *write_steps(struct job *job, uint32_t kind, uint32_t variant)
{
    switch (kind) {
    case 0:
        (void)snprintf(job->steps, sizeof job->steps,
                       "corners max_corners=%u min_distance=%u harris=%u subpixel=%u", 10 + variant,
                       2 + variant / 2, variant / 2 % 2, variant / 4 % 2);
        return "\"score\"";
    case 1:
        (void)snprintf(job->steps, sizeof job->steps,
                       "segments threshold=%u min_length=%u max_gap=%u", 20 + variant, 15 + variant,
                       2 + variant % 4);
        return "\"x1\"";
    case 2:
        (void)snprintf(job->steps, sizeof job->steps, "track max_corners=%u window=%u levels=%u",
                       6 + variant, 9 + variant / 2 * 2, variant % 3);
        return "\"found\":true";
    case 3:
        (void)snprintf(job->steps, sizeof job->steps, "pad left=%u top=%u | match min_score=0.%u",
                       1 + 3 * variant, 40 - variant, 1 + variant % 5);
        return "\"score\"";
    case 4:
        (void)snprintf(job->steps, sizeof job->steps, "hash");
        return "phash";
    case 5:
        (void)snprintf(job->steps, sizeof job->steps,
                       "median size=%u | equalize clip=%u tiles=%u | levels min=%u",
                       3 + variant / 4 * 2, 1 + variant, 1 + variant % 5, variant);
        return "NUMPY";
    case 6:
        (void)snprintf(job->steps, sizeof job->steps,
                       "threshold method=%s block=%u | morphology size=%u shape=ellipse | "
                       "components min_area=%u",
                       variant % 2 ? "mean" : "gaussian", 21 + 2 * variant, 2 + variant / 3,
                       variant);
        return "\"area\"";
    case 7:
        (void)snprintf(job->steps, sizeof job->steps,
                       "features max_features=%u | align max_features=%u max_error=%u", 2 + variant,
                       60 + variant, 2 + variant % 3);
        return "\"found\":true";
    case 8:
        (void)snprintf(job->steps, sizeof job->steps,
                       "undistort camera=90,90,40,40 distortion=-0.%u | "
                       "warp quad=%u,2,75,4,70,70,3,66 width=%u | flow resolution=%s",
                       1 + variant, variant, 40 + variant, variant % 2 ? "half" : "quarter");
        return "NUMPY";
    default:
        (void)snprintf(job->steps, sizeof job->steps, "resize width=%u filter=%s",
                       140 + 5 * variant, variant % 2 ? "cubic" : "lanczos");
        return "NUMPY";
    }
}

static struct kiln_recipe recipe_of(const struct job *job)
{
    return (struct kiln_recipe){
        .steps = job->steps,
        .parts = {[KILN_PART_IMAGE] = kiln_bytes_span(&job->image),
                  [KILN_PART_NEXT] = kiln_bytes_span(&job->next),
                  [KILN_PART_TEMPLATE] = kiln_bytes_span(&job->image)},
        .format = KILN_FORMAT_NPY,
    };
}

static void prepare(struct runner *runner, uint32_t index)
{
    for (uint32_t i = 0; i < JOBS_PER_THREAD; i++) {
        struct job *job = &runner->jobs[i];
        uint32_t variant = index * SCENES + i % SCENES;
        const char *proof = write_steps(job, (index + i / SCENES) % KINDS, variant);
        job->image = scene_file(variant, 0);
        if (strstr(job->steps, "track") || strstr(job->steps, "align") ||
            strstr(job->steps, "flow"))
            job->next = scene_file(variant, 1 + variant % 2);
        struct kiln_recipe recipe = recipe_of(job);
        job->solo_reply = test_run(runner->race->test->stream, &recipe);
        if (test_occurrences(&job->solo_reply, proof) == 0)
            fail_msg("'%s' finds nothing, so it would prove nothing.", job->steps);
    }
}

static enum kiln_status repeat(struct kiln_stream *stream, const struct job *job,
                               struct kiln_error *err)
{
    struct kiln_recipe recipe = recipe_of(job);
    struct kiln_bytes reply = {0};
    struct kiln_job_result result;
    enum kiln_status status = kiln_recipe_run(stream, &recipe, &reply, &result);
    *err = result.error;
    if (status == KILN_OK && (reply.size != job->solo_reply.size ||
                              memcmp(reply.data, job->solo_reply.data, reply.size) != 0))
        status = kiln_fail(err, KILN_INTERNAL, "'%s' differs from its solo run.", job->steps);
    kiln_bytes_free(&reply);
    return status;
}

/* cmocka's assertions belong to the main thread, so this leaves its failure in the runner. */
static void *run_jobs(void *argument)
{
    struct runner *runner = argument;
    struct race *race = runner->race;
    struct kiln_device_context_options options = {.device = race->test->device->index};
    struct kiln_device_context *context = NULL;
    struct kiln_stream *stream = NULL;
    enum kiln_status status =
        kiln_device_context_create(race->test->driver, &options, &context, &runner->err);
    if (status == KILN_OK)
        status = kiln_stream_create(context, &stream, &runner->err);
    pthread_barrier_wait(&race->start);
    for (; status == KILN_OK && runner->done < race->jobs_per_thread && !race->failed;
         runner->done++)
        status = repeat(stream, &runner->jobs[runner->done % JOBS_PER_THREAD], &runner->err);
    if (status != KILN_OK)
        race->failed = true;
    kiln_device_context_destroy(&context);
    return NULL;
}

static uint32_t job_count(const struct kiln_device *device)
{
    if (!test_long_run())
        return SHORT_RUN_JOBS;
    return device->is_gpu ? LONG_RUN_JOBS : LONG_RUN_JOBS_WITHOUT_GPU;
}

static void every_reply_equals_its_solo_run(void **state)
{
    if (test_small_inputs())
        skip(); /* Oclgrind cannot serve several threads, and memory checkers serialise them */
    struct race race = {.test = *state};
    race.jobs_per_thread = job_count(race.test->device) / THREADS;
    struct runner runners[THREADS] = {0};
    for (uint32_t i = 0; i < THREADS; i++) {
        runners[i].race = &race;
        prepare(&runners[i], i);
    }

    uint64_t start_ns = kiln_now_ns();
    assert_int_equal(pthread_barrier_init(&race.start, NULL, THREADS), 0);
    for (uint32_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_jobs, &runners[i]), 0);
    uint32_t done = 0;
    for (uint32_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(runners[i].thread, NULL), 0);
        done += runners[i].done;
        if (runners[i].err.status != KILN_OK)
            print_error("Thread %u, job %u: %s\n", i, runners[i].done, runners[i].err.detail);
        for (struct job *job = runners[i].jobs; job < runners[i].jobs + JOBS_PER_THREAD; job++) {
            kiln_bytes_free(&job->image);
            kiln_bytes_free(&job->next);
            kiln_bytes_free(&job->solo_reply);
        }
    }
    pthread_barrier_destroy(&race.start);
    print_message("%u jobs in %.1f s\n", done, (double)(kiln_now_ns() - start_ns) / 1e9);
    assert_false(race.failed);
    assert_int_equal(done, job_count(race.test->device));
}

int main(void)
{
    const struct CMUnitTest cases[] = {cmocka_unit_test(every_reply_equals_its_solo_run)};
    return test_run_on_devices("concurrency", cases, KILN_COUNT(cases));
}
