/* The yardstick: how many JPEGs a second the GPU's hardware decoder gives through nvJPEG, alone
 * and at its best batch size. Usage: yardstick FILE... (all of at most 1920x1080) */
#include <cuda_runtime.h>
#include <nvjpeg.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_FILES = 64,
    MAX_BATCH = 64,
    MAX_THREADS = 6,
    MAX_FILE_BYTES = 8 << 20,
    MAX_WIDTH = 1920,
    MAX_HEIGHT = 1080,
};

struct files {
    unsigned char *data[MAX_FILES];
    size_t bytes[MAX_FILES];
    int count;
};

struct decoder {
    const struct files *files;
    nvjpegHandle_t handle;
    nvjpegJpegState_t state;
    cudaStream_t stream;
    nvjpegImage_t pictures[MAX_BATCH];
    int batch;
    double per_second;
};

static void must(int result, const char *what)
{
    if (result != 0) {
        fprintf(stderr, "yardstick: %s failed (%d)\n", what, result);
        exit(1);
    }
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void read_file(struct files *files, const char *path)
{
    FILE *file = fopen(path, "rb");
    unsigned char *data = (unsigned char *)malloc(MAX_FILE_BYTES);
    must(!file || !data || files->count == MAX_FILES, path);
    files->data[files->count] = data;
    files->bytes[files->count++] = fread(data, 1, MAX_FILE_BYTES, file);
    must(!feof(file) || fclose(file), path);
}

static void create(struct decoder *decoder)
{
    must(nvjpegCreateEx(NVJPEG_BACKEND_HARDWARE, NULL, NULL, 0, &decoder->handle),
         "Opening the hardware decoder");
    must(nvjpegJpegStateCreate(decoder->handle, &decoder->state), "nvjpegJpegStateCreate");
    must(cudaStreamCreateWithFlags(&decoder->stream, cudaStreamNonBlocking), "cudaStreamCreate");
    for (int i = 0; i < MAX_BATCH; i++) {
        decoder->pictures[i].pitch[0] = 3 * MAX_WIDTH;
        must(cudaMalloc(&decoder->pictures[i].channel[0], 3 * MAX_WIDTH * MAX_HEIGHT),
             "cudaMalloc");
    }
    for (int i = 0; i < decoder->files->count; i++) {
        int components, widths[NVJPEG_MAX_COMPONENT], heights[NVJPEG_MAX_COMPONENT];
        nvjpegChromaSubsampling_t sampling;
        must(nvjpegGetImageInfo(decoder->handle, decoder->files->data[i], decoder->files->bytes[i],
                                &components, &sampling, widths, heights) ||
                 widths[0] > MAX_WIDTH || heights[0] > MAX_HEIGHT,
             "Checking that each file is a JPEG within 1920x1080");
    }
}

static void decode_batch(struct decoder *decoder, long first)
{
    const unsigned char *data[MAX_BATCH];
    size_t bytes[MAX_BATCH];
    for (int i = 0; i < decoder->batch; i++) {
        data[i] = decoder->files->data[(first + i) % decoder->files->count];
        bytes[i] = decoder->files->bytes[(first + i) % decoder->files->count];
    }
    must(nvjpegDecodeBatched(decoder->handle, decoder->state, data, bytes, decoder->pictures,
                             decoder->stream),
         "nvjpegDecodeBatched");
    must(cudaStreamSynchronize(decoder->stream), "cudaStreamSynchronize");
}

static void *decode_for_a_while(void *argument)
{
    struct decoder *decoder = (struct decoder *)argument;
    double start_s = now_s();
    long done = 0;
    for (; now_s() - start_s < 0.7; done += decoder->batch)
        decode_batch(decoder, done);
    decoder->per_second = done / (now_s() - start_s);
    return NULL;
}

static double measure(struct decoder *decoders, int thread_count, int batch)
{
    for (int i = 0; i < thread_count; i++) {
        decoders[i].batch = batch;
        must(nvjpegDecodeBatchedInitialize(decoders[i].handle, decoders[i].state, batch, 1,
                                           NVJPEG_OUTPUT_RGBI),
             "nvjpegDecodeBatchedInitialize");
        decode_batch(&decoders[i], 0);
    }
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < thread_count; i++)
        must(pthread_create(&threads[i], NULL, decode_for_a_while, &decoders[i]), "pthread_create");
    double per_second = 0;
    for (int i = 0; i < thread_count; i++) {
        must(pthread_join(threads[i], NULL), "pthread_join");
        per_second += decoders[i].per_second;
    }
    return per_second;
}

int main(int argc, char **argv)
{
    struct files files = {};
    for (int i = 1; i < argc; i++)
        read_file(&files, argv[i]);
    must(files.count == 0, "Finding a JPEG to decode");
    struct decoder *decoders = (struct decoder *)calloc(MAX_THREADS, sizeof *decoders);
    must(!decoders, "calloc");
    for (int i = 0; i < MAX_THREADS; i++) {
        decoders[i].files = &files;
        create(&decoders[i]);
    }

    /* An H100 or H200 has seven engines. */
    const int trials[][2] = {{4, 7}, {6, 7}, {4, 14}, {2, 56}};
    double best = 0;
    for (const int *trial : trials) {
        double per_second = measure(decoders, trial[0], trial[1]);
        printf("nvJPEG hardware, %d threads, batches of %2d: %6.0f decodes/s\n", trial[0], trial[1],
               per_second);
        best = per_second > best ? per_second : best;
    }
    printf("The yardstick is %.0f decodes/s\n", best);
    return 0;
}
