#include "api/batch/reply.h"

#include "api/batch/names.h"
#include "api/problem.h"
#include "core/codecs/npy.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct batch_packer {
    struct kiln_package *package;
    const struct kiln_job_request *request;
    struct kiln_batch_replies replies;
    const char *request_id;
    struct kiln_file_names names;
    struct kiln_bytes transforms; /* of a stack, as an npy array */
};

static enum kiln_status blame(uint32_t index, struct kiln_error *err)
{
    err->image_number = index + 1;
    return err->status;
}

static enum kiln_status get_files(const struct batch_packer *packer, uint32_t index,
                                  struct kiln_file *files, struct kiln_error *err)
{
    struct kiln_span reply;
    if (kiln_uploads_check(&packer->request->uploads, index, err) != KILN_OK ||
        packer->replies.get(packer->replies.user, index, &reply, err) != KILN_OK ||
        kiln_files_read(reply, packer->request->spec->output_count, files, err) != KILN_OK)
        return blame(index, err);
    return KILN_OK;
}

static void add_member(struct batch_packer *packer, uint32_t index, const char *stem,
                       const char *output, const char *extension, struct kiln_member member)
{
    char name[16 + KILN_OUTPUT_NAME_BYTES];
    char file_name[KILN_FILE_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%u%s%s", index, output[0] ? "/" : "", output);
    kiln_file_names_take(&packer->names, stem, output, extension, file_name);
    member.name = name;
    member.file_name = file_name;
    kiln_package_add(packer->package, &member);
}

static void add_problem(struct batch_packer *packer, uint32_t index, const char *stem,
                        const struct kiln_error *failure)
{
    struct kiln_bytes problem = {0};
    kiln_problem_write(&problem, failure, packer->request_id);
    packer->names.failed |= problem.failed;
    add_member(packer, index, stem, "", "error.json",
               (struct kiln_member){.media_type = KILN_PROBLEM_MEDIA_TYPE,
                                    .content = kiln_bytes_span(&problem),
                                    .is_copied = true});
    kiln_bytes_free(&problem);
    packer->package->failed_images++;
}

static void add_image(struct batch_packer *packer, uint32_t index)
{
    const struct kiln_job_spec *spec = packer->request->spec;
    struct kiln_file files[KILN_MAX_OUTPUTS] = {0};
    struct kiln_error failure;
    char stem[KILN_STEM_BYTES];
    kiln_file_stem(&packer->request->uploads, index, stem);
    if (get_files(packer, index, files, &failure) != KILN_OK) {
        add_problem(packer, index, stem, &failure);
        return;
    }
    for (uint32_t i = 0; i < spec->output_count; i++)
        add_member(packer, index, stem, kiln_spec_outputs(spec)[i].name,
                   kiln_file_extension(&files[i]), kiln_member_of(&files[i]));
}

static enum kiln_status add_images(struct batch_packer *packer, struct kiln_error *err)
{
    kiln_file_names_begin(&packer->names, &packer->request->uploads);
    for (uint32_t i = 0; i < packer->request->uploads.count; i++)
        add_image(packer, i);
    kiln_file_names_destroy(&packer->names);
    return packer->names.failed ? kiln_fail_memory(err) : KILN_OK;
}

static enum kiln_status get_array(const struct batch_packer *packer, uint32_t index,
                                  struct kiln_file *file, struct kiln_npy_array *array,
                                  struct kiln_error *err)
{
    if (get_files(packer, index, file, err) != KILN_OK)
        return kiln_error_prefix(err, "Image %u: ", index);
    if (!kiln_npy_read_own(file->content, array))
        return kiln_fail(err, KILN_INTERNAL, "A worker sent a malformed array.");
    return KILN_OK;
}

static enum kiln_status check_alike(const struct kiln_npy_array *first,
                                    const struct kiln_npy_array *array, uint32_t index,
                                    struct kiln_error *err)
{
    if (strcmp(array->type, first->type) == 0 && strcmp(array->shape, first->shape) == 0 &&
        array->samples.size == first->samples.size)
        return KILN_OK;
    kiln_fail_param(err, "stack",
                    "Image %u gives an array of (%s) %s, and image 0 one of (%s) %s. Resize or "
                    "crop all to one size, and end with 'tensor'.",
                    index, array->shape, array->type, first->shape, first->type);
    return blame(index, err);
}

/* A NULL map gives NaNs. */
static void append_matrix(struct kiln_bytes *npy, const struct kiln_map *map)
{
    for (int i = 0; i < 9; i++) {
        double number = map ? map->rows[i / 3][i % 3] : NAN;
        kiln_bytes_append(npy, &number, sizeof number);
    }
}

/* The header and the transforms take a span each. A full batch's first arrays are copied behind the
 * header, so that the reply has no more spans than one system call can send. */
static enum kiln_status add_stack(struct batch_packer *packer, struct kiln_error *err)
{
    uint32_t count = packer->request->uploads.count;
    struct kiln_file file = {0};
    struct kiln_npy_array first = {0};
    if (get_array(packer, 0, &file, &first, err) != KILN_OK)
        return err->status;
    struct kiln_bytes header = {0};
    kiln_npy_write_stack_header(&header, &first, count);
    struct kiln_member member = {.media_type = kiln_codec_get(KILN_FORMAT_NPY)->media_type,
                                 .content = kiln_bytes_span(&header),
                                 .is_copied = true};
    kiln_package_add(packer->package, &member);
    enum kiln_status status = header.failed ? kiln_fail_memory(err) : KILN_OK;
    kiln_bytes_free(&header);

    bool has_transforms = packer->request->stacks_transforms;
    if (has_transforms)
        kiln_npy_write_header(&packer->transforms, "f8", (const uint32_t[]){count, 3, 3}, 3);
    for (uint32_t i = 0; i < count && status == KILN_OK; i++) {
        struct kiln_npy_array array = {0};
        if (get_array(packer, i, &file, &array, err) != KILN_OK ||
            check_alike(&first, &array, i, err) != KILN_OK)
            return err->status;
        member.content = array.samples;
        member.is_copied = count - i > KILN_MAX_BATCH_IMAGES - 2;
        kiln_package_add(packer->package, &member);
        if (has_transforms)
            append_matrix(&packer->transforms, kiln_member_of(&file).map);
    }
    return status;
}

static enum kiln_status add_transforms(const struct batch_packer *packer, struct kiln_error *err)
{
    if (packer->transforms.failed)
        return kiln_fail_memory(err);
    struct kiln_member member = {.media_type = kiln_codec_get(KILN_FORMAT_NPY)->media_type,
                                 .content = kiln_bytes_span(&packer->transforms),
                                 .is_copied = true};
    kiln_package_add(packer->package, &member);
    return KILN_OK;
}

enum kiln_status kiln_package_batch(struct kiln_package *package,
                                    const struct kiln_job_request *request,
                                    struct kiln_batch_replies replies, const char *request_id,
                                    struct kiln_error *err)
{
    struct batch_packer packer = {package, request, replies, request_id};
    kiln_package_begin(package, request->packaging);
    package->is_batch = true;
    enum kiln_status status = request->stacks ? add_stack(&packer, err) : add_images(&packer, err);
    if (status == KILN_OK && request->stacks_transforms)
        status = add_transforms(&packer, err);
    kiln_bytes_free(&packer.transforms);
    return status == KILN_OK ? kiln_package_end(package, err) : status;
}
