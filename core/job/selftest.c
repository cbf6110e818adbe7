#include "core/job/selftest.h"

#include <inttypes.h>

#include "core/codecs/vp8_rebuild.h"
#include "core/color/trial.h"
#include "core/job/recipe.h"
#include "kernels/common/sample.h"

enum {
    SCENE_WIDTH = 77,
    SCENE_HEIGHT = 53,
    JPEG_QUALITY = 90,
    LARGE_SCENE_SIDE = 256,
    LARGE_JPEG_QUALITY = 100,
};

/* From 0 to 1: slanted tiles, which have edges and corners, under a little noise. */
static float scene_level(uint32_t x, uint32_t y, uint32_t channel)
{
    uint32_t tile = (4 * x + y) / 70 + y / 15;
    uint32_t noise = (x * 7919 + y * 104729 + channel * 613) * 2654435761U >> 28;
    return (float)(tile % 2 * 150 + (tile + channel) % 3 * 40 + noise) / 255.0F;
}

/* The scene, moved by `shift` pixels each way. On success the caller owns *out. */
static enum kiln_status create_scene(struct kiln_shape shape, uint32_t shift,
                                     struct kiln_bitmap *out, struct kiln_error *err)
{
    enum kiln_status status = kiln_bitmap_create(shape, out, err);
    if (status != KILN_OK)
        return status;
    float black = kiln_depth_min(shape.depth);
    float range = kiln_depth_max(shape.depth) - black;
    for (uint32_t y = 0; y < shape.height; y++) {
        for (uint32_t i = 0; i < shape.width * shape.channels; i++) {
            float level = scene_level(i / shape.channels + shift, y + shift, i % shape.channels);
            kiln_sample_store(kiln_bitmap_row(out, y), i, shape.depth, black + level * range);
        }
    }
    return KILN_OK;
}

static enum kiln_status write_scene(const struct kiln_known_answer *known, uint32_t shift,
                                    struct kiln_bytes *file, struct kiln_error *err)
{
    struct kiln_shape shape = {SCENE_WIDTH, SCENE_HEIGHT, known->channels, known->depth};
    struct kiln_encode_options options = {.quality = JPEG_QUALITY,
                                          .progressive = known->progressive};
    if (known->large) {
        shape.width = shape.height = LARGE_SCENE_SIDE;
        options.quality = LARGE_JPEG_QUALITY;
    }
    struct kiln_bitmap bitmap;
    enum kiln_status status = create_scene(shape, shift, &bitmap, err);
    if (status != KILN_OK)
        return status;
    const struct kiln_codec *codec =
        kiln_codec_get(known->jpeg ? KILN_FORMAT_JPEG : KILN_FORMAT_NPY);
    status = codec->encode(&bitmap, &options, file, err);
    kiln_bitmap_destroy(&bitmap);
    return status;
}

/* FNV-1a. */
static uint64_t hash_of(struct kiln_span bytes)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ bytes.data[i]) * 0x100000001b3U;
    return hash;
}

static enum kiln_status check_hash(const struct kiln_known_answer *known, uint64_t hash,
                                   struct kiln_error *err)
{
    if (hash == known->reply_hash)
        return KILN_OK;
    return kiln_fail(err, KILN_DEVICE_FAULT,
                     "Its reply hashes to 0x%016" PRIx64 ", not 0x%016" PRIx64 ".", hash,
                     known->reply_hash);
}

static enum kiln_status check_reply(struct kiln_stream *stream,
                                    const struct kiln_known_answer *known,
                                    const struct kiln_recipe *recipe, struct kiln_error *err)
{
    struct kiln_bytes reply = {0};
    struct kiln_job_result result;
    enum kiln_status status = kiln_recipe_run(stream, recipe, &reply, &result);
    uint64_t hash = hash_of(kiln_bytes_span(&reply));
    kiln_bytes_free(&reply);
    *err = result.error;
    if (status != KILN_OK || check_hash(known, hash, err) != KILN_OK)
        return err->status;
    /* The fallback would otherwise hide a decoder that doubts every file. */
    if (known->jpeg && kiln_stream_device(stream)->runs_gpu_kernels &&
        result.decoder != KILN_CODER_DEVICE)
        return kiln_fail(err, KILN_DEVICE_FAULT, "The JPEG kernels did not take a valid file.");
    return KILN_OK;
}

