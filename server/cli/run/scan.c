#include "server/cli/run/scan.h"

#include "core/base/system.h"
#include "core/codecs/sniff.h"
#include "server/cli/run/extensions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SNIFFED_BYTES = 4096
};

struct scanner {
    const struct kiln_cli_output *output;
    struct kiln_cli_report *report;
    struct kiln_cli_input at; /* the file or folder in hand */
    bool is_in_place;         /* the folder that is scanned is where its own results go */
    bool is_output_empty;     /* so no input is there to be replaced, under any name */
};

static void fail(struct scanner *scanner, const char *path, const char *reason)
{
    struct kiln_error err;
    kiln_fail(&err, KILN_SOURCE_FAILED, "Cannot read it: %s.", reason);
    scanner->report->found++;
    kiln_cli_report_failure(scanner->report, path, &err);
}

static void ignore(struct scanner *scanner, const char *reason)
{
    kiln_cli_report_ignored(scanner->report, scanner->at.path, reason, false);
}

/* `file` may be NULL if the output folder is empty. */
static void add(struct scanner *scanner, const struct stat *file)
{
    if (!scanner->is_output_empty)
        kiln_inputs_protect(scanner->output->inputs, file);
    scanner->report->found += kiln_inputs_add(scanner->output->inputs, &scanner->at);
    kiln_cli_report_progress(scanner->report);
}

