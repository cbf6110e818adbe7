#include "core/ops/points.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COORDINATE 1e9
#define MAX_ID INT32_MAX /* which leaves 32 bits room for all that one request can add */
#define NO_ID UINT32_MAX

uint64_t kiln_points_bytes(uint32_t count)
{
    return kiln_round_up(sizeof(struct kiln_points) +
                             KILN_MAX(count, 1) * sizeof(struct kiln_track),
                         KILN_BUFFER_ALIGN_BYTES);
}

static const json_t *last_item(const json_t *list)
{
    return json_array_get(list, json_array_size(list) - 1);
}

/* The list of points in a reply or in one of its frames, or NULL. */
static const json_t *list_in(const json_t *reply)
{
    static const char *const names[] = {"tracks",  "corners",    "features",
                                        "matches", "components", "points"};
    for (size_t i = 0; i < KILN_COUNT(names); i++)
        if (json_is_array(json_object_get(reply, names[i])))
            return json_object_get(reply, names[i]);
    return NULL;
}

/* A pipeline's results may hold one list of points. */
static enum kiln_status find_result(const json_t *results, const json_t **out,
                                    struct kiln_error *err)
{
    *out = NULL;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (*out && list_in(result))
            return kiln_fail_param(err, "points",
                                   "Several of the reply's results hold points. Send one of them.");
        *out = list_in(result) ? result : *out;
    }
    return KILN_OK;
}

/* *out becomes the object that holds the points, or the list itself, or NULL. */
static enum kiln_status find_holder(const json_t *root, const json_t **out, struct kiln_error *err)
{
    const json_t *results = json_is_array(root) ? root : json_object_get(root, "results");
    const json_t *frames = json_is_array(root) ? root : json_object_get(root, "frames");
    const json_t *first = json_array_get(results, 0);
    if (json_object_get(first, "op") && !json_object_get(first, "x"))
        return find_result(results, out, err);
    *out = !list_in(root) && list_in(last_item(frames)) ? last_item(frames) : root;
    return KILN_OK;
}

static bool read_coordinate(const json_t *value, float *coordinate)
{
    if (!json_is_number(value) || fabs(json_number_value(value)) > MAX_COORDINATE)
        return false;
    *coordinate = (float)json_number_value(value);
    return true;
}

static bool read_place(const json_t *item, struct kiln_track *point)
{
    /* Where a track ended, the middle of a component, or any other point. */
    static const char *const names[][2] = {{"to_x", "to_y"}, {"center_x", "center_y"}, {"x", "y"}};
    if (json_array_size(item) == 1)
        item = json_array_get(item, 0);
    if (json_array_size(item) == 2)
        return read_coordinate(json_array_get(item, 0), &point->to_x) &&
               read_coordinate(json_array_get(item, 1), &point->to_y);
    for (size_t i = 0; i < KILN_COUNT(names); i++)
        if (json_object_get(item, names[i][0]))
            return read_coordinate(json_object_get(item, names[i][0]), &point->to_x) &&
                   read_coordinate(json_object_get(item, names[i][1]), &point->to_y);
    return false;
}

/* An id that is no number, such as a name, counts as absent. */
static enum kiln_status read_id(const json_t *value, uint32_t *id, struct kiln_error *err)
{
    double number = json_number_value(value);
    if (number < 0 || number > MAX_ID || number != floor(number))
        return kiln_fail_param(err, "points",
                               "An id is a whole number from 0 to %d, not %.10g. Leave the ids "
                               "out to number the points afresh.",
                               MAX_ID, number);
    *id = json_is_number(value) ? (uint32_t)number : NO_ID;
    return KILN_OK;
}

