/* `kiln run`: one job on many files. The main thread lists them, and then watches the senders, the
 * private server and signals. */
#include "core/base/system.h"
#include "server/cli/commands.h"
#include "server/cli/run/private_server.h"
#include "server/cli/run/scan.h"
#include "server/cli/run/senders.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    TICK_MS = 110 /* of the progress bar */
};

struct run_command {
    struct kiln_cli_options options;
    struct kiln_cli_report report;
    struct kiln_inputs *inputs;
    struct kiln_cli_job job;
    struct kiln_cli_output output;
    struct kiln_senders *senders;
    struct kiln_destination destination;
    struct kiln_private_server server;

    sigset_t signals;
    int signal_fd;
};

/* They stay pending while the run winds down, and then end the process as they would have. One
 * that is ignored, as under nohup, is left so. */
static enum kiln_status hold_signals(struct run_command *run, struct kiln_error *err)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < KILN_COUNT(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&run->signals, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &run->signals, NULL);
    run->signal_fd = signalfd(-1, &run->signals, SFD_CLOEXEC);
    return run->signal_fd < 0 ? kiln_fail_system(err, "watch for signals") : KILN_OK;
}

/* Waits for one event. Returns false once the run is to end, with any failure in *err. */
static bool watch(struct run_command *run, struct kiln_error *err)
{
    struct pollfd events[] = {{run->signal_fd, POLLIN},
                              {run->server.log_fd, POLLIN},
                              {kiln_senders_end_fd(run->senders), POLLIN}};
    kiln_cli_report_progress(&run->report);
    (void)poll(events, KILN_COUNT(events), run->report.has_bar ? TICK_MS : -1);
    if (events[1].revents && kiln_private_server_follow(&run->server, &run->report, err) != KILN_OK)
        return false;
    return !events[0].revents && !events[2].revents;
}

/* Returns false if the run is to end, with any failure in *err. */
static bool start_private_server(struct run_command *run, struct kiln_error *err)
{
    struct kiln_private_server *server = &run->server;
    bool goes_on = kiln_private_server_start(server, err) == KILN_OK;
    while (goes_on && !server->url[0])
        goes_on = watch(run, err);
    if (!goes_on || kiln_destination_create(&run->job, server->url, server->key.text,
                                            &run->destination, err) != KILN_OK)
        return false;
    run->destination.is_private = true;
    return true;
}

static enum kiln_status send_files(struct run_command *run, struct kiln_error *err)
{
    err->status = hold_signals(run, err);
    if (err->status != KILN_OK || (!run->options.server && !start_private_server(run, err)))
        return err->status;
    bool goes_on = kiln_senders_start(run->senders, &run->destination, err) == KILN_OK;
    while (goes_on)
        goes_on = watch(run, err);
    struct kiln_error fatal;
    if (kiln_senders_finish(run->senders, &fatal) != KILN_OK && err->status == KILN_OK)
        *err = fatal;
    return err->status;
}

/* All that can be wrong with the arguments is found before the output folder is made. */
static enum kiln_status prepare(struct run_command *run, char *const *arguments,
                                struct kiln_error *err)
{
    const struct kiln_cli_options *options = &run->options;
    if (!(run->inputs = kiln_inputs_create()))
        return kiln_fail_memory(err);
    if (kiln_cli_options_read(arguments, &run->options, err) != KILN_OK ||
        kiln_cli_job_read(options, run->inputs, &run->job, err) != KILN_OK ||
        (options->server && kiln_destination_create(&run->job, options->server, options->key,
                                                    &run->destination, err) != KILN_OK) ||
        kiln_cli_output_open(options, run->inputs, &run->output, err) != KILN_OK)
        return err->status;
    run->destination.ca_file = options->ca_file;
    kiln_cli_report_start(&run->report, options);
    struct kiln_senders_options with = {options, &run->job, &run->output, &run->report};
    return kiln_senders_create(&with, &run->senders, err);
}

static enum kiln_status work(struct run_command *run, struct kiln_error *err)
{
    kiln_cli_scan(&run->options, &run->output, &run->report);
    enum kiln_status status = kiln_senders_find_work(run->senders) ? send_files(run, err) : KILN_OK;
    kiln_private_server_stop(&run->server, &run->report);
    kiln_cli_report_summary(&run->report);
    if (status == KILN_OK)
        status = kiln_inputs_check(run->inputs, err);
    if (status == KILN_OK && run->report.failed > 0) /* the summary has said it all */
        return kiln_fail(err, KILN_INTERNAL, "%s", "");
    return status;
}

enum kiln_status kiln_command_run(char *const *arguments, struct kiln_error *err)
{
    struct run_command run = {.output.fd = -1, .server.log_fd = -1, .signal_fd = -1};
    sigemptyset(&run.signals);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN); /* so that the write fails instead */
    enum kiln_status status = prepare(&run, arguments, err);
    if (status == KILN_OK)
        status = work(&run, err);

    kiln_senders_destroy(&run.senders);
    kiln_destination_destroy(&run.destination);
    kiln_cli_output_close(&run.output);
    kiln_cli_job_destroy(&run.job);
    kiln_inputs_destroy(&run.inputs);
    kiln_cli_options_destroy(&run.options);
    kiln_fd_close(&run.signal_fd);
    (void)fflush(stdout);
    pthread_sigmask(SIG_UNBLOCK, &run.signals, NULL);
    return status;
}
