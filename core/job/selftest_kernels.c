/* The self-test's cases for kernels that no operation's known answer can reach. */
#include "core/codecs/calls.h"
#include "core/codecs/vp8_rebuild.h"
#include "core/color/trial.h"
#include "core/job/selftest_cases.h"

/* The result's rows have no padding, so all its bytes can be hashed. */
static enum kiln_status run_colors(struct kiln_stream *stream, uint64_t *hash,
                                   struct kiln_error *err)
{
    struct kiln_shape shape = {KILN_SCENE_WIDTH, KILN_SCENE_HEIGHT, 4, KILN_F32};
    struct kiln_bitmap scene;
    if (kiln_scene_create(shape, 0, &scene, err) != KILN_OK)
        return err->status;
    struct kiln_bitmap result =
        kiln_image_download(stream, kiln_color_trial(stream, kiln_image_upload(stream, &scene)));
    enum kiln_status status = kiln_stream_wait(stream, err);
    if (status == KILN_OK)
        *hash = kiln_selftest_hash((struct kiln_span){result.pixels, kiln_shape_bytes(shape)});
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&scene);
    return status;
}

/* Only GPUs run the WebP encoder's kernels, and no exact job does. The scene has two bands. */
#define WEBP_SHAPE ((struct kiln_shape){21, 67, 3, KILN_U8})
#define WEBP_OPTIONS (&(const struct kiln_encode_options){.quality = 70})

/* NULL if the device has no use for it. */
static const struct kiln_device_coder *webp_coder(const struct kiln_stream *stream)
{
    const struct kiln_codec *codec = kiln_codec_get(KILN_FORMAT_WEBP);
    const struct kiln_device_coder *coder = codec ? kiln_codec_on_device(codec, stream) : NULL;
    return coder && coder->takes(kiln_stream_device(stream), WEBP_SHAPE, WEBP_OPTIONS) ? coder
                                                                                       : NULL;
}

static enum kiln_status run_webp(struct kiln_stream *stream, uint64_t *hash, struct kiln_error *err)
{
    const struct kiln_device_coder *coder = webp_coder(stream);
    struct kiln_bitmap scene;
    if (kiln_scene_create(WEBP_SHAPE, 0, &scene, err) != KILN_OK)
        return err->status;
    void *encoding = coder->encode(stream, kiln_image_upload(stream, &scene), WEBP_OPTIONS);
    struct kiln_bytes file = {0};
    enum kiln_status status;
    do
        status = kiln_stream_wait(stream, err);
    while (status == KILN_OK && coder->collect(stream, encoding, &file) == KILN_COLLECT_WAIT_AGAIN);
    if (status == KILN_OK)
        status = coder->finish(encoding, &kiln_direct_codec_calls, &file, err);
    if (status == KILN_OK)
        *hash = kiln_selftest_hash(kiln_bytes_span(&file));
    kiln_stream_reset(stream);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&scene);
    return status;
}

/* A case for each kind of arithmetic. The scene's bytes serve as planes, and the rows of what is
 * shown have no padding. */
static const struct kiln_yuv_format plane_formats[] = {
    {37, 9, 8, 8, KILN_CHROMA_420, KILN_MATRIX_WEBP, .shown = {1, 0, 36, 9}},
    {37, 9, 8, 0, KILN_CHROMA_422, KILN_MATRIX_BT709, .shown = {1, 0, 36, 9}},
    {37, 9, 16, 16, KILN_CHROMA_444, KILN_MATRIX_BT2020, .is_premultiplied = true,
     .shown = {1, 0, 36, 9}},
};

