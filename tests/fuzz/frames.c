/* Any animation is refused with a reason, or gives frames that depend on nothing else and that an
 * APNG holds exactly. Any page of a TIFF is refused with a reason, or decodes. */
#include "fuzz/fuzz.h"

#include <string.h>

#include "core/codecs/common.h"
#include "core/codecs/frames.h"
#include "support/animations.h"
#include "support/decoding.h"

enum {
    MAX_FRAMES = 6,
};

static const struct kiln_limits limits = {.max_pixels = 1 << 12, .max_side = 1024};

struct read_frames {
    uint32_t count;
    struct kiln_bitmap pixels[MAX_FRAMES];
};

static void free_frames(struct read_frames *frames)
{
    for (uint32_t i = 0; i < MAX_FRAMES; i++)
        kiln_bitmap_destroy(&frames->pixels[i]);
}

/* The bitmaps start as `filler`, which shows any byte that the reader leaves unwritten. */
static bool read_all(struct kiln_span file, const struct kiln_header *header, uint8_t filler,
                     struct read_frames *frames)
{
    struct kiln_frame_source source = {header->format, file};
    struct kiln_error err;
    enum kiln_status status = KILN_OK;
    *frames = (struct read_frames){0};
    while (status == KILN_OK && frames->count < KILN_MIN(header->frames, MAX_FRAMES)) {
        struct kiln_bitmap *pixels = &frames->pixels[frames->count];
        FUZZ_REQUIRE(test_decode_target(header, header->shape, pixels, &err) == KILN_OK);
        memset(pixels->pixels, filler, kiln_shape_bytes(pixels->shape));
        struct kiln_decode_options options = {.frame = frames->count,
                                              .lenient = header->reading.lenient};
        uint64_t duration_us;
        status = kiln_frame_source_read(&source, &options, pixels, &duration_us, &err);
        frames->count += status == KILN_OK;
    }
    if (status != KILN_OK)
        fuzz_require_client_error(status, &err);
    kiln_frame_source_close(&source);
    return status == KILN_OK;
}

/* The colours under full transparency may differ. */
static void require_alike(const struct kiln_bitmap *a, const struct kiln_bitmap *b)
{
    size_t bytes = kiln_pixel_bytes(a->shape);
    size_t alpha_bytes = kiln_sample_bytes(a->shape.depth);
    for (uint32_t y = 0; y < a->shape.height; y++) {
        for (uint32_t x = 0; x < a->shape.width; x++) {
            const uint8_t *first = a->pixels + kiln_pixel_offset(a->shape, x, y);
            const uint8_t *second = b->pixels + kiln_pixel_offset(a->shape, x, y);
            bool is_hidden = kiln_has_alpha(a->shape) &&
                             memcmp(first + bytes - alpha_bytes, "\0\0", alpha_bytes) == 0;
            size_t skipped = is_hidden ? bytes - alpha_bytes : 0;
            FUZZ_REQUIRE(memcmp(first + skipped, second + skipped, bytes - skipped) == 0);
        }
    }
}

static void require_same_frames(struct kiln_span file, const struct kiln_header *header,
                                const struct read_frames *expected)
{
    struct read_frames actual;
    read_all(file, header, UINT8_MAX, &actual);
    FUZZ_REQUIRE(actual.count == expected->count);
    for (uint32_t i = 0; i < actual.count; i++)
        require_alike(&expected->pixels[i], &actual.pixels[i]);
    free_frames(&actual);
}

static void require_round_trip(const struct read_frames *frames)
{
    struct kiln_bytes file = test_animate(KILN_FORMAT_PNG, frames->pixels, frames->count,
                                          &(struct kiln_encode_options){0});
    struct kiln_header header;
    struct kiln_error err;
    FUZZ_REQUIRE(kiln_header_read(kiln_bytes_span(&file), &header, &err) == KILN_OK);
    FUZZ_REQUIRE(header.shape.channels == frames->pixels[0].shape.channels);
    require_same_frames(kiln_bytes_span(&file), &header, frames);
    kiln_header_destroy(&header);
    kiln_bytes_free(&file);
}

static bool read_animation(struct kiln_span file, const struct kiln_header *header)
{
    struct read_frames frames;
    bool is_whole = read_all(file, header, 0, &frames);
    require_same_frames(file, header, &frames);
    if (frames.count > 1)
        require_round_trip(&frames);
    free_frames(&frames);
    return is_whole;
}

static bool read_page(struct kiln_span file, struct kiln_reading reading)
{
    struct kiln_header header;
    struct kiln_bitmap pixels = {0};
    struct kiln_error err;
    struct kiln_decode_options options = {.frame = reading.frame, .lenient = reading.lenient};
    bool is_read = kiln_header_read_as(file, reading, &header, &err) == KILN_OK &&
                   kiln_header_check(&header, &limits, &err) == KILN_OK &&
                   test_try_decode(file, &header, &options, &pixels, &err) == KILN_OK;
    if (!is_read)
        fuzz_require_client_error(err.status, &err);
    kiln_bitmap_destroy(&pixels);
    kiln_header_destroy(&header);
    return is_read;
}

static bool read_as(struct kiln_span file, bool lenient)
{
    struct kiln_header header;
    struct kiln_error err;
    bool is_read = kiln_header_read_as(file, (struct kiln_reading){.lenient = lenient}, &header,
                                       &err) == KILN_OK &&
                   kiln_header_check(&header, &limits, &err) == KILN_OK && header.frames > 1;
    const struct kiln_codec *codec = is_read ? kiln_codec_get(header.format) : NULL;
    if (codec && codec->frame_reader)
        is_read = read_animation(file, &header);
    for (uint32_t page = 1; codec && codec->has_pages && page < KILN_MIN(header.frames, MAX_FRAMES);
         page++)
        is_read &= read_page(file, (struct kiln_reading){page, lenient});
    kiln_header_destroy(&header);
    return is_read;
}

static bool run(struct kiln_span file)
{
    bool is_read = read_as(file, false);
    if (!is_read)
        read_as(file, true);
    return is_read;
}

static void seed(struct fuzz_corpus *corpus)
{
    static const enum kiln_format formats[] = {KILN_FORMAT_GIF, KILN_FORMAT_PNG, KILN_FORMAT_WEBP,
                                               KILN_FORMAT_TIFF};
    for (size_t i = 0; i < KILN_COUNT(formats); i++) {
        for (uint32_t kind = 0; kind < 4 && kiln_codec_get(formats[i]); kind++) {
            struct kiln_encode_options options = {
                .quality = 50, .lossless = kind < 2, .palette = kind < 2, .has_effort = true};
            struct kiln_shape shape = {13, 6, 3 + kind % 2, KILN_U8};
            *fuzz_corpus_add(corpus) = test_moving_noise(formats[i], shape, 3, &options);
        }
    }
}

const struct fuzz_target fuzz_frames = {"frames", seed, run, 2000};
