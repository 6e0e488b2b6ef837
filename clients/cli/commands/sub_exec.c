/* Runs the command of ncs sub --exec for an event, and settles the event by how that ended. */
#include "clients/cli/commands/sub_exec.h"

#include <inttypes.h>
#include <ncs/binding.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "clients/cli/events/event_text.h"
#include "clients/cli/support/command.h"
#include "clients/cli/support/shell.h"
#include "clients/cli/support/stop.h"

/* The shell's exit statuses for a command that it could not run. */
enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

ncs_status sub_exec_open(sub_exec *self, ncs_consumer *consumer) {
    self->consumer = consumer;
    ncs_status status = ncs_poller_open(&self->poller);
    return status ? status : ncs_poller_add_consumer(self->poller, consumer, NULL);
}

int sub_exec_descriptor(const sub_exec *self) {
    return ncs_poller_fd(self->poller);
}

/* A command that writes to a closed pipe would fail on every event, through no fault of theirs. */
static ncs_status check_may_go_on(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (stop_requested()) return fail(NCS_INTERRUPTED, "interrupted");
    return poll(&output, 1, 0) > 0 ? fail(NCS_CLOSED, "standard output was closed") : NCS_OK;
}

static ncs_status take(sub_exec *self) {
    ncs_status status = ncs_poller_wait(self->poller, 0, NULL);
    if (!status) status = ncs_receive(self->consumer, 0, &self->unfinished);
    /* The state callback says why a consumer has ended, and requests the stop. */
    return status == NCS_CLOSED ? stop_wait(-1, 0, NEVER) : status;
}

/* Fails unless the command has been run. */
static ncs_status run(const sub_exec *self, shell_output *output, int *outcome) {
    buffer input = {0};
    ncs_status status = check_may_go_on();
    if (!status) status = event_text(&input, self->unfinished, self->payloads, TEXT_JSON);
    if (!status) status = shell_run(self->command, &input, output, outcome);
    buffer_free(&input);
    if (status || !WIFEXITED(*outcome)) return status;
    int code = WEXITSTATUS(*outcome);
    if (code != NOT_EXECUTABLE && code != NOT_FOUND) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot run \"%.200s\": sh gave status %d, for a command that %s",
                self->command, code, code == NOT_FOUND ? "is not found" : "is not executable");
}

static ncs_status check_outcome(int outcome) {
    if (!WIFEXITED(outcome))
        return fail(NCS_SYSTEM, "the command was killed by signal %d (%s)", WTERMSIG(outcome),
                    strsignal(WTERMSIG(outcome)));
    if (WEXITSTATUS(outcome) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "the command exited with status %d", WEXITSTATUS(outcome));
}

static void retry(const ncs_event *event, int outcome) {
    failure reason = failure_keep(check_outcome(outcome));
    command_say("warning: try %" PRIu32 " of %s #%" PRIu64 " failed: %s",
                ncs_event_deliveries(event), ncs_event_type_name(event), ncs_event_count(event),
                reason.text);
    ncs_event_retry(event, reason.text, 0);
}

/* Adds the last line of the command's errors, which as a rule says why, to the last error. */
static void add_last_line(const buffer *errors) {
    size_t end = errors->size;
    while (end && errors->data[end - 1] == '\n') end--;
    size_t start = end;
    while (start && errors->data[start - 1] != '\n') start--;
    if (end) error_set("%s: %.*s", ncs_last_error(), (int)(end - start), errors->data + start);
}

/* A request has only one try, so it is answered whatever has become of the command. */
static ncs_status answer(sub_exec *self, bool *handled) {
    const ncs_event *request = self->unfinished;
    shell_output output = {0};
    int outcome = 0;
    failure ending = failure_keep(run(self, &output, &outcome));
    if (output.errors.size) fwrite(output.errors.data, 1, output.errors.size, stderr);
    if (ending.status || check_outcome(outcome))
        add_last_line(&output.errors);
    else if (sub_reply_set(self->reply, request, &output.results))
        error_set("the command succeeded, but its output is no reply: %s", ncs_last_error());
    else
        *handled = true;
    if (!*handled) {
        command_say("warning: request %s from %s failed: %s", ncs_event_type_name(request),
                    ncs_event_supplier(request), ncs_last_error());
        ncs_event_reject(request, ncs_last_error());
    }
    ncs_event_release(&self->unfinished);
    buffer_free(&output.results);
    buffer_free(&output.errors);
    return failure_restore(&ending);
}

ncs_status sub_exec_next(sub_exec *self, bool *handled) {
    *handled = false;
    ncs_status status = take(self);
    if (status) return status;
    if (self->reply) return answer(self, handled);
    int outcome = 0;
    status = run(self, NULL, &outcome);
    if (status) {
        ncs_consumer_mark_unbegun(self->consumer);
        return status;
    }
    *handled = !check_outcome(outcome);
    if (!*handled) {
        status = check_may_go_on();
        if (status) return status;
        retry(self->unfinished, outcome);
    }
    ncs_event_release(&self->unfinished);
    return NCS_OK;
}

void sub_exec_close(sub_exec *self) {
    ncs_event_release(&self->unfinished);
    ncs_poller_close(&self->poller);
}
