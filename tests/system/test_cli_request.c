/* ncs request, and ncs sub as a responder. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/system/cli.h"

#define start_responder(s, ...) start_sub(s, "c", "--as=motor", "--respond", __VA_ARGS__)

static void echo_sample(const ncs_event *request, void *user) {
    (void)user;
    ncs_event_reply(request, ncs_event_body(request));
}

static const char *outcome_of(site *s, const char *line) {
    return report_text(site_parse(s, line), "outcome");
}

static void a_typed_reply_is_printed_and_the_request_is_marked(site *s) {
    site_start(s);
    ncs_consumer *responder = NULL;
    ncs_consumer_options options = {.size = sizeof options, .respond = 1};
    assert_ok(ncs_consumer_open(site_client(s, NULL), "c", &options, &responder));
    assert_ok(ncs_subscribe(responder, SAMPLE, echo_sample, NULL, NULL));
    assert_ok(ncs_consumer_ready(responder));
    process *sub = start_sub(s, "c");
    outcome first = run_ncs(s, 0, "request", "c", "Sample", "{\"number\": 7}",
                            "--header=Priority=3", "--data=by=me");
    assert_string_equal(report_text(site_parse(s, first.out), "number"), "7");
    assert_string_equal(first.err, "");
    process_await_out(sub, "probe.Sample #1 request header(Priority=3) data(by=me) {");
    assert_contains(run_ncs(s, 0, "request", "c", "Sample", "{\"number\": 8}").out, "\"8\"");
    assert_refused(s, 2, "numbre", "request", "c", "Sample", "{\"numbre\": 8}", "--json");
}

static void with_no_responder_it_is_not_begun_and_a_new_channel_is_named(site *s) {
    site_start(s);
    run_ncs(s, 0, "pub", "fridge", "T", "{}");
    outcome result = run_ncs(s, 1, "request", "frigde", "T", "--timeout=1h", "--json");
    assert_contains(result.err, "created channel \"frigde\"; did you mean \"fridge\"?");
    assert_contains(result.err, "was not begun");
    assert_string_equal(outcome_of(s, result.out), "not_begun");
    assert_int_equal(process_stop(s->naming), 0);
    assert_string_equal(outcome_of(s, run_ncs(s, 1, "request", "fridge", "T", "--json").out),
                        "not_begun");
}

static void a_misspelt_type_is_told_from_an_absent_responder(site *s) {
    site_start(s);
    assert_refused(s, 1, "no responder is connected\n", "request", "c", "Move");
    assert_refused(s, 1, "is connected; did you mean \"Move\"?", "request", "c", "Moev");
    start_responder(s, "Move", "Park", "--filter=exist $now", "--exec=:");
    /* The second time, the channel has seen the misspelt type. */
    for (int i = 0; i < 2; i++)
        assert_refused(s, 1, "takes this Prak; did you mean \"Park\"?", "request", "c", "Prak");
    assert_refused(s, 1, "takes this Park\n", "request", "c", "Park");
    assert_refused(s, 1, "takes this Calibrate\n", "request", "c", "Calibrate");
}

static void a_kept_request_is_replayed_but_never_to_a_responder(site *s) {
    site_configure(s, "c", "KeepLast: true\n");
    site_start(s);
    run_ncs(s, 1, "request", "c", "Open", "--timeout=1h");
    assert_contains(run_ncs(s, 0, "sub", "c", "--from=last", "--count=1").out, "Open #1 request");
    run_ncs(s, 2, "sub", "c", "--respond", "--from=last", "--exec=:");
    process *responder = start_responder(s, "--count=1", "--exec=cat >&2");
    run_ncs(s, 0, "request", "c", "Close");
    assert_int_equal(process_wait(responder), 0);
    assert_contains(process_err(responder), "Close");
    assert_null(strstr(process_err(responder), "Open"));
}

static void a_commands_output_is_the_reply_and_its_failure_the_error(site *s) {
    site_start(s);
    const char *command = "case $(cat) in *Open*) echo 'it is \"open\"';; *Jam*) echo a >&2; echo "
                          "stuck >&2; exit 5;; esac";
    process *responder = start_responder(s, "--count=3", "--exec", command);
    assert_json(
        s, site_parse(s, run_ncs(s, 0, "request", "c", "Open", "--json").out),
        "{\"outcome\": \"replied\", \"channel\": \"c\", \"error\": null, \"responder\": \"motor\","
        " \"type\": \"google.protobuf.StringValue\", \"body\": \"it is \\\"open\\\"\"}");
    assert_string_equal(run_ncs(s, 0, "request", "c", "Quiet").out, "{}\n");
    outcome failed = run_ncs(s, 3, "request", "c", "Jam", "--json");
    assert_contains(failed.err, "failed: the command exited with status 5: stuck\n");
    assert_string_equal(outcome_of(s, failed.out), "failed");
    const char *info = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(info, "\nRequests replied 2, failed 1\n");
    assert_contains(info, " 1 3 0 active *\n");

    assert_contains(run_ncs(s, 0, "request", "c", "Open").out, "open");
    assert_int_equal(process_wait(responder), 0);
    assert_contains(process_err(responder), "\na\nstuck\n");
    assert_string_equal(process_out(responder), "");
}

