/* Whatever frame Kiln's VP8 parser takes, libwebp takes too, and the result fits its block. */
#include "fuzz.h"

#include "core/codecs/calls.h"
#include "core/codecs/vp8_rebuild.h"

enum {
    MAX_PIXELS = 1 << 18,
    SPARE_BYTES = 1 << 13
};

static bool parses(struct kiln_span file, struct kiln_shape shape)
{
    const struct kiln_codec *codec = kiln_codec_get(KILN_FORMAT_WEBP);
    struct kiln_error err = {0};
    struct kiln_yuv_picture picture = {shape, .may_be_parsed = true};
    struct kiln_shape room = kiln_yuv_block_shape(kiln_vp8_ample_bytes(shape) + SPARE_BYTES);
    FUZZ_REQUIRE(kiln_bitmap_create(room, &picture.block, &err) == KILN_OK);
    bool is_parsed =
        codec->decode_planes(file, &picture, &err) == KILN_OK && picture.format.parsed_bytes > 0;
    if (is_parsed) {
        FUZZ_REQUIRE(kiln_yuv_is_sound(&picture));
        picture.may_be_parsed = false;
        FUZZ_REQUIRE(codec->decode_planes(file, &picture, &err) == KILN_OK);
    }
    kiln_bitmap_destroy(&picture.block);
    return is_parsed;
}

static bool run(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_error err = {0};
    bool is_parsed = kiln_header_read(file, &header, &err) == KILN_OK &&
                     header.format == KILN_FORMAT_WEBP && header.plane_bytes > 0 &&
                     kiln_shape_pixels(header.shape) <= MAX_PIXELS && parses(file, header.shape);
    kiln_header_destroy(&header);
    return is_parsed;
}

static void seed(struct fuzz_corpus *corpus)
{
    for (uint32_t side = 1; side < 40 && kiln_codec_get(KILN_FORMAT_WEBP); side += 9)
        fuzz_encode(KILN_FORMAT_WEBP, (struct kiln_shape){side, 41 - side, 3, KILN_U8},
                    (struct kiln_span){0}, fuzz_corpus_add(corpus));
}

const struct fuzz_target fuzz_vp8 = {"vp8", seed, run, 1000};