static enum kiln_status run_planes(struct kiln_stream *stream, uint64_t *hash,
                                   struct kiln_error *err)
{
    struct kiln_bitmap scene;
    if (kiln_scene_create((struct kiln_shape){80, KILN_SCENE_HEIGHT, 1, KILN_U8}, 0, &scene, err) !=
        KILN_OK)
        return err->status;
    struct kiln_bitmap results[KILN_COUNT(plane_formats)];
    for (size_t i = 0; i < KILN_COUNT(results); i++) {
        struct kiln_yuv_format format = plane_formats[i];
        struct kiln_shape shape = {format.shown.width, format.shown.height, 4,
                                   format.bits > 8 ? KILN_U16 : KILN_U8};
        results[i] = kiln_image_download(
            stream, kiln_yuv_upload(stream, &(struct kiln_yuv_picture){shape, scene, format}));
    }
    enum kiln_status status = kiln_stream_wait(stream, err);
    *hash = 0;
    for (size_t i = 0; status == KILN_OK && i < KILN_COUNT(results); i++)
        *hash ^= kiln_selftest_hash(
            (struct kiln_span){results[i].pixels, kiln_shape_bytes(results[i].shape)});
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&scene);
    return status;
}

/* A parsed frame of 4 by 3 macroblocks, with every mode and filter. The scene gives its levels. */
static void make_up_frame(const struct kiln_bitmap *block)
{
    for (uint64_t i = 0; i < kiln_shape_bytes(block->shape); i++)
        block->pixels[i] &= i % 2 ? 0 : 7;
    struct kiln_vp8_frame *frame = (void *)block->pixels;
    for (uint32_t i = 0; i < 2 * KILN_VP8_SEGMENTS; i++)
        frame->filters[i / 2][i % 2] = (struct kiln_vp8_filter){60, 20, (uint8_t)(i % 3), i == 2};
    struct kiln_vp8_macroblock *all = (void *)(frame + 1);
    for (uint8_t i = 0; i < 12; i++) {
        all[i] = (struct kiln_vp8_macroblock){50U * i, .luma_mode = i % 5, .chroma_mode = i % 4,
                                              .segment = i / 3};
        for (uint32_t j = 0; j < KILN_VP8_BLOCKS; j++) {
            all[i].block_modes[j % KILN_VP8_LUMA_BLOCKS] = (uint8_t)((i + j) % KILN_VP8_MODES);
            all[i].ends[j] = (uint8_t)(i * (j + 1) % 17);
        }
    }
}

static enum kiln_status run_vp8(struct kiln_stream *stream, uint64_t *hash, struct kiln_error *err)
{
    struct kiln_bitmap block;
    if (kiln_scene_create((struct kiln_shape){80, KILN_SCENE_HEIGHT, 1, KILN_U8}, 0, &block, err) !=
        KILN_OK)
        return err->status;
    make_up_frame(&block);
    struct kiln_shape shape = {64, 48, 3, KILN_U8};
    struct kiln_span planes = {.size = kiln_shape_pixels(shape) * 3 / 2};
    struct kiln_buffer *rebuilt =
        kiln_vp8_rebuild(stream, shape, block.pixels, (uint32_t)kiln_shape_bytes(block.shape));
    planes.data = kiln_stream_download(stream, rebuilt, 0, planes.size);
    enum kiln_status status = kiln_stream_wait(stream, err);
    if (status == KILN_OK)
        *hash = kiln_selftest_hash(planes);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&block);
    return status;
}

static bool encodes_webp(const struct kiln_stream *stream)
{
    return webp_coder(stream) != NULL;
}

static bool rebuilds_vp8(const struct kiln_stream *stream)
{
    return kiln_vp8_suits(kiln_stream_device(stream));
}

const struct kiln_kernel_case kiln_kernel_cases[KILN_KERNEL_CASE_COUNT] = {
    {"colors f32 rgba", 0x9b30cbec57a0873c, run_colors},
    {"planes rgba", 0x40e88e8cef631e7f, run_planes},
    {"webp rgb", 0xaa8bf499ffa408f6, run_webp, encodes_webp},
    {"vp8 planes", 0x38aa411413557308, run_vp8, rebuilds_vp8},
};
