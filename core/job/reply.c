/* Turns a job's picture or analyses into the reply's body. */
#include "core/codecs/icc.h"
#include "core/job/job_state.h"

static bool can_reply_in(const struct kiln_job_spec *spec, int32_t format)
{
    const struct kiln_codec *codec = kiln_codec_get(format);
    return codec && codec->encode &&
           (!spec->accepted_formats || spec->accepted_formats >> format & 1);
}

static int32_t default_format(const struct kiln_job *job)
{
    int32_t input_format = job->inputs[KILN_PART_IMAGE].header.format;
    if (can_reply_in(job->spec, input_format))
        return input_format;
    if (!can_reply_in(job->spec, KILN_FORMAT_PNG))
        for (int32_t format = 0; format < KILN_FORMAT_COUNT; format++)
            if (can_reply_in(job->spec, format))
                return format;
    return KILN_FORMAT_PNG;
}

enum kiln_status kiln_job_choose_writer(struct kiln_job *job)
{
    const struct kiln_job_spec *spec = job->spec;
    if (kiln_job_ends_in_analysis(job) && !spec->draw)
        return KILN_OK;
    job->result.format = spec->format == KILN_UNSET ? default_format(job) : spec->format;
    job->writer = kiln_codec_get(job->result.format);
    if (!job->writer || !job->writer->encode)
        return kiln_fail_param(&job->result.error, "format",
                               "This build cannot write that format.");
    /* A size that the format cannot hold is refused before any work. */
    return job->writer->writable_shape(job->picture, &job->written, &job->result.error);
}

/* A profile for colour says nothing about grey pixels, nor the reverse. */
static struct kiln_span profile_for(const struct kiln_job *job, struct kiln_shape shape)
{
    struct kiln_span icc = kiln_bytes_span(&job->inputs[KILN_PART_IMAGE].header.icc);
    return !job->in_srgb && !job->plotter && kiln_icc_fits(icc, shape) ? icc
                                                                       : (struct kiln_span){0};
}

void kiln_job_enqueue_reply(struct kiln_job *job, struct kiln_image image)
{
    job->encoding = NULL;
    if (!job->writer || kiln_stream_failed(job->stream))
        return;
    struct kiln_shape shape = job->written;
    image =
        kiln_image_convert(job->stream, image, shape.channels, shape.depth, &job->spec->background);
    job->result.width = shape.width;
    job->result.height = shape.height;
    job->encode_options = (struct kiln_encode_options){.quality = job->spec->quality,
                                                       .subsampling = job->spec->subsampling,
                                                       .icc = profile_for(job, shape)};

    if (job->result.format == KILN_FORMAT_JPEG && kiln_stream_device(job->stream)->runs_gpu_kernels)
        job->encoding = kiln_jpeg_device_encode(job->stream, image, &job->encode_options);
    if (!job->encoding)
        job->output = kiln_image_download(job->stream, image);
    job->result.encoder = job->encoding ? KILN_CODER_DEVICE : KILN_CODER_CPU;
}

static void write_analyses(struct kiln_job *job)
{
    struct kiln_bytes *json = &job->reply;
    if (job->spec->is_pipeline)
        kiln_bytes_printf(json, "{\"results\":[");
    const char *separator = "";
    for (uint32_t i = 0; i < job->spec->step_count; i++) {
        const struct kiln_planned_step *step = &job->steps[i];
        if (!kiln_op_is_analysis(step->op))
            continue;
        kiln_bytes_printf(json, "%s{\"op\":\"%s\",\"width\":%u,\"height\":%u", separator,
                          step->op->name, job->result.width, job->result.height);
        step->op->report(&step->run, json);
        kiln_bytes_printf(json, "}");
        separator = ",";
    }
    kiln_bytes_printf(json, "%s\n", job->spec->is_pipeline ? "]}" : "");
}

enum kiln_status kiln_job_write_reply(struct kiln_job *job)
{
    if (job->writer)
        return job->writer->encode(&job->output, &job->encode_options, &job->reply,
                                   &job->result.error);
    write_analyses(job);
    return KILN_OK;
}
