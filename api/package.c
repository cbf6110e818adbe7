#include "api/package.h"

#include "api/batch/names.h"

#include <archive.h>
#include <archive_entry.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* No other file of a reply has a leading dot. */
#define TRANSFORMS_FILE_NAME ".transforms.json"

enum {
    BOUNDARY_RANDOM_BYTES = 16,
    FILE_MODE = 0644,
};

static void add_piece(struct kiln_package *package, struct kiln_span piece)
{
    struct kiln_span *pieces = (struct kiln_span *)package->pieces.data;
    size_t count = package->pieces.size / sizeof piece;
    package->bytes += piece.size;
    if (!piece.data && count > 0 && !pieces[count - 1].data)
        pieces[count - 1].size += piece.size;
    else if (piece.size > 0)
        kiln_bytes_append(&package->pieces, &piece, sizeof piece);
}

static void add_framing_since(struct kiln_package *package, size_t start)
{
    add_piece(package, (struct kiln_span){NULL, package->framing.size - start});
}

static void add_copy(struct kiln_package *package, struct kiln_span piece)
{
    size_t start = package->framing.size;
    kiln_bytes_append(&package->framing, piece.data, piece.size);
    add_framing_since(package, start);
}

static void add_content(struct kiln_package *package, const struct kiln_member *member)
{
    if (member->is_copied)
        add_copy(package, member->content);
    else
        add_piece(package, member->content);
}

/* Unblocked, the library hands a file's content straight on, so it can be borrowed. */
static la_ssize_t take_tar_bytes(struct archive *tar, void *user, const void *data, size_t size)
{
    (void)tar;
    struct kiln_package *package = user;
    if (data == package->adding.data && size <= package->adding.size)
        add_piece(package, (struct kiln_span){data, size});
    else
        add_copy(package, (struct kiln_span){data, size});
    return (la_ssize_t)size;
}

/* GNU's format takes names of any length as they are, whatever the locale. */
static void begin_tar(struct kiln_package *package)
{
    (void)snprintf(package->media_type, sizeof package->media_type, KILN_TAR_MEDIA_TYPE);
    struct archive *tar = package->tar = archive_write_new();
    if (!tar || archive_write_set_format_gnutar(tar) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(tar, 0) != ARCHIVE_OK ||
        archive_write_open(tar, package, NULL, take_tar_bytes, NULL) != ARCHIVE_OK)
        package->framing.failed = true;
}

static void add_to_tar(struct kiln_package *package, const struct kiln_member *member)
{
    struct archive_entry *entry = package->framing.failed ? NULL : archive_entry_new();
    if (entry) {
        archive_entry_copy_pathname(entry, member->file_name);
        archive_entry_set_mode(entry, AE_IFREG | FILE_MODE);
        archive_entry_set_size(entry, (la_int64_t)member->content.size);
        archive_entry_set_mtime(entry, time(NULL), 0);
    }
    package->adding = member->is_copied ? (struct kiln_span){0} : member->content;
    if (!entry || archive_write_header(package->tar, entry) != ARCHIVE_OK ||
        archive_write_data(package->tar, member->content.data, member->content.size) < 0)
        package->framing.failed = true;
    archive_entry_free(entry);
}

/* A member's file name holds nothing that JSON would need escaped. */
static void note_transform(struct kiln_bytes *json, const struct kiln_member *member)
{
    char numbers[KILN_TRANSFORM_BYTES];
    if (kiln_transform_write(numbers, member->map))
        kiln_bytes_printf(json, "%c\"%s\":[%s]", json->size ? ',' : '{', member->file_name,
                          numbers);
}

static void add_transforms_file(struct kiln_package *package)
{
    struct kiln_bytes *json = &package->transforms;
    kiln_bytes_printf(json, "%s}\n", json->size ? "" : "{");
    package->framing.failed |= json->failed;
    add_to_tar(package, &(struct kiln_member){.file_name = TRANSFORMS_FILE_NAME,
                                              .content = kiln_bytes_span(json),
                                              .is_copied = true});
}

/* The boundary is random, so that no upload can put it inside a file. */
static void begin_form(struct kiln_package *package)
{
    uint8_t random[BOUNDARY_RANDOM_BYTES];
    randombytes_buf(random, sizeof random);
    char *boundary = stpcpy(package->media_type, KILN_FORM_MEDIA_TYPE "; boundary=");
    package->boundary = sodium_bin2hex(boundary, 2 * sizeof random + 1, random, sizeof random);
}

/* False, with an empty text, unless the input has several. */
static bool write_frames(char text[KILN_FRAMES_BYTES], struct kiln_frame_counts frames)
{
    text[0] = '\0';
    return frames.read > 1 &&
           snprintf(text, KILN_FRAMES_BYTES, "%u/%u", frames.written, frames.read) > 0;
}

