/* The Events tab of the browser's page: the past, current values, dead letters, and how it watches.
 */
#include "tests/system/cli.h"
#include "tests/system/failing.h"
#include "tests/system/http.h"
#include "tests/system/page.h"

#define ROWS "#events [role=option]"
#define GAPS "#events .gap"
#define STATE "#events h2"
#define RETAINS "EventReliability: Persistent\nRetention: 1h\n"

static process *browse(site *s, const char *query) {
    process *server = site_start_browser(s, NULL);
    page_open(s, http_url(s, server, site_format(s, "#/channels/c/events%s", query)));
    return server;
}

/* Whether the list has exactly those samples, each once and in order. */
static bool lists(site *s, int first, int last) {
    const char *script =
        "const [first, last] = JSON.parse(arguments[0]);"
        "const rows = [...document.querySelectorAll('" ROWS "')];"
        "return rows.length === last - first + 1 &&"
        "  rows.every((row, i) => row.textContent.includes(`\"number\":\"${last - i}\"`))";
    return json_is_true(page_run(s, script, site_format(s, "[%d, %d]", first, last)));
}

static const char *typed_filter(site *s) {
    return json_string_value(page_run(s, "return document.querySelector('#filter').value", NULL));
}

static void the_past_joins_live_events_and_can_be_paged_and_jumped_to(site *s) {
    site_configure(s, "c", RETAINS);
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", "sensor", NULL);
    send_samples(supplier, 1, 230);
    process *server = browse(s, "");
    WAIT_UNTIL(lists(s, 31, 230));
    send_samples(supplier, 231, 232);
    WAIT_UNTIL(lists(s, 31, 232));

    /* These pass while the server has no watcher. */
    process_freeze(server);
    site_restart_service(s);
    send_samples(supplier, 233, 235);
    process_thaw(server);
    WAIT_UNTIL(lists(s, 31, 235) && !page_count(s, GAPS) && !*page_text(s, "#notices"));

    page_click(s, "#older[href]");
    WAIT_UNTIL(lists(s, 1, 30));
    page_type(s, "#filter", "$number > 28" KEY_ENTER);
    WAIT_UNTIL(lists(s, 29, 30));
    page_reload(s);
    WAIT_UNTIL(lists(s, 29, 30));
    page_click(s, "#export");
    const char *saved = page_download(s, "c.jsonl");
    assert_contains(saved, "\"number\":\"30\"");
    assert_null(strstr(saved, "\"number\":\"31\""));
    page_click(s, "#newer[href]");
    WAIT_UNTIL(lists(s, 31, 235));
    AWAIT_TEXT(s, STATE, "watching");

    page_type(s, "#from", "25:00" KEY_ENTER);
    AWAIT_TEXT(s, "#filter-error", "\"25:00\" is not a time");
    page_type(s, "#from", "-30min" KEY_ENTER);
    WAIT_UNTIL(lists(s, 29, 235));
    assert_contains(page_url(s), "from=2");
    page_type(s, "#from", "2020-12-25 23:50");
    page_type(s, "#until", "0:10" KEY_ENTER);
    AWAIT_TEXT(s, "#events", "No events in this window");
    assert_contains(page_url(s), "until=2020-12-26T00%3A10%3A00Z");
    assert_quiet_console(s);
}

