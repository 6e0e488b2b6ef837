/* ncs pub: types from files and from the channel, its input, and its account of what happened. */
#include "tests/system/cli.h"

static recorder *listen_for_samples(site *s, ncs_consumer **consumer) {
    site_start(s);
    recorder *r = recorder_new(s);
    *consumer = open_listener(site_client(s, NULL), "c", NULL, r);
    return r;
}

static const char *write_mount_protos(site *s) {
    site_write(s, "shared/units/angle.proto",
               "syntax = \"proto3\"; package units; message Angle { double degrees = 1; }");
    site_write(s, "mount/axis.proto",
               "syntax = \"proto3\"; package mount; enum Axis { AZIMUTH = 0; ELEVATION = 1; }");
    return site_write(s, "mount/my mount.proto",
                      "syntax = \"proto3\"; package mount;\n"
                      "import \"units/angle.proto\"; import \"axis.proto\";\n"
                      "message Slew { Axis axis = 1; units.Angle target = 2;\n"
                      "               repeated string notes = 3; optional int32 tries = 4; }");
}

static void a_users_proto_with_imports_carries_an_event(site *s) {
    site_start(s);
    const char *file = write_mount_protos(s);
    const char *body = "{\"axis\": \"ELEVATION\", \"target\": {\"degrees\": 41.5}, "
                       "\"notes\": [\"año\"], \"tries\": 0}";
    assert_refused(s, 2, "units/angle.proto", "pub", "c", "Slew", body, "--proto", file);

    process *sub = start_sub(s, "c", "--count", "1", "--json");
    outcome result = run_ncs(s, 0, "pub", "c", "Slew", body, "--proto", file, "-I",
                             site_format(s, "%s/shared", s->folder));
    assert_string_equal(result.out, "");
    assert_string_equal(result.err, "");
    json_t *event = json_array_get(printed_events(s, sub), 0);
    assert_string_equal(report_text(event, "type"), "mount.Slew");
    assert_json(s, json_object_get(event, "body"), body);
}

static void a_descriptor_set_needs_no_protoc(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    const char *set = site_format(s, "%s/probe.desc", s->folder), *ncs = built_program(s, "ncs");
    assert_int_equal(
        process_run(s, NULL, ARGS("protoc", "-o", set, "tests/system/probe.proto")).status, 0);
    outcome result =
        process_run(s, "{\"number\": 1}",
                    ARGS("env", "PATH=/nonexistent", ncs, "pub", "c", "Sample", "--proto", set));
    assert_int_equal(result.status, 0);
    drain_consumer(consumer);
    assert_samples(r, 1, 1);

    result = process_run(s, NULL,
                         ARGS("env", "PATH=/nonexistent", ncs, "pub", "c", "Sample", PROBE_PROTO));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "protobuf-compiler");
}

static void a_fault_in_the_file_or_the_body_creates_no_channel(site *s) {
    site_start(s);
    const char *broken = site_write(s, "broken.proto", "syntax = \"proto3\";\nmessage A { x }\n");
    assert_refused(s, 2, "broken.proto:2:", "pub", "c", "A", "{}", "--proto", broken);
    assert_refused(s, 2, "cannot read missing.proto", "pub", "c", "A", "--proto", "missing.proto");
    assert_refused(s, 2, "Makefile", "pub", "c", "A", "{}", "--proto", "Makefile");
    assert_refused(s, 2, "fridge." FRIDGE_TYPE, "pub", "c", "Door", "{}", FRIDGE_PROTO);
    assert_refused(s, 2, "column", "pub", "c", FRIDGE_TYPE, "{\"status\": ", FRIDGE_PROTO);
    assert_refused(s, 2, "absolut_dif", "pub", "c", FRIDGE_TYPE, "{\"absolut_dif\": 1}",
                   FRIDGE_PROTO);
    assert_refused(s, 2, "--proto", "pub", "c", FRIDGE_TYPE, "{\"absolute_diff\": 1}");
    assert_int_equal(json_array_size(site_channels(s)), 0);
}

static void the_channels_own_schema_stands_in_for_the_file(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 1);
    run_ncs(s, 0, "pub", "c", "probe.Sample", "{\"number\": 2}");
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": \"3\"}");
    assert_refused(s, 2, "did you mean \"probe.Sample\"?", "pub", "c", "Smaple", "{\"number\": 4}");
    run_ncs(s, 0, "pub", "c", "other.Sample", "{}");
    assert_refused(s, 2, "other.Sample or probe.Sample", "pub", "c", "Sample", "{}");
    drain_consumer(consumer);
    assert_samples(r, 1, 3);
}

static void a_conflicting_schema_is_refused_at_run_time(site *s) {
    ncs_consumer *consumer = NULL;
    listen_for_samples(s, &consumer);
    const char *file =
        site_write(s, "old.proto",
                   "syntax = \"proto3\"; package probe; message Sample { string number = 2; }");
    assert_refused(s, 1, "number", "pub", "c", "Sample", "{}", "--proto", file);
}

