#include <math.h>

#include "core/image/draw.h"
#include "support/support.h"

enum {
    WIDTH = 45,
    HEIGHT = 31,
    GROUND = 128,
};

struct record {
    float x, y, to_x, to_y;
    uint32_t found;
};

struct list {
    _Alignas(64) uint32_t count;
    struct record records[6];
};

static struct kiln_bitmap draw(struct kiln_stream *stream, enum kiln_mark mark,
                               const struct list *list)
{
    struct kiln_image canvas =
        kiln_image_create(stream, (struct kiln_shape){WIDTH, HEIGHT, 3, KILN_U8});
    kiln_stream_fill(stream, canvas.buffer, GROUND, kiln_shape_bytes(canvas.shape));
    struct kiln_buffer *buffer = kiln_stream_import(stream, list, sizeof *list);
    kiln_image_draw(stream, canvas,
                    &(struct kiln_marks){
                        .mark = mark,
                        .color = {0, 255, 0},
                        .records = buffer,
                        .first_word = 1,
                        .record_words = 5,
                        .flag_word = 4,
                        .capacity = KILN_COUNT(list->records),
                        .count = buffer,
                    });
    struct kiln_bitmap picture = test_download(stream, canvas);
    kiln_stream_reset(stream);
    return picture;
}

static void assert_drawn_alike(struct kiln_bitmap actual, struct kiln_bitmap expected)
{
    test_assert_same_pixels(&actual, &expected);
    kiln_bitmap_destroy(&actual);
    kiln_bitmap_destroy(&expected);
}

static void an_arrow_has_ink_an_outline_and_a_head(void **state)
{
    const struct test_device *test = *state;
    struct list list = {2, {{5, 10, 35, 10, 1}, {20.5F, 22, 0, 0, 0}, {0, 30, 44, 30, 1}}};
    struct kiln_bitmap picture = draw(test->stream, KILN_MARK_ARROW, &list);
    assert_true(test_sample(&picture, 10, 10, 1) == 255);
    assert_true(test_sample(&picture, 10, 12, 1) < GROUND);
    assert_true(test_sample(&picture, 10, 13, 1) == GROUND);
    assert_true(test_sample(&picture, 29, 13, 1) > 200);
    assert_true(test_sample(&picture, 24, 22, 0) == 255);   /* the failed one's red ring */
    assert_true(test_sample(&picture, 5, 30, 1) == GROUND); /* beyond the count */
    kiln_bitmap_destroy(&picture);
}

static void neither_order_nor_device_matters(void **state)
{
    const struct test_device *test = *state;
    struct list list = {UINT32_MAX,
                        {{3.3F, 2, 40, 28.6F, 1},
                         {40, 1, 2, 29, 1},
                         {21, 14, 0, 0, 0},
                         {22, 15, 22, 15, 1},
                         {-900, 9, 900, 20, 1},
                         {44, 30, 30, -70, 1}}};
    struct list reversed = {KILN_COUNT(list.records)};
    for (uint32_t i = 0; i < reversed.count; i++)
        reversed.records[i] = list.records[reversed.count - 1 - i];
    for (enum kiln_mark mark = KILN_MARK_RING; mark <= KILN_MARK_ARROW; mark++)
        assert_drawn_alike(draw(test->stream, mark, &list),
                           draw(test->cpu_stream, mark, &reversed));
}

static void marks_that_are_nowhere_draw_nothing(void **state)
{
    const struct test_device *test = *state;
    struct list nowhere = {
        4,
        {{NAN, 5, 9, 9, 1}, {5, 5, INFINITY, 9, 1}, {5, -1e30F, 5, 9, 0}, {-50, -50, -9, 90, 1}}};
    assert_drawn_alike(draw(test->stream, KILN_MARK_ARROW, &nowhere),
                       draw(test->cpu_stream, KILN_MARK_ARROW, &(struct list){0}));
}

int main(void)
{
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(an_arrow_has_ink_an_outline_and_a_head),
        cmocka_unit_test(neither_order_nor_device_matters),
        cmocka_unit_test(marks_that_are_nowhere_draw_nothing),
    };
    return test_run_on_devices("draw", cases, KILN_COUNT(cases));
}