/* No step names the conversion of colours, so it has a case of its own. Its rows have no padding.
 */
static const struct kiln_known_answer color_answer = {"colors f32 rgba", NULL, 4, KILN_F32,
                                                      0x9b30cbec57a0873c};

static enum kiln_status check_colors(struct kiln_stream *stream, struct kiln_error *err)
{
    struct kiln_shape shape = {SCENE_WIDTH, SCENE_HEIGHT, color_answer.channels,
                               color_answer.depth};
    struct kiln_bitmap scene;
    if (create_scene(shape, 0, &scene, err) != KILN_OK)
        return err->status;
    struct kiln_bitmap result =
        kiln_image_download(stream, kiln_color_trial(stream, kiln_image_upload(stream, &scene)));
    enum kiln_status status = kiln_stream_wait(stream, err);
    if (status == KILN_OK)
        status =
            check_hash(&color_answer,
                       hash_of((struct kiln_span){result.pixels, kiln_shape_bytes(shape)}), err);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&scene);
    return status;
}

/* Only GPUs run the WebP encoder's kernels, and no exact job does. The scene has two bands. */
static const struct kiln_known_answer webp_answer = {"webp rgb", NULL, 3, KILN_U8,
                                                     0xaa8bf499ffa408f6};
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

static enum kiln_status check_webp(struct kiln_stream *stream, struct kiln_error *err)
{
    const struct kiln_device_coder *coder = webp_coder(stream);
    struct kiln_bitmap scene;
    if (create_scene(WEBP_SHAPE, 0, &scene, err) != KILN_OK)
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
        status = check_hash(&webp_answer, hash_of(kiln_bytes_span(&file)), err);
    kiln_stream_reset(stream);
    kiln_bytes_free(&file);
    kiln_bitmap_destroy(&scene);
    return status;
}

/* A case for each kind of arithmetic. The scene's bytes serve as planes, and the rows of what is
 * shown have no padding. */
static const struct kiln_known_answer planes_answer = {"planes rgba", NULL, 4, KILN_U8,
                                                       0x40e88e8cef631e7f};
static const struct kiln_yuv_format plane_formats[] = {
    {37, 9, 8, 8, KILN_CHROMA_420, KILN_MATRIX_WEBP, .shown = {1, 0, 36, 9}},
    {37, 9, 8, 0, KILN_CHROMA_422, KILN_MATRIX_BT709, .shown = {1, 0, 36, 9}},
    {37, 9, 16, 16, KILN_CHROMA_444, KILN_MATRIX_BT2020, .is_premultiplied = true,
     .shown = {1, 0, 36, 9}},
};

static enum kiln_status check_planes(struct kiln_stream *stream, struct kiln_error *err)
{
    struct kiln_bitmap scene;
    if (create_scene((struct kiln_shape){80, SCENE_HEIGHT, 1, KILN_U8}, 0, &scene, err) != KILN_OK)
        return err->status;
    struct kiln_bitmap results[KILN_COUNT(plane_formats)];
    for (size_t i = 0; i < KILN_COUNT(results); i++) {
        struct kiln_yuv_format format = plane_formats[i];
        struct kiln_shape shape = {format.shown.width, format.shown.height, planes_answer.channels,
                                   format.bits > 8 ? KILN_U16 : KILN_U8};
        results[i] = kiln_image_download(
            stream, kiln_yuv_upload(stream, &(struct kiln_yuv_picture){shape, scene, format}));
    }
    enum kiln_status status = kiln_stream_wait(stream, err);
    uint64_t hash = 0;
    for (size_t i = 0; status == KILN_OK && i < KILN_COUNT(results); i++)
        hash ^= hash_of((struct kiln_span){results[i].pixels, kiln_shape_bytes(results[i].shape)});
    if (status == KILN_OK)
        status = check_hash(&planes_answer, hash, err);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&scene);
    return status;
}

static const struct kiln_known_answer vp8_answer = {"vp8 planes", NULL, 3, KILN_U8,
                                                    0x38aa411413557308};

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

