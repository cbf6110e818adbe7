#include "server/cli/run/draft.h"

#include "core/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FILE_MODE = 0666, /* less the umask */
    FOLDER_MODE = 0777,
};

int kiln_folders_make(int root_fd, const char *path)
{
    char start[PATH_MAX];
    if (strlen(path) >= sizeof start)
        return ENAMETOOLONG;
    for (const char *end = path; *(end += strspn(end, "/"));) {
        end += strcspn(end, "/");
        (void)snprintf(start, sizeof start, "%.*s", (int)(end - path), path);
        if (mkdirat(root_fd, start, FOLDER_MODE) != 0 && errno != EEXIST)
            return errno;
    }
    return 0;
}

static int create(struct kiln_draft *draft, const char *folder)
{
    int flags = O_WRONLY | O_CLOEXEC;
    draft->fd = openat(draft->root_fd, *folder ? folder : ".", flags | O_TMPFILE, FILE_MODE);
    if (draft->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        (void)unlinkat(draft->root_fd, draft->hidden_name, 0);
        draft->fd = openat(draft->root_fd, draft->hidden_name, flags | O_CREAT | O_EXCL, FILE_MODE);
        draft->has_hidden_name = draft->fd >= 0;
    }
    return draft->fd < 0 ? errno : 0;
}

static int fill(struct kiln_draft *draft, struct kiln_span content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t count = write(draft->fd, content.data + done, content.size - done);
        if (count < 0)
            return errno;
        done += (size_t)count;
    }
    if (!draft->has_hidden_name)
        return fstat(draft->fd, &draft->written) == 0 ? 0 : errno;

    /* A network file system sends the bytes at the close, and only then knows of a full disk. */
    int fd = draft->fd;
    draft->fd = -1;
    return close(fd) == 0 && fstatat(draft->root_fd, draft->hidden_name, &draft->written, 0) == 0
               ? 0
               : errno;
}

int kiln_draft_write(int root_fd, const char *folder, const char *label, struct kiln_span content,
                     struct kiln_draft *out)
{
    out->root_fd = root_fd;
    out->fd = -1;
    out->has_hidden_name = false;
    if (snprintf(out->hidden_name, PATH_MAX, "%s.kiln-%s.part", folder, label) >= PATH_MAX)
        return ENAMETOOLONG;
    int failure = create(out, folder);
    if (failure == ENOENT && !(failure = kiln_folders_make(root_fd, folder)))
        failure = create(out, folder);
    return failure ? failure : fill(out, content);
}

static int link_as(const struct kiln_draft *draft, const char *name)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, path, draft->root_fd, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static int rename_as(struct kiln_draft *draft, const char *name, bool replaces)
{
    int root = draft->root_fd;
    int result = renameat2(root, draft->hidden_name, root, name, replaces ? 0 : RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL) /* NFS takes no flags */
        result = renameat(root, draft->hidden_name, root, name);
    draft->has_hidden_name = result != 0;
    return result == 0 ? 0 : errno;
}

int kiln_draft_publish(struct kiln_draft *draft, const char *name, bool replaces)
{
    if (draft->has_hidden_name)
        return rename_as(draft, name, replaces);
    if (!replaces)
        return link_as(draft, name);

    /* Only a rename can replace a file in one step. */
    (void)unlinkat(draft->root_fd, draft->hidden_name, 0);
    int failure = link_as(draft, draft->hidden_name);
    return failure ? failure : rename_as(draft, name, true);
}

void kiln_draft_discard(struct kiln_draft *draft)
{
    kiln_fd_close(&draft->fd);
    if (draft->has_hidden_name)
        (void)unlinkat(draft->root_fd, draft->hidden_name, 0);
    draft->has_hidden_name = false;
}
