/* Brings a request's images to the device, upright, through whichever decoder takes them. */
#include "core/codecs/samples.h"
#include "core/codecs/vp8_rebuild.h"
#include "core/job/job_state.h"

enum kiln_status kiln_job_blame_input(struct kiln_job *job, const struct kiln_job_input *input)
{
    uint32_t frame =
        kiln_sequence_reads_frames(job) ? job->sequence.frames_read - 1 : job->sequence.frame;
    if (input == job->inputs && frame > 0 && job->result.error.status != KILN_OUT_OF_MEMORY)
        kiln_error_prefix(&job->result.error, "Frame %u: ", frame);
    if (input->part == KILN_PART_NEXT)
        kiln_error_name_next(&job->result.error,
                             (struct kiln_clip_pair){input->pair, job->pair_count});
    return kiln_error_blame(&job->result.error, kiln_part_name(input->part));
}

static bool is_needed(const struct kiln_job_input *input, enum kiln_view view)
{
    return input->views[view].value && input->views[view].value->needed;
}

static bool is_read_by_frames(const struct kiln_job *job, const struct kiln_job_input *input)
{
    return input == job->inputs && kiln_sequence_reads_frames(job);
}

/* Shrinking on load changes pixels slightly, so it depends on the file and the request alone, and
 * is never done for an analysis or a tensor. */
static uint32_t plan_halvings(const struct kiln_job *job, const struct kiln_job_input *input)
{
    uint32_t halvings = kiln_codec_get(input->header.format)->max_shrink_on_load;
    if (job->spec->exact || input->part != KILN_PART_IMAGE || kiln_sequence_reads_frames(job))
        return 0;
    KILN_FOREACH_OUTPUT (output, job)
        if (output->spec->report_count > 0 || kiln_output_image(output)->input)
            return 0;
    KILN_FOREACH_VALUE (value, job) {
        const struct kiln_value *read = value->edges[KILN_PART_IMAGE];
        if (!value->needed || !read || read->input != input)
            continue;
        if (!value->op->max_shrink_on_load)
            return 0;
        uint32_t allowed = value->op->max_shrink_on_load(value->args, read->shape);
        halvings = KILN_MIN(halvings, allowed);
    }
    return halvings;
}

static void plan_planes(const struct kiln_job *job, struct kiln_job_input *input)
{
    const struct kiln_header *header = &input->header;
    input->plane_bytes = is_read_by_frames(job, input) ? 0 : header->plane_bytes;
    input->may_be_parsed = input->plane_bytes > 0 && header->format == KILN_FORMAT_WEBP &&
                           kiln_vp8_can_rebuild(header->shape) &&
                           kiln_vp8_suits(kiln_stream_device(job->stream));
    if (input->may_be_parsed)
        input->plane_bytes = KILN_MAX(input->plane_bytes, kiln_vp8_ample_bytes(header->shape));
}

void kiln_job_choose_decoders(struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job) {
        if (input->part == KILN_PART_POINTS)
            continue;
        input->halvings = plan_halvings(job, input);
        plan_planes(job, input);
        const struct kiln_device_coder *coder =
            kiln_codec_on_device(kiln_codec_get(input->header.format), job->stream);
        if (coder && coder->decode && !is_read_by_frames(job, input))
            input->coder = coder;
        bool may_prepare = input->coder && input->coder->prepare;
        input->preparation_bytes = may_prepare ? input->coder->preparation_bytes(input->file) : 0;
    }
}

static bool awaits_preparation(const struct kiln_job_input *input)
{
    return input->coder && input->preparation_bytes > 0 && !input->prepared.data &&
           (is_needed(input, KILN_VIEW_STORED) || is_needed(input, KILN_VIEW_LUMA));
}

bool kiln_job_inputs_need_cpu(const struct kiln_job *job)
{
    KILN_FOREACH_VALUE (value, job)
        if (value->needed && value->input &&
            (!value->input->coder || awaits_preparation(value->input)))
            return true;
    return false;
}

static enum kiln_status read_points(struct kiln_job *job, struct kiln_job_input *input)
{
    if (input->points)
        return KILN_OK;
    return kiln_points_parse(input->file, &input->outline, job->spec->limits.max_points,
                             &input->points, &job->result.error);
}

