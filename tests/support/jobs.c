#include "support/jobs.h"
#include "support/decoding.h"

#include <string.h>

struct kiln_bytes test_encode(const struct kiln_bitmap *bitmap, enum kiln_format format)
{
    struct kiln_bytes file = {0};
    struct kiln_error err;
    struct kiln_encode_options options = {.quality = 85};
    if (kiln_codec_get(format)->encode(bitmap, &options, &file, &err) != KILN_OK)
        fail_msg("%s", err.detail);
    return file;
}

struct kiln_bytes test_noise_file(struct kiln_shape shape, enum kiln_format format)
{
    struct kiln_bitmap noise = test_noise(shape, 1);
    struct kiln_bytes file = test_encode(&noise, format);
    kiln_bitmap_destroy(&noise);
    return file;
}

struct kiln_bitmap test_decode(struct kiln_span file)
{
    struct kiln_header header;
    struct kiln_bitmap bitmap = {0};
    struct kiln_error err;
    if (kiln_header_read(file, &header, &err) != KILN_OK ||
        test_try_decode(file, &header, &(struct kiln_decode_options){0}, &bitmap, &err) != KILN_OK)
        fail_msg("%s", err.detail);
    kiln_header_destroy(&header);
    return bitmap;
}

struct kiln_bytes test_run(struct kiln_stream *stream, const struct kiln_recipe *recipe)
{
    struct kiln_bytes reply = {0};
    struct kiln_job_result result;
    if (kiln_recipe_run(stream, recipe, &reply, &result) != KILN_OK)
        fail_msg("'%s' on %s: %s", recipe->steps, kiln_stream_device(stream)->id,
                 result.error.detail);
    return reply;
}

struct kiln_bytes test_run_like_cpu(const struct test_device *test,
                                    const struct kiln_recipe *recipe)
{
    struct kiln_bytes actual = test_run(test->stream, recipe);
    struct kiln_bytes expected = test_run(test->cpu_stream, recipe);
    if (actual.size != expected.size || memcmp(actual.data, expected.data, actual.size) != 0) {
        print_error("'%s' differs between %s and the CPU.\n", recipe->steps, test->device->id);
        if (actual.data[0] == '{')
            fail_msg("%.600s\nis not\n%.600s", (char *)actual.data, (char *)expected.data);
        struct kiln_bitmap got = test_decode(kiln_bytes_span(&actual));
        struct kiln_bitmap wanted = test_decode(kiln_bytes_span(&expected));
        test_assert_same_pixels(&got, &wanted);
        fail_msg("The files differ, though their pixels do not.");
    }
    kiln_bytes_free(&expected);
    return actual;
}

struct kiln_bitmap test_apply(const struct test_device *test, const char *steps,
                              const struct kiln_bitmap *input)
{
    struct kiln_bytes file = test_encode(input, KILN_FORMAT_NPY);
    struct kiln_recipe recipe = {steps, {kiln_bytes_span(&file)}, KILN_FORMAT_NPY};
    struct kiln_bytes reply = test_run_like_cpu(test, &recipe);
    struct kiln_bitmap result = test_decode(kiln_bytes_span(&reply));
    kiln_bytes_free(&file);
    kiln_bytes_free(&reply);
    return result;
}

struct kiln_bytes test_join_reply(const struct kiln_job *job)
{
    struct kiln_job_reply reply;
    kiln_job_reply(job, &reply);
    struct kiln_bytes joined = {0};
    assert_non_null(kiln_bytes_reserve(&joined, reply.bytes));
    for (uint32_t i = 0; i < reply.count; i++)
        kiln_bytes_append(&joined, reply.pieces[i].data, reply.pieces[i].size);
    return joined;
}

uint32_t test_occurrences(const struct kiln_bytes *reply, const char *text)
{
    uint32_t count = 0;
    for (size_t i = 0; i + strlen(text) <= reply->size; i++)
        count += memcmp(reply->data + i, text, strlen(text)) == 0;
    return count;
}