static void kept_events_current_values_and_dead_letters_can_be_read(site *s) {
    site_configure(s, "c", "EventReliability: Persistent\nKeepLast: true\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_failing(client, (ncs_consumer_options){.durable = "logger"}, reject_all, NULL);
    ncs_supplier *supplier = open_supplier(client, "c", NULL, NULL);
    send_samples(supplier, 1, 3);
    browse(s, "");
    WAIT_UNTIL(lists(s, 3, 3));
    assert_string_equal(page_text(s, ROWS " .badge"), "kept");

    page_click(s, "#show-values");
    send_samples(supplier, 4, 5);
    WAIT_UNTIL(lists(s, 5, 5));
    AWAIT_TEXT(s, ROWS " .note", " s ago");

    page_click(s, "#show-dead");
    WAIT_UNTIL(lists(s, 1, 5));
    assert_contains(page_text(s, ROWS " .reason"), "logger");
    assert_contains(page_text(s, ROWS " .reason"), "1 try: " HOSTILE_REASON_SHOWN);
    page_type(s, "#filter", "$number < 3" KEY_ENTER);
    WAIT_UNTIL(lists(s, 1, 2));

    page_click(s, "#show-events");
    page_type(s, "#from", "-5min" KEY_ENTER);
    AWAIT_TEXT(s, "#notices", "retains no events");
    assert_quiet_console(s);
}

static void a_new_channel_shows_its_first_events_and_an_outage_leaves_only_a_gap(site *s) {
    site_start(s);
    process *server = browse(s, "");
    AWAIT_TEXT(s, "#events", "does not exist yet");
    assert_int_equal(json_array_size(site_channels(s)), 0);
    process_freeze(server);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    send_samples(supplier, 1, 20);
    process_thaw(server);
    WAIT_UNTIL(lists(s, 1, 20));
    assert_int_equal(page_count(s, GAPS), 0);

    process_kill(s->service);
    WAIT_UNTIL(*page_text(s, "#notices"));
    site_restart_service(s);
    AWAIT_TEXT(s, STATE, "watching");
    send_samples(supplier, 21, 21);
    AWAIT_TEXT(s, ROWS, "\"number\":\"21\"");
    assert_contains(page_text(s, GAPS), "interrupted");
    assert_string_equal(page_text(s, "#notices"), "");
    assert_quiet_console(s);
}

static void rows_are_readable_and_the_tree_and_the_list_help_with_filters(site *s) {
    const char *supplier = "antenna-control-unit-of-DV01";
    site_start(s);
    browse(s, "");
    AWAIT_TEXT(s, "#events", "does not exist yet");
    const char *schema = site_write(s, "dish.proto",
                                    "syntax = 'proto3'; package lab; message Dish {"
                                    "message Position { double az = 1; } Position pos = 1;"
                                    "map<string, int64> counts = 2; string serial = 3; }");
    const char *body = "{\"pos\": {\"az\": 3.7}, \"counts\": {\"a\": 5}, \"serial\": \"12\"}";
    const char *const *publish = ARGS("ncs", "pub", "c", "lab.Dish", body, "--proto", schema,
                                      "--as", supplier, "--name=scan-7", "--data=dish id=it's");
    assert_int_equal(process_wait(process_start(s, publish)), 0);
    AWAIT_TEXT(s, ROWS " .name", "scan-7");
    assert_string_equal(page_text(s, ROWS " .supplier"), supplier);
    assert_true(json_is_true(page_run(s,
                                      "const cell = document.querySelector(arguments[0]);"
                                      "return cell.scrollWidth <= cell.clientWidth",
                                      ROWS " .supplier")));

    page_type(s, "#filter", "$pos.azz > 1" KEY_ENTER);
    AWAIT_TEXT(s, "#filter-error", "\"azz\"; the nearest is \"az\"");
    assert_null(strstr(page_url(s), "filter"));
    assert_int_equal(page_count(s, ROWS), 1);

    page_type(s, "#filter", "body.pos.az > 1" KEY_ENTER);
    WAIT_UNTIL(!strcmp(typed_filter(s), "$pos.az > 1"));
    const char *const clicks[][2] = {{"body.counts.a", "$counts('a') == 5"},
                                     {"body.serial", "$serial == '12'"},
                                     {"data[", "$.filterable_data('dish id') == 'it\\'s'"}};
    for (size_t i = 0; i < sizeof clicks / sizeof *clicks; i++) {
        AWAIT_TEXT(s, STATE, "watching");
        assert_int_equal(process_wait(process_start(s, publish)), 0);
        page_click(s, site_format(s, "[aria-label^='Filter on %s']", clicks[i][0]));
        WAIT_UNTIL(strstr(typed_filter(s), clicks[i][1]));
    }
    AWAIT_TEXT(s, STATE, "watching");
    assert_int_equal(process_wait(process_start(s, publish)), 0);
    AWAIT_TEXT(s, ROWS, "scan-7");
    assert_quiet_console(s);
}

/* Tabs share a web browser's six connections as the views of one page do, and cost far more. */
static void forty_views_watch_at_once_through_one_watcher(site *s) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    browse(s, "");
    page_run(s,
             "return import(new URL('events.js', location.href)).then(({ EventsTab }) => {"
             "  for (let i = 1; i < 40; i++) {"
             "    const tab = new EventsTab('c');"
             "    document.body.append(tab.element);"
             "    tab.go(new URLSearchParams());"
             "  }"
             "})",
             NULL);
    WAIT_UNTIL(page_count(s, STATE " .good") == 40);
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(page_count(s, ROWS) == 40);
    AWAIT_TEXT(s, ".figures", "Accepted1");
    assert_int_equal(report_integer(site_info(s, "c"), "watchers"), 1);
}

static void seven_tabs_all_get_events(site *s) {
    enum { TABS = 7 };
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", NULL, NULL);
    browse(s, "");
    const char *url = page_url(s);
    for (int i = 1; i < TABS; i++) {
        page_open_tab(s, url);
        WAIT_UNTIL(page_count(s, STATE " .good") == 1);
    }
    send_samples(supplier, 1, 1);
    for (size_t i = 0; i < TABS; i++) {
        page_switch_tab(s, i);
        WAIT_UNTIL(page_count(s, ROWS) == 1);
    }
    AWAIT_TEXT(s, ".figures", "Accepted1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_past_joins_live_events_and_can_be_paged_and_jumped_to),
        SITE_TEST(kept_events_current_values_and_dead_letters_can_be_read),
        SITE_TEST(a_new_channel_shows_its_first_events_and_an_outage_leaves_only_a_gap),
        SITE_TEST(rows_are_readable_and_the_tree_and_the_list_help_with_filters),
        SITE_TEST(forty_views_watch_at_once_through_one_watcher),
        SITE_TEST(seven_tabs_all_get_events),
    };
    select_tests();
    return cmocka_run_group_tests(tests, page_start, page_stop) != 0;
}
