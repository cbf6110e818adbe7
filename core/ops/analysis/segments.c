#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/image/draw.h"
#include "core/ops/analysis/sort.h"
#include "core/ops/filter/canny.h"
#include "kernels/segments/claim.h"

enum {
    /* Enough to fill a large GPU; the room for seeds is far above their usual number. */
    MAX_LINE_THREADS = 1024 * KILN_LINE_GROUP,
    VOTES_WITHOUT_GRADIENTS = 80,
};

enum edge_source {
    EDGES_CANNY,
    EDGES_NONE,
};

struct segments_args {
    double rho;
    double theta;
    int32_t threshold;
    double min_length;
    double max_gap;
    int32_t max_segments;
    int32_t edges;
    struct kiln_canny_args canny;
};

struct segments_state {
    struct kiln_buffer *tally;
    const uint32_t *reply; /* the start of the tally, on the host */
    uint32_t capacity;     /* segments that it has room for */
};

static const char *const edge_sources[] = {"canny", "none", NULL};

static const struct kiln_param params[] = {
    {.name = "rho",
     .help = "Width in pixels of the band in which edge pixels vote for a line. Raise it to follow "
             "rough edges",
     .type = KILN_PARAM_FLOAT,
     .min = 0.5,
     .max = KILN_MAX_RHO,
     .default_value = 1,
     .offset = offsetof(struct segments_args, rho)},
    {.name = "theta",
     .help = "Step between the directions that are searched, in degrees. The angles of the results "
             "are not rounded to it",
     .type = KILN_PARAM_FLOAT,
     .min = 0.1,
     .max = 90,
     .default_value = 1,
     .offset = offsetof(struct segments_args, theta)},
    {.name = "threshold",
     .help = "Minimum number of votes, which are edge pixels on the segment or in line with it. "
             "Default: 80 with edges=none, and otherwise no minimum",
     .type = KILN_PARAM_INT,
     .presence = KILN_PARAM_OPTIONAL,
     .min = 1,
     .max = 1e6,
     .offset = offsetof(struct segments_args, threshold)},
    {.name = "min_length",
     .help = "Minimum length of a segment, in pixels",
     .type = KILN_PARAM_FLOAT,
     .max = KILN_SEGMENT_MAX_SIDE,
     .default_value = 50,
     .offset = offsetof(struct segments_args, min_length)},
    {.name = "max_gap",
     .help = "Longest gap within a segment, in pixels",
     .type = KILN_PARAM_FLOAT,
     .max = 1000,
     .default_value = 5,
     .offset = offsetof(struct segments_args, max_gap)},
    {.name = "max_segments",
     .help = "Maximum number of segments; the longest are kept",
     .type = KILN_PARAM_INT,
     .min = 1,
     .max = 100000,
     .default_value = 4096,
     .offset = offsetof(struct segments_args, max_segments)},
    {.name = "edges",
     .help = "canny detects edges using low and high. none treats the image itself as an edge map",
     .type = KILN_PARAM_CHOICE,
     .choices = edge_sources,
     .offset = offsetof(struct segments_args, edges)},
    KILN_CANNY_PARAMS(offsetof(struct segments_args, canny)),
};

static enum kiln_status plan(const struct kiln_op_plan *step, struct kiln_shape *output,
                             struct kiln_error *err)
{
    struct kiln_limits limits = {.max_pixels = KILN_SEGMENT_MAX_PIXELS,
                                 .max_side = KILN_SEGMENT_MAX_SIDE};
    if (kiln_part_check_size(step, KILN_PART_MASK, err) != KILN_OK)
        return err->status;
    return kiln_limits_check(&limits, output->width, output->height, "The image for segments", err);
}

static uint32_t direction_count(double theta)
{
    return 2 * (uint32_t)(45 / theta + 1e-9) + 1;
}

/* Directions are ordered from the axis outwards, so that the one nearer the axis wins a tie. */
static void fill_directions(const void *key, void *table)
{
    double theta = *(const double *)key;
    struct kiln_direction *directions = table;
    for (uint32_t i = 0; i < direction_count(theta); i++) {
        uint32_t multiple = (i + 1) / 2;
        double slope = tan(multiple * theta * (i % 2 ? M_PI : -M_PI) / 180);
        directions[i].slope = (float)slope;
        for (int step = 0; step < KILN_WINDOW_STEPS; step++)
            directions[i].shifts[step] =
                (uint32_t)(16 + lround(slope * (step - KILN_MAX_HALF_WINDOW)));
    }
}

static uint32_t bits_for(uint64_t largest)
{
    return 64 - (uint32_t)__builtin_clzll(largest | 1);
}

static uint32_t ballot_count(struct kiln_segments_params p)
{
    return kiln_ballot_count(p, 0) + kiln_ballot_count(p, 1);
}

