/* ncs record: writes the events of channels to an MCAP file. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/units.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/record/sources.h"
#include "clients/cli/support/filter_flag.h"
#include "clients/cli/support/stop.h"

static void report(const recording *out) {
    const char *events = plural(out->events);
    unit_text size = format_size(recording_size(out));
    if (out->files == 1)
        command_say("wrote %" PRIu64 " event%s to %s (%s)", out->events, events, out->path,
                    size.text);
    else
        command_say("wrote %" PRIu64 " event%s to %" PRIu64 " files (%s), the last of which is %s",
                    out->events, events, out->files, size.text, out->path);
    if (out->losses)
        command_say("the recording notes %" PRIu64 " loss%s", out->losses,
                    out->losses == 1 ? "" : "es");
}

static int record(ncs_client *client, const record_options *asked, recording *out) {
    bool filter_has_failed = false;
    ncs_status status = asked->is_history ? record_history(client, asked, out, &filter_has_failed)
                                          : record_live(client, asked, out);
    bool has_begun = out->has_begun || out->events;
    int exit_status = status == NCS_INTERRUPTED && !has_begun && !asked->is_history
                          ? EXIT_SUCCESS
                          : command_result(status);
    ncs_status closed = recording_close(out);
    if (!has_begun) {
        /* An empty file would be in the way of the next attempt. */
        unlink(out->path);
    } else if (closed || out->is_cut) {
        if (closed && closed != status) command_say("%s", ncs_last_error());
        command_say("the recording is cut short, and can be played up to the cut%s",
                    asked->durable ? "; the events that it lacks are still owed" : "");
        return EXIT_FAILURE;
    } else {
        report(out);
    }
    if (!exit_status) exit_status = filter_flag_result(filter_has_failed, out->events > 0);
    return !exit_status && asked->is_history && out->losses ? EXIT_INCOMPLETE : exit_status;
}

int command_record(int argc, char **argv) {
    /* Static, as a consumer's callback may outlast the close. */
    static record_options asked;
    static recording out;
    int exit_status = 0;
    if (record_options_parse(&asked, argc, argv, &exit_status)) {
        out.output = asked.output;
        out.max_size = asked.max_size;
        out.max_duration = asked.max_duration;
        /* A limit on the size of files then fails the write, as a full disk does. */
        signal(SIGXFSZ, SIG_IGN);
        ncs_client *client = NULL;
        ncs_status status = command_connect(asked.naming, asked.wait, &client);
        if (!status) status = stop_on_signals(client);
        if (!status) status = recording_open(&out);
        exit_status = status ? command_result(status) : record(client, &asked, &out);
        stop_close_client(&client);
    }
    free(asked.channels);
    return exit_status;
}
