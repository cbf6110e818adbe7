/* Turns an output's picture or analyses into its file. */
#include "core/job/job_state.h"

enum {
    REPORT_HEAD_BYTES = 512, /* of an analysis's JSON, beside its lists */
};

/* The step that writes the output's file itself, or NULL. */
static struct kiln_value *writer_of(const struct kiln_job_output *output)
{
    struct kiln_value *first = output->spec->report_count ? kiln_output_report(output, 0) : NULL;
    return first && first->op->write && !output->spec->encoding.draw ? first : NULL;
}

static void plan_picture(struct kiln_job_output *output)
{
    output->picture = kiln_output_image(output)->shape;
    if (!output->spec->encoding.draw)
        return;
    output->picture.channels = 3;
    output->picture.depth = KILN_U8;
    for (uint32_t i = 0; i < output->spec->report_count; i++) {
        struct kiln_value *report = kiln_output_report(output, i);
        if (report->op->plot.width)
            output->picture = report->op->plot;
        if (report->op->plot.width || report->op->plots_each_pixel)
            output->plot = report;
    }
}

/* Grey that is flattened on a coloured background turns colour. */
static enum kiln_status plan_written(struct kiln_job_output *output, struct kiln_shape shape,
                                     struct kiln_error *err)
{
    enum kiln_status status = output->codec->writable_shape(shape, &output->written, err);
    if (status != KILN_OK || shape.channels != 2 || output->written.channels != 1 ||
        kiln_color_is_gray(output->spec->encoding.background))
        return status;
    shape.channels = 4;
    return output->codec->writable_shape(shape, &output->written, err);
}

/* Without what the encoding gives up, whatever the format could hold. */
static struct kiln_shape reduced(struct kiln_shape shape, const struct kiln_encoding *encoding)
{
    if (encoding->flattens && kiln_has_alpha(shape))
        shape.channels = shape.channels == 2 && kiln_color_is_gray(encoding->background) ? 1 : 3;
    if (encoding->has_8_bits)
        shape.depth = KILN_U8;
    return shape;
}

enum kiln_status kiln_output_plan(struct kiln_job *job, struct kiln_job_output *output)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    struct kiln_error *err = &job->result.error;
    if (output->spec->report_count > 0 && !encoding->draw)
        return KILN_OK;
    plan_picture(output);
    output->format = kiln_output_choose_format(job, output);
    output->codec = kiln_codec_get(output->format);
    if (!output->codec || !output->codec->encode)
        return kiln_fail_param(err, "format", "This build cannot write that format.");

    /* A size that the format cannot hold is refused before any work, unless it is only a guess. */
    struct kiln_shape shape = output->picture;
    shape.channels -= kiln_output_drops_band(job, output);
    shape = reduced(shape, encoding);
    if (kiln_output_image(output)->provisional)
        shape.width = shape.height = 1;
    if (output->format == KILN_FORMAT_PNG && encoding->palette == KILN_WISH_YES)
        shape =
            (struct kiln_shape){shape.width, shape.height, kiln_has_alpha(shape) ? 4 : 3, KILN_U8};
    enum kiln_status status = plan_written(output, shape, err);
    output->written.width = output->picture.width;
    output->written.height = output->picture.height;
    return status == KILN_OK ? kiln_output_check_lossless(output, err) : status;
}

void kiln_output_plan_cost(const struct kiln_job *job, struct kiln_job_output *output)
{
    if (!output->codec) {
        output->cost = (struct kiln_encode_cost){.is_exact = writer_of(output) != NULL};
        for (uint32_t i = 0; i < output->spec->report_count; i++)
            output->cost.file_bytes += kiln_output_report(output, i)->cost.report_bytes +
                                       (output->cost.is_exact ? 0 : REPORT_HEAD_BYTES);
        return;
    }
    output->cost = kiln_output_encode_cost(job, output);
}

/* An exact job avoids kernels whose files differ from the CPU's. */
const struct kiln_device_coder *kiln_output_device_coder(const struct kiln_job *job,
                                                         const struct kiln_job_output *output)
{
    if (output->spec->encoding.max_bytes || kiln_output_has_frames(output))
        return NULL;
    const struct kiln_device_coder *coder = kiln_codec_on_device(output->codec, job->stream);
    if (!coder || (coder->finish && job->spec->exact))
        return NULL;
    struct kiln_encode_options options = kiln_output_options(job, output);
    const struct kiln_device *device = kiln_stream_device(job->stream);
    return coder->takes(device, output->written, &options) ? coder : NULL;
}

const struct kiln_value *kiln_output_last_value(const struct kiln_job_output *output)
{
    const struct kiln_value *last = kiln_output_image(output);
    bool waits = last->provisional;
    for (uint32_t i = 0; i < output->spec->report_count; i++) {
        last = KILN_MAX(last, kiln_output_report(output, i));
        waits |= kiln_output_report(output, i)->provisional;
    }
    return waits ? NULL : last;
}

/* What lost alpha is flattened on. NULL for a band, which is just dropped. */
static const struct kiln_color *under_alpha(const struct kiln_job *job,
                                            const struct kiln_job_output *output,
                                            const struct kiln_color *background)
{
    return kiln_value_has_band(job, kiln_output_image(output)) ? NULL : background;
}

/* Marks are in sRGB, and so is the canvas. */
static struct kiln_image create_canvas(const struct kiln_job *job,
                                       const struct kiln_job_output *output)
{
    struct kiln_stream *stream = job->stream;
    struct kiln_image image = kiln_output_image(output)->image;
    uint64_t mark = kiln_stream_mark(stream);
    struct kiln_color_conversion to_srgb = {kiln_output_space(output), NULL};
    struct kiln_image canvas = kiln_image_convert_colors(stream, image, to_srgb, KILN_U8);
    canvas = kiln_image_convert(stream, canvas, 3, KILN_U8,
                                under_alpha(job, output, &output->spec->encoding.background));
    kiln_stream_release_since(stream, mark, canvas.buffer);
    return canvas.buffer == image.buffer ? kiln_image_copy(stream, image) : canvas;
}

