#include "server/cli/run/senders.h"

#include "api/multipart.h"
#include "api/text.h"
#include "core/base/system.h"
#include "server/cli/run/extensions.h"
#include "server/cli/run/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define OUTPUT_NAME_LETTERS KILN_ALPHANUMERICS "_-.@+"

enum {
    FIRST_PAUSE_MS = 100, /* without Retry-After; it doubles with each try */
    MAX_DOUBLINGS = 7,
    LONGEST_PAUSE_S = 86400,
    MAX_FAULT_RETRIES = 3, /* few, since the image itself may be the cause */
    FDS_OF_A_SENDER = 6,
};

struct kiln_senders {
    struct kiln_senders_options with;
    const struct kiln_destination *destination;
    struct kiln_cli_input first; /* that needs work; the first thread takes it */
    atomic_flag is_first_taken;

    int end_fd;
    atomic_bool has_ended;
    struct kiln_error fatal; /* written by the thread that ends the run */
    atomic_uint running;
    _Atomic uint64_t answers; /* how often the server has judged a file */
    pthread_rwlock_t turns;   /* a request holds it alone to have the server to itself */

    size_t thread_count;
    pthread_t threads[];
};

/* `fatal` is NULL unless a failure ends the run. */
static void end_run(struct kiln_senders *senders, const struct kiln_error *fatal)
{
    if (atomic_exchange(&senders->has_ended, true))
        return;
    if (fatal)
        senders->fatal = *fatal;
    (void)eventfd_write(senders->end_fd, 1);
}

/* Up to a quarter longer than asked, so that the threads do not all return at once. */
static void pause_for_retry(struct kiln_senders *senders, uint64_t retry_after_s, uint64_t tries)
{
    uint32_t ms = retry_after_s ? (uint32_t)KILN_MIN(retry_after_s, LONGEST_PAUSE_S) * 1000
                                : (uint32_t)FIRST_PAUSE_MS << KILN_MIN(tries, MAX_DOUBLINGS);
    struct pollfd end = {.fd = senders->end_fd, .events = POLLIN};
    senders->with.report->waiting++;
    (void)poll(&end, 1, (int)(ms + randombytes_uniform(ms / 4)));
    senders->with.report->waiting--;
}

static enum kiln_status send_once(struct kiln_senders *senders, struct kiln_client *client,
                                  const struct kiln_input_file *file, bool is_alone,
                                  struct kiln_client_reply *reply, struct kiln_error *err)
{
    if (is_alone)
        pthread_rwlock_wrlock(&senders->turns);
    else
        pthread_rwlock_rdlock(&senders->turns);
    enum kiln_status status =
        senders->has_ended
            ? kiln_fail(err, KILN_DRAINING, "It was stopped.")
            : kiln_client_send(client, file->fd, (uint64_t)file->about.st_size, reply, err);
    pthread_rwlock_unlock(&senders->turns);
    return status;
}

/* A busy server uses up retries only while it answers no other file either, so a rate limit slows a
 * run but fails nothing. A job whose time ran out may have spent it behind the run's other jobs, so
 * it gets one more try, alone. */
static enum kiln_status send_patiently(struct kiln_senders *senders, struct kiln_client *client,
                                       const struct kiln_input_file *file,
                                       struct kiln_client_reply *reply, struct kiln_error *err)
{
    uint64_t retries = senders->with.options->retries;
    uint64_t answers = senders->answers;
    uint64_t refusals = 0;
    uint64_t faults = 0;
    for (bool is_alone = false;;) {
        enum kiln_status status = send_once(senders, client, file, is_alone, reply, err);
        if (answers != senders->answers)
            refusals = 0;
        answers = senders->answers;
        if (status == KILN_OVERLOADED && refusals < retries) {
            pause_for_retry(senders, reply->retry_after_s, refusals++);
        } else if (status == KILN_DEVICE_FAULT && faults < KILN_MIN(retries, MAX_FAULT_RETRIES)) {
            pause_for_retry(senders, reply->retry_after_s, faults++);
        } else if (status == KILN_DEADLINE_EXCEEDED && retries > 0 && !is_alone) {
            is_alone = true;
        } else {
            senders->answers += status != KILN_OVERLOADED;
            return status;
        }
    }
}

static enum kiln_status fail_strange_reply(struct kiln_error *err)
{
    return kiln_fail(err, KILN_UNAUTHORIZED,
                     "The server answered 200, but not as Kiln does. Check its URL.");
}

static enum kiln_status save(const struct kiln_senders *senders, struct kiln_cli_result result,
                             struct kiln_error *err)
{
    char name[PATH_MAX];
    result.extension = kiln_extension_of_result(result.content, senders->with.job->has_analysis);
    if (!result.extension || result.output_name[strspn(result.output_name, OUTPUT_NAME_LETTERS)])
        return fail_strange_reply(err);
    if (kiln_cli_output_save(senders->with.output, &result, name, err) != KILN_OK)
        return err->status;
    kiln_cli_report_result(senders->with.report, result.input->path, name);
    return KILN_OK;
}

static enum kiln_status save_all(const struct kiln_senders *senders, struct kiln_cli_result result,
                                 const struct kiln_client_reply *reply, struct kiln_error *err)
{
    if (!senders->with.job->has_outputs)
        return save(senders, result, err);
    struct kiln_form form;
    if (kiln_form_read(reply->body, reply->content_type, &form, err) != KILN_OK || !form.is_form ||
        form.count != senders->with.job->result_count)
        return fail_strange_reply(err);
    for (size_t i = 0; i < form.count; i++) {
        result.output_name = form.parts[i].name;
        result.content = form.parts[i].content;
        if (save(senders, result, err) != KILN_OK)
            return err->status;
    }
    return KILN_OK;
}

