/* Estimates a job's peak memory, by going through its plan as stages.c will run it.
 *
 * Only memory in use counts. The stream keeps what it holds beyond that within its pool's bound on
 * idle memory. tests/core/test_job_memory.c compares the result with the real peak. */
#include "core/codecs/vp8_rebuild.h"
#include "core/job/job_state.h"

/* For the job's own records, small tables, and the libraries' rows and state. */
#define FIXED_BYTES (KILN_MIB / 2)

/* lcms2 samples a CMYK profile's tables into its own. */
#define COLOR_TRANSFORM_BYTES KILN_MIB

enum {
    PROFILE_COPIES = 6, /* in lcms2, which widens tables of bytes and then copies them */
};

struct tally {
    bool is_unified; /* the device's memory is the host's */
    bool maps;       /* a download is no copy */
    bool borrows;    /* nor is an upload */
    uint64_t host_bytes;
    uint64_t device_bytes;
    uint64_t peak_bytes;
};

/* Updates the peak for a moment that needs these bytes beside what is held. One limit covers both
 * host and device memory, so the larger of the two sides counts. */
static void reach(struct tally *tally, uint64_t host_bytes, uint64_t device_bytes)
{
    uint64_t host = tally->host_bytes + host_bytes;
    uint64_t device = tally->device_bytes + device_bytes;
    tally->peak_bytes =
        KILN_MAX(tally->peak_bytes, tally->is_unified ? host + device : KILN_MAX(host, device));
}

/* The buffer counts as held from now on. */
static void count_download(struct tally *tally, uint64_t bytes)
{
    tally->device_bytes += bytes;
    tally->host_bytes += tally->maps ? 0 : bytes;
}

/* A file that an untrusted codec reads is copied for it. */
static uint64_t copied_file_bytes(const struct kiln_job_input *input)
{
    bool is_copied = input->part != KILN_PART_POINTS &&
                     (input->header.has_ink || !kiln_file_is_trusted(input->file));
    return is_copied ? input->file.size : 0;
}

uint64_t kiln_job_estimate_header_memory(const struct kiln_job *job)
{
    uint64_t bytes = 0;
    KILN_FOREACH_INPUT (input, job)
        if (input->part != KILN_PART_POINTS)
            bytes += copied_file_bytes(input) + kiln_header_working_bytes(input->file);
    if (kiln_job_keeps_metadata(job))
        bytes += job->inputs[0].file.size + KILN_METADATA_WORKING_BYTES;
    return bytes;
}

static uint64_t bitmap_bytes(const struct kiln_value *view)
{
    const struct kiln_job_input *input = view->input;
    struct kiln_decode_options options = {view == input->views[KILN_VIEW_LUMA].value,
                                          input->halvings};
    return kiln_shape_bytes(kiln_decoded_shape(&input->header, &options));
}

/* It counts even if the device is to decode the file, as that may decline it. */
static void count_cpu_decoding(struct tally *tally, const struct kiln_value *view)
{
    const struct kiln_job_input *input = view->input;
    if (input->part == KILN_PART_POINTS) {
        tally->host_bytes += kiln_points_bytes(input->outline.most_points);
        reach(tally, input->outline.parsing_bytes, 0);
        return;
    }
    uint64_t decoded_bytes = input->plane_bytes > 0 ? input->plane_bytes : bitmap_bytes(view);
    tally->host_bytes += decoded_bytes;
    /* A clip's later frames pass through one more bitmap, which a codec process keeps. */
    if (input->pair == 1 && copied_file_bytes(input) > 0)
        tally->host_bytes += decoded_bytes;
    uint64_t working_bytes = kiln_decode_working_bytes(&input->header);
    uint64_t freed_bytes = input->preparation_bytes; /* freed before the CPU decodes */
    reach(tally, working_bytes - KILN_MIN(working_bytes, freed_bytes), 0);
    if (input->header.has_ink)
        reach(tally, COLOR_TRANSFORM_BYTES + PROFILE_COPIES * input->header.icc.size, 0);
}

/* A codec process draws it, and keeps its own copy. */
static void count_layer(struct tally *tally, const struct kiln_value *value)
{
    tally->host_bytes += value->cost.layer_bytes;
    reach(tally, value->cost.layer_bytes + KILN_LETTERING_WORKING_BYTES, 0);
}