static void a_command_can_reply_with_a_type(site *s) {
    site_start(s);
    start_responder(s, "--reply", FRIDGE_TYPE, FRIDGE_PROTO, "--exec",
                    "grep -q Good && echo '{\"absolute_diff\": 1.5}' || echo done");
    assert_string_equal(run_ncs(s, 0, "request", "c", "Good").out,
                        "{\"absolute_diff\":1.5,\"status\":\"OVERREF\"}\n");
    assert_refused(s, 3, "the command succeeded, but its output is no reply", "request", "c",
                   "Bad");
}

static void a_command_that_cannot_run_is_an_error_and_ends_the_responder(site *s) {
    site_start(s);
    process *responder = start_responder(s, "--exec=./no-such-command");
    assert_refused(s, 3, "is not found", "request", "c", "Open");
    assert_int_equal(process_wait(responder), 1);
}

/* The command makes the file "begun", and never ends by itself. */
static process *start_endless_responder(site *s) {
    site_start(s);
    return start_responder(s, "--exec", site_format(s, ": >'%s/begun'; exec sleep 600", s->folder));
}

static process *start_begun_request(site *s, const char *timeout) {
    process *caller = process_start(s, ARGS("ncs", "request", "c", "Open", timeout, "--json"));
    WAIT_UNTIL(access(site_format(s, "%s/begun", s->folder), F_OK) == 0);
    return caller;
}

static void after_ctrl_c_it_may_have_been_begun_and_one_that_waited_was_not(site *s) {
    process *responder = start_endless_responder(s);
    process *caller = start_begun_request(s, "--timeout=1h");
    assert_refused(s, 1, "was not begun", "request", "c", "Open", "--timeout=100ms");
    process_signal(caller, SIGINT);
    assert_int_equal(process_wait(caller), 4);
    assert_contains(process_err(caller), "may have been begun");
    assert_string_equal(outcome_of(s, process_out(caller)), "maybe_begun");
    assert_int_equal(process_stop(responder), 0);
}

static bool catches_sigint(site *s, process *p) {
    const char *path = site_format(s, "/proc/%d/status", (int)process_pid(p));
    const char *status = process_run(s, NULL, ARGS("cat", path)).out;
    const char *mask = strstr(status, "SigCgt:");
    return strstr(status, "Name:\tncs\n") && mask &&
           strtoull(mask + strlen("SigCgt:"), NULL, 16) & 1U << (SIGINT - 1);
}

static void after_ctrl_c_in_the_wait_for_daemons_it_was_not_begun(site *s) {
    process *caller = process_start(s, ARGS("ncs", "request", "c", "T", "--wait=1h", "--json"));
    WAIT_UNTIL(catches_sigint(s, caller));
    process_signal(caller, SIGINT);
    assert_int_equal(process_wait(caller), 1);
    assert_string_equal(outcome_of(s, process_out(caller)), "not_begun");
}

static void a_responder_that_is_stopped_answers_first(site *s) {
    process *responder = start_endless_responder(s);
    process *caller = start_begun_request(s, "--timeout=1h");
    assert_int_equal(process_stop(responder), 0);
    assert_int_equal(process_wait(caller), 3);
    assert_contains(process_err(caller), "killed by signal 15");
}

static void a_reply_that_cannot_be_written_does_not_pass_for_not_begun(site *s) {
    site_start(s);
    start_responder(s, "--exec=:");
    outcome result = process_run(
        s, NULL, ARGS("sh", "-c", "\"$0\" request c T >/dev/full", built_program(s, "ncs")));
    assert_int_equal(result.status, 4);
    assert_contains(result.err, "the request was answered, but");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_typed_reply_is_printed_and_the_request_is_marked),
        SITE_TEST(with_no_responder_it_is_not_begun_and_a_new_channel_is_named),
        SITE_TEST(a_misspelt_type_is_told_from_an_absent_responder),
        SITE_TEST(a_kept_request_is_replayed_but_never_to_a_responder),
        SITE_TEST(a_commands_output_is_the_reply_and_its_failure_the_error),
        SITE_TEST(a_command_can_reply_with_a_type),
        SITE_TEST(a_command_that_cannot_run_is_an_error_and_ends_the_responder),
        SITE_TEST(after_ctrl_c_it_may_have_been_begun_and_one_that_waited_was_not),
        SITE_TEST(after_ctrl_c_in_the_wait_for_daemons_it_was_not_begun),
        SITE_TEST(a_responder_that_is_stopped_answers_first),
        SITE_TEST(a_reply_that_cannot_be_written_does_not_pass_for_not_begun),
    };
    return RUN_TESTS(tests);
}
