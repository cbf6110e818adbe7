#include "core/job/selftest.h"

#include <inttypes.h>

#include "core/job/recipe.h"
#include "core/job/selftest_cases.h"

enum {
    JPEG_QUALITY = 90,
    LARGE_SCENE_SIDE = 256,
    LARGE_JPEG_QUALITY = 100,
};

static enum kiln_status write_scene(const struct kiln_known_answer *known, uint32_t shift,
                                    struct kiln_bytes *file, struct kiln_error *err)
{
    struct kiln_shape shape = {KILN_SCENE_WIDTH, KILN_SCENE_HEIGHT, known->channels, known->depth};
    struct kiln_encode_options options = {.quality = JPEG_QUALITY,
                                          .progressive = known->progressive};
    if (known->large) {
        shape.width = shape.height = LARGE_SCENE_SIDE;
        options.quality = LARGE_JPEG_QUALITY;
    }
    struct kiln_bitmap bitmap;
    enum kiln_status status = kiln_scene_create(shape, shift, &bitmap, err);
    if (status != KILN_OK)
        return status;
    const struct kiln_codec *codec =
        kiln_codec_get(known->jpeg ? KILN_FORMAT_JPEG : KILN_FORMAT_NPY);
    status = codec->encode(&bitmap, &options, file, err);
    kiln_bitmap_destroy(&bitmap);
    return status;
}

static enum kiln_status check_hash(uint64_t hash, uint64_t expected, struct kiln_error *err)
{
    if (hash == expected)
        return KILN_OK;
    return kiln_fail(err, KILN_DEVICE_FAULT,
                     "Its reply hashes to 0x%016" PRIx64 ", not 0x%016" PRIx64 ".", hash, expected);
}

static enum kiln_status check_reply(struct kiln_stream *stream,
                                    const struct kiln_known_answer *known,
                                    const struct kiln_recipe *recipe, struct kiln_error *err)
{
    struct kiln_bytes reply = {0};
    struct kiln_job_result result;
    enum kiln_status status = kiln_recipe_run(stream, recipe, &reply, &result);
    uint64_t hash = kiln_selftest_hash(kiln_bytes_span(&reply));
    kiln_bytes_free(&reply);
    *err = result.error;
    if (status != KILN_OK || check_hash(hash, known->reply_hash, err) != KILN_OK)
        return err->status;
    /* The fallback would otherwise hide a decoder that doubts every file. */
    if (known->jpeg && kiln_stream_device(stream)->runs_gpu_kernels &&
        result.decoder != KILN_CODER_DEVICE)
        return kiln_fail(err, KILN_DEVICE_FAULT, "The JPEG kernels did not take a valid file.");
    return KILN_OK;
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

static enum kiln_status check_kernels(struct kiln_stream *stream,
                                      const struct kiln_kernel_case *kernels,
                                      struct kiln_error *err)
{
    uint64_t hash = 0;
    enum kiln_status status = kernels->run(stream, &hash, err);
    return status == KILN_OK ? check_hash(hash, kernels->hash, err) : status;
}

/* Exactly one of the two is set. */
struct selftest_case {
    const struct kiln_known_answer *job;
    const struct kiln_kernel_case *kernels;
};

/* Cases are numbered through the operations, in the registry's order, and then the others. */
static struct selftest_case case_at(size_t index)
{
    for (uint32_t op = 0; op < kiln_op_count(); op++) {
        if (index < kiln_op_at(op)->answers.count)
            return (struct selftest_case){.job = &kiln_op_at(op)->answers.items[index]};
        index -= kiln_op_at(op)->answers.count;
    }
    return (struct selftest_case){.kernels = &kiln_kernel_cases[index]};
}

uint32_t kiln_selftest_count(void)
{
    size_t count = KILN_KERNEL_CASE_COUNT;
    for (uint32_t op = 0; op < kiln_op_count(); op++)
        count += kiln_op_at(op)->answers.count;
    return (uint32_t)count;
}

bool kiln_selftest_applies(const struct kiln_stream *stream, uint32_t index)
{
    const struct kiln_kernel_case *kernels = case_at(index).kernels;
    return !kernels || !kernels->applies || kernels->applies(stream);
}

const char *kiln_selftest_name(uint32_t index)
{
    struct selftest_case known = case_at(index);
    return known.kernels ? known.kernels->name : known.job->name;
}

enum kiln_status kiln_selftest_case(struct kiln_stream *stream, uint32_t index,
                                    struct kiln_error *err)
{
    struct selftest_case known = case_at(index);
    enum kiln_status status = known.kernels ? check_kernels(stream, known.kernels, err)
                                            : check_job(stream, known.job, err);
    if (status == KILN_OK)
        return KILN_OK;
    const struct kiln_device *device = kiln_stream_device(stream);
    return kiln_fail(err, status, "%s failed the known-answer test '%s'. %s%s%s", device->id,
                     kiln_selftest_name(index), err->detail, device->flaw[0] ? " " : "",
                     device->flaw);
}

enum kiln_status kiln_selftest(struct kiln_stream *stream, struct kiln_error *err)
{
    enum kiln_status status = KILN_OK;
    for (uint32_t index = 0; status == KILN_OK && index < kiln_selftest_count(); index++)
        if (kiln_selftest_applies(stream, index))
            status = kiln_selftest_case(stream, index, err);
    return status;
}
