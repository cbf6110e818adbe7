/* What a client asked for, validated: a graph of inputs, nodes and outputs. builder.h makes it.
 *
 * A value is an image, a list of points or a measurement. Values are numbered, the inputs first and
 * then each node's result, and a node reads only values before its own.
 *
 * A spec is one block of plain data, so it can cross between processes. */
#ifndef KILN_CORE_JOB_SPEC_H
#define KILN_CORE_JOB_SPEC_H

#include "core/job/layout/layout.h"
#include "core/ops/op.h"

#define KILN_MAX_STEPS 128 /* on the way to one output; the most that can be configured */
#define KILN_MAX_OUTPUTS 32
#define KILN_MAX_SPEC_BYTES 32768
#define KILN_OUTPUT_NAME_BYTES 64 /* with the NUL */
#define KILN_ABSENT UINT16_MAX    /* in place of a value's or an output's number */

/* Where a part lies in the request's body. */
struct kiln_extent {
    uint64_t offset;
    uint64_t size;
};

/* The first input is the part `image`. The parts named `next` are in the order of the clip. */
struct kiln_input {
    struct kiln_extent extent;
    enum kiln_part part;
};

enum kiln_node_kind {
    KILN_NODE_APPLY,   /* gives an image */
    KILN_NODE_MEASURE, /* gives a measurement, which becomes other nodes' arguments or results */
    KILN_NODE_REPORT,  /* an analysis, or a step that writes the file; it serves one output */
    KILN_NODE_PAIR,    /* an analysis of a clip, on any pair of frames before the last */
};

/* A node has an edge for each kind of part, and these. */
enum {
    KILN_EDGE_MEASUREMENT = KILN_PART_COUNT,
    KILN_EDGE_EARLIER_PAIR,
    KILN_EDGE_COUNT,
};

struct kiln_node {
    uint16_t kind;
    uint16_t op; /* an index into the registry */
    uint16_t edges[KILN_EDGE_COUNT];
    uint16_t output; /* to name in errors; KILN_ABSENT if several share the node */
    uint16_t stage;  /* enum kiln_layout_stage */
    uint16_t args_offset_bytes;
    uint16_t args_bytes;
};

/* A choice that a client may leave to the job. */
enum kiln_wish {
    KILN_WISH_NONE,
    KILN_WISH_YES,
    KILN_WISH_NO,
};

/* What becomes of the colour space that the image states. */
enum kiln_color_mode {
    KILN_COLOR_KEEP,   /* the samples stay, and the colours that steps add are converted */
    KILN_COLOR_SRGB,   /* the samples are converted */
    KILN_COLOR_IGNORE, /* the samples count as sRGB */
    KILN_COLOR_MODE_COUNT,
};

/* The formats that a client takes, as a bit for each. All zero stands for any. */
struct kiln_accepted {
    uint32_t best;    /* those that it likes most */
    uint32_t allowed; /* those that it takes at all */
    bool names_best;  /* rather than matching them with a wildcard */
};

/* Chooses a format by imgproxy's rules, in place of `accepted`, unless `preferred_count` is 0. */
struct kiln_format_order {
    uint32_t offered; /* a bit for each of JPEG XL, AVIF and WebP that is to come first */
    uint8_t preferred[KILN_FORMAT_COUNT]; /* then the source's if listed, else one of these */
    uint8_t preferred_count;
    bool expects_alpha; /* whether or not the picture turns out to have it */
};