static void add_to_form(struct kiln_package *package, const struct kiln_member *member)
{
    char transform[KILN_TRANSFORM_BYTES];
    char frames[KILN_FRAMES_BYTES];
    size_t start = package->framing.size;
    kiln_bytes_printf(&package->framing,
                      "%s--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n"
                      "Content-Type: %s\r\n",
                      start ? "\r\n" : "", package->boundary, member->name, member->file_name,
                      member->media_type);
    if (kiln_transform_write(transform, member->map))
        kiln_bytes_printf(&package->framing, KILN_TRANSFORM_HEADER ": %s\r\n", transform);
    if (write_frames(frames, member->frames))
        kiln_bytes_printf(&package->framing, KILN_FRAMES_HEADER ": %s\r\n", frames);
    kiln_bytes_printf(&package->framing, "\r\n");
    add_framing_since(package, start);
    add_content(package, member);
}

void kiln_package_begin(struct kiln_package *package, enum kiln_packaging packaging)
{
    package->packaging = packaging;
    if (packaging == KILN_PACKAGING_FORM)
        begin_form(package);
    else if (packaging != KILN_PACKAGING_NONE)
        begin_tar(package);
}

void kiln_package_add(struct kiln_package *package, const struct kiln_member *member)
{
    if (package->packaging == KILN_PACKAGING_TAR_WITH_TRANSFORMS)
        note_transform(&package->transforms, member);
    if (package->packaging == KILN_PACKAGING_FORM) {
        add_to_form(package, member);
    } else if (package->packaging != KILN_PACKAGING_NONE) {
        add_to_tar(package, member);
    } else {
        package->media_type[0] = '\0';
        strncat(package->media_type, member->media_type, sizeof package->media_type - 1);
        kiln_transform_write(package->transform, member->map);
        write_frames(package->frames, member->frames);
        add_content(package, member);
    }
}

enum kiln_status kiln_package_end(struct kiln_package *package, struct kiln_error *err)
{
    if (package->packaging == KILN_PACKAGING_TAR_WITH_TRANSFORMS)
        add_transforms_file(package);
    size_t start = package->framing.size;
    if (package->boundary) {
        kiln_bytes_printf(&package->framing, "\r\n--%s--\r\n", package->boundary);
        add_framing_since(package, start);
    }
    if (package->framing.failed ||
        (package->tar && archive_write_close(package->tar) != ARCHIVE_OK))
        package->framing.failed = true;
    if (package->framing.failed || package->pieces.failed)
        return kiln_fail_memory(err);

    struct kiln_span *spans = (struct kiln_span *)package->pieces.data;
    const uint8_t *framing = package->framing.data;
    package->spans = spans;
    package->span_count = package->pieces.size / sizeof *spans;
    for (size_t i = 0; i < package->span_count; i++) {
        if (!spans[i].data) {
            spans[i].data = framing;
            framing += spans[i].size;
        }
    }
    return KILN_OK;
}

void kiln_package_destroy(struct kiln_package *package)
{
    archive_write_free(package->tar); /* first: an unfinished tar writes its end */
    kiln_bytes_free(&package->framing);
    kiln_bytes_free(&package->pieces);
    kiln_bytes_free(&package->transforms);
    *package = (struct kiln_package){0};
}

struct kiln_member kiln_member_of(const struct kiln_file *file)
{
    return (struct kiln_member){.media_type = kiln_file_media_type(file),
                                .map = file->has_map ? &file->map : NULL,
                                .frames = file->frames,
                                .content = file->content};
}

static void add_named_files(struct kiln_package *package, const struct kiln_job_spec *spec,
                            const struct kiln_file *files)
{
    struct kiln_file_names names = {0};
    kiln_file_names_begin(&names, NULL);
    for (uint32_t i = 0; i < spec->output_count; i++) {
        char file_name[KILN_FILE_NAME_BYTES];
        struct kiln_member member = kiln_member_of(&files[i]);
        member.name = kiln_spec_outputs(spec)[i].name;
        member.file_name = file_name;
        kiln_file_names_take(&names, "", member.name, kiln_file_extension(&files[i]), file_name);
        kiln_package_add(package, &member);
    }
    kiln_file_names_destroy(&names);
    package->framing.failed |= names.failed;
}

enum kiln_status kiln_package_reply(struct kiln_package *package, enum kiln_packaging packaging,
                                    const struct kiln_job_spec *spec, struct kiln_span reply,
                                    struct kiln_error *err)
{
    struct kiln_file files[KILN_MAX_OUTPUTS];
    if (kiln_files_read(reply, spec->output_count, files, err) != KILN_OK)
        return err->status;
    kiln_package_begin(package, packaging);
    if (packaging == KILN_PACKAGING_NONE) {
        struct kiln_member member = kiln_member_of(&files[0]);
        kiln_package_add(package, &member);
    } else {
        add_named_files(package, spec, files);
    }
    return kiln_package_end(package, err);
}
