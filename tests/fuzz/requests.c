/* Any request is refused with a reason, or becomes a job that the CPU back end runs to its end. */
#include "fuzz/fuzz.h"

#include <string.h>

#include "api/request.h"
#include "core/job/job.h"
#include "support/jobs.h"

#define TINY_IMAGE                                                                                 \
    "\x93NUMPY\x01\0\x36\0{'descr':'|u1','fortran_order':False,'shape':(6,5,2)}\n"                 \
    "A quick 01 zebra ~ jumps !! over ZZ the lazy $$ fox at noon."
#define FORM_PART(name, content)                                                                   \
    "--b\r\nContent-Disposition: form-data; name=\"" name "\"\r\n\r\n" content "\r\n"
#define FORM_END "--b--\r\n"

static void check_reply(const struct kiln_job *job, const struct kiln_job_spec *spec)
{
    struct kiln_bytes joined = test_join_reply(job);
    struct kiln_file files[KILN_MAX_OUTPUTS];
    struct kiln_error err;
    FUZZ_REQUIRE(kiln_files_read(kiln_bytes_span(&joined), spec->output_count, files, &err) ==
                 KILN_OK);
    for (uint32_t i = 0; i < spec->output_count; i++)
        FUZZ_REQUIRE(files[i].content.size > 0);
    kiln_bytes_free(&joined);
}

static bool run_job(const struct kiln_job_spec *spec, struct kiln_span body)
{
    struct kiln_job *job;
    struct kiln_error err;
    FUZZ_REQUIRE(kiln_job_create(fuzz_stream(KILN_BACKEND_CPU), &kiln_direct_codec_calls, spec,
                                 body, KILN_NO_JOB_BOUNDS, &job, &err) == KILN_OK);
    kiln_job_run(job);
    err = kiln_job_result(job)->error;
    if (err.status == KILN_OK)
        check_reply(job, spec);
    else
        fuzz_require_client_error(err.status, &err);
    kiln_job_destroy(&job);
    return err.status == KILN_OK;
}

static bool run_call(struct kiln_job_call call)
{
    call.limits = (struct kiln_limits){.max_pixels = 1024, .max_side = 128, .max_points = 16};
    call.max_steps = 4;
    call.default_timeout_ms = 1000;
    struct kiln_job_request request;
    struct kiln_error err = {0};
    enum kiln_status status = kiln_job_call_check_head(&call, &request, &err);
    if (status == KILN_OK)
        status = kiln_job_call_read(&call, &request, &err);
    if (status != KILN_OK) {
        fuzz_require_client_error(status, &err);
        return false;
    }
    /* A step is at most a measurement, and a node each for the image and for `next`. */
    FUZZ_REQUIRE(request.spec->node_count <= 3 * call.max_steps * request.spec->output_count);
    FUZZ_REQUIRE(memchr(request.device, 0, sizeof request.device));
    bool succeeded = request.sources.count > 0 || run_job(request.spec, call.body);
    kiln_job_request_destroy(&request);
    return succeeded;
}

/* The text up to a delimiter, as a string that the caller frees. */
static char *take_until(struct kiln_span *rest, char delimiter)
{
    const uint8_t *end = memchr(rest->data, delimiter, rest->size);
    size_t length = end ? (size_t)(end - rest->data) : rest->size;
    char *text = strndup((const char *)rest->data, length);
    FUZZ_REQUIRE(text);
    length += end != NULL;
    *rest = (struct kiln_span){rest->data + length, rest->size - length};
    return text;
}

/* Lines for the operation, the query, Content-Type and Accept; then the body, if not the default.
 */
static bool run_parameters(struct kiln_span input)
{
    char *lines[4];
    for (size_t i = 0; i < KILN_COUNT(lines); i++)
        lines[i] = take_until(&input, '\n');
    struct kiln_field fields[KILN_MAX_QUERY_FIELDS];
    size_t count = 0;
    for (char *rest = lines[1]; rest && *rest && count < KILN_COUNT(fields); count++) {
        char *value = strsep(&rest, "&");
        fields[count].name = strsep(&value, "=");
        fields[count].value =
            (struct kiln_span){(const uint8_t *)(value ? value : ""), value ? strlen(value) : 0};
    }
    struct kiln_span image = {(const uint8_t *)TINY_IMAGE, sizeof TINY_IMAGE - 1};
    bool accepted = run_call((struct kiln_job_call){.op = lines[0][0] ? lines[0] : NULL,
                                                    .query = fields,
                                                    .query_count = count,
                                                    .content_type = lines[2][0] ? lines[2] : NULL,
                                                    .accept = lines[3][0] ? lines[3] : NULL,
                                                    .body = input.size > 0 ? input : image});
    for (size_t i = 0; i < KILN_COUNT(lines); i++)
        free(lines[i]);
    return accepted;
}