static uint32_t seed_capacity(struct kiln_segments_params p)
{
    return ballot_count(p) * (KILN_VOTE_LANES / 2);
}

static uint32_t cell_count(struct kiln_segments_params p)
{
    return 2 * (kiln_sector_cells(p, 0) + kiln_sector_cells(p, 1));
}

static uint32_t min_seed_votes(struct kiln_segments_params p)
{
    uint32_t window = 2 * p.half_window + 1;
    /* What a dotted line gets if its gaps are the widest allowed. */
    uint32_t dotted = KILN_MAX(window / KILN_MAX(p.max_gap + 1, 2), 3);
    /* The gradients around a dot point every way, so a line that follows them has dashes. */
    uint32_t dashed = KILN_MIN(5 * dotted / 2, 2 * window / 5);
    return p.has_gradients ? KILN_MAX(dotted, dashed) : dotted;
}

static struct kiln_segments_params search_for(const struct segments_args *args,
                                              struct kiln_shape shape)
{
    /* The shortest segment, if diagonal, should fill the window and cross two anchors. */
    double fewest_steps = args->min_length * M_SQRT1_2;
    uint32_t spacing = fewest_steps >= 32 ? 16 : fewest_steps >= 16 ? 8 : 4;
    struct kiln_segments_params p = {
        .shape = shape,
        .has_gradients = args->edges == EDGES_CANNY,
        .flat_gradient = (int32_t)(fmin(args->canny.low, args->canny.high) / 2),
        .direction_count = direction_count(args->theta),
        .half_window = (uint32_t)fmin(fmax(fewest_steps / 2, 4), KILN_MAX_HALF_WINDOW),
        .anchor_spacing = spacing,
        .claim_spacing = KILN_MAX(spacing / 2, KILN_MIN_HITS),
        .min_square_length = (uint32_t)ceil(args->min_length * args->min_length),
        .max_gap = (uint32_t)args->max_gap,
        .start_bits = bits_for(kiln_shape_pixels(shape) - 1),
        .half_rho = (float)(args->rho / 2),
    };
    p.min_votes = args->threshold != KILN_UNSET ? (uint32_t)args->threshold
                  : p.has_gradients             ? 0
                                                : VOTES_WITHOUT_GRADIENTS;
    p.min_seed_votes = min_seed_votes(p);
    p.max_segments = KILN_MIN((uint32_t)args->max_segments, seed_capacity(p));
    struct kiln_segment diagonal = {0, 0, (int32_t)shape.width - 1, (int32_t)shape.height - 1};
    p.direction_bits = KILN_MIN(64 - p.start_bits - bits_for(kiln_square_length(diagonal)), 32);
    p.held_word = KILN_TALLY_SEGMENTS + KILN_SEGMENT_WORDS * p.max_segments;
    p.ranks_word = p.held_word + (uint32_t)kiln_div_up(cell_count(p), 32);
    return p;
}

/* Noise is the worst case: every anchor has seeds, and wide bands and gaps let them all run far. */
static struct kiln_op_cost cost(const struct kiln_op_plan *step)
{
    const struct segments_args *args = step->args;
    struct kiln_segments_params p = search_for(args, step->input);
    uint64_t pixel_ns = 2400 / p.anchor_spacing;
    if (args->rho > 2 || args->max_gap > 16 || args->theta < 0.5)
        pixel_ns += 250;
    uint64_t seed_bytes = sizeof(struct kiln_line) + 2 * sizeof(uint64_t);
    return (struct kiln_op_cost){
        .work_ns = kiln_shape_pixels(step->input) * pixel_ns,
        .scratch_bytes = kiln_canny_cost(step).scratch_bytes + seed_capacity(p) * seed_bytes +
                         cell_count(p) * sizeof(uint32_t) +
                         kiln_gray_copy_bytes(step->parts[KILN_PART_MASK]),
        .report_bytes = p.max_segments * KILN_REPORT_ITEM_BYTES,
    };
}

static struct kiln_buffer *pack(const struct kiln_op_run *run, struct kiln_image gray,
                                const struct kiln_segments_params *p)
{
    const struct segments_args *args = run->args;
    struct kiln_stream *stream = run->stream;
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image edges = p->has_gradients ? kiln_canny(stream, gray, &args->canny)
                                               : kiln_image_gray(stream, run->input);
    struct kiln_image mask =
        p->mask.width ? kiln_image_gray(stream, run->parts[KILN_PART_MASK]) : edges;
    struct kiln_buffer *planes =
        kiln_stream_buffer(stream, kiln_planes_words(p->shape) * sizeof(uint32_t));
    kiln_stream_launch(
        stream,
        &(struct kiln_launch){
            .kernel = &kiln_kernel_pack_edges,
            .threads = {kiln_plane_rows(p->shape.width),
                        kiln_plane_rows(p->shape.height) * KILN_PACK_GROUP},
            .params = p,
            .params_bytes = sizeof *p,
            .buffers = {{edges.buffer, .sampled = true}, {mask.buffer, .sampled = true}, {planes}},
        });
    kiln_stream_release_since(stream, mark, planes);
    return planes;
}

