/* What ncs does with no daemon: help, mistakes in usage, and the configuration commands. */
#include <stdlib.h>

#include "tests/system/cli.h"

static void every_listed_command_has_help_with_an_example(site *s) {
    static const char *const names[][2] = {
        {"up"},
        {"pub"},
        {"sub"},
        {"request"},
        {"ls"},
        {"names"},
        {"info"},
        {"schema"},
        {"destroy"},
        {"cdb", "check"},
        {"cdb", "show"},
        {"cdb", "import"},
        {"bench"},
        {"suspend"},
        {"resume"},
        {"kick"},
        {"purge"},
        {"run", "start"},
        {"run", "stop"},
        {"run", "terminate"},
        {"history"},
        {"generate"},
        {"schema", "check"},
    };
    const char *overview = run_ncs(s, 0, "--help").out;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *first = names[i][0], *second = names[i][1];
        const char *name = second ? site_format(s, "%s %s", first, second) : first;
        assert_contains(overview, site_format(s, "\n  %s ", name));
        outcome help = second ? run_ncs(s, 0, first, second, "--help") : run_ncs(s, 0, first, "-h");
        assert_contains(help.out, site_format(s, "Usage: ncs %s ", name));
        assert_contains(help.out, site_format(s, "Example:\n  ncs %s", name));
        assert_string_equal(help.err, "");
        assert_string_equal(run_ncs(s, 0, "help", first, second).out, help.out);
    }
}

static void the_version_is_the_librarys(site *s) {
    assert_string_equal(run_ncs(s, 0, "--version").out, site_format(s, "ncs %s\n", ncs_version()));
}

static void a_missing_or_misspelt_command_is_bad_usage(site *s) {
    assert_refused(s, 2, "Usage: ncs COMMAND", NULL);
    assert_refused(s, 2, "cdb check", "cdb");
    assert_refused(s, 2, "did you mean \"schema\"?", "shcema");
    assert_refused(s, 2, "did you mean \"sub\"?", "subscribe");
    assert_refused(s, 2, "did you mean \"cdb show\"?", "cdb", "shw");
    assert_refused(s, 2, "the command comes first", "--json", "ls");
}

static void a_bad_flag_or_operand_is_named(site *s) {
    assert_refused(s, 2, "did you mean \"--count\"?", "sub", "c", "--cuont=1");
    assert_refused(s, 2, "--count needs a value", "sub", "c", "--count");
    assert_refused(s, 2, "\"-1\" is not a whole number", "sub", "c", "--count", "-1");
    assert_refused(s, 2, "too large", "sub", "c", "--count", "99999999999999999999");
    assert_refused(s, 2, "--count: it must be more than 0", "sub", "c", "--count", "0");
    assert_refused(s, 2, "--count is given twice", "sub", "c", "--count=1", "--count=2");
    assert_refused(s, 2, "--idle: \"5\" needs a unit", "sub", "c", "--idle", "5");
    assert_refused(s, 2, "--json takes no value", "ls", "--json=yes");
    assert_refused(s, 2, "--memory: \"lots\" is not a size", "up", "--memory", "lots");
    assert_refused(s, 2, "at most 256 MiB", "bench", "--size", "257M");
    assert_refused(s, 2, "CHANNEL is missing", "info");
    assert_refused(s, 2, "TYPE is missing", "pub", "c");
    assert_refused(s, 2, "unexpected argument \"d\"", "destroy", "c", "d");
    assert_refused(s, 2, "NAME=VALUE", "pub", "c", "T", "{}", "--data", "door");
    assert_refused(s, 2, "given twice", "pub", "c", "T", "{}", "--data=a=1", "--data=a=2");
    assert_refused(s, 2, "too large", "pub", "c", "T", "{}", "--data=a=99999999999999999999");
}

static void flags_that_do_not_go_together_are_named(site *s) {
    assert_refused(s, 2, "--group does not go with several", "sub", "a,b", "--group=g");
    assert_refused(s, 2, "--after does not go with several", "sub", "a*", "--after=1");
    assert_refused(s, 2, "--latest does not go with --group", "sub", "c", "--latest", "--group=g");
    assert_refused(s, 2, "--max-rate does not go with --after", "sub", "c", "--max-rate=1",
                   "--after=1");
    assert_refused(s, 2, "--suppliers does not go", "sub", "c", "--suppliers", "--group=g");
    assert_refused(s, 2, "a responder serves one", "sub", "a*", "--respond", "--exec=:");
    assert_refused(s, 2, "--respond needs --exec", "sub", "c", "--respond");
    assert_refused(s, 2, "goes with none of", "sub", "c", "--respond", "--exec=:", "--latest");
    assert_refused(s, 2, "--reply needs --respond", "sub", "c", "--reply=T", FRIDGE_PROTO);
    assert_refused(s, 2, "go together", "sub", "c", "--respond", "--exec=:", "--reply=T");
    const char *const rates[] = {"0", "-1", "nan", "inf", "5/s"};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++)
        assert_refused(s, 2, "not a number above 0", "sub", "c", "--max-rate", rates[i]);
}

static void a_bad_name_is_refused_before_any_daemon_is_asked(site *s) {
    assert_refused(s, 2, "my channel", "pub", "my channel", "T", "{}");
    assert_refused(s, 2, "../etc", "sub", "../etc");
    assert_refused(s, 2, "a\\x1b[2J", "info", "a\x1b[2J");
    assert_refused(s, 2, "a/b", "cdb", "show", "a/b");
    assert_refused(s, 2, "in the channels \"a,,b\"", "sub", "a,,b");
    assert_refused(s, 2, "a*", "request", "a*", "T");
    assert_refused(s, 2, "a*", "suspend", "a*", "x");
    assert_refused(s, 2, "bad type", "sub", "c", "bad type");
}

