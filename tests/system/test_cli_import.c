/* ncs cdb import: what an ACS tree becomes, and what is done to the folder that receives it. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/text_file.h"

#define ACS_TREE "tests/data/acs"

static const char *path_in(site *s, const char *name) {
    return site_format(s, "%s/%s", s->folder, name);
}

/* Every name in the configuration tree, hidden ones too, and every file's checksum. */
static const char *snapshot(site *s) {
    const char *script =
        "cd \"$0\" && { find . -printf '%p %m\\n'; find . -type f -exec cksum {} +; } | sort";
    outcome listing = process_run(s, NULL, ARGS("sh", "-c", script, s->cdb));
    assert_int_equal(listing.status, 0);
    return listing.out;
}

static json_t *only_line(site *s, outcome result) {
    json_t *lines = json_lines(s, result.out);
    assert_int_equal(json_array_size(lines), 1);
    return json_array_get(lines, 0);
}

/* The values alone, without the files that gave them. */
static json_t *shown(site *s, const char *channel) {
    json_t *values = only_line(s, run_ncs(s, 0, "cdb", "show", channel, "--cdb", s->cdb, "--json"));
    assert_int_equal(json_object_del(values, "Files"), 0);
    return values;
}

static void every_attribute_is_carried_over_in_our_units(site *s) {
    run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb);
    assert_json(
        s, shown(s, "mount"),
        "{\"MaxConsumers\": 12, \"MaxSuppliers\": 3, \"MaxQueueLength\": 5000,"
        "\"RejectNewEvents\": false, \"MaxEventsPerConsumer\": 250,"
        "\"OrderPolicy\": \"PriorityOrder\", \"DiscardPolicy\": \"LifoOrder\","
        "\"Priority\": -7, \"Timeout\": 30.0, \"StartTimeSupported\": true,"
        "\"StopTimeSupported\": true, \"MaximumBatchSize\": 0, \"PacingInterval\": 0.0,"
        "\"ConnectionReliability\": \"Persistent\", \"EventReliability\": \"Persistent\","
        "\"Retention\": 0.0, \"RetentionBytes\": 0, \"KeepLast\": false, \"MaxProcessTime\": 2.0,"
        "\"IntegrationLogs\": true, \"ExpectedInterval\": 0.0, \"Groups\": {}, \"Service\": "
        "\"Drive\","
        "\"Events\": {\"PointingEvent\": {\"MaxProcessTime\": 0.048, \"ExpectedInterval\": 0.0},"
        "\"StowEvent\": {\"MaxProcessTime\": 2.0, \"ExpectedInterval\": 0.0}}}");
    assert_true(json_equal(shown(s, "DOME.STATUS"), shown(s, "DOME.UNCONFIGURED")));
}

static void the_mapping_goes_by_channel_then_domain_then_default(site *s) {
    static const char *const cases[][2] = {
        {"DOME.STATUS", "Drive"},   {"DOME.STATUS@SAFETY", "Drive"}, {"DOME.AIR_LOG", "Drive"},
        {"SHIFT_LOG", "Journal"},   {"doors@SAFETY", "Interlock"},   {"weather", "default"},
        {"doors@OTHER", "default"},
    };
    run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(json_string_value(json_object_get(shown(s, cases[i][0]), "Service")),
                            cases[i][1]);
}

static void any_folder_down_to_channels_will_do(site *s) {
    const char *const ways[] = {"/", "/CDB", "/CDB/MACI//", "/CDB/MACI/Channels",
                                "/CDB/MACI/Channels/."};
    const char *wanted = run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb, "--json").out;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        const char *target = site_format(s, "%s/new%zu//deep/cdb/", s->folder, i);
        json_t *result = only_line(s, run_ncs(s, 0, "cdb", "import", "--json",
                                              site_format(s, ACS_TREE "%s", ways[i]), target));
        assert_true(json_equal(json_object_get(result, "files"),
                               json_object_get(json_array_get(json_lines(s, wanted), 0), "files")));
        assert_contains(run_ncs(s, 0, "cdb", "check", target).out, "settings for 3 channels");
    }
}

static void a_folder_with_no_channels_is_refused(site *s) {
    const char *target = path_in(s, "new");
    site_write(s, "acs/CDB/MACI/Components/Components.xml", "<Components/>");
    assert_refused(s, 2, "has no MACI/Channels", "cdb", "import", path_in(s, "acs"), target);
    assert_refused(s, 2, "has no MACI/Channels", "cdb", "import", path_in(s, "acs/CDB/MACI"),
                   target);
    assert_refused(s, 2, "No such file", "cdb", "import", path_in(s, "absent"), target);
    assert_refused(s, 2, "nothing to import", "cdb", "import", s->cdb, target);
    assert_refused(s, 2, "DIR is empty", "cdb", "import", ACS_TREE, "");
    assert_int_equal(access(target, F_OK), -1);
}