static void flags_fill_the_event_and_data_gets_its_kind(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count", "1", "--json");
    run_ncs(s, 0, "pub", "c", "Door", "{}", "--name", "left door", "--domain", "LAB", "--as", "gui",
            "--data=open=true", "--data=shut=False", "--data=count=-3", "--data=angle=.5",
            "--data=far=1e3", "--data=antenna=DV01", "--data=serial=007", "--data=text=\"12\"",
            "--data=release=1.2.3", "--data=sum=a=b", "--data=none=", "--data=word=nan");
    json_t *event = json_array_get(printed_events(s, sub), 0);
    assert_string_equal(report_text(event, "name"), "left door");
    assert_string_equal(report_text(event, "domain"), "LAB");
    assert_string_equal(report_text(event, "supplier"), "gui");
    assert_json(s, json_object_get(event, "data"),
                "{\"open\": true, \"shut\": false, \"count\": -3, \"angle\": 0.5, \"far\": 1000.0,"
                " \"antenna\": \"DV01\", \"serial\": \"007\", \"text\": \"12\","
                " \"release\": \"1.2.3\", \"sum\": \"a=b\", \"none\": \"\", \"word\": \"nan\"}");
}

static void lines_are_read_as_people_save_them(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    const char *input = "\xef\xbb\xbf{\"number\": 1}\r\n\r\n \t\n  {\"number\": 2} \r"
                        "{\"number\": 3}\n\xef\xbb\xbf{\"number\": 4}";
    outcome result = feed_ncs(s, 0, input, "pub", "c", "Sample", PROBE_PROTO, "--json");
    assert_json(s, json_lines(s, result.out),
                "[{\"channel\": \"c\", \"type\": \"probe.Sample\", \"published\": 4,"
                " \"accepted\": 4, \"refused\": 0, \"unknown\": 0}]");
    feed_ncs(s, 0, "", "pub", "c", "Sample", "-");
    drain_consumer(consumer);
    assert_samples(r, 1, 4);
}

static void a_long_input_arrives_whole_and_in_order(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    outcome result = process_run(s, NULL,
                                 ARGS("sh", "-c", "seq -f '{\"number\": %g}' 20000 | \"$0\" \"$@\"",
                                      built_program(s, "ncs"), "pub", "c", "Sample", PROBE_PROTO));
    assert_int_equal(result.status, 0);
    drain_consumer(consumer);
    assert_samples(r, 1, 20000);
}

static void a_bad_line_is_named_and_the_earlier_ones_are_kept(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    const char *malformed = "{\"number\": 1}\r\n\r\n{\"number\": 2}\r\n{\"number\" 3}\r\n{}\r\n";
    outcome result = feed_ncs(s, 2, malformed, "pub", "c", "Sample", PROBE_PROTO);
    assert_contains(result.err, "line 4: ");
    assert_contains(result.err, "2 earlier events were published");

    result = feed_ncs(s, 2, "{\"number\": 3}\n{\"nubmer\": 4}\n{}\n", "pub", "c", "Sample");
    assert_contains(result.err, "line 2: ");
    assert_contains(result.err, "nubmer");
    assert_contains(result.err, "1 earlier event was published");
    drain_consumer(consumer);
    assert_samples(r, 1, 3);
}

