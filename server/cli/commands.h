/* The commands beside `kiln serve`. Each takes its arguments, which end with NULL, and prints its
 * own results. A failure with an empty detail has been explained already. Call them before starting
 * any thread. */
#ifndef KILN_SERVER_CLI_COMMANDS_H
#define KILN_SERVER_CLI_COMMANDS_H

#include "core/base/error.h"

enum kiln_status kiln_command_check(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_devices(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_selftest(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_health(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_keygen(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_sign(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_import_imgproxy(char *const *arguments, struct kiln_error *err);
enum kiln_status kiln_command_run(char *const *arguments, struct kiln_error *err);

void kiln_command_run_print_help(void);
void kiln_command_sign_print_help(void);

#endif