static void json_tells_all_in_one_object(site *s) {
    json_t *result = only_line(s, run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb, "--json"));
    assert_true(json_is_true(json_object_get(result, "imported")));
    assert_json(s, json_object_get(result, "channels"),
                "[\"DOME.STATUS\", \"mount\", \"weather\"]");
    assert_json(s, json_object_get(result, "services"),
                "[\"Drive\", \"Journal\", \"Interlock\", \"default\"]");
    assert_json(s, json_object_get(result, "problems"), "[]");
    assert_contains(json_string_value(json_array_get(json_object_get(result, "omitted"), 0)),
                    "Channels.xml:11: the channel pattern \"CAMERA_?\"");
    assert_contains(json_string_value(json_array_get(json_object_get(result, "notes"), 0)),
                    "mount.xml:12: EventReliability");

    site_configure(s, "mount", "Priority: 1\n");
    result = only_line(s, run_ncs(s, 2, "cdb", "import", ACS_TREE, s->cdb, "--json"));
    assert_true(json_is_false(json_object_get(result, "imported")));
    assert_json(s, json_object_get(result, "files"), "{}");
    assert_int_equal(json_array_size(json_object_get(result, "problems")), 1);
}

static void a_file_is_replaced_only_when_asked(site *s) {
    site_configure(s, "weather", "Priority: 1\n");
    site_configure(s, "own", "Priority: 2\n");
    const char *weather = path_in(s, "cdb/channels/weather.yaml");
    assert_int_equal(chmod(weather, 0640), 0);
    const char *before = snapshot(s);
    assert_refused(s, 2, "weather.yaml: it exists, with other content; --overwrite", "cdb",
                   "import", ACS_TREE, s->cdb);
    assert_string_equal(snapshot(s), before);

    assert_contains(run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb, "--overwrite").out,
                    "replaced   channels/weather.yaml\n");
    assert_true(json_real_value(json_object_get(shown(s, "weather"), "Timeout")) == 0.5);
    assert_int_equal(json_integer_value(json_object_get(shown(s, "own"), "Priority")), 2);
    const char *after = snapshot(s);
    assert_contains(after, "weather.yaml 640\n");
    assert_null(strstr(after, "/."));

    assert_contains(run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb).out,
                    "unchanged  channels/weather.yaml\n");
    assert_string_equal(snapshot(s), after);
}

static void a_link_is_replaced_and_not_written_through(site *s) {
    const char *common = site_write(s, "common.yaml", "Default: main\n");
    assert_int_equal(symlink(common, path_in(s, "cdb/services.yaml")), 0);
    run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb, "--overwrite");
    assert_string_equal(text_file_read(s, common, NULL), "Default: main\n");
    assert_string_equal(json_string_value(json_object_get(shown(s, "mount"), "Service")), "Drive");
}

static void a_tree_that_would_not_load_is_put_back(site *s) {
    site_configure(s, "weather", "Priority: 1\n");
    site_write(s, "cdb/channels/Mount.yml", "Priority: 2\n");
    const char *before = snapshot(s);
    assert_refused(s, 2, "\"Mount.yml\" beside it holds the same settings", "cdb", "import",
                   ACS_TREE, s->cdb, "--overwrite");
    assert_string_equal(snapshot(s), before);
}

static void a_failed_write_leaves_nothing_behind(site *s) {
    /* The limit on a file's size lets the first file through, and not the second. */
    char *events = "";
    for (int i = 0; i < 100; i++) events = site_format(s, "%s<_ Name='Type%d'/>", events, i);
    site_write(s, "Channels/a/a.xml", "<EventChannel/>");
    site_write(s, "Channels/b/b.xml",
               site_format(s, "<EventChannel><Events>%s</Events></EventChannel>", events));
    const char *before = snapshot(s);
    outcome result = process_run(
        s, NULL,
        ARGS("sh", "-c", "trap '' XFSZ; ulimit -f 2; exec \"$0\" cdb import \"$1\" \"$2\"",
             built_program(s, "ncs"), s->folder, path_in(s, "cdb/new/tree")));
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "b.yaml: File too large; nothing was changed");
    assert_string_equal(snapshot(s), before);
}

static void the_manual_shows_what_the_sample_gives(site *s) {
    const char *page = text_file_read(s, "docs/operating/moving-from-acs.md", NULL);
    outcome result = run_ncs(s, 0, "cdb", "import", ACS_TREE, s->cdb);
    assert_contains(page, result.err);
    assert_contains(page, strstr(result.out, "services to run"));
    assert_contains(page,
                    text_file_read(s, ACS_TREE "/CDB/MACI/Channels/weather/weather.xml", NULL));
    assert_contains(page, text_file_read(s, path_in(s, "cdb/channels/weather.yaml"), NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(every_attribute_is_carried_over_in_our_units),
        SITE_TEST(the_mapping_goes_by_channel_then_domain_then_default),
        SITE_TEST(any_folder_down_to_channels_will_do),
        SITE_TEST(a_folder_with_no_channels_is_refused),
        SITE_TEST(json_tells_all_in_one_object),
        SITE_TEST(a_file_is_replaced_only_when_asked),
        SITE_TEST(a_link_is_replaced_and_not_written_through),
        SITE_TEST(a_tree_that_would_not_load_is_put_back),
        SITE_TEST(a_failed_write_leaves_nothing_behind),
        SITE_TEST(the_manual_shows_what_the_sample_gives),
    };
    return RUN_TESTS(tests);
}
