/* What the commands share: parsing flags, printing messages, exit statuses, and connecting to the
 * daemons. */
#include "clients/cli/support/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "cdb/channel_list.h"
#include "clients/cli/support/progress.h"
#include "transport/endpoint.h"

/* Set before any thread starts. */
static const char *program_name = "ncs";
const char *command_key, *command_server_key;

bool command_parse(const usage *syntax, int argc, char **argv, operands *rest, int *exit_status) {
    program_name = syntax->program;
    if (!flags_parse(syntax, argc, argv, rest, exit_status)) return false;
    const char *first = syntax->operands ? syntax->operands : "";
    if (!strncmp(first, "CHANNELS", strlen("CHANNELS")) && is_channel_list(rest->items[0]))
        *exit_status = command_result(channel_list_check(rest->items[0]));
    else if (!strncmp(first, "CHANNEL", strlen("CHANNEL")))
        *exit_status = command_result(name_check_channel(rest->items[0]));
    return *exit_status == EXIT_SUCCESS;
}

ncs_status command_join_channels(const operands *rest, char **channels) {
    buffer list = {0};
    for (size_t i = 0; i < rest->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", rest->items[i]);
    ncs_status status = buffer_finish(&list, channels, NULL);
    return status ? status : channel_list_check(*channels);
}

void command_say(const char *format, ...) {
    char raw[2 * ERROR_SIZE], line[2 * ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(line, sizeof line, raw);
    progress_clear();
    fprintf(stderr, "%s: %s\n", program_name, line);
}

int command_result(ncs_status status) {
    if (!status) return EXIT_SUCCESS;
    command_say("%s", ncs_last_error());
    return status == NCS_INVALID || status == NCS_TOO_LARGE ? EXIT_USAGE : EXIT_FAILURE;
}

static void command_log(ncs_log_level level, const char *message, void *user) {
    (void)user;
    command_say("%s%s", level == NCS_LOG_WARNING ? "warning: " : "", message);
}

static ncs_status open_client(const char *naming, int64_t wait, ncs_log_fn *log, void *user,
                              ncs_client **client) {
    /* The library would accept it, and the command would then be alone with its channels. */
    if (naming && endpoint_is_local(naming)) return endpoint_check(naming, false);
    ncs_client_options options = {
        .size = sizeof options,
        .wait_ms = command_milliseconds(wait),
        .log = log ? log : command_log,
        .key = command_key,
        .server_key = command_server_key,
        .log_user = user,
    };
    return ncs_client_open(naming, &options, client);
}

ncs_status command_connect(const char *naming, int64_t wait, ncs_client **client) {
    return open_client(naming, wait, NULL, NULL, client);
}

ncs_status command_connect_now(const char *naming, ncs_log_fn *log, void *user,
                               ncs_client **client) {
    return open_client(naming, 0, log, user, client);
}

int command_milliseconds(int64_t duration) {
    return clock_poll_timeout(duration, 0);
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
