#include "core/color/space.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* Between these, no product in the kernel overflows or becomes subnormal, on which devices
 * disagree. PQ's peak is under 50. */
#define LEAST_NUMBER 1e-12F
#define MOST_NUMBER 1e4F

/* How far outside a space an sRGB primary may lie, as spaces that share one round it differently.
 */
#define GAMUT_SLACK 0.002

bool kiln_color_statements_match(const struct kiln_color_statement *one,
                                 const struct kiln_color_statement *other)
{
    return one->icc.size == other->icc.size && one->is_gray == other->is_gray &&
           (one->icc.size ? memcmp(one->icc.data, other->icc.data, one->icc.size)
                          : memcmp(&one->label, &other->label, sizeof one->label)) == 0;
}

static size_t table_floats(uint32_t model)
{
    return model == KILN_MODEL_GRID     ? KILN_GRID_FLOATS
           : model == KILN_MODEL_CURVES ? KILN_CURVES_FLOATS
                                        : 0;
}

static bool are_bounded(const void *floats, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float number;
        memcpy(&number, (const uint8_t *)floats + i * sizeof number, sizeof number);
        if (!(fabsf(number) <= MOST_NUMBER))
            return false;
    }
    return true;
}

bool kiln_space_description_is_sound(struct kiln_span description)
{
    struct kiln_space_head head;
    if (description.size < sizeof head)
        return false;
    memcpy(&head, description.data, sizeof head);
    size_t fixed_bytes = sizeof head + table_floats(head.model) * sizeof(float);
    return head.model <= KILN_MODEL_GRID && description.size >= fixed_bytes &&
           description.size - fixed_bytes <= KILN_MAX_MADE_ICC_BYTES &&
           are_bounded(head.to_light, KILN_COUNT(head.to_light)) &&
           are_bounded(description.data + sizeof head, table_floats(head.model));
}

static void drop_tiny(float *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = fabsf(numbers[i]) < LEAST_NUMBER ? 0 : numbers[i];
}

static double cofactor(const float matrix[9], size_t row, size_t column)
{
    const float *next = matrix + (row + 1) % 3 * 3;
    const float *last = matrix + (row + 2) % 3 * 3;
    return (double)next[(column + 1) % 3] * last[(column + 2) % 3] -
           (double)next[(column + 2) % 3] * last[(column + 1) % 3];
}

/* False if there is no inverse, or it takes an sRGB primary out of the space's gamut. */
static bool invert(const float matrix[9], float inverse[9])
{
    double determinant = 0;
    for (size_t column = 0; column < 3; column++)
        determinant += matrix[column] * cofactor(matrix, 0, column);
    for (size_t i = 0; i < 9; i++) {
        double entry = determinant != 0 ? cofactor(matrix, i % 3, i / 3) / determinant : NAN;
        if (!(entry >= -GAMUT_SLACK && entry <= MOST_NUMBER))
            return false;
        inverse[i] = (float)entry;
    }
    drop_tiny(inverse, 9);
    return true;
}

static bool curves_rise(const float *curves)
{
    for (size_t i = 1; i < KILN_CURVES_FLOATS; i++)
        if (i % KILN_CURVE_POINTS != 0 && curves[i] < curves[i - 1] - GAMUT_SLACK)
            return false;
    return true;
}

enum kiln_status kiln_color_space_create(struct kiln_span description,
                                         struct kiln_color_space **out, struct kiln_error *err)
{
    *out = NULL;
    if (!kiln_space_description_is_sound(description))
        return kiln_fail(err, KILN_INVALID_IMAGE,
                         "Reading the image's ICC profile gave an impossible answer. Strip or "
                         "replace the profile.");
    size_t tail_bytes = description.size - sizeof(struct kiln_space_head);
    struct kiln_color_space *space = calloc(1, sizeof *space + tail_bytes);
    if (!space || getrandom(&space->id, sizeof space->id, 0) != sizeof space->id) {
        free(space);
        return kiln_fail_memory(err);
    }
    atomic_init(&space->refcount, 1);
    struct kiln_space_head *head = memcpy(&space->head, description.data, sizeof *head);
    memcpy(space->table, description.data + sizeof *head, tail_bytes);
    head->label = kiln_label_normalize(head->label, false);
    drop_tiny(head->to_light, KILN_COUNT(head->to_light));
    drop_tiny(space->table, table_floats(head->model));
    space->table_bytes = table_floats(head->model) * sizeof(float);
    space->made_icc = (struct kiln_span){(const uint8_t *)space->table + space->table_bytes,
                                         tail_bytes - space->table_bytes};
    space->holds_srgb = head->model == KILN_MODEL_CURVES && curves_rise(space->table) &&
                        invert(head->to_light, space->from_light);
    *out = space;
    return KILN_OK;
}

struct kiln_color_space *kiln_color_space_ref(struct kiln_color_space *space)
{
    atomic_fetch_add(&space->refcount, 1);
    return space;
}

void kiln_color_space_unref(struct kiln_color_space **space)
{
    if (*space && atomic_fetch_sub(&(*space)->refcount, 1) == 1)
        free(*space);
    *space = NULL;
}
