/* Sets the codecs' estimates beside what they take: bench_codec_costs [FILE... | --efforts FORMAT |
 * --frames]
 *
 * Without files, each encoder writes noise and grain in every layout that it holds, and the result
 * is read back. Files are only read. With --efforts, one encoder runs at each effort, and with
 * --frames, each writer of frames. A column is the measured figure, and then its ratio to the
 * estimate. Time is this process's CPU time. The exit status is 1 if a time is over twice its
 * estimate. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/codecs/codec.h"
#include "support/animations.h"
#include "support/decoding.h"
#include "support/peak.h"
#include "support/support.h"

enum {
    WIDTH = 1200,
    HEIGHT = 900,
    FRAMES = 3,
};

struct usage {
    uint64_t cpu_ns;
    uint64_t peak_bytes;
};

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        (void)fprintf(stderr, "bench_codec_costs: %s\n", complaint);
        _Exit(2);
    }
}

static uint64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * KILN_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static struct usage start(void)
{
    uint64_t resident_bytes = test_peak_start();
    return (struct usage){cpu_ns(), resident_bytes};
}

static struct usage stop(struct usage started)
{
    return (struct usage){cpu_ns() - started.cpu_ns, test_peak_bytes(started.peak_bytes)};
}

static void print_column(const char *unit, uint64_t measured, uint64_t estimate,
                         struct kiln_shape shape)
{
    printf(" %7.2f %s (%4.2f)", (double)measured / (double)kiln_shape_pixels(shape), unit,
           (double)measured / (double)KILN_MAX(estimate, 1));
}

/* Both return whether the time held. */
static bool measure_decode(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_bitmap pixels;
    struct kiln_error err;
    require(kiln_header_read(file, &header, &err) == KILN_OK, err.detail);
    struct usage started = start();
    require(test_try_decode(file, &header, &(struct kiln_decode_options){0}, &pixels, &err) ==
                KILN_OK,
            err.detail);
    struct usage used = stop(started);

    uint64_t work_ns = kiln_decode_ns(&header, file.size);
    printf("  read");
    print_column("ns", used.cpu_ns, work_ns, header.shape);
    print_column("B", used.peak_bytes, kiln_shape_bytes(header.shape) + header.working_bytes,
                 header.shape);
    printf("\n");
    kiln_bitmap_destroy(&pixels);
    kiln_header_destroy(&header);
    return used.cpu_ns <= 2 * work_ns;
}

static bool measure_encode(const struct kiln_codec *codec, const char *picture,
                           const struct kiln_bitmap *pixels,
                           const struct kiln_encode_options *options)
{
    struct kiln_bytes file = {0};
    struct kiln_error err;
    struct usage started = start();
    require(codec->encode(pixels, options, &file, &err) == KILN_OK, err.detail);
    struct usage used = stop(started);

    struct kiln_shape shape = pixels->shape;
    struct kiln_encode_cost cost = codec->encode_cost(shape, options);
    printf("%-5s %s %u x %-3s quality %3d  write", codec->name, picture, shape.channels,
           kiln_depth_name(shape.depth), options->quality);
    print_column("ns", used.cpu_ns, cost.work_ns, shape);
    print_column("B", used.peak_bytes, cost.working_bytes + cost.file_bytes, shape);
    print_column("B of file", file.size, cost.file_bytes, shape);
    bool held = measure_decode(kiln_bytes_span(&file)) && used.cpu_ns <= 2 * cost.work_ns;
    kiln_bytes_free(&file);
    return held;
}

/* Faint noise on a slope. It can be compressed, which takes some encoders longer. */
static void turn_into_grain(const struct kiln_bitmap *noise)
{
    for (uint32_t y = 0; y < noise->shape.height; y++) {
        uint8_t *row = kiln_bitmap_row(noise, y);
        for (uint32_t i = 0; i < kiln_stride_bytes(noise->shape); i++)
            row[i] = (uint8_t)(row[i] % 8 + (i / kiln_pixel_bytes(noise->shape) + y) / 32);
    }
}

static bool measure_layout(const struct kiln_codec *codec, struct kiln_shape shape)
{
    static const struct kiln_encode_options settings[] = {
        {.quality = 100, .subsampling = KILN_SUBSAMPLING_444}, {.quality = 85}, {.quality = 40}};
    struct kiln_shape written;
    struct kiln_error err;
    if (codec->writable_shape(shape, &written, &err) != KILN_OK ||
        memcmp(&written, &shape, sizeof shape) != 0)
        return true;
    bool is_lossy = codec->encode_cost(shape, &settings[0]).file_bytes !=
                    codec->encode_cost(shape, &settings[1]).file_bytes;
    struct kiln_bitmap pixels = test_noise(shape, 1);
    bool held = true;
    for (size_t i = 0; i < (is_lossy ? KILN_COUNT(settings) : 1); i++)
        held &= measure_encode(codec, "noise", &pixels, &settings[i]);
    turn_into_grain(&pixels);
    held &= measure_encode(codec, "grain", &pixels, &settings[1]);
    kiln_bitmap_destroy(&pixels);
    return held;
}