static bool draws(const struct kiln_job_output *output, const struct kiln_value *report)
{
    return output->plot ? report == output->plot : output->spec->encoding.draw && report->op->draw;
}

/* Returns the canvas, with the report's marks if it draws any. */
static struct kiln_image enqueue_report(struct kiln_job *job, struct kiln_job_output *output,
                                        struct kiln_value *report, struct kiln_image canvas)
{
    if (!kiln_value_begin(job, report))
        return canvas;
    struct kiln_op_run run = kiln_value_run(job, report);
    run.background = output->spec->encoding.background;
    uint64_t mark = kiln_stream_mark(job->stream);
    if (kiln_value_splits_band(job, report))
        kiln_run_drop_band(&run);
    if (report->op->write && report == writer_of(output))
        output->tail = report->op->write(&run, &output->head);
    if (report->op->analyse)
        report->op->analyse(&run);
    struct kiln_image drawn = draws(output, report) ? report->op->draw(&run, canvas) : canvas;
    kiln_stream_release_since(job->stream, mark, drawn.buffer);
    if (drawn.buffer != canvas.buffer)
        kiln_stream_release(job->stream, canvas.buffer);
    kiln_value_end(job, report);
    return drawn;
}

static void enqueue_picture(struct kiln_job *job, struct kiln_job_output *output,
                            struct kiln_image picture)
{
    const struct kiln_encoding *encoding = &output->spec->encoding;
    struct kiln_color background = kiln_color_in_space(
        encoding->background, encoding->draw ? NULL : kiln_output_space(output));
    picture = kiln_image_convert(job->stream, picture, output->written.channels,
                                 output->written.depth, under_alpha(job, output, &background));
    output->options = kiln_output_options(job, output);
    const struct kiln_device_coder *coder = kiln_output_device_coder(job, output);
    output->encoding = coder ? coder->encode(job->stream, picture, &output->options) : NULL;
    if (output->encoding)
        output->state = KILN_OUTPUT_ON_DEVICE;
    else
        output->pixels = kiln_image_download(job->stream, picture);
    if (job->result.encoder != KILN_CODER_CPU)
        job->result.encoder = output->encoding ? KILN_CODER_DEVICE : KILN_CODER_CPU;
}

void kiln_output_enqueue(struct kiln_job *job, struct kiln_job_output *output)
{
    const struct kiln_output *spec = output->spec;
    output->state = writer_of(output) ? KILN_OUTPUT_WRITTEN : KILN_OUTPUT_FOR_CPU;
    output->head.size = 0;
    struct kiln_image canvas = {0};
    if (spec->encoding.draw && !output->plot)
        canvas = create_canvas(job, output);
    for (uint32_t i = 0; i < spec->report_count; i++)
        canvas = enqueue_report(job, output, kiln_output_report(output, i), canvas);
    if (output->codec && !kiln_stream_failed(job->stream))
        enqueue_picture(job, output,
                        spec->encoding.draw ? canvas : kiln_output_image(output)->image);
}

bool kiln_output_collect(struct kiln_job *job, struct kiln_job_output *output)
{
    if (output->codec->device_coder->collect(job->stream, output->encoding, &output->head) ==
        KILN_COLLECT_WAIT_AGAIN)
        return false;
    output->state = output->codec->device_coder->finish ? KILN_OUTPUT_FOR_CPU : KILN_OUTPUT_WRITTEN;
    return true;
}

static void write_analyses(const struct kiln_job *job, struct kiln_job_output *output)
{
    struct kiln_bytes *json = &output->head;
    struct kiln_shape shape = kiln_output_image(output)->shape;
    bool is_list = output->spec->encoding.lists_results;
    if (is_list)
        kiln_bytes_printf(json, "{\"results\":[");
    for (uint32_t i = 0; i < output->spec->report_count; i++) {
        const struct kiln_value *report = kiln_output_report(output, i);
        struct kiln_op_run run = kiln_value_run(job, report);
        kiln_bytes_printf(json, "%s{\"op\":\"%s\",\"width\":%u,\"height\":%u", i ? "," : "",
                          report->op->name, shape.width, shape.height);
        report->op->report(&run, json);
        kiln_bytes_printf(json, "}");
    }
    kiln_bytes_printf(json, "%s\n", is_list ? "]}" : "");
}

enum kiln_status kiln_output_write(struct kiln_job *job, struct kiln_job_output *output)
{
    struct kiln_error *err = &job->result.error;
    output->state = KILN_OUTPUT_WRITTEN;
    if (!output->codec) {
        write_analyses(job, output);
        return KILN_OK;
    }
    if (kiln_output_encode(job, output) != KILN_OK)
        return kiln_error_name_output(err, output->spec->name);
    return KILN_OK;
}

struct kiln_file_entry kiln_output_entry(const struct kiln_job *job,
                                         const struct kiln_job_output *output)
{
    const struct kiln_value *image = kiln_output_image(output);
    struct kiln_file_entry entry = {
        .bytes = output->head.size + output->tail.size,
        .format = KILN_UNSET,
        .has_map = image->has_map && (!output->plot || output->plot->op->plots_each_pixel),
        .frames = {kiln_output_has_frames(output) ? job->frames : 1, job->frames},
        .map = image->map};
    if (output->codec)
        entry.format = (int32_t)output->format;
    else if (writer_of(output))
        entry.format = (int32_t)writer_of(output)->op->format;
    return entry;
}