/* How an output becomes a file. Zero is the default of all but the format and the background. */
struct kiln_encoding {
    int32_t format; /* one that this build writes, or KILN_UNSET for the default */
    struct kiln_accepted accepted;
    struct kiln_format_order order;
    int32_t quality;
    uint8_t qualities[KILN_FORMAT_COUNT]; /* in place of each codec's default */
    int32_t subsampling;                  /* enum kiln_subsampling */
    int32_t effort;
    uint32_t frame;
    uint32_t max_bytes;
    enum kiln_wish lossless;
    enum kiln_wish palette;
    enum kiln_metadata_level metadata;
    struct kiln_color background; /* under alpha that the format cannot hold */
    bool has_subsampling, has_effort, has_frame;
    bool progressive;
    bool flattens;         /* on the background, even where the format has alpha */
    bool has_8_bits;       /* even where the format holds more */
    bool may_exceed_bytes; /* `max_bytes` is only an aim, which a few large steps approach */
    enum kiln_color_mode color;
    bool draw;
    bool lists_results; /* analyses are reported as {"results": [...]} */
};

struct kiln_output {
    char name[KILN_OUTPUT_NAME_BYTES]; /* empty if the job has just a plain reply */
    uint16_t image;                    /* after the image steps */
    uint16_t first_report;             /* the rest follow it */
    uint16_t report_count;
    struct kiln_encoding encoding;
};

/* How the part `image` is read, beyond the limits. Zero is no rule. */
struct kiln_source_rules {
    uint64_t max_pixels;       /* of all the frames that are read */
    uint64_t max_frame_pixels; /* of an animation */
    uint32_t max_frames;       /* later frames are left out, and so is every page but the first */
    bool ignores_exif_orientation;
    bool may_lose_metadata; /* metadata that is too large is dropped, not refused */
};

/* The inputs follow, then the outputs, the nodes and their arguments. A layout is the first of
 * those. */
struct kiln_job_spec {
    uint32_t bytes; /* of the whole block */
    uint16_t input_count;
    uint16_t output_count;
    uint16_t node_count;
    bool exact;
    bool lenient;
    bool has_layout;
    enum kiln_wish alpha; /* whether the last of an npy's 2 or 4 channels is alpha */
    struct kiln_limits limits;
    struct kiln_source_rules source;
};

/* Room for any spec. */
union kiln_spec_buffer {
    struct kiln_job_spec head;
    uint8_t bytes[KILN_MAX_SPEC_BYTES];
};

static inline size_t kiln_job_spec_bytes(const struct kiln_job_spec *spec)
{
    return spec->bytes;
}

static inline const struct kiln_input *kiln_spec_inputs(const struct kiln_job_spec *spec)
{
    return (const struct kiln_input *)(spec + 1);
}

static inline const struct kiln_output *kiln_spec_outputs(const struct kiln_job_spec *spec)
{
    return (const struct kiln_output *)(kiln_spec_inputs(spec) + spec->input_count);
}

static inline const struct kiln_node *kiln_spec_nodes(const struct kiln_job_spec *spec)
{
    return (const struct kiln_node *)(kiln_spec_outputs(spec) + spec->output_count);
}

/* Where the arguments begin, aligned for any of them. */
static inline size_t kiln_spec_args_offset(const struct kiln_job_spec *spec)
{
    return kiln_round_up(sizeof *spec + spec->input_count * sizeof(struct kiln_input) +
                             spec->output_count * sizeof(struct kiln_output) +
                             spec->node_count * sizeof(struct kiln_node),
                         sizeof(double));
}

static inline const void *kiln_spec_args(const struct kiln_job_spec *spec,
                                         const struct kiln_node *node)
{
    return (const uint8_t *)spec + kiln_spec_args_offset(spec) + node->args_offset_bytes;
}

static inline const struct kiln_layout *kiln_spec_layout(const struct kiln_job_spec *spec)
{
    return (const struct kiln_layout *)((const uint8_t *)spec + kiln_spec_args_offset(spec));
}

/* Whether every number in it is in range, and its inputs lie in a body of that size. */
bool kiln_spec_is_sound(const struct kiln_job_spec *spec, uint64_t body_bytes);

/* Starts the error's detail with the output's name, if it has one. Returns the error's status. */
enum kiln_status kiln_error_name_output(struct kiln_error *err, const char *name);

#endif
