/* A host believes nothing that a codec process says until it is checked. */
#include "support/support.h"
#include "workers/codec/protocol.h"

#include <string.h>

static const struct kiln_codec_reply sound = {
    .shape = {640, 480, 3, KILN_U8}, .orientation = KILN_UPRIGHT, .frames = 1};

static bool passes(struct kiln_codec_reply reply, enum kiln_codec_call call)
{
    struct kiln_codec_request request = {
        .call = call, .shape = sound.shape, .limits = KILN_DEFAULT_LIMITS};
    return kiln_codec_reply_validate(&reply, &request);
}

static void an_impossible_header_is_refused(void **state)
{
    (void)state;
    assert_true(passes(sound, KILN_CODEC_READ_HEADER));
    static const struct kiln_shape shapes[] = {
        {0, 1, 3, KILN_U8},          {1, 0, 3, KILN_U8},
        {1, 1, 0, KILN_U8},          {1, 1, 5, KILN_U8},
        {1, 1, 3, KILN_DEPTH_COUNT}, {65536, 1, 3, KILN_U8},
        {60000, 60000, 3, KILN_U8},  {UINT32_MAX, UINT32_MAX, 3, KILN_U8},
    };
    for (size_t i = 0; i < KILN_COUNT(shapes); i++) {
        struct kiln_codec_reply reply = sound;
        reply.shape = shapes[i];
        assert_false(passes(reply, KILN_CODEC_READ_HEADER));
    }
    for (uint32_t orientation = 0; orientation <= 9; orientation++) {
        struct kiln_codec_reply reply = sound;
        reply.orientation = orientation;
        assert_int_equal(passes(reply, KILN_CODEC_READ_HEADER),
                         orientation >= 1 && orientation <= 8);
    }
}

static void spare_rows_must_be_paid_for(void **state)
{
    (void)state;
    struct kiln_codec_reply reply = sound;
    reply.spare_rows = 2;
    assert_false(passes(reply, KILN_CODEC_READ_HEADER));
    reply.working_bytes = UINT64_MAX;
    assert_true(passes(reply, KILN_CODEC_READ_HEADER));
    struct kiln_header header = {0};
    kiln_codec_reply_get_header(&reply, &header);
    assert_in_range(header.working_bytes, UINT32_MAX, UINT64_MAX / 1024);
    reply.spare_rows = UINT32_MAX;
    assert_false(passes(reply, KILN_CODEC_READ_HEADER));
}

static void only_so_much_may_follow(void **state)
{
    (void)state;
    struct kiln_codec_reply reply = sound;
    reply.following_bytes = kiln_shape_bytes(sound.shape);
    assert_true(passes(reply, KILN_CODEC_READ_HEADER));
    assert_true(passes(reply, KILN_CODEC_ENCODE));
    assert_false(passes(reply, KILN_CODEC_DECODE));
    reply.following_bytes = KILN_MAX_DESCRIPTION_BYTES;
    assert_true(passes(reply, KILN_CODEC_DESCRIBE_SPACE));
    reply.following_bytes++;
    assert_false(passes(reply, KILN_CODEC_DESCRIBE_SPACE));
    reply.following_bytes = KILN_MAX_ICC_BYTES + 1;
    assert_false(passes(reply, KILN_CODEC_READ_HEADER));
    assert_false(passes(reply, KILN_CODEC_ENCODE));
}

static void a_file_of_frames_grows_by_degrees_and_follows_the_last(void **state)
{
    (void)state;
    struct kiln_codec_request request = {KILN_CODEC_WRITE_FRAME, .shape = sound.shape,
                                         .frame = {0, 2}, .written_bytes = 64 * KILN_MIB};
    struct kiln_codec_reply reply = {.written_bytes = 65 * KILN_MIB};
    assert_true(kiln_codec_reply_validate(&reply, &request));
    reply.following_bytes = reply.written_bytes;
    assert_false(kiln_codec_reply_validate(&reply, &request));
    request.frame.index = 1;
    assert_true(kiln_codec_reply_validate(&reply, &request));
    reply.written_bytes = 80 * KILN_MIB;
    assert_false(kiln_codec_reply_validate(&reply, &request));
    assert_false(
        passes((struct kiln_codec_reply){.duration_us = UINT64_MAX}, KILN_CODEC_READ_FRAME));
}

static void an_error_ends_and_speaks_only_for_the_codec(void **state)
{
    (void)state;
    static const enum kiln_status others[] = {KILN_DEVICE_FAULT, KILN_UNAUTHORIZED, KILN_DRAINING,
                                              KILN_STATUS_COUNT, (enum kiln_status)UINT32_MAX};
    struct kiln_codec_reply reply = {0};
    for (size_t i = 0; i < KILN_COUNT(others); i++) {
        reply.error.status = others[i];
        assert_false(passes(reply, KILN_CODEC_DECODE));
    }
    memset(&reply.error, 'x', sizeof reply.error);
    reply.error.status = KILN_INVALID_IMAGE;
    assert_true(kiln_codec_reply_validate(&reply, &(struct kiln_codec_request){KILN_CODEC_DECODE}));
    assert_non_null(memchr(reply.error.detail, 0, sizeof reply.error.detail));
    assert_non_null(memchr(reply.error.param, 0, sizeof reply.error.param));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_impossible_header_is_refused),
        cmocka_unit_test(spare_rows_must_be_paid_for),
        cmocka_unit_test(only_so_much_may_follow),
        cmocka_unit_test(a_file_of_frames_grows_by_degrees_and_follows_the_last),
        cmocka_unit_test(an_error_ends_and_speaks_only_for_the_codec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