static bool measure_encoders(void)
{
    static const enum kiln_depth depths[] = {KILN_U8, KILN_U16, KILN_F32};
    bool held = true;
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
        const struct kiln_codec *codec = kiln_codec_get(format);
        for (size_t i = 0; codec && codec->encode && i < KILN_COUNT(depths); i++)
            for (uint32_t channels = 1; channels <= KILN_MAX_CHANNELS; channels++)
                held &=
                    measure_layout(codec, (struct kiln_shape){WIDTH, HEIGHT, channels, depths[i]});
    }
    return held;
}

static bool measure_efforts(const char *name)
{
    const struct kiln_codec *codec = NULL;
    for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++)
        if (kiln_codec_get(format) && strcmp(kiln_codec_get(format)->name, name) == 0)
            codec = kiln_codec_get(format);
    require(codec && codec->encode, "this build writes no such format");
    struct kiln_bitmap pixels =
        test_noise((struct kiln_shape){WIDTH / 2, HEIGHT / 2, 3, KILN_U8}, 1);
    bool held = true;
    for (int is_grain = 0; is_grain < 2; is_grain++, turn_into_grain(&pixels)) {
        for (int i = 0; i < (codec->has_lossless ? 20 : 10); i++) {
            struct kiln_encode_options options = {.quality = i < 10 ? codec->default_quality : 100,
                                                  .has_effort = true,
                                                  .effort = i % 10,
                                                  .lossless = i >= 10};
            printf("effort %d ", options.effort);
            held &= measure_encode(codec, is_grain ? "grain" : "noise", &pixels, &options);
        }
    }
    kiln_bitmap_destroy(&pixels);
    return held;
}

static bool measure_frames(enum kiln_format format, const struct kiln_bitmap *frames,
                           const struct kiln_encode_options *options)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    struct usage started = start();
    struct kiln_bytes file = test_animate(format, frames, FRAMES, options);
    struct usage used = stop(started);
    struct kiln_shape shape = frames[0].shape;
    struct kiln_encode_cost cost = codec->frame_writer->frame_cost(shape, options);
    printf("%-5s %4ux%-4u x %u %-8s write", codec->name, shape.width, shape.height, shape.channels,
           !options->palette     ? ""
           : codec->has_lossless ? "lossless"
                                 : "palette");
    print_column("ns", used.cpu_ns / FRAMES, cost.work_ns, shape);
    print_column("B", used.peak_bytes, cost.working_bytes + FRAMES * cost.file_bytes, shape);
    print_column("B of file", file.size / FRAMES, cost.file_bytes, shape);
    printf("\n");
    kiln_bytes_free(&file);
    return used.cpu_ns / FRAMES <= 2 * cost.work_ns;
}

/* Small frames show what each costs however few its pixels. */
static bool measure_animations(void)
{
    static const struct kiln_shape shapes[] = {{24, 24, 4, KILN_U8},
                                               {128, 128, 3, KILN_U8},
                                               {480, 360, 3, KILN_U8},
                                               {480, 360, 4, KILN_U8}};
    bool held = true;
    for (size_t i = 0; i < KILN_COUNT(shapes); i++) {
        struct kiln_bitmap frames[FRAMES];
        for (uint32_t n = 0; n < FRAMES; n++)
            frames[n] = test_noise(shapes[i], 1 + n);
        for (enum kiln_format format = 0; format < KILN_FORMAT_COUNT; format++) {
            const struct kiln_codec *codec = kiln_codec_get(format);
            if (!codec || !codec->frame_writer)
                continue;
            held &= measure_frames(
                format, frames, &(struct kiln_encode_options){.quality = codec->default_quality});
            if (format == KILN_FORMAT_PNG || codec->has_lossless)
                held &= measure_frames(format, frames,
                                       &(struct kiln_encode_options){
                                           .quality = 100, .lossless = true, .palette = true});
        }
        for (uint32_t n = 0; n < FRAMES; n++)
            kiln_bitmap_destroy(&frames[n]);
    }
    return held;
}

static bool measure_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    require(file, "a file cannot be opened");
    struct kiln_bytes bytes = {0};
    uint8_t chunk[1 << 16];
    while (!feof(file) && !ferror(file))
        kiln_bytes_append(&bytes, chunk, fread(chunk, 1, sizeof chunk, file));
    require(!ferror(file) && fclose(file) == 0 && !bytes.failed, "a file cannot be read");
    printf("%-48s", path);
    bool held = measure_decode(kiln_bytes_span(&bytes));
    kiln_bytes_free(&bytes);
    return held;
}

int main(int argc, char **argv)
{
    require(test_peak_prepare(), "it cannot measure memory");
    printf("For each pixel, with the ratio to its estimate:\n");
    if (argc == 2 && strcmp(argv[1], "--frames") == 0)
        return measure_animations() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc == 3 && strcmp(argv[1], "--efforts") == 0)
        return measure_efforts(argv[2]) ? EXIT_SUCCESS : EXIT_FAILURE;
    bool held = argc > 1 || measure_encoders();
    for (int i = 1; i < argc; i++)
        held &= measure_file(argv[i]);
    return held ? EXIT_SUCCESS : EXIT_FAILURE;
}
