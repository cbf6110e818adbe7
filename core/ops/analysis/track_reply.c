#include "core/ops/analysis/track_reply.h"

#include "core/ops/analysis/fit.h"
#include "core/ops/op.h"
#include "kernels/track/track.h"

enum {
    TRACK_JSON_BYTES = 144,
    FRAME_JSON_BYTES = 256, /* beside its tracks */

    /* More would take longer than the tracking does on a GPU, and add little to four unknowns. */
    MAX_FITTED_TRACKS = 256,
    FIT_TRIALS = 500,
    INLIER_PIXELS = 2,
    LEAST_INLIERS = 3, /* any two tracks agree on some similarity */
};

uint64_t kiln_clip_tracks_bytes(uint32_t capacity, uint32_t count)
{
    return count * (sizeof(struct kiln_track_list) + capacity * sizeof(struct kiln_track));
}

struct kiln_list kiln_clip_tracks_list(const struct kiln_clip_tracks *tracks, uint32_t pair)
{
    uint64_t head_bytes =
        kiln_clip_tracks_bytes(tracks->capacity, pair) + offsetof(struct kiln_track_list, head);
    return (struct kiln_list){tracks->buffer, tracks->capacity, sizeof(struct kiln_track),
                              (uint32_t)(head_bytes / sizeof(uint32_t))};
}

struct track_result {
    struct kiln_field_list tracks;
    struct kiln_field_list matrix;
    uint32_t inliers;
    uint32_t next_id;
    uint32_t truncated;
    struct kiln_field_list frames;
    float numbers[9]; /* of the matrix */
};

static const struct kiln_result_field track_fields[] = {
    {KILN_FIELD(struct kiln_track, x), .type = KILN_FIELD_FLOAT,
     .help = "Column in the previous frame"},
    {KILN_FIELD(struct kiln_track, y), .type = KILN_FIELD_FLOAT,
     .help = "Row in the previous frame"},
    {KILN_FIELD(struct kiln_track, to_x), .type = KILN_FIELD_FLOAT, .help = "Column in this frame"},
    {KILN_FIELD(struct kiln_track, to_y), .type = KILN_FIELD_FLOAT, .help = "Row in this frame"},
    {KILN_FIELD(struct kiln_track, found), .type = KILN_FIELD_FLAG,
     .help = "Whether the point could be followed"},
    {KILN_FIELD(struct kiln_track, error), .type = KILN_FIELD_FLOAT,
     .help = "Mean absolute difference between the two windows"},
    {KILN_FIELD(struct kiln_track, id), .type = KILN_FIELD_UINT,
     .help = "The point's id, which stays the same across frames and is never reused"},
};

// clang-format off
#define FRAME_FIELDS \
    {KILN_FIELD(struct track_result, tracks), KILN_LIST_OF(struct kiln_track, track_fields), \
     .figure = KILN_FIGURE_ARROWS, .help = "In the order of the points, with new corners last"}, \
    {KILN_FIELD(struct track_result, matrix), .type = KILN_FIELD_LIST, \
     .item = &(const struct kiln_result_field){.type = KILN_FIELD_FLOAT}, \
     .item_bytes = sizeof(float), \
     .help = "The 3x3 similarity transform from the previous frame to this one, row by row"}, \
    {KILN_FIELD(struct track_result, inliers), .type = KILN_FIELD_UINT, \
     .help = "Number of tracks that agree with the matrix to within 2 pixels. If fewer than " \
             "three agree, as after a cut, it is 0 and the matrix is the identity"}, \
    {KILN_FIELD(struct track_result, next_id), .type = KILN_FIELD_UINT, \
     .help = "The id that the next new track will get"}, \
    {KILN_FIELD(struct track_result, truncated), .type = KILN_FIELD_FLAG, \
     .help = "Whether there were more corners than max_corners"}
// clang-format on

static const struct kiln_result_field frame_fields[] = {FRAME_FIELDS};

const struct kiln_result_field kiln_track_results[] = {
    FRAME_FIELDS,
    {KILN_FIELD(struct track_result, frames), KILN_LIST_OF(struct track_result, frame_fields),
     .is_optional = true,
     .help = "Present if there are several `next` parts. It has the fields above for each frame, "
             "and the top-level fields describe the last frame"},
};

uint64_t kiln_track_reply_bytes(uint32_t capacity, uint32_t count)
{
    return (count + (count > 1)) * ((uint64_t)capacity * TRACK_JSON_BYTES + FRAME_JSON_BYTES);
}

static struct kiln_point_pair pair_of(const struct kiln_track *track)
{
    return (struct kiln_point_pair){track->x, track->y, track->to_x, track->to_y, 1};
}

/* Takes found tracks at even steps through the list, and returns how many. */
static uint32_t sample_found(struct kiln_field_list list, struct kiln_point_pair *pairs)
{
    const struct kiln_track *tracks = list.items;
    uint64_t found = 0;
    for (size_t i = 0; i < list.count; i++)
        found += tracks[i].found;
    uint32_t count = 0;
    uint64_t seen = 0;
    for (size_t i = 0; i < list.count; i++)
        if (tracks[i].found && seen++ * MAX_FITTED_TRACKS >= count * found)
            pairs[count++] = pair_of(&tracks[i]);
    return count;
}

static void fit_motion(struct track_result *frame)
{
    struct kiln_point_pair pairs[MAX_FITTED_TRACKS];
    struct kiln_fit_problem problem = {.model = KILN_MODEL_SIMILARITY,
                                       .pairs = pairs,
                                       .count = sample_found(frame->tracks, pairs),
                                       .max_error = INLIER_PIXELS,
                                       .max_trials = FIT_TRIALS};
    struct kiln_motion motion = kiln_fit_robust(&problem);
    bool is_found = motion.inliers >= LEAST_INLIERS;
    const struct kiln_track *tracks = frame->tracks.items;
    for (size_t i = 0; is_found && i < frame->tracks.count; i++) {
        pairs[0] = pair_of(&tracks[i]);
        frame->inliers += tracks[i].found && kiln_fit_is_inlier(&problem, &motion.map, 0);
    }
    struct kiln_map map = is_found ? motion.map : KILN_IDENTITY_MAP;
    for (size_t i = 0; i < KILN_COUNT(frame->numbers); i++)
        frame->numbers[i] = (float)map.rows[i / 3][i % 3];
    frame->matrix = (struct kiln_field_list){frame->numbers, KILN_COUNT(frame->numbers)};
}

void kiln_track_reply_write(const struct kiln_clip_tracks *tracks, struct kiln_bytes *json)
{
    struct track_result frames[KILN_MAX_NEXT_PARTS];
    struct track_result result = {0};
    for (uint32_t pair = 0; pair < tracks->count; pair++) {
        const struct kiln_track_list *list =
            (const void *)((const uint8_t *)tracks->downloaded +
                           kiln_clip_tracks_bytes(tracks->capacity, pair));
        frames[pair] = (struct track_result){
            .tracks = kiln_list_records(kiln_clip_tracks_list(tracks, pair), tracks->downloaded),
            .next_id = list->next_id,
            .truncated = list->head.truncated};
        fit_motion(&frames[pair]);
        result = frames[pair];
    }
    if (tracks->count > 1)
        result.frames = (struct kiln_field_list){frames, tracks->count};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(kiln_track_results), &result);
}
