/* Any body is refused with a reason, or gives uploads that lie within it. Whatever their names, the
 * reply's tar then holds a file for each, which stays inside the folder. */
#include "fuzz/fuzz.h"

#include <string.h>

#include "api/batch/reply.h"
#include "api/batch/tar.h"

#define IMAGE_PART(attributes)                                                                     \
    "--b\r\nContent-Disposition: form-data; name=\"image\"" attributes "\r\n\r\nbytes\r\n"

static struct kiln_bytes join(const struct kiln_package *package)
{
    struct kiln_bytes joined = {0};
    for (size_t i = 0; i < package->span_count; i++)
        kiln_bytes_append(&joined, package->spans[i].data, package->spans[i].size);
    return joined;
}

static enum kiln_status fail_image(const void *user, uint32_t index, struct kiln_span *reply,
                                   struct kiln_error *err)
{
    (void)user;
    (void)reply;
    return kiln_fail(err, KILN_INVALID_IMAGE, "Image %u is damaged.", index);
}

static void check_reply(const struct kiln_job_request *request)
{
    struct kiln_error err;
    struct kiln_package package = {0};
    FUZZ_REQUIRE(kiln_package_batch(&package, request, (struct kiln_batch_replies){fail_image},
                                    NULL, &err) == KILN_OK);
    struct kiln_bytes tar = join(&package);
    struct kiln_uploads files = {0};
    FUZZ_REQUIRE(kiln_tar_read(kiln_bytes_span(&tar), &files, &err) == KILN_OK);
    FUZZ_REQUIRE(files.count == request->uploads.count);
    for (uint32_t i = 0; i < files.count; i++) {
        const char *path = kiln_uploads_name(&files, i);
        FUZZ_REQUIRE(!strstr(path, "/.") && !strpbrk(path, "\r\n\"\\"));
        for (uint32_t earlier = 0; earlier < i; earlier++)
            FUZZ_REQUIRE(strcasecmp(path, kiln_uploads_name(&files, earlier)) != 0);
    }
    kiln_uploads_destroy(&files);
    kiln_bytes_free(&tar);
    kiln_package_destroy(&package);
}

static bool run_batch(struct kiln_span body)
{
    static const char ops[] = "[{\"op\":\"flip\"}]";
    struct kiln_field query = {"ops", {(const uint8_t *)ops, sizeof ops - 1}};
    struct kiln_job_call call = {.is_batch = true,
                                 .query = &query,
                                 .query_count = 1,
                                 .accept = KILN_TAR_MEDIA_TYPE,
                                 .body = body,
                                 .max_steps = 4};
    struct kiln_job_request request;
    struct kiln_error err = {0};
    enum kiln_status status = kiln_job_call_read(&call, &request, &err);
    if (status != KILN_OK) {
        fuzz_require_client_error(status, &err);
        return false;
    }
    for (uint32_t i = 0; i < request.uploads.count; i++) {
        struct kiln_extent extent = kiln_uploads_extents(&request.uploads)[i];
        FUZZ_REQUIRE(extent.offset <= body.size && extent.size <= body.size - extent.offset);
    }
    FUZZ_REQUIRE((request.uploads.count > 0) != (request.sources.count > 0));
    if (!request.stacks && request.uploads.count > 0)
        check_reply(&request);
    kiln_job_request_destroy(&request);
    return true;
}

static void seed_batches(struct fuzz_corpus *corpus)
{
    FUZZ_ADD_LITERAL(corpus, IMAGE_PART("; filename=\"..\\\\a\\\".JPG\"") IMAGE_PART("")
                                 IMAGE_PART("; filename*=utf-8''%2e%2E%2f%C3%A9%0a.png")
                                     IMAGE_PART("; filename=1.png") "--b--\r\n");
    FUZZ_ADD_LITERAL(corpus, IMAGE_PART("\r\nKiln-Source-Error: source_failed Why.") "--b--\r\n");
    FUZZ_ADD_LITERAL(
        corpus, "--b\r\nContent-Disposition: form-data; name=source\r\n\r\n s3://a/b\r\n--b--\r\n");

    char long_name[300];
    memset(long_name, 'n', sizeof long_name - 1);
    long_name[sizeof long_name - 1] = '\0';
    const char *names[] = {"./a/b.png", "../A/B.jpg", "a/._b.png", long_name};
    struct kiln_package package = {0};
    struct kiln_error err;
    kiln_package_begin(&package, KILN_PACKAGING_TAR);
    for (size_t i = 0; i < KILN_COUNT(names); i++)
        kiln_package_add(&package, &(struct kiln_member){.file_name = names[i],
                                                         .content = {(const uint8_t *)"bytes", 5}});
    FUZZ_REQUIRE(kiln_package_end(&package, &err) == KILN_OK);
    *fuzz_corpus_add(corpus) = join(&package);
    kiln_package_destroy(&package);
}

const struct fuzz_target fuzz_batches = {"batches", seed_batches, run_batch, 2000};