static void other_forms_of_json_are_told_their_remedy(site *s) {
    site_start(s);
    const char *const cases[][2] = {
        {"{\n  \"number\": 1\n}\n", "jq -c ."},
        {"[{\"number\": 1}]\n", "jq -c '.[]'"},
        {"\xff\xfe{", "UTF-16"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_contains(feed_ncs(s, 2, cases[i][0], "pub", "c", "Sample", PROBE_PROTO).err,
                        cases[i][1]);
}

static void an_oversize_event_is_refused_and_harms_nobody(site *s) {
    site_start(s);
    process *sub = start_sub(s, "c", "--count", "2", "--json");
    char *text = memset(site_alloc(s, LARGEST_EVENT + 1), 'x', LARGEST_EVENT);
    const char *input = site_format(s, "{\"text\": \"small\"}\n{\"text\": \"%s\"}\n", text);
    outcome result = feed_ncs(s, 2, input, "pub", "c", "Alarm", PROBE_PROTO);
    assert_contains(result.err, "line 2: ");
    assert_contains(result.err, "64 MiB");
    run_ncs(s, 0, "pub", "c", "Alarm", "{\"text\": \"after\"}");
    assert_json(s, json_object_get(json_array_get(printed_events(s, sub), 1), "body"),
                "{\"text\": \"after\"}");
}

static void an_endless_line_is_refused(site *s) {
    site_start(s);
    outcome result = process_run(
        s, NULL, ARGS("sh", "-c", "\"$0\" pub c T </dev/zero", built_program(s, "ncs")));
    assert_int_equal(result.status, 2);
    assert_contains(result.err, "line 1: the line is longer than 128 MiB");
}

static void a_closed_input_is_a_failure(site *s) {
    site_start(s);
    outcome result =
        process_run(s, NULL, ARGS("sh", "-c", "\"$0\" pub c T <&-", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "cannot read");
}

static void rate_spaces_the_events(site *s) {
    ncs_consumer *consumer = NULL;
    recorder *r = listen_for_samples(s, &consumer);
    int64_t began = now_ms();
    feed_ncs(s, 0, "{}\n{}\n{}\n{}\n{}\n{}\n", "pub", "c", "Sample", PROBE_PROTO, "--rate", "10");
    assert_true(now_ms() - began >= 500);
    drain_consumer(consumer);
    assert_int_equal(recorder_count(r), 6);
}

/* At these rates, many an event's turn comes just as the wait for it begins. */
static void a_high_rate_publishes_every_event(site *s) {
    enum { EVENTS = 10000 };
    site_start(s);
    char *input = site_alloc(s, EVENTS * strlen("{}\n") + 1), *end = input;
    for (int i = 0; i < EVENTS; i++) end = stpcpy(end, "{}\n");
    const char *const rates[] = {"5000", "20000", "50000", "100000", "200000", NULL};
    for (int i = 0; rates[i]; i++) {
        feed_ncs(s, 0, input, "pub", "c", "Tick", "--rate", rates[i]);
        assert_int_equal(report_integer(site_info(s, "c"), "accepted"), (i + 1) * EVENTS);
    }
}

static void an_explicit_wait_outlasts_absent_daemons(site *s) {
    assert_refused(s, 1, "ncs up", "pub", "c", "Tick", "{}", "--wait", "100ms");
    process *pub = process_start(s, ARGS("ncs", "pub", "c", "Tick", "{}", "--wait", "20s"));
    site_start(s);
    assert_int_equal(process_wait(pub), 0);
    assert_int_equal(report_integer(site_info(s, "c"), "accepted"), 1);
}

/* Returns once the first line, which `r` will hold, has been accepted. */
static process *start_streaming(site *s, recorder *r, const char *wait) {
    process *pub =
        process_start(s, ARGS("ncs", "pub", "c", "Sample", PROBE_PROTO, "--json", "--wait", wait));
    process_write(pub, "{\"number\": 1}\n");
    WAIT_UNTIL(recorder_count(r) == 1);
    return pub;
}

static void events_that_were_not_accepted_are_counted(site *s) {
    ncs_consumer *consumer = NULL;
    process *pub = start_streaming(s, listen_for_samples(s, &consumer), "1s");
    drain_consumer(consumer);
    process_freeze(s->service);
    process_write(pub, "{\"number\": 2}\n{\"number\": 3}\n");
    process_close_input(pub);
    assert_int_equal(process_wait(pub), 1);
    process_thaw(s->service);
    assert_contains(process_err(pub), "of 3 events published: 1 accepted");
    json_t *counts = site_parse(s, process_out(pub));
    assert_int_equal(report_integer(counts, "refused") + report_integer(counts, "unknown"), 2);
}

static void a_full_channel_names_the_consumer_that_holds_it_up(site *s) {
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "256K", "--disk", "0"));
    process_freeze(start_sub(s, "c", "--as", "stuck"));
    outcome result = process_run(
        s, NULL,
        ARGS("sh", "-c", "yes {} | \"$0\" pub c T --wait 1s --json", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "\"stuck\"");
    json_t *counts = site_parse(s, result.out);
    assert_true(report_integer(counts, "refused") > 0);
    assert_int_equal(report_integer(counts, "accepted"),
                     report_integer(site_info(s, "c"), "accepted"));
}

static void a_signal_ends_the_input_with_an_account(site *s) {
    ncs_consumer *consumer = NULL;
    process *pub = start_streaming(s, listen_for_samples(s, &consumer), "20s");
    assert_int_equal(process_stop(pub), 1);
    assert_contains(process_err(pub), "interrupted");
    assert_int_equal(report_integer(site_parse(s, process_out(pub)), "accepted"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_users_proto_with_imports_carries_an_event),
        SITE_TEST(a_descriptor_set_needs_no_protoc),
        SITE_TEST(a_fault_in_the_file_or_the_body_creates_no_channel),
        SITE_TEST(the_channels_own_schema_stands_in_for_the_file),
        SITE_TEST(a_conflicting_schema_is_refused_at_run_time),
        SITE_TEST(flags_fill_the_event_and_data_gets_its_kind),
        SITE_TEST(lines_are_read_as_people_save_them),
        SITE_TEST(a_long_input_arrives_whole_and_in_order),
        SITE_TEST(a_bad_line_is_named_and_the_earlier_ones_are_kept),
        SITE_TEST(other_forms_of_json_are_told_their_remedy),
        SITE_TEST(an_oversize_event_is_refused_and_harms_nobody),
        SITE_TEST(an_endless_line_is_refused),
        SITE_TEST(a_closed_input_is_a_failure),
        SITE_TEST(rate_spaces_the_events),
        SITE_TEST(a_high_rate_publishes_every_event),
        SITE_TEST(an_explicit_wait_outlasts_absent_daemons),
        SITE_TEST(events_that_were_not_accepted_are_counted),
        SITE_TEST(a_full_channel_names_the_consumer_that_holds_it_up),
        SITE_TEST(a_signal_ends_the_input_with_an_account),
    };
    return RUN_TESTS(tests);
}