static bool has_trusted_decoder(const struct kiln_job_input *input)
{
    return kiln_codec_get(input->header.format)->is_trusted && !input->header.has_ink;
}

static enum kiln_status decode_planes(struct kiln_job *job, const struct kiln_job_input *input,
                                      const struct kiln_decode_options *options,
                                      struct kiln_input_view *view)
{
    struct kiln_error *err = &job->result.error;
    const struct kiln_codec_calls *calls = kiln_job_codecs(job, has_trusted_decoder(input));
    enum kiln_status status = calls->create_bitmap(
        calls->user, kiln_yuv_block_shape(input->plane_bytes), &view->bitmap, err);
    if (status != KILN_OK)
        return status;
    struct kiln_yuv_picture picture = {input->header.shape, view->bitmap};
    status = calls->decode_planes(calls->user, input->header.format, input->file, options, &picture,
                                  err);
    view->planes = picture.format;
    return status;
}

static enum kiln_status decode_view(struct kiln_job *job, struct kiln_job_input *input,
                                    enum kiln_view view)
{
    struct kiln_error *err = &job->result.error;
    struct kiln_bitmap *bitmap = &input->views[view].bitmap;
    struct kiln_decode_options options = {.luma_only = view == KILN_VIEW_LUMA,
                                          .halvings = input->halvings,
                                          .stop = kiln_stream_stop(job->stream),
                                          .frame = input->header.reading.frame,
                                          .lenient = input->header.reading.lenient,
                                          .may_be_parsed = input->may_be_parsed,
                                          .planned_bytes =
                                              kiln_decode_working_bytes(&input->header)};
    if (is_read_by_frames(job, input))
        options.planned_bytes += input->header.reader_bytes;
    if (input->plane_bytes > 0)
        return decode_planes(job, input, &options, &input->views[view]);
    struct kiln_shape room = kiln_decoded_shape(&input->header, &options);
    room.height += input->header.spare_rows;
    const struct kiln_codec_calls *calls = kiln_job_codecs(job, has_trusted_decoder(input));
    enum kiln_status status = calls->create_bitmap(calls->user, room, bitmap, err);
    if (status != KILN_OK)
        return status;
    bitmap->shape.height -= input->header.spare_rows;
    if (is_read_by_frames(job, input))
        return kiln_sequence_read(job, &options, bitmap);
    return calls->decode(calls->user, input->header.format, input->file, &options, bitmap, err);
}

/* A codec process holds few bitmaps, so a clip's later frames move out of it. */
static enum kiln_status detach(struct kiln_job *job, struct kiln_input_view *view)
{
    struct kiln_bitmap own;
    if (kiln_bitmap_create(view->bitmap.shape, &own, &job->result.error) != KILN_OK)
        return job->result.error.status;
    kiln_copy_pixels(&view->bitmap, &own);
    job->codecs->destroy_bitmap(job->codecs->user, &view->bitmap);
    view->bitmap = own;
    view->is_detached = true;
    return KILN_OK;
}

static enum kiln_status decode_views(struct kiln_job *job, struct kiln_job_input *input)
{
    for (enum kiln_view view = 0; view < KILN_VIEW_COUNT; view++) {
        if (!is_needed(input, view) || input->views[view].bitmap.pixels)
            continue;
        if (input->part == KILN_PART_IMAGE)
            job->result.decoder = KILN_CODER_CPU;
        bool detaches = input->pair > 0 && !has_trusted_decoder(input);
        if (decode_view(job, input, view) != KILN_OK ||
            (detaches && detach(job, &input->views[view]) != KILN_OK))
            return kiln_job_blame_input(job, input);
    }
    return KILN_OK;
}

/* If preparing fails, the CPU decodes the file instead, and reports any fault in it. */
static void prepare(const struct kiln_job *job, struct kiln_job_input *input)
{
    if (awaits_preparation(input) &&
        !input->coder->prepare(input->file, kiln_stream_stop(job->stream), &input->prepared))
        input->coder = NULL;
    if (!input->coder)
        kiln_bytes_free(&input->prepared);
}

