/* Makes, fetches and compares test images. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/common/sample.h"

/* Knuth's MMIX generator; its high bits are the good ones. */
uint32_t test_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

static struct kiln_bitmap create(struct kiln_shape shape)
{
    struct kiln_bitmap bitmap;
    struct kiln_error err;
    if (kiln_bitmap_create(shape, &bitmap, &err) != KILN_OK)
        fail_msg("%s", err.detail);
    return bitmap;
}

struct kiln_bitmap test_noise(struct kiln_shape shape, uint64_t seed)
{
    struct kiln_bitmap bitmap = create(shape);
    uint32_t samples = kiln_stride_bytes(shape) / kiln_sample_bytes(shape.depth);
    for (uint32_t y = 0; y < shape.height; y++) {
        for (uint32_t i = 0; i < samples; i++) {
            uint32_t bits = test_random(&seed) >> 8;
            if (shape.depth == KILN_F32)
                bits = kiln_bits_from_float((float)bits / 16777216.0F);
            kiln_bits_store(kiln_bitmap_row(&bitmap, y), i, shape.depth, bits);
        }
    }
    return bitmap;
}

struct kiln_bitmap test_download(struct kiln_stream *stream, struct kiln_image image)
{
    struct kiln_bitmap view = kiln_image_download(stream, image);
    test_wait(stream);
    struct kiln_bitmap copy = create(image.shape);
    memcpy(copy.pixels, view.pixels, kiln_shape_bytes(image.shape));
    return copy;
}

double test_sample(const struct kiln_bitmap *bitmap, uint32_t x, uint32_t y, uint32_t channel)
{
    return kiln_sample_load(kiln_bitmap_row(bitmap, y), x * bitmap->shape.channels + channel,
                            bitmap->shape.depth);
}

void test_assert_same_pixels(const struct kiln_bitmap *actual, const struct kiln_bitmap *expected)
{
    struct kiln_shape shape = expected->shape;
    assert_int_equal(actual->shape.width, shape.width);
    assert_int_equal(actual->shape.height, shape.height);
    assert_int_equal(actual->shape.channels, shape.channels);
    assert_int_equal(actual->shape.depth, shape.depth);
    for (uint32_t y = 0; y < shape.height; y++) {
        const uint8_t *got = kiln_bitmap_row(actual, y);
        const uint8_t *wanted = kiln_bitmap_row(expected, y);
        if (memcmp(got, wanted, (size_t)shape.width * kiln_pixel_bytes(shape)) == 0)
            continue;
        uint32_t i = 0;
        while (kiln_bits_load(got, i, shape.depth) == kiln_bits_load(wanted, i, shape.depth))
            i++;
        fail_msg("%ux%ux%u %s: channel %u at (%u, %u) is %.9g, not %.9g", shape.width, shape.height,
                 shape.channels, kiln_depth_name(shape.depth), i % shape.channels,
                 i / shape.channels, y, (double)kiln_sample_load(got, i, shape.depth),
                 (double)kiln_sample_load(wanted, i, shape.depth));
    }
}

struct kiln_bytes test_read_image_file(const char *relative_path)
{
    struct kiln_bytes bytes = {0};
    const char *folder = getenv("KILN_TEST_IMAGES");
    if (!folder || !*folder) {
        print_message("Skipped: KILN_TEST_IMAGES names no folder of images.\n");
        skip();
    }
    kiln_bytes_printf(&bytes, "%s/%s", folder, relative_path);
    FILE *file = bytes.failed ? NULL : fopen((const char *)bytes.data, "rbe");
    if (!file) {
        fail_msg("%s cannot be read from KILN_TEST_IMAGES.", relative_path);
        return bytes;
    }
    bytes.size = 0;
    uint8_t chunk[65536];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;)
        kiln_bytes_append(&bytes, chunk, count);
    assert_false(ferror(file) || bytes.failed);
    assert_int_equal(fclose(file), 0);
    return bytes;
}
