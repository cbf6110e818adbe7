#include "api/batch/uploads.h"

#include "api/problem.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct upload_details {
    size_t name_offset;
    enum kiln_upload_flaw flaw;
};

static struct upload_details *details_of(const struct kiln_uploads *uploads, uint32_t index)
{
    return (struct upload_details *)uploads->details.data + index;
}

enum kiln_status kiln_uploads_add(struct kiln_uploads *uploads, const char *name,
                                  struct kiln_extent extent, enum kiln_upload_flaw flaw,
                                  struct kiln_error *err)
{
    if (uploads->count == KILN_MAX_BATCH_IMAGES)
        return kiln_fail_too_large(err, KILN_MAX_BATCH_IMAGES, KILN_MAX_BATCH_IMAGES + 1,
                                   "The batch has more than %d images. Split it into several.",
                                   KILN_MAX_BATCH_IMAGES);
    if (flaw == KILN_UPLOAD_SOUND && extent.size == 0)
        flaw = KILN_UPLOAD_EMPTY;
    struct upload_details details = {uploads->names.size, flaw};
    kiln_bytes_append(&uploads->extents, &extent, sizeof extent);
    kiln_bytes_append(&uploads->details, &details, sizeof details);
    kiln_bytes_append(&uploads->names, name, strlen(name) + 1);
    if (uploads->extents.failed || uploads->details.failed || uploads->names.failed)
        return kiln_fail_memory(err);
    uploads->count++;
    return KILN_OK;
}

/* The failure is kept after the name. */
enum kiln_status kiln_uploads_add_unfetched(struct kiln_uploads *uploads, const char *name,
                                            struct kiln_span failure, struct kiln_error *err)
{
    enum kiln_status status =
        kiln_uploads_add(uploads, name, (struct kiln_extent){0}, KILN_UPLOAD_UNFETCHED, err);
    kiln_bytes_append(&uploads->names, failure.data, failure.size);
    kiln_bytes_append(&uploads->names, "", 1);
    return uploads->names.failed ? kiln_fail_memory(err) : status;
}

enum kiln_status kiln_uploads_add_url(struct kiln_uploads *uploads, struct kiln_span url,
                                      struct kiln_error *err)
{
    while (url.size > 0 && isspace(url.data[url.size - 1]))
        url.size--;
    while (url.size > 0 && isspace(url.data[0]))
        url = (struct kiln_span){url.data + 1, url.size - 1};
    if (url.size >= KILN_MAX_SOURCE_URL_BYTES || (url.size > 0 && memchr(url.data, 0, url.size)))
        return kiln_fail_param(err, KILN_SOURCE_FIELD, "'source' must be a URL of under %d bytes.",
                               KILN_MAX_SOURCE_URL_BYTES);
    char *text = strndup(url.size > 0 ? (const char *)url.data : "", url.size);
    enum kiln_status status =
        text ? kiln_uploads_add(uploads, text, (struct kiln_extent){0}, KILN_UPLOAD_EMPTY, err)
             : kiln_fail_memory(err);
    free(text);
    return status;
}

void kiln_uploads_share(struct kiln_uploads *uploads, uint32_t link, uint32_t target)
{
    struct kiln_extent *extents = (struct kiln_extent *)uploads->extents.data;
    extents[link] = extents[target];
    details_of(uploads, link)->flaw = details_of(uploads, target)->flaw;
}

const char *kiln_uploads_name(const struct kiln_uploads *uploads, uint32_t index)
{
    return (const char *)uploads->names.data + details_of(uploads, index)->name_offset;
}

/* A client can write such a failure too, so only the codes that a source can have are believed. */
static enum kiln_status fail_unfetched(const char *failure, struct kiln_error *err)
{
    static const enum kiln_status statuses[] = {KILN_SOURCE_NOT_ALLOWED, KILN_SOURCE_NOT_FOUND,
                                                KILN_SOURCE_FAILED, KILN_INVALID_IMAGE,
                                                KILN_DEADLINE_EXCEEDED};
    size_t length = strcspn(failure, " ");
    enum kiln_status status = KILN_INVALID_REQUEST;
    for (size_t i = 0; i < KILN_COUNT(statuses); i++) {
        const char *code = kiln_problem_kind(statuses[i])->code;
        if (strlen(code) == length && strncmp(code, failure, length) == 0)
            status = statuses[i];
    }
    kiln_fail(err, status, "%s", failure + length + (failure[length] != '\0'));
    return kiln_error_blame(err, KILN_SOURCE_FIELD);
}

enum kiln_status kiln_uploads_check(const struct kiln_uploads *uploads, uint32_t index,
                                    struct kiln_error *err)
{
    static const char *const details[] = {
        [KILN_UPLOAD_EMPTY] = "The file is empty. Send an image's bytes.",
        [KILN_UPLOAD_SPARSE] = "The tar holds this file as a sparse one. Pack it without --sparse, "
                               "or with bsdtar's --no-read-sparse.",
        [KILN_UPLOAD_BROKEN_LINK] = "This is a link to something that is not a file in the tar. "
                                    "Pack the file itself, with tar -h.",
    };
    enum kiln_upload_flaw flaw = details_of(uploads, index)->flaw;
    const char *name = kiln_uploads_name(uploads, index);
    if (flaw == KILN_UPLOAD_UNFETCHED)
        return fail_unfetched(name + strlen(name) + 1, err);
    return flaw == KILN_UPLOAD_SOUND ? KILN_OK : kiln_fail_param(err, "image", "%s", details[flaw]);
}

void kiln_uploads_destroy(struct kiln_uploads *uploads)
{
    kiln_bytes_free(&uploads->extents);
    kiln_bytes_free(&uploads->details);
    kiln_bytes_free(&uploads->names);
    uploads->count = 0;
}
