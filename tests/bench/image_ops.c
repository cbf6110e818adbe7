/* Times image operations on pixels that are already on the device:
 *
 *     bench_image_ops DEVICE [WIDTH HEIGHT [OPERATION...]]
 *
 * The rate counts each byte of the input and of the result once, as a copy's bandwidth does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/ops/op.h"

enum {
    ROUNDS = 5,
    GPU_MIN_RUNS = 10,
    GPU_ROUND_NS = 20000000, /* long enough for waking from the wait to count for about 1% */
    GPU_INPUT_BYTES = 96 * 1000 * 1000, /* more than an H200's cache holds */
    MAX_COPIES = 8,
};

/* Copies of one image, which runs take in turn. */
struct inputs {
    struct kiln_image copies[MAX_COPIES];
    uint32_t count;
};

struct task {
    const char *op;
    const char *variant; /* tests/bench/programs.py pairs these with the names in npp.cu */
    const char *param, *value;
    const char *filter; /* for resize */
};

static const struct task tasks[] = {
    {"flip", "vertical", "axis", "vertical"},
    {"flip", "horizontal", "axis", "horizontal"},
    {"resize", "lanczos", "scale", "0.33334", "lanczos"},
    {"resize", "area", "scale", "0.33334", "area"},
    {"resize", "lanczos x0.7", "scale", "0.7", "lanczos"},
    {"resize", "area x0.4", "scale", "0.4", "area"},
    {"resize", "lanczos x1.5", "scale", "1.5", "lanczos"},
    {"pyr_down"},
    {"pyr_up"},
    {"blur", "sigma 1", "sigma", "1"},
    {"blur", "sigma 5", "sigma", "5"},
    {"sharpen"},
    {"rotate", "by 30", "angle", "30"},
    {"warp", "perspective", "matrix", "1.1,0.1,0,0,1.1,0,0.00002,0.00001,1"},
    {"gray"},
    {"equalize"},
    {"equalize", "by tiles", "clip", "2"},
    {"levels"},
    {"threshold"},
    {"threshold", "local mean", "method", "mean"},
    {"threshold", "local Gaussian", "method", "gaussian"},
    {"morphology", "open 3"},
    {"morphology", "open 101", "size", "101"},
    {"median", "size 3"},
    {"median", "size 5", "size", "5"},
    {"median", "size 15", "size", "15"},
    {"overlay", "half opaque", "opacity", "0.5"},
    {"histogram"},
};

static const struct kiln_shape layouts[] = {
    {.channels = 1, .depth = KILN_U8},  {.channels = 3, .depth = KILN_U8},
    {.channels = 4, .depth = KILN_U8},  {.channels = 3, .depth = KILN_U16},
    {.channels = 1, .depth = KILN_F32},
};

static void must(enum kiln_status status, const struct kiln_error *err)
{
    if (status != KILN_OK) {
        (void)fprintf(stderr, "bench_image_ops: %s\n", err->detail);
        _Exit(1);
    }
}

/* Noise of every depth; as floats, from 0.5 to 1. */
static struct kiln_bitmap noise(struct kiln_shape shape)
{
    struct kiln_bitmap bitmap;
    struct kiln_error err;
    must(kiln_bitmap_create(shape, &bitmap, &err), &err);
    uint32_t *words = (uint32_t *)bitmap.pixels;
    uint64_t state = 1;
    for (uint64_t i = 0; i < kiln_shape_bytes(shape) / sizeof *words; i++) {
        state = state * 6364136223846793005U + 1;
        words[i] = shape.depth == KILN_F32 ? 0x3f000000U | (uint32_t)(state >> 41)
                                           : (uint32_t)(state >> 32);
    }
    return bitmap;
}