static void with_no_daemon_each_command_says_how_to_start_one(site *s) {
    assert_refused(s, 1, "ncs up", "pub", "c", "T", "{}");
    assert_refused(s, 1, "ncs up", "sub", "c");
    assert_refused(s, 1, "ncs up", "request", "c", "T");
    assert_refused(s, 1, "ncs up", "names");
    assert_refused(s, 1, "ncs up", "info", "c");
    assert_refused(s, 1, "ncs up", "schema", "c");
    assert_refused(s, 1, "ncs up", "destroy", "c");
    assert_refused(s, 1, "ncs up", "kick", "c", "screen");
    assert_refused(s, 1, "ncs up", "purge", "c");
    assert_refused(s, 1, "ncs up", "run", "stop", "c");
    assert_refused(s, 1, "ncs up", "bench");
    assert_refused(s, 1, s->naming_endpoint, "ls");
    const char *other = site_reserve_endpoint(s);
    assert_refused(s, 1, other, "ls", "--naming", other);
}

static void a_result_that_cannot_be_written_is_a_failure(site *s) {
    outcome result = process_run(
        s, NULL, ARGS("sh", "-c", "\"$0\" cdb show c --json >/dev/full", built_program(s, "ncs")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "cannot write to standard output");
}

static void cdb_check_passes_a_good_tree(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 2\n");
    assert_contains(run_ncs(s, 0, "cdb", "check", s->cdb).out,
                    "valid, with settings for 1 channel");
    setenv("NCS_CDB", s->cdb, 1);
    assert_json(s, json_lines(s, run_ncs(s, 0, "cdb", "check", "--json").out),
                "[{\"valid\": true, \"channels\": [\"fridge\"], \"patterns\": [], \"services\": "
                "[\"default\"], \"problems\": []}]");
}

static void cdb_check_lists_every_problem_with_its_line(site *s) {
    site_configure(s, "fridge", "MaxConsumers: 2\nMaxSuplliers: 1\n");
    site_configure(s, "mount", "IntegrationLogs: flase\n");
    outcome result = run_ncs(s, 2, "cdb", "check", s->cdb, "--json");
    assert_contains(result.err, "channels/fridge.yaml:2:");
    assert_contains(result.err, "\"MaxSuppliers\"");
    assert_contains(result.err, "channels/mount.yaml:1:");
    json_t *verdict = site_parse(s, result.out);
    assert_false(report_flag(verdict, "valid"));
    assert_int_equal(report_length(verdict, "problems"), 2);
    assert_refused(s, 2, "2 problems", "cdb", "check", s->cdb);
    assert_refused(s, 2, "nowhere", "cdb", "check", site_format(s, "%s/nowhere", s->folder));
    assert_refused(s, 2, ".yaml:", "cdb", "show", "fridge", "--cdb", s->cdb);
}

static void cdb_show_gives_effective_values_and_the_service(site *s) {
    site_configure(s, "fridge",
                   "MaxConsumers: 2\nMaxProcessTime: 100ms\n"
                   "Events:\n  Alarm:\n    MaxProcessTime: 1.5s\n");
    site_write(s, "cdb/services.yaml", "Default: cryo\n");
    const char *line = run_ncs(s, 0, "cdb", "show", "fridge", "--cdb", s->cdb, "--json").out;
    assert_contains(line, "\"MaxProcessTime\":0.1,");
    json_t *values = json_array_get(json_lines(s, line), 0);
    assert_int_equal(report_integer(values, "MaxConsumers"), 2);
    assert_true(report_flag(values, "RejectNewEvents"));
    assert_string_equal(report_text(values, "OrderPolicy"), "AnyOrder");
    assert_string_equal(report_text(values, "Service"), "cryo");

    const char *table = run_ncs(s, 0, "cdb", "show", "fridge", "--cdb", s->cdb).out;
    table = squeezed(s, table);
    assert_contains(table, " 100ms (default: 2s) channels/fridge.yaml\n");
    assert_contains(table, "\nEvents.Alarm.MaxProcessTime 1500ms channels/fridge.yaml\n");
    assert_refused(s, 2, "\"fridge\"", "cdb", "show", "Fridge", "--cdb", s->cdb);
    assert_contains(run_ncs(s, 0, "cdb", "show", "fridge").err, "these are the defaults");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(every_listed_command_has_help_with_an_example),
        SITE_TEST(the_version_is_the_librarys),
        SITE_TEST(a_missing_or_misspelt_command_is_bad_usage),
        SITE_TEST(a_bad_flag_or_operand_is_named),
        SITE_TEST(flags_that_do_not_go_together_are_named),
        SITE_TEST(a_bad_name_is_refused_before_any_daemon_is_asked),
        SITE_TEST(with_no_daemon_each_command_says_how_to_start_one),
        SITE_TEST(a_result_that_cannot_be_written_is_a_failure),
        SITE_TEST(cdb_check_passes_a_good_tree),
        SITE_TEST(cdb_check_lists_every_problem_with_its_line),
        SITE_TEST(cdb_show_gives_effective_values_and_the_service),
    };
    return RUN_TESTS(tests);
}
