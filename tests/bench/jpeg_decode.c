/* Times the JPEG decoding kernels, without HTTP: bench_jpeg_decode DEVICE FILE...
 *
 * Each file is decoded alone and compared with libjpeg-turbo, in pixels and in time. Then several
 * workers decode all of them in turn, as fast as they can. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/codecs/jpeg/device_decode.h"
#include "support/decoding.h"

enum {
    LONE_RUNS = 15,
    WORKERS = 8,
    STREAMS_PER_WORKER = 4,
    WARM_UP_NS = KILN_NS_PER_SECOND,
    LOAD_NS = KILN_NS_PER_SECOND,
};

struct bench {
    struct kiln_driver *driver;
    struct kiln_device_context_options options;
    struct kiln_bytes *files;
    size_t file_count;
    uint64_t load_start_ns;
};

struct worker {
    const struct bench *bench;
    pthread_t thread;
    uint64_t decodes;
};

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        (void)fprintf(stderr, "bench_jpeg_decode: %s\n", complaint);
        _Exit(1);
    }
}

static struct kiln_bytes read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    require(file, "a file cannot be opened");
    struct kiln_bytes bytes = {0};
    uint8_t chunk[1 << 16];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;)
        kiln_bytes_append(&bytes, chunk, count);
    require(!ferror(file) && fclose(file) == 0 && !bytes.failed, "a file cannot be read");
    return bytes;
}

struct bench_decode {
    struct kiln_bytes prepared;
    struct kiln_device_decoding on_device;
};

static struct bench_decode start(struct kiln_stream *stream, const struct kiln_bytes *bytes)
{
    const struct kiln_device_coder *coder = kiln_codec_get(KILN_FORMAT_JPEG)->device_coder;
    struct kiln_span file = kiln_bytes_span(bytes);
    struct kiln_decode_options options = {0};
    struct bench_decode decoding = {0};
    kiln_stream_reset(stream);
    bool is_taken =
        coder->preparation_bytes(file) == 0
            ? coder->decode(stream, file, &options, &decoding.on_device)
            : coder->prepare(file, NULL, &decoding.prepared) &&
                  coder->decode_prepared(stream, file, kiln_bytes_span(&decoding.prepared),
                                         &options, &decoding.on_device);
    require(is_taken, "the kernels do not take this file or device");
    return decoding;
}

static void finish(struct kiln_stream *stream, struct bench_decode *decoding)
{
    struct kiln_error err;
    require(kiln_stream_wait(stream, &err) == KILN_OK, err.detail);
    require(kiln_jpeg_device_decode_trusted(&decoding->on_device), "the kernels doubted a file");
    kiln_bytes_free(&decoding->prepared);
}

/* Returns the time that libjpeg-turbo took. */
static uint64_t compare_with_cpu(struct kiln_stream *stream, const struct kiln_bytes *file)
{
    struct bench_decode decoding = start(stream, file);
    struct kiln_bitmap actual = kiln_image_download(stream, decoding.on_device.image);
    finish(stream, &decoding);

    struct kiln_error err;
    struct kiln_header header;
    struct kiln_decode_options options = {0};
    struct kiln_bitmap expected;
    require(kiln_header_read(kiln_bytes_span(file), &header, &err) == KILN_OK, err.detail);
    uint64_t start_ns = kiln_now_ns();
    require(test_try_decode(kiln_bytes_span(file), &header, &options, &expected, &err) == KILN_OK,
            err.detail);
    uint64_t elapsed_ns = kiln_now_ns() - start_ns;

    size_t row_bytes = (size_t)expected.shape.width * expected.shape.channels;
    for (uint32_t y = 0; y < expected.shape.height; y++)
        require(memcmp(kiln_bitmap_row(&actual, y), kiln_bitmap_row(&expected, y), row_bytes) == 0,
                "the pixels differ from libjpeg-turbo's");
    kiln_bitmap_destroy(&expected);
    kiln_header_destroy(&header);
    return elapsed_ns;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double median_ms(uint64_t *times_ns)
{
    qsort(times_ns, LONE_RUNS, sizeof *times_ns, compare_times);
    uint64_t median_ns = times_ns[LONE_RUNS / 2];
    return (double)median_ns / 1e6;
}

static void time_alone(struct kiln_stream *stream, const char *path, const struct kiln_bytes *file)
{
    uint64_t cpu_ns = compare_with_cpu(stream, file);
    uint64_t host_ns[LONE_RUNS];
    uint64_t total_ns[LONE_RUNS];
    for (size_t i = 0; i < LONE_RUNS; i++) {
        uint64_t start_ns = kiln_now_ns();
        struct bench_decode decoding = start(stream, file);
        host_ns[i] = kiln_now_ns() - start_ns;
        finish(stream, &decoding);
        total_ns[i] = kiln_now_ns() - start_ns;
    }
    printf("%8.3f %8.3f %13.1f  %s\n", median_ms(total_ns), median_ms(host_ns),
           (double)cpu_ns / 1e6, path);
}

static struct kiln_device_context *open_streams(const struct bench *bench,
                                                struct kiln_stream **streams, size_t count)
{
    struct kiln_error err;
    struct kiln_device_context *context;
    require(kiln_device_context_create(bench->driver, &bench->options, &context, &err) == KILN_OK,
            err.detail);
    for (size_t i = 0; i < count; i++)
        require(kiln_stream_create(context, &streams[i], &err) == KILN_OK, err.detail);
    return context;
}

static void *work(void *user)
{
    struct worker *worker = user;
    const struct bench *bench = worker->bench;
    struct kiln_stream *streams[STREAMS_PER_WORKER];
    struct bench_decode decodings[STREAMS_PER_WORKER] = {0};
    struct kiln_device_context *context = open_streams(bench, streams, STREAMS_PER_WORKER);
    for (size_t turn = 0; kiln_now_ns() < bench->load_start_ns + LOAD_NS; turn++) {
        size_t i = turn % STREAMS_PER_WORKER;
        if (turn >= STREAMS_PER_WORKER) {
            finish(streams[i], &decodings[i]);
            worker->decodes += kiln_now_ns() - bench->load_start_ns < LOAD_NS;
        }
        decodings[i] = start(streams[i], &bench->files[turn % bench->file_count]);
    }
    kiln_device_context_destroy(&context);
    for (size_t i = 0; i < STREAMS_PER_WORKER; i++)
        kiln_bytes_free(&decodings[i].prepared);
    return NULL;
}

static void time_under_load(struct bench *bench)
{
    struct worker workers[WORKERS];
    bench->load_start_ns = kiln_now_ns() + WARM_UP_NS;
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = (struct worker){.bench = bench};
        require(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "no thread");
    }
    uint64_t decodes = 0;
    for (size_t i = 0; i < WORKERS; i++) {
        require(pthread_join(workers[i].thread, NULL) == 0, "a thread cannot be joined");
        decodes += workers[i].decodes;
    }
    printf("%d workers with %d streams each: %.0f decodes/s\n", WORKERS, STREAMS_PER_WORKER,
           (double)decodes * 1e9 / LOAD_NS);
}