enum kiln_status kiln_job_decode_on_cpu(struct kiln_job *job)
{
    enum kiln_status status = KILN_OK;
    KILN_FOREACH_INPUT (input, job) /* first, as they are quicker to refuse */
        if (status == KILN_OK && input->part == KILN_PART_POINTS)
            status = read_points(job, input);
    KILN_FOREACH_INPUT (input, job)
        if (status == KILN_OK)
            prepare(job, input);
    KILN_FOREACH_INPUT (input, job)
        if (status == KILN_OK && input->part != KILN_PART_POINTS && !input->coder &&
            !is_read_by_frames(job, input))
            status = decode_views(job, input);
    if (status == KILN_OK &&
        kiln_sequence_reads_frames(job)) /* last, as its file must stay loaded */
        status = decode_views(job, job->inputs);
    if (kiln_job_is_seeking(job))
        kiln_job_free_frame(job);
    return status;
}

bool kiln_job_is_seeking(const struct kiln_job *job)
{
    return kiln_sequence_reads_frames(job) && is_needed(job->inputs, KILN_VIEW_STORED) &&
           job->sequence.frames_read <= job->sequence.frame;
}

static bool decode_on_device(const struct kiln_job *job, const struct kiln_job_input *input,
                             struct kiln_input_view *view)
{
    struct kiln_decode_options options = {.luma_only = view == &input->views[KILN_VIEW_LUMA]};
    if (!input->prepared.data)
        return input->coder->decode(job->stream, input->file, &options, &view->decoding);
    return input->coder->decode_prepared(
        job->stream, input->file, kiln_bytes_span(&input->prepared), &options, &view->decoding);
}

static struct kiln_image upload(const struct kiln_job *job, const struct kiln_job_input *input,
                                const struct kiln_input_view *view)
{
    if (input->plane_bytes == 0)
        return kiln_image_upload(job->stream, &view->bitmap);
    return kiln_yuv_upload(
        job->stream, &(struct kiln_yuv_picture){input->header.shape, view->bitmap, view->planes});
}

/* A clip's frames are alike, and each that the device declined would start the job over. */
static void leave_to_cpu(const struct kiln_job *job, struct kiln_job_input *declined)
{
    KILN_FOREACH_INPUT (input, job)
        if (input->part == declined->part && input->pair >= declined->pair)
            input->coder = NULL;
}

bool kiln_job_enqueue_view(struct kiln_job *job, struct kiln_value *value)
{
    struct kiln_job_input *input = value->input;
    value->enqueued = true;
    if (input->part == KILN_PART_POINTS)
        return true;
    struct kiln_input_view *view = input->views;
    while (view->value != value)
        view++;

    uint64_t mark = kiln_stream_mark(job->stream);
    if (input->coder && !decode_on_device(job, input, view)) {
        leave_to_cpu(job, input);
        return false;
    }
    if (input->coder && input->part == KILN_PART_IMAGE)
        job->result.decoder = KILN_CODER_DEVICE;
    struct kiln_image stored = input->coder ? view->decoding.image : upload(job, input, view);
    value->image = kiln_image_orient(job->stream, stored, input->header.orientation);
    kiln_stream_release_since(job->stream, mark, value->image.buffer);
    return true;
}

bool kiln_job_inputs_trusted(struct kiln_job *job)
{
    bool trusted = true;
    KILN_FOREACH_INPUT (input, job) {
        for (enum kiln_view view = 0; input->coder && view < KILN_VIEW_COUNT; view++) {
            if (is_needed(input, view) && !input->coder->trusts(&input->views[view].decoding)) {
                input->coder = NULL;
                trusted = false;
            }
        }
    }
    return trusted;
}

static void free_views(const struct kiln_job *job, struct kiln_job_input *input)
{
    kiln_bytes_free(&input->prepared);
    for (enum kiln_view view = 0; view < KILN_VIEW_COUNT; view++) {
        if (!input->views[view].bitmap.pixels)
            continue;
        const struct kiln_codec_calls *owner =
            kiln_job_codecs(job, has_trusted_decoder(input) || input->views[view].is_detached);
        owner->destroy_bitmap(owner->user, &input->views[view].bitmap);
        input->views[view].is_detached = false;
    }
}

void kiln_job_free_pixels(struct kiln_job *job)
{
    KILN_FOREACH_INPUT (input, job)
        free_views(job, input);
    kiln_job_free_layers(job);
}

void kiln_job_free_frame(struct kiln_job *job)
{
    free_views(job, job->inputs);
}