static enum kiln_status check_vp8(struct kiln_stream *stream, struct kiln_error *err)
{
    struct kiln_bitmap block;
    if (create_scene((struct kiln_shape){80, SCENE_HEIGHT, 1, KILN_U8}, 0, &block, err) != KILN_OK)
        return err->status;
    make_up_frame(&block);
    struct kiln_shape shape = {64, 48, vp8_answer.channels, KILN_U8};
    struct kiln_span planes = {.size = kiln_shape_pixels(shape) * 3 / 2};
    struct kiln_buffer *rebuilt =
        kiln_vp8_rebuild(stream, shape, block.pixels, (uint32_t)kiln_shape_bytes(block.shape));
    planes.data = kiln_stream_download(stream, rebuilt, 0, planes.size);
    enum kiln_status status = kiln_stream_wait(stream, err);
    if (status == KILN_OK)
        status = check_hash(&vp8_answer, hash_of(planes), err);
    kiln_stream_reset(stream);
    kiln_bitmap_destroy(&block);
    return status;
}

static const struct kiln_known_answer *const stepless_answers[] = {&color_answer, &planes_answer,
                                                                   &webp_answer, &vp8_answer};

uint32_t kiln_selftest_count(void)
{
    size_t count = KILN_COUNT(stepless_answers);
    for (uint32_t op = 0; op < kiln_op_count(); op++)
        count += kiln_op_at(op)->answers.count;
    return (uint32_t)count;
}

/* Cases are numbered through the operations, in the registry's order, and then the others. */
static const struct kiln_known_answer *answer_at(size_t index)
{
    for (uint32_t op = 0; op < kiln_op_count(); op++) {
        if (index < kiln_op_at(op)->answers.count)
            return &kiln_op_at(op)->answers.items[index];
        index -= kiln_op_at(op)->answers.count;
    }
    return stepless_answers[index];
}

bool kiln_selftest_applies(const struct kiln_stream *stream, uint32_t index)
{
    if (answer_at(index) == &vp8_answer)
        return kiln_vp8_suits(kiln_stream_device(stream));
    return answer_at(index) != &webp_answer || webp_coder(stream);
}

const char *kiln_selftest_name(uint32_t index)
{
    return answer_at(index)->name;
}

static enum kiln_status check_job(struct kiln_stream *stream, const struct kiln_known_answer *known,
                                  struct kiln_error *err)
{
    struct kiln_bytes scene = {0};
    struct kiln_bytes moved = {0};
    enum kiln_status status = write_scene(known, 0, &scene, err);
    if (status == KILN_OK && known->paired)
        status = write_scene(known, 2, &moved, err);
    if (status == KILN_OK) {
        struct kiln_recipe recipe = {
            .steps = known->steps,
            .parts = {[KILN_PART_IMAGE] = kiln_bytes_span(&scene),
                      [KILN_PART_NEXT] = kiln_bytes_span(&moved),
                      [KILN_PART_OVERLAY] = kiln_bytes_span(&moved),
                      [KILN_PART_TEMPLATE] = kiln_bytes_span(&moved)},
            .format = known->jpeg ? KILN_FORMAT_JPEG : KILN_FORMAT_NPY,
            .has_band = known->has_band,
            .draw = known->draw,
            .later_frames = &recipe.parts[KILN_PART_IMAGE],
            .later_count = known->clip,
        };
        status = check_reply(stream, known, &recipe, err);
    }
    kiln_bytes_free(&scene);
    kiln_bytes_free(&moved);
    return status;
}

enum kiln_status kiln_selftest_case(struct kiln_stream *stream, uint32_t index,
                                    struct kiln_error *err)
{
    const struct kiln_known_answer *known = answer_at(index);
    enum kiln_status status = known == &color_answer    ? check_colors(stream, err)
                              : known == &planes_answer ? check_planes(stream, err)
                              : known == &webp_answer   ? check_webp(stream, err)
                              : known == &vp8_answer    ? check_vp8(stream, err)
                                                        : check_job(stream, known, err);
    if (status == KILN_OK)
        return KILN_OK;
    const struct kiln_device *device = kiln_stream_device(stream);
    return kiln_fail(err, status, "%s failed the known-answer test '%s'. %s%s%s", device->id,
                     known->name, err->detail, device->flaw[0] ? " " : "", device->flaw);
}

enum kiln_status kiln_selftest(struct kiln_stream *stream, struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (uint32_t index = 0; status == KILN_OK && index < kiln_selftest_count(); index++)
        if (kiln_selftest_applies(stream, index))
            status = kiln_selftest_case(stream, index, err);
    return status;
}