static bool append(char path[PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    const char *slash = length > 0 && path[length - 1] != '/' ? "/" : "";
    return (size_t)snprintf(path + length, PATH_MAX - length, "%s%s", slash, name) <
           PATH_MAX - length;
}

/* A file that is named as an image counts whatever it holds, so that damage is reported. The
 * exception is ._NAME, in which macOS keeps the attributes of NAME. */
static bool is_image(int folder_fd, const char *name)
{
    if (name[kiln_stem_length(name)] && strncmp(name, "._", 2) != 0)
        return true;
    uint8_t start[SNIFFED_BYTES];
    int fd = openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);
    kiln_fd_close(&fd);
    enum kiln_format format;
    struct kiln_error ignored;
    return size > 0 &&
           kiln_sniff((struct kiln_span){start, (size_t)size}, &format, &ignored) == KILN_OK;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void visit_file(struct scanner *scanner, int folder_fd, const char *name,
                       const struct stat *file)
{
    if (!S_ISREG(file->st_mode) || !is_image(folder_fd, name))
        ignore(scanner, "Ignored, because it is not an image.");
    else if (!scanner->is_in_place ||
             !kiln_manifest_has_result(scanner->output->manifest, scanner->at.name, file))
        add(scanner, file);
}

static void scan_folder(struct scanner *scanner);

/* Links to files are followed. Links to folders are not, since they can loop or lead far away. */
static void visit(struct scanner *scanner, int folder_fd, const struct dirent *entry)
{
    const char *name = entry->d_name;
    if (scanner->is_output_empty && entry->d_type == DT_REG && is_image(folder_fd, name)) {
        add(scanner, NULL); /* which saves a stat */
        return;
    }
    struct stat file;
    bool is_there = fstatat(folder_fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
    bool is_link = is_there && S_ISLNK(file.st_mode);
    if (is_link && fstatat(folder_fd, name, &file, 0) != 0 && !name[kiln_stem_length(name)])
        ignore(scanner, "Ignored, because it is a broken link.");
    else if (!is_there || S_ISLNK(file.st_mode))
        fail(scanner, scanner->at.path, strerror(errno));
    else if (!S_ISDIR(file.st_mode))
        visit_file(scanner, folder_fd, name, &file);
    else if (is_same_file(&file, &scanner->output->folder))
        return;
    else if (name[0] == '.')
        ignore(scanner, "Ignored, because it is a hidden folder.");
    else if (is_link)
        kiln_cli_report_ignored(
            scanner->report, scanner->at.path,
            "Ignored, because it is a link to a folder. To follow it, name it as an input.", true);
    else
        scan_folder(scanner);
}

/* The manifest is not even opened, as closing any descriptor of it would drop its lock. */
static bool is_bookkeeping(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           strncmp(name, KILN_MANIFEST_NAME, strlen(KILN_MANIFEST_NAME)) == 0 ||
           (strncmp(name, ".kiln-", strlen(".kiln-")) == 0 && strstr(name, ".part"));
}

static void scan_folder(struct scanner *scanner)
{
    struct kiln_cli_input *at = &scanner->at;
    size_t ends[] = {strlen(at->path), strlen(at->real_path), strlen(at->name)};
    DIR *folder = opendir(at->path);
    for (const struct dirent *entry; folder && (errno = 0, entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (is_bookkeeping(name))
            continue;
        if (append(at->path, name) && append(at->real_path, name) && append(at->name, name))
            visit(scanner, dirfd(folder), entry);
        else
            fail(scanner, at->path, strerror(ENAMETOOLONG));
        at->path[ends[0]] = at->real_path[ends[1]] = at->name[ends[2]] = '\0';
    }
    if (errno)
        fail(scanner, at->path, strerror(errno));
    if (folder)
        closedir(folder);
}

/* A lone folder's contents go straight into the output folder. One of several keeps its name. */
static void scan_named_folder(struct scanner *scanner, const struct stat *folder, bool is_alone)
{
    struct kiln_cli_input *at = &scanner->at;
    for (size_t length = strlen(at->path); length > 1 && at->path[length - 1] == '/';)
        at->path[--length] = '\0';
    const char *name = basename(at->path);
    if (!realpath(at->path, at->real_path)) {
        fail(scanner, at->path, strerror(errno));
        return;
    }
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        name = basename(at->real_path);
    size_t length = is_alone ? 0 : strlen(name);
    *(char *)mempcpy(at->name, name, length) = '\0';
    struct stat target;
    scanner->is_in_place = fstatat(scanner->output->fd, at->name, &target, AT_EMPTY_PATH) == 0 &&
                           is_same_file(&target, folder);
    scan_folder(scanner);
}

static void add_named_file(struct scanner *scanner, const struct stat *file)
{
    struct kiln_cli_input *at = &scanner->at;
    const char *name = basename(at->path);
    char folder[PATH_MAX];
    *(char *)mempcpy(folder, at->path, (size_t)(name - at->path)) = '\0';
    memcpy(at->name, name, strlen(name) + 1);
    if (!realpath(folder[0] ? folder : ".", at->real_path) || !append(at->real_path, name))
        fail(scanner, at->path, strerror(ENAMETOOLONG));
    else if (!is_bookkeeping(name))
        add(scanner, file);
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((errno = 0, entry = readdir(folder)) && is_bookkeeping(entry->d_name))
        continue;
    bool is_at_end = !entry && !errno;
    closedir(folder);
    return is_at_end;
}

void kiln_cli_scan(const struct kiln_cli_options *options, const struct kiln_cli_output *output,
                   struct kiln_cli_report *report)
{
    struct scanner scanner = {
        .output = output, .report = report, .is_output_empty = is_empty(options->output)};
    for (size_t i = 0; i < options->input_count; i++) {
        const char *path = options->inputs[i];
        struct stat file;
        (void)snprintf(scanner.at.path, PATH_MAX, "%s", path);
        if (stat(path, &file) != 0)
            fail(&scanner, path, strerror(errno));
        else if (S_ISREG(file.st_mode))
            add_named_file(&scanner, &file);
        else if (!S_ISDIR(file.st_mode))
            fail(&scanner, path, "it is neither a regular file nor a folder");
        else if (options->input_count > 1 && is_same_file(&file, &output->folder))
            kiln_cli_report_ignored(report, path, "Ignored, because it is the output folder.",
                                    true);
        else
            scan_named_folder(&scanner, &file, options->input_count == 1);
    }
}