static enum kiln_status make_results(struct kiln_senders *senders, struct kiln_client *client,
                                     const struct kiln_cli_input *input,
                                     const struct kiln_input_file *file, struct kiln_error *err)
{
    struct kiln_client_reply reply = {0};
    if (send_patiently(senders, client, file, &reply, err) != KILN_OK ||
        kiln_input_file_check_unchanged(file, err) != KILN_OK)
        return err->status;
    struct kiln_cli_result result = {
        .input = input, .from = &file->provenance, .output_name = "", .content = reply.body};
    return save_all(senders, result, &reply, err);
}

static void fail(struct kiln_senders *senders, const struct kiln_cli_input *input,
                 const struct kiln_error *err)
{
    if (err->status == KILN_OVERLOADED || err->status == KILN_UNAUTHORIZED ||
        err->status == KILN_STORE_UNAVAILABLE)
        end_run(senders, err);
    else if (err->status != KILN_DRAINING)
        kiln_cli_report_failure(senders->with.report, input->path, err);
}

/* Returns true with the file open if the input needs work. Otherwise it has been counted. */
static bool open_if_stale(struct kiln_senders *senders, const struct kiln_cli_input *input,
                          struct kiln_input_file *file)
{
    const struct kiln_senders_options *with = &senders->with;
    struct kiln_error err;
    if (kiln_input_file_open(input, &with->job->fingerprint, file, &err) != KILN_OK) {
        fail(senders, input, &err);
        return false;
    }
    if (with->options->force ||
        kiln_manifest_count_current(with->output->manifest, &file->provenance) <
            with->job->result_count)
        return true;
    with->report->up_to_date++;
    kiln_fd_close(&file->fd);
    return false;
}

static bool take_input(struct kiln_senders *senders, struct kiln_cli_input *out)
{
    if (atomic_flag_test_and_set(&senders->is_first_taken))
        return !senders->has_ended && kiln_inputs_next(senders->with.output->inputs, out);
    *out = senders->first;
    return true;
}

static void *run_sender(void *argument)
{
    struct kiln_senders *senders = argument;
    struct kiln_client *client = kiln_client_create(senders->destination, senders->end_fd);
    struct kiln_cli_input input;
    struct kiln_input_file file;
    struct kiln_error err;
    if (!client) {
        kiln_fail_memory(&err);
        end_run(senders, &err);
    }
    while (client && take_input(senders, &input)) {
        if (!open_if_stale(senders, &input, &file))
            continue;
        if (make_results(senders, client, &input, &file, &err) == KILN_OK)
            senders->with.report->done++;
        else
            fail(senders, &input, &err);
        kiln_fd_close(&file.fd);
    }
    kiln_client_destroy(&client);
    if (--senders->running == 0)
        end_run(senders, NULL);
    return NULL;
}

enum kiln_status kiln_senders_create(const struct kiln_senders_options *options,
                                     struct kiln_senders **out, struct kiln_error *err)
{
    struct kiln_senders *senders = *out =
        malloc(sizeof *senders + options->options->parallel * sizeof(pthread_t));
    if (!senders)
        return kiln_fail_memory(err);
    *senders = (struct kiln_senders){.with = *options,
                                     .is_first_taken = ATOMIC_FLAG_INIT,
                                     .end_fd = eventfd(0, EFD_CLOEXEC),
                                     .turns = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    return senders->end_fd < 0 ? kiln_fail_system(err, "make an event descriptor") : KILN_OK;
}

bool kiln_senders_find_work(struct kiln_senders *senders)
{
    struct kiln_input_file file;
    while (kiln_inputs_next(senders->with.output->inputs, &senders->first)) {
        if (open_if_stale(senders, &senders->first, &file)) {
            kiln_fd_close(&file.fd);
            return true;
        }
        kiln_cli_report_progress(senders->with.report);
    }
    return false;
}

/* Once a process has threads, each doubling of its table of descriptors halts them all for many
 * milliseconds, while the kernel waits for an RCU grace period. */
static void grow_fd_table(const struct kiln_senders *senders, size_t count)
{
    int fd = fcntl(senders->end_fd, F_DUPFD_CLOEXEC, (int)count * FDS_OF_A_SENDER);
    kiln_fd_close(&fd);
}

enum kiln_status kiln_senders_start(struct kiln_senders *senders,
                                    const struct kiln_destination *destination,
                                    struct kiln_error *err)
{
    const struct kiln_cli_report *report = senders->with.report;
    uint64_t left = report->found - report->up_to_date - report->failed;
    size_t count = KILN_MIN(senders->with.options->parallel, left);
    senders->destination = destination;
    senders->running = (unsigned)count;
    grow_fd_table(senders, count);
    for (; senders->thread_count < count; senders->thread_count++)
        if (kiln_thread_start(&senders->threads[senders->thread_count], run_sender, senders, err) !=
            KILN_OK)
            return err->status;
    return KILN_OK;
}

int kiln_senders_end_fd(const struct kiln_senders *senders)
{
    return senders->end_fd;
}

enum kiln_status kiln_senders_finish(struct kiln_senders *senders, struct kiln_error *err)
{
    end_run(senders, NULL);
    while (senders->thread_count > 0)
        pthread_join(senders->threads[--senders->thread_count], NULL);
    *err = senders->fatal;
    if (err->status == KILN_UNAUTHORIZED) /* a fault in the arguments or variables */
        err->status = KILN_INVALID_REQUEST;
    return err->status;
}

void kiln_senders_destroy(struct kiln_senders **senders)
{
    if (*senders)
        kiln_fd_close(&(*senders)->end_fd);
    free(*senders);
    *senders = NULL;
}
