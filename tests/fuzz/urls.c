/* Any image URL is refused with a reason, or becomes a job whose picture has its layout's size. */
#include "fuzz/fuzz.h"

#include "api/imgproxy/compile.h"
#include "api/imgproxy/disposition.h"
#include "api/imgproxy/entity_tag.h"
#include "api/imgproxy/signature.h"
#include "api/text.h"
#include "core/job/files.h"
#include "core/job/job.h"
#include "core/job/layout/geometry.h"
#include "support/jobs.h"

#define SOURCE_SHAPE ((struct kiln_shape){12, 7, 3, KILN_U8})
#define RULES                                                                                      \
    "{\"presets\": {\"a\": \"w:5/pr:b\", \"b\": \"pr:a/h:3\"}, \"allow_security_options\": true,"  \
    "\"url_replacements\": {\"old://*/*.\": \"s3://${2}/${1}.\"}, \"base_url\": \"s3://\"}"

static void check_headers(const struct kiln_image_url *url, const char *any_text)
{
    struct kiln_bytes header = {0};
    kiln_disposition_write(&header, url, "png");
    uint32_t quotes = 0;
    for (size_t i = 0; i < header.size; i++) {
        FUZZ_REQUIRE(header.data[i] >= ' ' && header.data[i] <= '~' && header.data[i] != '\\');
        quotes += header.data[i] == '"';
    }
    FUZZ_REQUIRE(quotes == 2);

    header.size = 0;
    struct kiln_validator written = kiln_validator_of(any_text, "", kiln_span_of(""));
    struct kiln_validator read;
    kiln_entity_tag_write(&header, url, &written);
    if (kiln_entity_tag_read((const char *)header.data, url, &read))
        FUZZ_REQUIRE(strcmp(read.text, written.text) == 0 && !strpbrk(read.text, "\r\n"));
    kiln_bytes_free(&header);
}

static void check_size(const struct kiln_job *job, const struct kiln_job_spec *spec)
{
    struct kiln_bytes joined = test_join_reply(job);
    struct kiln_file file;
    struct kiln_header header;
    struct kiln_error err;
    FUZZ_REQUIRE(kiln_files_read(kiln_bytes_span(&joined), 1, &file, &err) == KILN_OK);
    FUZZ_REQUIRE(kiln_header_read(file.content, &header, &err) == KILN_OK);
    struct kiln_layout_size size =
        kiln_layout_geometry_of(kiln_spec_layout(spec), SOURCE_SHAPE, false).canvas.size;
    FUZZ_REQUIRE(header.shape.width == size.width && header.shape.height == size.height);
    kiln_header_destroy(&header);
    kiln_bytes_free(&joined);
}

/* The body is the source and then the watermark, which are the same file. */
static bool run_image(const struct kiln_image_url *url, struct kiln_span body)
{
    const struct kiln_job_call terms = {.limits = {.max_pixels = 4096, .max_side = 128},
                                        .max_steps = 4};
    struct kiln_job_spec *spec = NULL;
    struct kiln_job *job = NULL;
    struct kiln_error err = {0};
    if (kiln_image_url_compile(url, url->rules->watermark, &terms, &spec, &err) == KILN_OK) {
        FUZZ_REQUIRE(kiln_job_create(fuzz_stream(KILN_BACKEND_CPU), &kiln_direct_codec_calls, spec,
                                     body, KILN_NO_JOB_BOUNDS, &job, &err) == KILN_OK);
        kiln_job_run(job);
        err = kiln_job_result(job)->error;
    }
    bool is_predictable = !url->options.trim.is_on && url->options.ops.size == 0;
    if (err.status == KILN_OK && is_predictable)
        check_size(job, spec);
    /* A layout may be too large, but it never asks for a region that the image lacks. */
    if (err.status != KILN_OK && url->options.ops.size == 0)
        FUZZ_REQUIRE(err.status == KILN_TOO_LARGE || err.status == KILN_UNSUPPORTED_FORMAT ||
                     strcmp(err.param, "scale") == 0);
    kiln_job_destroy(&job);
    free(spec);
    return err.status == KILN_OK;
}

static bool run_path(const struct kiln_bytes *path, const char *target)
{
    struct kiln_bytes body = {0};
    for (int i = 0; i < 2; i++)
        fuzz_encode(KILN_FORMAT_PNG, SOURCE_SHAPE, (struct kiln_span){0}, &body);
    json_t *object = json_loads(RULES, 0, NULL);
    struct kiln_url_rules rules;
    struct kiln_error err = {0};
    FUZZ_REQUIRE(kiln_url_rules_read(object, (struct kiln_span){body.data, body.size / 2}, &rules,
                                     &err) == KILN_OK);
    struct kiln_image_url url;
    bool is_served = kiln_image_url_parse(&rules, kiln_bytes_span(path),
                                          &(struct kiln_url_headers){0}, &url, &err) == KILN_OK;
    if (is_served) {
        FUZZ_REQUIRE(strlen((const char *)url.source.data) == url.source.size);
        check_headers(&url, target);
        is_served = run_image(&url, kiln_bytes_span(&body));
    } else {
        FUZZ_REQUIRE(err.status == KILN_NOT_FOUND && err.detail[0]);
    }
    kiln_image_url_destroy(&url);
    kiln_url_rules_destroy(&rules);
    json_decref(object);
    kiln_bytes_free(&body);
    return is_served;
}

static bool run_url(struct kiln_span input)
{
    char *target = strndup((const char *)input.data, input.size);
    FUZZ_REQUIRE(target);
    struct kiln_bytes once = {0};
    struct kiln_bytes twice = {0};
    kiln_imgproxy_repair(&once, target);
    kiln_imgproxy_repair(&twice, (const char *)once.data);
    FUZZ_REQUIRE(strcmp((const char *)once.data, (const char *)twice.data) == 0);
    bool is_served = run_path(&once, target);
    kiln_bytes_free(&once);
    kiln_bytes_free(&twice);
    free(target);
    return is_served;
}

static void seed_urls(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, "/rs:fill:9:11:1:1:soea:2:0.1/g:fp:0.2:0.9/dpr:1.5/YS5q/cGc.png");
    FUZZ_ADD_LITERAL(corpus, "/rs%3Afill-down:19:10/exar:1:no:-1/z:1.2:0.8/plain/x:/a%20b.c@jpg?q");
    FUZZ_ADD_LITERAL(corpus, "/c:0.9:5:noea:1:1/rot:270/fl:1:0/mw:10/mh:19/pd:1:2:0/bg:f01/YQ==");
    FUZZ_ADD_LITERAL(corpus, "/s:10:10/rt:auto/g:sm/c:9:6/wm:0.9:re:1:0.1:0.2/mrd:19/YQ");
    FUZZ_ADD_LITERAL(corpus,
                     "/rs:force:19:1:1/wm:1:sowe:-9:19:0.9/bl:1/sh:0.9/pix:2/mb:190/YQ.jpg");
    FUZZ_ADD_LITERAL(corpus, "/t:190:f0f:1:1/pr:a:b/fq:jpg:10:webp:9/fn:%22%C3%A9%0A/att:1/YQ");
    FUZZ_ADD_LITERAL(corpus, "/fn:w6k:1/exp:19/cb:x/skp:png/maf:2/msr:1/ar:0/plain/old://a/b.c");
    FUZZ_ADD_LITERAL(corpus, "/ops:W3sib3AiOiJmbGlwIn1d/q:9/bg:1:2:3/sm:0/plain/local:/a");
}

const struct fuzz_target fuzz_urls = {"urls", seed_urls, run_url, 6000};