int main(int argc, char **argv)
{
    enum kiln_backend_id backend;
    int index;
    require(argc > 2 && kiln_device_id_parse(argv[1], &backend, &index),
            "give a device, such as cuda:0, and then JPEG files");
    struct bench bench = {.options.device = (uint32_t)KILN_MAX(index, 0), .file_count = argc - 2};
    struct kiln_error err;
    require(kiln_driver_open(backend, &bench.driver, &err) == KILN_OK, err.detail);
    bench.files = calloc(bench.file_count, sizeof *bench.files);
    require(bench.files, "out of memory");

    struct kiln_stream *stream;
    struct kiln_device_context *context = open_streams(&bench, &stream, 1);
    printf("%s, milliseconds\n   alone  on host libjpeg-turbo\n", kiln_stream_device(stream)->name);
    for (size_t i = 0; i < bench.file_count; i++) {
        bench.files[i] = read_file(argv[i + 2]);
        time_alone(stream, argv[i + 2], &bench.files[i]);
    }
    kiln_device_context_destroy(&context);
    (void)fflush(stdout);
    time_under_load(&bench);

    for (size_t i = 0; i < bench.file_count; i++)
        kiln_bytes_free(&bench.files[i]);
    free(bench.files);
    kiln_driver_close(&bench.driver);
    return 0;
}