/* A lost track is left out, but its id stays used. */
static enum kiln_status add_point(const json_t *list, size_t index, struct kiln_points *points,
                                  struct kiln_error *err)
{
    const json_t *item = json_array_get(list, index);
    struct kiln_track point = {.found = !json_is_false(json_object_get(item, "found"))};
    if (!read_place(item, &point))
        return kiln_fail_param(
            err, "points",
            "The point at index %zu is not two numbers from -1e9 to 1e9. " KILN_POINTS_ADVICE,
            index);
    if (read_id(json_object_get(item, "id"), &point.id, err) != KILN_OK)
        return err->status;
    if (point.id != NO_ID)
        points->list.next_id = KILN_MAX(points->list.next_id, point.id + 1);
    if (point.found)
        points->items[points->list.head.count++] = point;
    return KILN_OK;
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

static enum kiln_status check_ids_differ(const struct kiln_points *points, struct kiln_error *err)
{
    uint32_t count = points->list.head.count;
    uint32_t *ids = malloc(KILN_MAX(count, 1) * sizeof *ids);
    if (!ids)
        return kiln_fail_memory(err);
    for (uint32_t i = 0; i < count; i++)
        ids[i] = points->items[i].id;
    qsort(ids, count, sizeof *ids, compare_ids);
    enum kiln_status status = KILN_OK;
    for (uint32_t i = 1; i < count && status == KILN_OK; i++)
        if (ids[i] == ids[i - 1])
            status = kiln_fail_param(
                err, "points", "Two points have the id %u. Give each its own, or none.", ids[i]);
    free(ids);
    return status;
}

static enum kiln_status fill_points(const json_t *holder, const json_t *list,
                                    struct kiln_points *points, struct kiln_error *err)
{
    uint32_t next_id = NO_ID;
    enum kiln_status status = read_id(json_object_get(holder, "next_id"), &next_id, err);
    points->list.next_id = next_id == NO_ID ? 0 : next_id;
    for (size_t i = 0; i < json_array_size(list) && status == KILN_OK; i++)
        status = add_point(list, i, points, err);
    if (status != KILN_OK)
        return status;
    for (uint32_t i = 0; i < points->list.head.count; i++)
        if (points->items[i].id == NO_ID)
            points->items[i].id = points->list.next_id++;
    return check_ids_differ(points, err);
}

static enum kiln_status read_points(const json_t *root, uint32_t max_points,
                                    struct kiln_points **out, struct kiln_error *err)
{
    const json_t *holder = NULL;
    if (find_holder(root, &holder, err) != KILN_OK)
        return err->status;
    const json_t *list = json_is_array(holder) ? holder : list_in(holder);
    if (!list)
        return kiln_fail_param(err, "points",
                               "The part holds no list of points. " KILN_POINTS_ADVICE);
    size_t count = json_array_size(list);
    if (count > max_points) {
        kiln_fail_too_large(err, max_points, count,
                            "The list has %zu points, more than the limit of %u. Send fewer.",
                            count, max_points);
        return kiln_error_blame(err, "points");
    }
    size_t bytes = kiln_points_bytes((uint32_t)count);
    struct kiln_points *points = aligned_alloc(KILN_BUFFER_ALIGN_BYTES, bytes);
    if (!points)
        return kiln_fail_memory(err);
    memset(points, 0, bytes);
    enum kiln_status status = fill_points(holder, list, points, err);
    if (status == KILN_OK)
        *out = points;
    else
        free(points);
    return status;
}

/* Hands jansson the text before the outline's gap, and then the text after it. */
static size_t feed(void *buffer, size_t room, void *user)
{
    struct kiln_span *pieces = user;
    struct kiln_span *piece = pieces[0].size > 0 ? &pieces[0] : &pieces[1];
    size_t size = KILN_MIN(room, piece->size);
    memcpy(buffer, piece->data, size);
    *piece = (struct kiln_span){piece->data + size, piece->size - size};
    return size;
}

static bool starts_with(struct kiln_span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

enum kiln_status kiln_points_parse(struct kiln_span text, const struct kiln_points_outline *outline,
                                   uint32_t max_points, struct kiln_points **out,
                                   struct kiln_error *err)
{
    *out = NULL;
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
        return kiln_fail_param(err, "points", "The points are UTF-16. Save them as UTF-8.");
    size_t start = starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    size_t resume = KILN_MAX(outline->skip_end, start);
    struct kiln_span pieces[2] = {{text.data + start, KILN_MAX(outline->skip_start, start) - start},
                                  {text.data + resume, text.size - resume}};
    json_error_t fault;
    json_t *root = json_load_callback(feed, pieces, JSON_DECODE_INT_AS_REAL, &fault);
    if (!root && json_error_code(&fault) == json_error_out_of_memory)
        return kiln_fail_memory(err);
    if (!root && outline->skip_end > outline->skip_start) /* the gap has moved the fault's place */
        return kiln_fail_param(err, "points",
                               "The reply is cut short or damaged: %s. Send it whole.", fault.text);
    if (!root)
        return kiln_fail_param(
            err, "points",
            "The points are not valid JSON, at line %d, column %d: %s. " KILN_POINTS_ADVICE,
            fault.line, fault.column, fault.text);
    enum kiln_status status = read_points(root, max_points, out, err);
    json_decref(root);
    return status;
}