/* The CPU back end works on the calling thread, whose own clock other processes cannot disturb. */
static uint64_t now_ns(const struct kiln_device *device)
{
    struct timespec now;
    clock_gettime(device->runs_gpu_kernels ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * KILN_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static double round_ns_per_run(const struct kiln_op *op, struct kiln_op_run *run,
                               const struct inputs *inputs, uint32_t runs)
{
    struct kiln_error err;
    const struct kiln_device *device = kiln_stream_device(run->stream);
    uint64_t start_ns = now_ns(device);
    for (uint32_t i = 0; i < runs; i++) {
        uint64_t mark = kiln_stream_mark(run->stream);
        run->input = inputs->copies[i % inputs->count];
        if (op->apply)
            op->apply(run);
        else
            op->analyse(run);
        kiln_stream_release_since(run->stream, mark, NULL);
    }
    must(kiln_stream_wait(run->stream, &err), &err);
    return (double)(now_ns(device) - start_ns) / runs;
}

/* The best round's time for one run. The first round also loads the program. */
static double time_ms(const struct kiln_op *op, struct kiln_op_run *run,
                      const struct inputs *inputs)
{
    bool is_gpu = kiln_stream_device(run->stream)->is_gpu;
    double best_ns = round_ns_per_run(op, run, inputs, 1);
    for (uint32_t round = 1; round < ROUNDS; round++) {
        uint32_t runs = is_gpu ? GPU_MIN_RUNS + (uint32_t)(GPU_ROUND_NS / best_ns) : 1;
        double run_ns = round_ns_per_run(op, run, inputs, runs);
        best_ns = KILN_MIN(best_ns, run_ns);
    }
    return best_ns / 1e6;
}

static const struct kiln_op *find_op(const char *name)
{
    struct kiln_error err;
    uint32_t index;
    if (!kiln_op_find(name, &index))
        must(kiln_fail(&err, KILN_NOT_FOUND, "There is no operation %s.", name), &err);
    return kiln_op_at(index);
}

static void measure(struct kiln_stream *stream, const struct inputs *inputs,
                    const struct task *task)
{
    struct kiln_image image = inputs->copies[0];
    struct kiln_error err;
    const struct kiln_op *op = find_op(task->op);
    struct kiln_bytes block = {0};
    must(kiln_args_start(op->params, &block, &err), &err);
    if (task->param)
        must(kiln_args_set(op->params, &block, task->param, task->value, &err), &err);
    if (task->filter)
        must(kiln_args_set(op->params, &block, "filter", task->filter, &err), &err);
    const void *args = block.data;

    struct kiln_op_run run = {.stream = stream,
                              .args = args,
                              .parts = {[KILN_PART_OVERLAY] = image},
                              .output = image.shape,
                              .state = calloc(1, op->state_bytes + 1)};
    must(run.state ? KILN_OK : kiln_fail_memory(&err), &err);
    struct kiln_op_plan plan = {args, &KILN_DEFAULT_LIMITS, image.shape};
    if (op->plan)
        must(op->plan(&plan, &run.output, &err), &err);
    uint64_t bytes = kiln_shape_bytes(image.shape) + (op->apply ? kiln_shape_bytes(run.output) : 0);
    double ms = time_ms(op, &run, inputs);
    printf("%-3s x%u  %-9s %-14s %9.4f ms %8.2f GB/s\n", kiln_depth_name(image.shape.depth),
           image.shape.channels, task->op, task->variant ? task->variant : "", ms,
           (double)bytes / ms / 1e6);
    free(run.state);
    kiln_bytes_free(&block);
}

/* `names` ends with NULL. An empty list chooses every operation. */
static bool is_chosen(const char *op, char *const *names)
{
    for (char *const *name = names; *name; name++) {
        if (strcmp(*name, op) == 0)
            return true;
    }
    return !*names;
}

static void measure_layout(struct kiln_stream *stream, struct kiln_shape shape, char *const *names)
{
    struct kiln_bitmap bitmap = noise(shape);
    struct inputs inputs = {.count = 1};
    if (kiln_stream_device(stream)->is_gpu)
        inputs.count = KILN_MIN(kiln_div_up(GPU_INPUT_BYTES, kiln_shape_bytes(shape)), MAX_COPIES);
    for (uint32_t i = 0; i < inputs.count; i++)
        inputs.copies[i] = kiln_image_upload(stream, &bitmap);
    for (size_t i = 0; i < KILN_COUNT(tasks); i++) {
        bool is_idle = strcmp(tasks[i].op, "gray") == 0 && shape.channels < 3;
        if (!is_idle && is_chosen(tasks[i].op, names))
            measure(stream, &inputs, &tasks[i]);
    }
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&bitmap);
}

int main(int argc, char **argv)
{
    enum kiln_backend_id backend;
    int index;
    uint64_t width = argc > 3 ? strtoul(argv[2], NULL, 10) : 1920;
    uint64_t height = argc > 3 ? strtoul(argv[3], NULL, 10) : 1080;
    if (argc < 2 || argc == 3 || !kiln_device_id_parse(argv[1], &backend, &index) || index < 0 ||
        width == 0 || height == 0) {
        (void)fprintf(stderr, "Usage: bench_image_ops DEVICE [WIDTH HEIGHT [OPERATION...]]\n");
        return 2;
    }
    for (int i = 4; i < argc; i++)
        (void)find_op(argv[i]);
    struct kiln_error err;
    struct kiln_driver *driver;
    struct kiln_device_context *context;
    struct kiln_stream *stream;
    struct kiln_device_context_options options = {.device = (uint32_t)index};
    must(kiln_limits_check(&KILN_DEFAULT_LIMITS, width, height, "The image", &err), &err);
    must(kiln_driver_open(backend, &driver, &err), &err);
    must(kiln_device_context_create(driver, &options, &context, &err), &err);
    must(kiln_stream_create(context, &stream, &err), &err);
    for (size_t i = 0; i < KILN_COUNT(layouts); i++)
        measure_layout(stream,
                       (struct kiln_shape){(uint32_t)width, (uint32_t)height, layouts[i].channels,
                                           layouts[i].depth},
                       argv + KILN_MIN(argc, 4));
    kiln_device_context_destroy(&context);
    kiln_driver_close(&driver);
    return 0;
}