/* Of the stream's buffer that the value's last reader releases. */
static uint64_t buffer_bytes(const struct tally *tally, const struct kiln_value *value)
{
    const struct kiln_job_input *input = value->input;
    if (!input)
        return kiln_value_is(value, KILN_NODE_APPLY) && !value->cost.returns_input
                   ? kiln_shape_bytes(value->shape)
                   : 0;
    if (input->coder || input->plane_bytes > 0)
        return kiln_shape_bytes(value->shape);
    bool is_borrowed = tally->borrows && input->header.orientation == KILN_UPRIGHT;
    return is_borrowed ? 0 : bitmap_bytes(value);
}

static void count_upload(struct tally *tally, const struct kiln_value *view)
{
    const struct kiln_job_input *input = view->input;
    uint64_t bytes = buffer_bytes(tally, view);
    bool borrows_pixels = tally->borrows && input->plane_bytes == 0;
    uint64_t planes = tally->borrows ? 0 : input->plane_bytes;
    planes += input->may_be_parsed ? kiln_vp8_scratch_bytes(input->header.shape) : 0;
    uint64_t unturned = borrows_pixels || input->header.orientation == KILN_UPRIGHT ? 0 : bytes;
    /* A device's decoder has the file with an index of it, and planes with an index of blocks. */
    uint64_t indexed = input->preparation_bytes ? input->preparation_bytes : 2 * input->file.size;
    uint64_t decoding = input->coder ? indexed + bytes + bytes / 4 : 0;
    tally->host_bytes += input->coder && !input->preparation_bytes ? input->file.size : 0;
    tally->device_bytes += bytes;
    reach(tally, 0, planes + unturned + decoding);
}

/* The value that owns this one's buffer. */
static struct kiln_value *owner_of(struct kiln_value *value)
{
    while (value && value->cost.returns_input)
        value = value->edges[KILN_PART_IMAGE];
    return value;
}

static void release_edges(struct tally *tally, const struct kiln_value *value)
{
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_value *read = owner_of(value->edges[part]);
        if (read && read->needed && --read->planned_uses == 0)
            tally->device_bytes -= buffer_bytes(tally, read);
    }
}

/* A crop may be folded into the step before it, which then still holds its own input. */
static uint64_t folded_input_bytes(const struct tally *tally, const struct kiln_value *value)
{
    const struct kiln_value *read = value->edges[KILN_PART_IMAGE];
    if (!value->op->region || !read->node || !read->op->apply_to_region)
        return 0;
    const struct kiln_value *input = owner_of(read->edges[KILN_PART_IMAGE]);
    return input->planned_uses == 0 ? buffer_bytes(tally, input) : 0;
}

static void count_node(struct tally *tally, const struct kiln_value *value)
{
    tally->device_bytes += buffer_bytes(tally, value) + value->cost.table_bytes;
    tally->host_bytes += value->cost.table_bytes;
    count_download(tally, value->cost.report_bytes);
    uint64_t uploaded_bytes = tally->borrows ? 0 : value->cost.layer_bytes;
    reach(tally, 0, value->cost.scratch_bytes + uploaded_bytes + folded_input_bytes(tally, value));
    release_edges(tally, value);
    const struct kiln_value *earlier = value->edges[KILN_EDGE_EARLIER_PAIR];
    tally->device_bytes += value->cost.carried_bytes - (earlier ? earlier->cost.carried_bytes : 0);
}

static void count_device_encoder(struct tally *tally, const struct kiln_job *job,
                                 const struct kiln_job_output *output,
                                 const struct kiln_device_coder *coder)
{
    struct kiln_device_encode_cost cost = {.download_bytes = output->cost.file_bytes};
    if (coder->encode_cost) {
        struct kiln_encode_options options = kiln_output_options(job, output);
        cost = coder->encode_cost(output->written, &options);
    }
    tally->device_bytes += cost.scratch_bytes;
    count_download(tally, cost.download_bytes);
}

/* All that an output makes is held until the job ends. */
static void count_output(struct tally *tally, const struct kiln_job *job,
                         const struct kiln_job_output *output)
{
    uint64_t layer_bytes = 0; /* that marks are traced into */
    if (output->spec->encoding.draw) {
        tally->device_bytes += kiln_shape_bytes(output->picture);
        layer_bytes = kiln_shape_pixels(output->picture) * sizeof(uint32_t);
        /* The canvas comes from a copy in sRGB, which is gone before the layer is made. */
        tally->device_bytes += kiln_color_space_bytes(kiln_output_space(output));
    }
    for (uint32_t i = 0; i < output->spec->report_count; i++) {
        count_node(tally, kiln_output_report(output, i));
        reach(tally, 0, layer_bytes);
    }
    if (!output->codec)
        return;
    uint64_t written_bytes = kiln_shape_bytes(output->written);
    if (output->written.channels != output->picture.channels ||
        output->written.depth != output->picture.depth)
        tally->device_bytes += written_bytes;
    const struct kiln_device_coder *coder = kiln_output_device_coder(job, output);
    if (coder)
        count_device_encoder(tally, job, output, coder);
    else if (!tally->maps)
        tally->host_bytes += written_bytes;
}

