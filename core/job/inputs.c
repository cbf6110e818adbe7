/* Brings a request's images to the device, upright, through whichever decoder takes them. */
#include "core/codecs/icc.h"
#include "core/job/job_state.h"
#include "core/ops/points.h"

static enum kiln_status blame(struct kiln_job *job, enum kiln_part part)
{
    return kiln_error_blame(&job->result.error, kiln_part_name(part));
}

enum kiln_status kiln_job_read_headers(struct kiln_job *job)
{
    struct kiln_error *err = &job->result.error;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_input *input = &job->inputs[part];
        const struct kiln_shape *shape = &input->header.shape;
        if (!input->file.data)
            continue;
        if (kiln_header_read(input->file, &input->header, err) != KILN_OK ||
            kiln_limits_check(&job->spec->limits, shape->width, shape->height, "The image", err) !=
                KILN_OK)
            return blame(job, part);
        const struct kiln_codec *codec = kiln_codec_get(input->header.format);
        if (codec->screen && codec->screen(input->file, &input->header, err) != KILN_OK)
            return blame(job, part);
        input->on_cpu = input->header.format != KILN_FORMAT_JPEG ||
                        !kiln_stream_device(job->stream)->runs_gpu_kernels;
    }
    return KILN_OK;
}

enum kiln_status kiln_job_read_points(struct kiln_job *job)
{
    if (!job->points_text.data || job->points)
        return KILN_OK;
    struct kiln_error *err = &job->result.error;
    enum kiln_status status =
        kiln_points_parse(job->points_text, job->spec->limits.max_points, &job->points, err);
    for (uint32_t i = 0; status == KILN_OK && i < job->spec->step_count; i++) {
        const struct kiln_planned_step *step = &job->steps[i];
        if (step->op->check_points)
            status = step->op->check_points(step->run.args, job->points->head.count, err);
    }
    return status;
}

enum kiln_status kiln_job_decode_on_cpu(struct kiln_job *job)
{
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_input *input = &job->inputs[part];
        for (int index = 0; input->on_cpu && index < KILN_VIEW_COUNT; index++) {
            struct kiln_input_view *view = &input->views[index];
            struct kiln_decode_options options = {.luma_only = index == KILN_VIEW_LUMA,
                                                  .halvings = input->halvings};
            if (!view->needed || view->bitmap.pixels)
                continue;
            if (part == KILN_PART_IMAGE)
                job->result.decoder = KILN_CODER_CPU;
            if (kiln_decode(input->file, &input->header, &options, &view->bitmap,
                            &job->result.error) != KILN_OK)
                return blame(job, part);
            if (input->to_srgb && index == KILN_VIEW_WHOLE &&
                kiln_icc_to_srgb(kiln_bytes_span(&input->header.icc), &view->bitmap,
                                 &job->result.error) != KILN_OK)
                return blame(job, part);
        }
    }
    return KILN_OK;
}

static bool enqueue_view(struct kiln_stream *stream, struct kiln_input *input, enum kiln_view index)
{
    struct kiln_input_view *view = &input->views[index];
    struct kiln_decode_options options = {.luma_only = index == KILN_VIEW_LUMA};
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_image stored;
    if (input->on_cpu)
        stored = kiln_image_upload(stream, &view->bitmap);
    else if (kiln_jpeg_device_decode(stream, input->file, &options, &view->decoding))
        stored = view->decoding.image;
    else
        return false;
    view->image = kiln_image_orient(stream, stored, input->header.orientation);
    kiln_stream_release_since(stream, mark, view->image.buffer);
    return true;
}

bool kiln_job_enqueue_inputs(struct kiln_job *job)
{
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_input *input = &job->inputs[part];
        for (int index = 0; index < KILN_VIEW_COUNT; index++) {
            if (!input->views[index].needed)
                continue;
            if (!enqueue_view(job->stream, input, index)) {
                input->on_cpu = true;
                return false;
            }
            if (part == KILN_PART_IMAGE && !input->on_cpu)
                job->result.decoder = KILN_CODER_DEVICE;
        }
    }
    return true;
}

bool kiln_job_inputs_trusted(struct kiln_job *job)
{
    bool trusted = true;
    for (int part = 0; part < KILN_IMAGE_PART_COUNT; part++) {
        struct kiln_input *input = &job->inputs[part];
        for (int index = 0; !input->on_cpu && index < KILN_VIEW_COUNT; index++) {
            const struct kiln_input_view *view = &input->views[index];
            if (view->needed && !kiln_jpeg_device_decode_trusted(&view->decoding)) {
                input->on_cpu = true;
                trusted = false;
            }
        }
    }
    return trusted;
}
