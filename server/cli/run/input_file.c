#include "server/cli/run/input_file.h"

#include "core/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* The steps of a file's times: the kernel's tick, or two seconds on FAT. */
#define FINE_STEP_NS (20 * KILN_NS_PER_MS)
#define COARSE_STEP_NS (2 * KILN_NS_PER_SECOND)

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * KILN_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* A second write within one step of the clock would leave a file's times as they are. So a file
 * that has only just changed is not read until that step has passed. */
static void let_settle(const struct stat *about)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t step_ns = about->st_ctim.tv_nsec ? FINE_STEP_NS : COARSE_STEP_NS;
    uint64_t age_ns = to_ns(now) - to_ns(about->st_ctim);
    if (age_ns < step_ns) {
        struct timespec rest = kiln_timespec(step_ns - age_ns);
        nanosleep(&rest, NULL);
    }
}

/* The version includes the time of the inode's last change, which no program can set back. */
static struct kiln_provenance provenance_of(const struct kiln_cli_input *input,
                                            const struct kiln_fingerprint *job,
                                            const struct stat *about)
{
    const uint64_t marks[] = {to_ns(about->st_ctim), to_ns(about->st_mtim), about->st_ino,
                              (uint64_t)about->st_size};
    return (struct kiln_provenance){
        .owner = kiln_fingerprint_of(input->name, input->real_path, strlen(input->real_path)),
        .file = kiln_fingerprint_of(input->name, marks + 1, sizeof marks - sizeof *marks),
        .version = kiln_fingerprint_of(job->text, marks, sizeof marks),
    };
}

enum kiln_status kiln_input_file_open(const struct kiln_cli_input *input,
                                      const struct kiln_fingerprint *job,
                                      struct kiln_input_file *out, struct kiln_error *err)
{
    /* It does not block, should the file have become a FIFO since it was listed. */
    out->fd = open(input->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (out->fd < 0 || fstat(out->fd, &out->about) != 0) {
        kiln_fail(err, KILN_SOURCE_FAILED, "Cannot read it: %s.", strerror(errno));
    } else if (!S_ISREG(out->about.st_mode) || out->about.st_size == 0) {
        kiln_fail(err, KILN_INVALID_IMAGE, "The file is empty.");
    } else {
        let_settle(&out->about);
        out->provenance = provenance_of(input, job, &out->about);
        return KILN_OK;
    }
    kiln_fd_close(&out->fd);
    return err->status;
}

enum kiln_status kiln_input_file_check_unchanged(const struct kiln_input_file *file,
                                                 struct kiln_error *err)
{
    struct stat now;
    if (fstat(file->fd, &now) == 0 && now.st_size == file->about.st_size &&
        to_ns(now.st_mtim) == to_ns(file->about.st_mtim))
        return KILN_OK;
    return kiln_fail(err, KILN_SOURCE_FAILED, "Cannot read it: it changed while it was read.");
}