static void count_uses(struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job) {
        value->planned_uses = 0;
        for (int part = 0; value->needed && part < KILN_IMAGE_PART_COUNT; part++)
            if (value->edges[part])
                owner_of(value->edges[part])->planned_uses++;
    }
    KILN_FOREACH_OUTPUT (output, job)
        owner_of(kiln_output_image(output))->planned_uses += kiln_output_shows_image(output);
}

static void count_value(struct tally *tally, const struct kiln_value *value)
{
    if (value->needed && value->input && value->input->part != KILN_PART_POINTS)
        count_upload(tally, value);
    else if (value->needed && value->node && !kiln_value_is(value, KILN_NODE_REPORT))
        count_node(tally, value);
}

/* What waits for a measurement comes last. */
static void count_device_work(struct tally *tally, const struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job) {
        if (!value->provisional)
            count_value(tally, value);
        KILN_FOREACH_OUTPUT (output, job)
            if (kiln_output_last_value(output) == value)
                count_output(tally, job, output);
    }
    KILN_FOREACH_VALUE (value, job)
        if (value->provisional)
            count_value(tally, value);
    KILN_FOREACH_OUTPUT (output, job)
        if (!kiln_output_last_value(output))
            count_output(tally, job, output);
}

/* Encoders run one after another. An untrusted one gets a copy of the picture, in memory that its
 * process keeps, and its file is copied back. A step that writes the file leaves it in its
 * download. */
static void count_files(struct tally *tally, const struct kiln_job *job)
{
    uint64_t copy_bytes = 0;
    KILN_FOREACH_OUTPUT (output, job) {
        const struct kiln_encode_cost *cost = &output->cost;
        bool is_copied = output->codec && !output->codec->is_trusted;
        if (is_copied && !kiln_output_has_frames(output))
            copy_bytes = KILN_MAX(copy_bytes, kiln_shape_bytes(output->written));
        if (output->codec || !cost->is_exact)
            tally->host_bytes += cost->file_bytes;
        uint64_t working_bytes = kiln_output_has_frames(output) ? 0 : cost->working_bytes;
        reach(tally, copy_bytes + KILN_MAX(working_bytes, is_copied ? cost->file_bytes : 0), 0);
    }
    reach(tally, copy_bytes + kiln_job_estimate_reply(job), 0); /* the reply's, in shared memory */
}

/* What lasts from one frame to the next. A reader stays open until the job ends, and a survey's
 * download is no larger than its summary. */
static uint64_t held_between_frames(const struct kiln_job *job)
{
    uint64_t bytes = kiln_sequence_reads_frames(job) ? job->inputs[0].header.reader_bytes : 0;
    KILN_FOREACH_VALUE (value, job)
        bytes += value->needed && (value->awaits_survey || value->summary)
                     ? 2 * value->op->summary_bytes
                     : 0;
    KILN_FOREACH_OUTPUT (output, job)
        if (kiln_output_has_frames(output))
            bytes += output->cost.working_bytes +
                     (output->codec->is_trusted ? 0 : kiln_shape_bytes(output->written));
    return bytes;
}

uint64_t kiln_job_estimate_memory(struct kiln_job *job)
{
    const struct kiln_device *device = kiln_stream_device(job->stream);
    struct tally tally = {.is_unified = device->unified_memory,
                          .maps = kiln_stream_maps(job->stream),
                          .borrows = kiln_stream_maps(job->stream) && !device->runs_gpu_kernels,
                          .host_bytes = FIXED_BYTES + held_between_frames(job),
                          .device_bytes = device->unified_memory ? 0 : FIXED_BYTES};
    KILN_FOREACH_INPUT (input, job)
        tally.host_bytes += input->header.icc.size + kiln_color_space_bytes(input->space) +
                            copied_file_bytes(input) + input->preparation_bytes;
    for (int level = 0; level < KILN_METADATA_LEVEL_COUNT; level++)
        tally.host_bytes += job->metadata[level].bytes.size;
    KILN_FOREACH_VALUE (value, job)
        if (value->needed && value->input)
            count_cpu_decoding(&tally, value);
    KILN_FOREACH_VALUE (value, job)
        if (value->needed && value->cost.layer_bytes > 0)
            count_layer(&tally, value);
    count_uses(job);
    count_device_work(&tally, job);
    count_files(&tally, job);
    return tally.peak_bytes;
}
