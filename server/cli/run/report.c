#include "server/cli/run/report.h"

#include "server/cli/printable.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define DRAWING_PERIOD_NS (100 * KILN_NS_PER_MS)

enum {
    BAR_CELLS = 24,
    USUAL_COLUMNS = 80,
};

static const char *const causes[KILN_STATUS_COUNT] = {
    [KILN_INVALID_REQUEST] = "not valid for this job",
    [KILN_CONFLICT] = "with a file in the way",
    [KILN_TOO_LARGE] = "too large",
    [KILN_UNSUPPORTED_FORMAT] = "in no supported format",
    [KILN_INVALID_IMAGE] = "damaged",
    [KILN_DEVICE_FAULT] = "with a server or network error",
    [KILN_DEADLINE_EXCEEDED] = "timed out",
    [KILN_SOURCE_FAILED] = "unreadable",
    [KILN_INTERNAL] = "not written",
};

void kiln_cli_report_start(struct kiln_cli_report *report, const struct kiln_cli_options *options)
{
    const char *terminal = getenv("TERM");
    *report = (struct kiln_cli_report){
        .options = options,
        .started_ns = kiln_now_ns(),
        .has_bar =
            !options->quiet && isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

/* Frees the line. The bar gives way to it, and returns at the next drawing. */
static void print(struct kiln_cli_report *report, FILE *stream, struct kiln_bytes *line)
{
    pthread_mutex_lock(&report->lock);
    if (report->is_bar_shown)
        (void)fputs(ERASE_LINE, stderr);
    report->is_bar_shown = false;
    if (line->size > 0)
        (void)fprintf(stream, "%.*s\n", (int)line->size, (const char *)line->data);
    pthread_mutex_unlock(&report->lock);
    kiln_bytes_free(line);
}

void kiln_cli_report_line(struct kiln_cli_report *report, const char *subject, const char *text)
{
    struct kiln_bytes line = {0};
    if (subject) {
        kiln_printable_append(&line, subject);
        kiln_bytes_printf(&line, ": ");
    }
    kiln_printable_append(&line, text);
    print(report, stderr, &line);
}

void kiln_cli_report_failure(struct kiln_cli_report *report, const char *path,
                             const struct kiln_error *failure)
{
    report->failed++;
    pthread_mutex_lock(&report->lock);
    report->failures[causes[failure->status] ? failure->status : KILN_INTERNAL]++;
    pthread_mutex_unlock(&report->lock);
    kiln_cli_report_line(report, path, failure->detail);
}

void kiln_cli_report_ignored(struct kiln_cli_report *report, const char *path, const char *reason,
                             bool is_surprising)
{
    report->ignored++;
    if (report->options->verbose || (is_surprising && !report->options->quiet))
        kiln_cli_report_line(report, path, reason);
}

void kiln_cli_report_result(struct kiln_cli_report *report, const char *path, const char *name)
{
    if (!report->options->verbose)
        return;
    const char *folder = report->options->output;
    struct kiln_bytes line = {0};
    kiln_printable_append(&line, path);
    kiln_bytes_printf(&line, " -> ");
    kiln_printable_append(&line, folder);
    kiln_bytes_append(&line, "/", folder[strlen(folder) - 1] != '/');
    kiln_printable_append(&line, name);
    print(report, stdout, &line);
}

static double elapsed_seconds(const struct kiln_cli_report *report)
{
    return (double)(kiln_now_ns() - report->started_ns) / KILN_NS_PER_SECOND;
}

static void write_bar(const struct kiln_cli_report *report, struct kiln_bytes *line)
{
    uint64_t worked = report->done + report->failed;
    uint64_t ended = worked + report->up_to_date;
    uint64_t found = report->found;
    kiln_bytes_printf(line, "[");
    for (uint64_t cell = 1; cell <= BAR_CELLS; cell++)
        kiln_bytes_printf(line, ended && cell * found <= ended * BAR_CELLS ? "#" : ".");
    kiln_bytes_printf(line, "] %" PRIu64 "/%" PRIu64, ended, found);
    if (report->failed)
        kiln_bytes_printf(line, ", %" PRIu64 " failed", (uint64_t)report->failed);
    if (report->done) {
        double rate = (double)worked / elapsed_seconds(report);
        uint64_t left = (uint64_t)((double)(found - ended) / rate);
        kiln_bytes_printf(line, ", %.*f/s, %" PRIu64 ":%02" PRIu64 " left", rate < 10, rate,
                          left / 60, left % 60);
    }
    if (report->waiting)
        kiln_bytes_printf(line, ", %u to retry", (unsigned)report->waiting);
}

void kiln_cli_report_progress(struct kiln_cli_report *report)
{
    if (!report->has_bar)
        return;
    pthread_mutex_lock(&report->lock);
    uint64_t now_ns = kiln_coarse_now_ns();
    if (now_ns >= report->next_drawing_ns) {
        report->next_drawing_ns = now_ns + DRAWING_PERIOD_NS;
        struct winsize window = {0};
        (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        size_t room = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1U;
        struct kiln_bytes line = {0};
        write_bar(report, &line);
        if (!line.failed) /* a line that wrapped could not be erased */
            (void)fprintf(stderr, ERASE_LINE "%.*s", (int)KILN_MIN(line.size, room),
                          (const char *)line.data);
        report->is_bar_shown = true;
        kiln_bytes_free(&line);
    }
    pthread_mutex_unlock(&report->lock);
}

static void add_count(struct kiln_bytes *line, uint64_t count, const char *what)
{
    if (count > 0)
        kiln_bytes_printf(line, ", %" PRIu64 " %s", count, what);
}

static void add_causes(const struct kiln_cli_report *report, struct kiln_bytes *line)
{
    const char *separator = " (";
    for (size_t status = 0; status < KILN_STATUS_COUNT; status++) {
        if (report->failures[status] > 0) {
            kiln_bytes_printf(line, "%s%" PRIu64 " %s", separator, report->failures[status],
                              causes[status]);
            separator = ", ";
        }
    }
    kiln_bytes_append(line, ")", report->failed > 0);
}

void kiln_cli_report_summary(struct kiln_cli_report *report)
{
    uint64_t left = report->found - report->done - report->up_to_date - report->failed;
    struct kiln_bytes line = {0};
    if (!report->options->quiet || report->failed || left) {
        kiln_bytes_printf(&line, "%s%" PRIu64 " done", report->found ? "" : "Found no images. ",
                          (uint64_t)report->done);
        add_count(&line, report->up_to_date, "up to date");
        add_count(&line, report->failed, "failed");
        add_causes(report, &line);
        add_count(&line, left, "left to do");
        add_count(&line, report->ignored, "ignored");
        kiln_bytes_printf(&line, ", in %.1f s.", elapsed_seconds(report));
    }
    print(report, stderr, &line);
}
