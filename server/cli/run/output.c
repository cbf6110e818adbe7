#include "server/cli/run/output.h"

#include "core/base/system.h"
#include "server/cli/run/draft.h"
#include "server/cli/run/extensions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENDING_BYTES = 80 /* a dash, an output's name and an extension */
};

enum kiln_status kiln_cli_output_open(const struct kiln_cli_options *options,
                                      struct kiln_inputs *inputs, struct kiln_cli_output *out,
                                      struct kiln_error *err)
{
    *out = (struct kiln_cli_output){.fd = -1, .inputs = inputs, .overwrites = options->overwrite};
    char path[PATH_MAX];
    int failure = kiln_folders_make(AT_FDCWD, options->output);
    if (failure || !realpath(options->output, path) ||
        (out->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(out->fd, &out->folder) != 0)
        return kiln_fail(err, KILN_INVALID_REQUEST, "Cannot use %.200s as the output folder: %s.",
                         options->output, strerror(failure ? failure : errno));

    enum kiln_status status = kiln_manifest_open(path, out->fd, false, &out->manifest, err);
    if (status != KILN_CONFLICT)
        return status;
    kiln_manifest_close(&out->manifest);
    if (!options->quiet)
        (void)fputs("Waiting for another kiln run to finish with the output folder.\n", stderr);
    return kiln_manifest_open(path, out->fd, true, &out->manifest, err);
}

void kiln_cli_output_close(struct kiln_cli_output *output)
{
    kiln_manifest_close(&output->manifest);
    kiln_fd_close(&output->fd);
}

/* A result on its way into the folder. Its name is STEM[-NUMBER]ENDING. */
struct saving {
    const struct kiln_cli_output *output;
    const struct kiln_cli_result *result;
    char folder[PATH_MAX]; /* empty, or with its last slash */
    char kind[ENDING_BYTES];
    char ending[ENDING_BYTES];
    size_t stem_length; /* of the input's name, with the folder */
    struct kiln_draft draft;
};

/* An input keeps its own spelling of the extension, as in IMG_1.JPG. If its format changes and a
 * sibling has the same stem, it keeps its whole name: a.png.webp beside a.jpg.webp. */
static void choose_stem_and_ending(struct saving *saving)
{
    const struct kiln_cli_result *result = saving->result;
    const char *name = result->input->name;
    size_t length = kiln_stem_length(name);
    bool keeps_format = name[length] && kiln_extension_means(name + length + 1, result->extension);
    char stem[PATH_MAX];
    (void)snprintf(stem, sizeof stem, "%.*s", (int)length, name);
    bool has_sibling = !keeps_format && kiln_inputs_has_stem(saving->output->inputs, stem, name);
    saving->stem_length = has_sibling ? strlen(name) : length;

    const char *output = result->output_name;
    const char *dot = strrchr(output, '.');
    if (dot && kiln_extension_means(dot + 1, result->extension))
        (void)snprintf(saving->ending, ENDING_BYTES, "-%s", output);
    else
        (void)snprintf(saving->ending, ENDING_BYTES, "%s%s.%s", *output ? "-" : "", output,
                       keeps_format ? name + length + 1 : result->extension);
}

/* Returns false for a name that is better left to another input: a-2.jpg, if there is an a-2.png.
 */
static bool write_name(const struct saving *saving, uint64_t number, char out[PATH_MAX])
{
    const char *name = saving->result->input->name;
    char suffix[24] = "";
    if (number > 1)
        (void)snprintf(suffix, sizeof suffix, "-%" PRIu64, number);
    size_t start = strlen(saving->folder);
    size_t length =
        KILN_MIN(saving->stem_length, start + NAME_MAX - strlen(suffix) - strlen(saving->ending));
    for (int i = 0; i < 3 && length < saving->stem_length && (name[length] & 0xc0) == 0x80; i++)
        length--; /* to cut between the letters of UTF-8 */

    int used = snprintf(out, PATH_MAX, "%.*s%s", (int)length, name, suffix);
    bool is_own_stem = number == 1 && length == kiln_stem_length(name);
    if (!is_own_stem && kiln_inputs_has_stem(saving->output->inputs, out, name))
        return false;
    (void)snprintf(out + used, PATH_MAX - (size_t)used, "%s", saving->ending);
    return true;
}

static enum kiln_status fail_writing(int failure, struct kiln_error *err)
{
    bool affects_all = failure == ENOSPC || failure == EDQUOT || failure == EROFS;
    return kiln_fail(err, affects_all ? KILN_STORE_UNAVAILABLE : KILN_INTERNAL,
                     "Cannot write to the output folder: %s.", strerror(failure));
}

static enum kiln_status publish(struct saving *saving, const char *name, bool replaces,
                                struct kiln_error *err)
{
    int failure = kiln_draft_publish(&saving->draft, name, replaces);
    if (failure && !replaces)
        kiln_manifest_forget(saving->output->manifest, name);
    return failure ? fail_writing(failure, err) : KILN_OK;
}

/* Returns false if the name is another result's or a folder's, so that the next should be tried. */
static bool try_name(struct saving *saving, const char *name, struct kiln_error *err)
{
    const struct kiln_cli_output *output = saving->output;
    const char *base = name + strlen(saving->folder);
    struct stat file;
    bool exists = fstatat(output->fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(file.st_mode))
        return false;
    if (exists && fstatat(output->fd, name, &file, 0) == 0 &&
        kiln_inputs_is_protected(output->inputs, &file)) {
        kiln_fail(err, KILN_CONFLICT,
                  "The result would replace the input %s. Choose another output folder.", base);
        return true;
    }
    struct kiln_manifest_entry entry = {name, saving->kind, saving->result->from,
                                        &saving->draft.written, exists ? &file : NULL};
    enum kiln_name_claim claim = kiln_manifest_claim(output->manifest, &entry, output->overwrites);
    if (claim == KILN_NAME_CLAIMED)
        err->status = publish(saving, name, exists, err);
    else if (claim == KILN_NAME_FOREIGN || claim == KILN_NAME_EDITED)
        kiln_fail(err, KILN_CONFLICT,
                  "The output folder has a file %s, which %s. To replace it, add --overwrite.",
                  base,
                  claim == KILN_NAME_EDITED ? "has changed since kiln run wrote it"
                                            : "kiln run did not write");
    else if (claim == KILN_NAME_FAILED)
        err->status = kiln_manifest_check(output->manifest, err);
    return claim != KILN_NAME_TAKEN;
}

/* A result keeps the name that it had, or the stale one would stay beside it. A manifest may have
 * come with someone else's folder, so that name must not lead anywhere else. */
static bool find_earlier_name(const struct saving *saving, char name[PATH_MAX])
{
    size_t length = strlen(saving->folder);
    return kiln_manifest_find_name(saving->output->manifest, saving->result->from, saving->kind,
                                   name) &&
           strncmp(name, saving->folder, length) == 0 && !strchr(name + length, '/');
}

static enum kiln_status name_draft(struct saving *saving, char name[PATH_MAX],
                                   struct kiln_error *err)
{
    if (find_earlier_name(saving, name) && try_name(saving, name, err))
        return err->status;
    choose_stem_and_ending(saving);
    uint64_t number = saving->result->input->number;
    while (!write_name(saving, number, name) || !try_name(saving, name, err))
        number++;
    return err->status;
}

enum kiln_status kiln_cli_output_save(const struct kiln_cli_output *output,
                                      const struct kiln_cli_result *result, char name[PATH_MAX],
                                      struct kiln_error *err)
{
    struct saving saving = {.output = output, .result = result};
    const char *slash = strrchr(result->input->name, '/');
    size_t folder_length = slash ? (size_t)(slash + 1 - result->input->name) : 0;
    if (folder_length + NAME_MAX >= PATH_MAX)
        return fail_writing(ENAMETOOLONG, err);
    memcpy(saving.folder, result->input->name, folder_length);
    (void)snprintf(saving.kind, sizeof saving.kind, "%s%s%s", result->output_name,
                   *result->output_name ? "." : "", result->extension);

    int failure = kiln_draft_write(output->fd, saving.folder, result->from->owner.text,
                                   result->content, &saving.draft);
    enum kiln_status status = failure ? fail_writing(failure, err) : name_draft(&saving, name, err);
    kiln_draft_discard(&saving.draft);
    return status;
}