/* Leaves the longest segments in the tally. */
static void search(const struct kiln_op_run *run, struct kiln_segments_params p,
                   struct kiln_buffer *planes, struct kiln_buffer *gray, struct kiln_buffer *tally)
{
    const struct segments_args *args = run->args;
    struct kiln_stream *stream = run->stream;
    uint32_t capacity = seed_capacity(p);
    struct kiln_table directions = {fill_directions, &args->theta, sizeof args->theta,
                                    p.direction_count * sizeof(struct kiln_direction)};
    struct kiln_buffer *lines = kiln_stream_buffer(stream, capacity * sizeof(struct kiln_line));
    struct kiln_launch launch = {
        .kernel = &kiln_kernel_vote_lines,
        .threads = {ballot_count(p)},
        .params = &p,
        .params_bytes = sizeof p,
        .buffers = {{planes}, {kiln_stream_table(stream, &directions)}, {lines}, {tally}, {gray}},
    };
    kiln_stream_launch(stream, &launch);

    struct kiln_sort sort = {.keys = kiln_stream_buffer(stream, capacity * sizeof(uint64_t)),
                             .counters = tally,
                             .count_index = KILN_TALLY_KEPT,
                             .capacity = capacity,
                             .limit = p.max_segments};
    launch.threads[0] = KILN_MIN(capacity, MAX_LINE_THREADS);
    launch.buffers[1].buffer = sort.keys;
    launch.kernel = &kiln_kernel_follow_seeds;
    kiln_stream_launch(stream, &launch);
    launch.kernel = &kiln_kernel_judge_segments;
    kiln_stream_launch(stream, &launch);
    for (p.round = 1; p.round < KILN_ROUNDS; p.round++) {
        launch.kernel = &kiln_kernel_retry_segments;
        kiln_stream_launch(stream, &launch);
        launch.kernel = &kiln_kernel_judge_segments;
        kiln_stream_launch(stream, &launch);
    }
    launch.buffers[1].buffer = kiln_sort_descending(stream, &sort);
    launch.kernel = &kiln_kernel_place_segments;
    kiln_stream_launch(stream, &launch);
}

static void analyse(const struct kiln_op_run *run)
{
    const struct segments_args *args = run->args;
    struct kiln_shape shape = run->input.shape;
    shape.channels = 1;
    shape.depth = args->edges == EDGES_CANNY ? KILN_U8 : shape.depth;
    struct kiln_segments_params p = search_for(args, shape);
    p.mask = run->parts[KILN_PART_MASK].shape;
    p.mask.channels = 1;
    struct kiln_image gray = {0};
    if (p.has_gradients)
        gray = kiln_image_convert(run->stream, run->input, 1, KILN_U8, NULL);
    struct kiln_buffer *planes = pack(run, gray, &p);

    struct segments_state *state = run->state;
    uint64_t tally_bytes = (p.ranks_word + cell_count(p)) * sizeof(uint32_t);
    state->tally = kiln_stream_buffer(run->stream, tally_bytes);
    state->capacity = p.max_segments;
    kiln_stream_fill(run->stream, state->tally, 0, tally_bytes);
    search(run, p, planes, p.has_gradients ? gray.buffer : planes, state->tally);
    state->reply =
        kiln_stream_download(run->stream, state->tally, 0, p.held_word * sizeof(uint32_t));
}

/* A segment in the tally, whose points are x | y << 16, on a little-endian host. */
struct packed_segment {
    uint16_t x1, y1, x2, y2;
    float score;
};

struct segments_result {
    struct kiln_field_list segments;
    uint32_t truncated;
};

static const struct kiln_result_field segment_fields[] = {
    {KILN_FIELD(struct packed_segment, x1), .type = KILN_FIELD_UINT16,
     .help = "Column of the upper end, or of the left end if the segment is horizontal"},
    {KILN_FIELD(struct packed_segment, y1), .type = KILN_FIELD_UINT16, .help = "Row of that end"},
    {KILN_FIELD(struct packed_segment, x2), .type = KILN_FIELD_UINT16,
     .help = "Column of the other end"},
    {KILN_FIELD(struct packed_segment, y2), .type = KILN_FIELD_UINT16,
     .help = "Row of the other end"},
    {KILN_FIELD(struct packed_segment, score), .type = KILN_FIELD_FLOAT,
     .help = "Significance: pure noise would contain 10^-score segments as good as this one"},
};