static void append_parameter(struct kiln_bytes *seed, const struct kiln_param *param, bool as_json)
{
    if (as_json)
        kiln_bytes_printf(seed, ",\"%s\":", param->name);
    else
        kiln_bytes_printf(seed, "%s=", param->name);
    const char *quote = as_json ? "\"" : "";
    if (param->type == KILN_PARAM_CHOICE)
        kiln_bytes_printf(seed, "%s%s%s", quote, param->choices[param->default_value == 0], quote);
    else if (param->type == KILN_PARAM_COLOR)
        kiln_bytes_printf(seed, "%s10203040%s", quote, quote);
    else if (param->type == KILN_PARAM_BOOL)
        kiln_bytes_printf(seed, "%s", param->default_value != 0 ? "false" : "true");
    else if (param->type == KILN_PARAM_NUMBERS)
        kiln_bytes_printf(seed, "[1,0.5,-2,0,1,0]");
    else
        kiln_bytes_printf(seed, "%g", KILN_MIN(KILN_MAX(3, param->min), param->max));
    kiln_bytes_printf(seed, "%s", as_json ? "" : "&");
}

/* A seed for each parameter of each operation, and one with none but those that it requires. */
static void seed_operations(struct fuzz_corpus *corpus, bool as_json)
{
    for (uint32_t i = 0; i < kiln_op_count(); i++) {
        const struct kiln_op *op = kiln_op_at(i);
        for (size_t chosen = 0; chosen <= op->params.count; chosen++) {
            struct kiln_bytes *seed = fuzz_corpus_add(corpus);
            if (as_json)
                kiln_bytes_printf(seed, "[{\"op\":\"resize\",\"scale\":4},{\"op\":\"%s\"",
                                  op->name);
            else
                kiln_bytes_printf(seed, "%s\n", op->name);
            for (size_t p = 0; p < op->params.count; p++)
                if (p == chosen || op->params.items[p].presence == KILN_PARAM_REQUIRED)
                    append_parameter(seed, &op->params.items[p], as_json);
            kiln_bytes_printf(seed, "%s", as_json ? "}]" : "");
        }
    }
}

static void seed_parameters(struct fuzz_corpus *corpus)
{
    seed_operations(corpus, false);
    FUZZ_ADD_LITERAL(corpus, "overlay\nx=-2&y=3&opacity=0.5\n\n\n" FORM_PART("image", TINY_IMAGE)
                                 FORM_PART("overlay", TINY_IMAGE) FORM_END);
    FUZZ_ADD_LITERAL(corpus, "histogram\ndraw&bins=7\n\n\n" FORM_PART("image", TINY_IMAGE)
                                 FORM_PART("mask", TINY_IMAGE) FORM_END);
    FUZZ_ADD_LITERAL(corpus, "resize\nwidth=9.0&height=4&fit=pad&background=#ff000080&exact&"
                             "format=JPG&quality=1e1&device=cpu:0&timeout_ms=9&color=srgb");
    FUZZ_ADD_LITERAL(corpus, "warp\nmatrix=1,0.5,-2,0,1,0,0.01,0,1\n\nimage/png;q=0.8, */*;q=0.1");
    FUZZ_ADD_LITERAL(corpus, "flip\n\nmultipart/form-data; boundary=\"b\"\n\n" FORM_PART(
                                 "axis", "both") FORM_PART("image", TINY_IMAGE) FORM_END);
    FUZZ_ADD_LITERAL(corpus,
                     "track\nwindow=5\n\n\n" FORM_PART("points", "[[1,2],[3.5,-1e3]]")
                         FORM_PART("image", TINY_IMAGE) FORM_PART("next", TINY_IMAGE) FORM_END);
}

static bool run_pipeline(struct kiln_span input)
{
    struct kiln_field query[] = {{"ops", input}};
    return run_call((struct kiln_job_call){
        .query = query,
        .query_count = KILN_COUNT(query),
        .body = {(const uint8_t *)TINY_IMAGE, sizeof TINY_IMAGE - 1},
    });
}

static void seed_pipelines(struct fuzz_corpus *corpus)
{
    seed_operations(corpus, true);
    FUZZ_ADD_LITERAL(corpus, "\xEF\xBB\xBF[{\"op\":\"flip\",\"axis\":\"both\"},"
                             "{\"op\":\"resize\",\"width\":\"8\",\"antialias\":false}]");
    FUZZ_ADD_LITERAL(corpus, "[{\"op\":\"warp\",\"matrix\":[[1,0,2.5],[0,1e0,-1]]},"
                             "{\"op\":\"corners\",\"draw\":true,\"k\":null}]");
}

const struct fuzz_target fuzz_parameters = {"parameters", seed_parameters, run_parameters, 4000};
const struct fuzz_target fuzz_pipelines = {"pipelines", seed_pipelines, run_pipeline, 4000};