static const struct kiln_result_field results[] = {
    {KILN_FIELD(struct segments_result, segments),
     KILN_LIST_OF(struct packed_segment, segment_fields), .figure = KILN_FIGURE_LINES,
     .help = "The segments, longest first. Ties are ordered by y1, then x1, then x2"},
    {KILN_FIELD(struct segments_result, truncated), .type = KILN_FIELD_FLAG,
     .help = "Whether there were more than max_segments"},
};

static void report(const struct kiln_op_run *run, struct kiln_bytes *json)
{
    const struct segments_state *state = run->state;
    uint32_t found = state->reply[KILN_TALLY_KEPT];
    size_t count = KILN_MIN(found, state->capacity);
    struct packed_segment *segments = malloc(KILN_MAX(count, 1) * sizeof *segments);
    if (!segments) {
        json->failed = true;
        return;
    }
    memcpy(segments, state->reply + KILN_TALLY_SEGMENTS, count * sizeof *segments);
    /* Segments with equal sort keys come out as copies of one: see kiln_place. */
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || memcmp(&segments[i], &segments[distinct - 1],
                             offsetof(struct packed_segment, score)) != 0)
            segments[distinct++] = segments[i];
    struct segments_result result = {{segments, distinct}, found > count};
    kiln_fields_write(json, (struct kiln_result_fields)KILN_FIELDS(results), &result);
    free(segments);
}

static struct kiln_image draw(const struct kiln_op_run *run, struct kiln_image canvas)
{
    const struct segments_state *state = run->state;
    kiln_image_draw(run->stream, canvas,
                    &(struct kiln_marks){
                        .mark = KILN_MARK_LINE,
                        .color = {255, 64, 255},
                        .records = state->tally,
                        .first_word = KILN_TALLY_SEGMENTS,
                        .record_words = KILN_SEGMENT_WORDS,
                        .packed = true,
                        .capacity = state->capacity,
                        .count = state->tally,
                        .count_word = KILN_TALLY_KEPT,
                    });
    return canvas;
}

static const struct kiln_known_answer answers[] = {
    {"segments u8 grey", "segments threshold=10 min_length=12", 1, KILN_U8, 0x8daf1e3787aa1428},
    {"segments drawn", "segments threshold=20 min_length=25", 3, KILN_U8, 0xc22147f9ae62c773,
     .draw = true},
};

const struct kiln_op kiln_op_segments = {
    .name = "segments",
    .summary = "Finds straight line segments along edges.",
    .details =
        "Kiln finds edges with [`canny`](#canny), proposes lines with a local Hough transform, and "
        "fits each one to its edge. Unlike OpenCV's `HoughLinesP`, it is deterministic and gives "
        "one segment for each edge. If two segments lie within 2 or 3 pixels of each other, it "
        "keeps the one with more edge pixels. A hairline therefore gives one segment, but a stroke "
        "that is 3 pixels wide may give two.\n\n"
        "A segment must agree with the image's gradients. Of the gradients along it that exceed "
        "half of `low`, 60% must be within 22.5 degrees of its normal and point consistently to "
        "one side. It must also be unlikely to occur by chance, which means a `score` above 0. So "
        "noise and most textures give no segments, and the shortest segment has about 20 pixels. "
        "To find a ragged edge, such as worn paint, run `pyr_down` first.\n\n"
        "With `edges=none`, every pixel whose grey value is above 0 is an edge, and neither of "
        "those tests applies. `score` is then based on edge pixels instead of gradients. NaN is "
        "not an edge, and alpha is ignored. Send such an image as PNG or npy, because JPEG noise "
        "would count as edges.\n\n"
        "A segment's votes are its own edge pixels, plus those in line with it up to 32 times its "
        "length away. So to find short segments with `edges=none`, lower `threshold` as well as "
        "`min_length`. Pixels are counted along the longer axis, so a diagonal of length 100 has "
        "71. A segment needs at least 4.\n\n"
        "With a `mask` of the image's size, only edges where the mask is not 0 are used. The image "
        "may have at most 65,535 pixels a side and 2^28 pixels in all.\n\n"
        "`draw=true` draws the segments in magenta.",
    .params = KILN_PARAMS(params),
    .optional_parts = KILN_PART_BIT(KILN_PART_MASK),
    .plan = plan,
    .cost = cost,
    .state_bytes = sizeof(struct segments_state),
    .reads_luma = true,
    .analyse = analyse,
    .results = KILN_FIELDS(results),
    .report = report,
    .draw = draw,
    .answers = KILN_ANSWERS(answers),
};
