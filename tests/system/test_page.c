/* The event browser's page, in headless Chromium against real daemons. */
#include "tests/system/cli.h"
#include "tests/system/failing.h"
#include "tests/system/http.h"
#include "tests/system/page.h"

#define ROWS "#events [role=option]"
#define STATE "#events h2"
#define TOP_CONSUMER "#consumers tbody tr"
#define FIELD(path) "#fields [data-key='" path "'] .value"

/* Markup, quotes, a line break and a terminal's escape. */
#define HOSTILE "<img src=x id=made>\"'&amp;\n\x1b[2J</td>"
#define HOSTILE_SHOWN "<img src=x id=made>\"'&amp;\\n\\x1b[2J</td>"

static void browse(site *s, const char *route) {
    process *server = site_start_browser(s, NULL);
    page_open(s, http_url(s, server, site_format(s, "#/%s", route)));
}

/* Starts the daemons, and returns a supplier once the page watches its channel. */
static ncs_supplier *watch(site *s, const char *query) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", "sensor", NULL);
    browse(s, site_format(s, "channels/c/events%s", query));
    AWAIT_TEXT(s, STATE, "watching");
    return supplier;
}

static bool holds(site *s, const char *condition) {
    return json_is_true(page_run(s, site_format(s, "return %s", condition), NULL));
}

static bool plotted(site *s, const char *values) {
    return json_equal(page_run(s,
                               "return Chart.getChart(document.querySelector('#plot canvas'))"
                               "?.data.datasets.map((line) => line.data.map((point) => point.y))",
                               NULL),
                      site_parse(s, values));
}

static void an_event_appears_decoded_with_its_defaults(site *s) {
    site_configure(s, "c", "Timeout: 100s\nEvents: {Door: {MaxProcessTime: 1.234s}}");
    watch(s, "");
    AWAIT_TEXT(s, "#events", "Waiting for the next event");
    run_ncs(s, 0, "pub", "c", FRIDGE_TYPE, "{\"absolute_diff\": 3.7}", FRIDGE_PROTO, "--as=cryo",
            "--data=door=left");
    AWAIT_TEXT(s, ROWS,
               "cryo" FRIDGE_TYPE "door=left {\"absolute_diff\":3.7,\"status\":\"OVERREF\"}");
    assert_string_equal(page_text(s, FIELD("body.absolute_diff")), "3.7");
    assert_string_equal(page_text(s, FIELD("body.status")), "OVERREF");
    assert_string_equal(page_text(s, "#notices"), "");

    page_click(s, ".tabs a[href$=types]");
    AWAIT_TEXT(s, "pre", "\n  float absolute_diff = 1;\n");
    page_click(s, ".tabs a[href$=settings]");
    AWAIT_TEXT(s, "#settings", "Timeout100 s");
    assert_contains(page_text(s, "#settings"), "Events.Door.MaxProcessTime1234 ms");
    page_click(s, ".tabs a[href$=events]");
    AWAIT_TEXT(s, STATE, "1 listed");
    assert_quiet_console(s);
}

static void a_silent_supplier_is_named_with_its_type(site *s) {
    site_configure(s, "c", "ExpectedInterval: 100ms");
    site_start(s);
    send_samples(open_supplier(site_client(s, NULL), "c", "cryo", NULL), 1, 1);
    browse(s, "");
    AWAIT_TEXT(s, "#channels", "silent");
    page_click(s, "#channels a[href$='/c']");
    AWAIT_TEXT(s, "#silent", "cryo");
    assert_contains(page_text(s, "#silent"), "probe.Sample");
    assert_contains(page_text(s, "#silent"), "100 ms");
    assert_quiet_console(s);
}

static void a_stalled_consumer_rises_to_the_top_and_steals_no_focus(site *s) {
    site_start(s);
    start_sub(s, "a", "--as=archive");
    start_sub(s, "c", "--as=alarms");
    process *stuck = start_sub(s, "c", "--as=viewer");
    browse(s, "");
    WAIT_UNTIL(page_count(s, TOP_CONSUMER) == 3);
    assert_null(strstr(page_text(s, TOP_CONSUMER), "viewer"));
    page_run(s, "document.querySelector(arguments[0]).focus()", "#channels a[href$='/c']");

    process_freeze(stuck);
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 1234);
    AWAIT_TEXT(s, TOP_CONSUMER, "stalled");
    assert_contains(page_text(s, TOP_CONSUMER), "viewer");
    assert_contains(page_text(s, TOP_CONSUMER), site_format(s, "pid %d", (int)process_pid(stuck)));
    AWAIT_TEXT(s, TOP_CONSUMER " [data-title=Backlog]", "1,234");
    assert_string_equal(page_text(s, "#channels tbody a"), "c");
    assert_true(holds(s, "document.activeElement.hash === '#/channels/c'"));

    page_press(s, ":focus", KEY_ENTER);
    AWAIT_TEXT(s, ".heading", "in trouble");
    AWAIT_TEXT(s, TOP_CONSUMER, "viewer");
    page_run(s, "getSelection().selectAllChildren(document.querySelector(arguments[0]))",
             TOP_CONSUMER " b");
    process_thaw(stuck);
    AWAIT_TEXT(s, TOP_CONSUMER, "alarms");
    assert_string_equal(json_string_value(page_run(s, "return String(getSelection())", NULL)),
                        "viewer");
    assert_quiet_console(s);
}

static void a_group_in_trouble_is_on_the_overview(site *s) {
    site_start(s);
    process *worker = start_sub(s, "c", "--group=reducers");
    browse(s, "");
    AWAIT_TEXT(s, ".heading", "all is well");
    assert_true(holds(s, "document.querySelector('#groups').hidden"));
    process_kill(worker);
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 7);
    AWAIT_TEXT(s, "#groups:not([hidden]) tbody", "disconnected");
    assert_string_equal(page_text(s, "#groups b"), "reducers");
    assert_string_equal(page_text(s, "#groups a"), "c");
    assert_quiet_console(s);
}

static void the_page_recovers_after_a_service_restart(site *s) {
    ncs_supplier *supplier = watch(s, "");
    send_samples(supplier, 1, 1);
    AWAIT_TEXT(s, ROWS, "\"number\":\"1\"");
    process_kill(s->service);
    AWAIT_TEXT(s, STATE, "reconnecting");
    AWAIT_TEXT(s, "#link", "Unavailable");

    site_restart_service(s);
    AWAIT_TEXT(s, STATE, "watching");
    send_samples(supplier, 2, 2);
    AWAIT_TEXT(s, ROWS, "\"number\":\"2\"");
    AWAIT_TEXT(s, "#link", "Live");
    assert_string_equal(page_text(s, "#problem"), "");
    assert_contains(page_text(s, "#events .gap"), "The watch was interrupted");
    assert_quiet_console(s);
}

static void the_page_says_what_is_missing_until_it_comes(site *s) {
    const char *port = strrchr(site_reserve_endpoint(s), ':');
    const char *listen = site_format(s, "--listen=127.0.0.1%s", port);
    process *server = site_start_browser(s, ARGS(listen));
    page_open(s, process_endpoint(server));
    AWAIT_TEXT(s, "#problem", site_format(s, "Naming at %s does not answer", s->naming_endpoint));
    site_start(s);
    AWAIT_TEXT(s, "#channels", "No channels yet");
    assert_string_equal(page_text(s, "#problem"), "");

    assert_int_equal(process_stop(server), 0);
    AWAIT_TEXT(s, "#link", "Disconnected");
    assert_contains(page_text(s, "#problem"), "The figures are from");
    page_run(s, "location.hash = arguments[0]", "#/channels/later");
    site_start_browser(s, ARGS(listen));
    AWAIT_TEXT(s, "#problem", "\"later\"");
    assert_int_equal(json_array_size(site_channels(s)), 0);
    start_sub(s, "later", "--group=reducers", "--as=left");
    AWAIT_TEXT(s, "#groups", "reducers1 worker");
    assert_contains(page_text(s, "#workers"), "left");
    AWAIT_TEXT(s, "#link", "Live");
    assert_quiet_console(s);
}

static void users_text_stays_text(site *s) {
    watch(s, "");
    ncs_client *client = site_client(s, NULL);
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    alarm.text = HOSTILE "\n\nevent: status\ndata: {}";
    assert_ok(ncs_publish(open_supplier(client, "c", HOSTILE, NULL), &alarm.base, NULL));
    AWAIT_TEXT(s, ROWS, HOSTILE_SHOWN "Alarm");
    assert_string_equal(page_text(s, FIELD("body.text")),
                        HOSTILE_SHOWN "\\n\\nevent: status\\ndata: {}");
    assert_int_equal(page_count(s, "main img"), 0);

    start_sub(s, "c", "--as", HOSTILE, "--filter=$text == '<img src=x>\u200f'");
    page_click(s, ".tabs a");
    AWAIT_TEXT(s, "#consumers code", "$text == '<img src=x>\\u200f'");
    assert_string_equal(page_text(s, "#consumers b"), HOSTILE_SHOWN);
    assert_contains(page_text(s, "#suppliers"), HOSTILE_SHOWN);
    assert_int_equal(page_count(s, "main img"), 0);

    page_click(s, ".crumb");
    page_type(s, "#channels input", "<img src=x>");
    AWAIT_TEXT(s, "#channels", "No channel has \"<img src=x>\"");
    AWAIT_TEXT(s, "#consumers b", HOSTILE_SHOWN);
    assert_int_equal(page_count(s, "main img"), 0);
    assert_quiet_console(s);
}

static void a_filter_narrows_the_list_and_a_bad_one_is_explained(site *s) {
    ncs_supplier *supplier = watch(s, "");
    send_samples(supplier, 1, 3);
    AWAIT_TEXT(s, STATE, "3 listed");
    page_type(s, "#filter", "$number > 1 && $source == 0" KEY_ENTER);
    AWAIT_TEXT(s, "#filter-error", "column 13: unexpected \"&&\"");
    assert_int_equal(page_count(s, ROWS), 3);

    page_type(s, "#filter", "$number + 1 > 5" KEY_ENTER);
    AWAIT_TEXT(s, "#events", "Waiting for an event that matches");
    assert_string_equal(page_text(s, "#filter-error"), "");
    send_samples(supplier, 1, 6);
    AWAIT_TEXT(s, ROWS, "\"number\":\"6\"");
    assert_int_equal(page_count(s, ROWS), 2);

    page_type(s, "#filter", "$numbre > 1" KEY_ENTER);
    AWAIT_TEXT(s, "#filter-error", "the nearest is \"number\"");
    page_press(s, "#filter", KEY_ENTER);
    AWAIT_TEXT(s, "#events", "Waiting for an event that matches");
    send_samples(supplier, 7, 7);
    AWAIT_TEXT(s, "#notices", "numbre");
    page_back(s);
    WAIT_UNTIL(holds(s, "document.querySelector('#filter').value === '$number + 1 > 5'"));
    assert_quiet_console(s);
}

static void a_pause_holds_the_list_and_keys_move_through_it(site *s) {
    ncs_supplier *supplier = watch(s, "");
    send_samples(supplier, 1, 3);
    AWAIT_TEXT(s, STATE, "3 listed");
    page_click(s, "#pause");
    send_samples(supplier, 4, 5);
    AWAIT_TEXT(s, STATE, "paused3 listed, 2 more");
    assert_int_equal(page_count(s, ROWS), 3);

    page_press(s, "[role=listbox]", KEY_END KEY_UP);
    assert_string_equal(page_text(s, FIELD("body.number")), "2");
    page_press(s, "[role=listbox]", " ");
    assert_int_equal(page_count(s, ROWS), 5);
    assert_string_equal(page_text(s, FIELD("body.number")), "5");
    page_click(s, ROWS ":last-child");
    assert_string_equal(page_text(s, FIELD("body.number")), "1");
    assert_string_equal(page_text(s, "#pause"), "Resume");
    assert_quiet_console(s);
}

static void new_events_do_not_move_a_scrolled_list(site *s) {
    const char *top = "return document.querySelector(arguments[0]).getBoundingClientRect().top";
    ncs_supplier *supplier = watch(s, "");
    send_samples(supplier, 1, 60);
    AWAIT_TEXT(s, STATE, "60 listed");
    page_run(s,
             "document.querySelector(arguments[0]).scrollTop = 500;"
             "return new Promise((done) => requestAnimationFrame(() => setTimeout(done)))",
             "[role=listbox]");
    json_t *before = page_run(s, top, "#event-30");
    send_samples(supplier, 61, 70);
    AWAIT_TEXT(s, STATE, "70 listed");
    WAIT_UNTIL(json_equal(page_run(s, top, "#event-30"), before));
}

static void a_bookmark_keeps_the_filter_and_the_plot(site *s) {
    ncs_supplier *supplier = watch(s, "?filter=%24number+%3E+2");
    send_samples(supplier, 1, 4);
    page_click(s, "[aria-label='Plot body.number']");
    WAIT_UNTIL(plotted(s, "[[3, 4]]"));
    assert_contains(page_url(s), "#/channels/c/events?filter=%24number+%3E+2&plot=body.number");
    page_click(s, "#theme [value=dark]");

    page_reload(s);
    AWAIT_TEXT(s, "#events", "Waiting for an event that matches");
    assert_true(holds(s, "getComputedStyle(document.body).colorScheme === 'dark'"));
    send_samples(supplier, 2, 3);
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": 9}", "--as=spare", "--data=a.\"b\"=0.5");
    WAIT_UNTIL(plotted(s, "[[3], [9]]"));
    page_click(s, "[aria-label^='Plot data']");
    WAIT_UNTIL(plotted(s, "[[0.5]]"));
    assert_quiet_console(s);
}

static void an_export_is_what_ncs_sub_prints(site *s) {
    ncs_supplier *supplier = watch(s, "");
    process *sub = start_sub(s, "c", "--count=2", "--json");
    send_samples(supplier, 1, 1);
    run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": \"9223372036854775807\"}",
            "--data=ticks=-9007199254740993", "--data=gain=2.0");
    AWAIT_TEXT(s, STATE, "2 listed");
    assert_string_equal(page_text(s, FIELD("body.number")), "9223372036854775807");
    assert_string_equal(page_text(s, FIELD("data.ticks")), "-9007199254740993");
    page_click(s, "#export");
    assert_int_equal(process_wait(sub), 0);
    assert_string_equal(page_download(s, "c.jsonl"), process_out(sub));
}

static bool flood_fills_the_list(site *s, ncs_supplier *supplier) {
    send_samples(supplier, 1, 5000);
    return strstr(page_text(s, "#notices"), "This is a sample") &&
           holds(s, "Number(document.querySelector('[role=option]')?.id.slice(6)) > 1000");
}

static void a_flood_is_sampled_and_the_list_is_bounded(site *s) {
    ncs_supplier *supplier = watch(s, "");
    WAIT_UNTIL(flood_fills_the_list(s, supplier));
    assert_int_equal(page_count(s, ROWS), 1000);
    assert_quiet_console(s);
}

static void lost_consumers_are_listed_newest_first(site *s) {
    site_start(s);
    process *viewer = start_sub(s, "c", "--as=viewer");
    site_restart_service(s);
    process_await_err(viewer, "gap in channel");
    browse(s, "channels/c");
    AWAIT_TEXT(s, "#lost", "Lately lost");

    process_freeze(start_sub(s, "c", "--as=plot"));
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 100);
    run_ncs(s, 0, "kick", "c", "plot");
    WAIT_UNTIL(page_count(s, "#lost tbody tr") == 2);
    const char *newest = page_text(s, "#lost tbody tr:first-child");
    assert_contains(newest, "plot");
    assert_contains(newest, "kicked100");
    const char *oldest = page_text(s, "#lost tbody tr:last-child");
    assert_contains(oldest, "viewer");
    assert_contains(oldest, "restartunknown");
    assert_quiet_console(s);
}

static void a_failing_consumer_shows_its_reason_as_text_and_then_its_dead_letter(site *s) {
    site_configure(s, "c", "EventReliability: Persistent\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_failing(client, (ncs_consumer_options){.durable = "logger"}, retry_all, NULL);
    send_samples(open_supplier(client, "c", NULL, NULL), 1, 1);
    browse(s, "");
    AWAIT_TEXT(s, TOP_CONSUMER, "failing");
    assert_string_equal(page_text(s, TOP_CONSUMER " .failure"), "Try 1: " HOSTILE_REASON_SHOWN);
    assert_string_equal(page_text(s, TOP_CONSUMER " [data-title=Backlog]"), "11 retrying");
    assert_int_equal(page_count(s, "main img"), 0);

    run_ncs(s, 0, "dead", "c", "logger", "--set-aside");
    AWAIT_TEXT(s, TOP_CONSUMER " .state", "dead letters");
    assert_string_equal(page_text(s, TOP_CONSUMER " [data-title='Dead letters']"), "1");
    assert_string_equal(page_text(s, "#channels [data-title='Dead letters']"), "1");
    page_click(s, "#channels tbody a");
    AWAIT_TEXT(s, ".figures", "Dead letters1");
    run_ncs(s, 0, "dead", "c", "--purge");
    AWAIT_TEXT(s, TOP_CONSUMER " .state", "discarding");
    assert_int_equal(page_count(s, ".failure"), 0);
    assert_quiet_console(s);
}

/* A pause is short, so each look follows one more failure. */
static bool shows_paused(site *s, ncs_supplier *supplier) {
    send_samples(supplier, 1, 1);
    return strstr(page_text(s, "#workers"), "paused");
}

static void a_failing_group_a_paused_worker_and_failed_discards_show(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    open_failing(client, (ncs_consumer_options){.group = "farm"}, retry_all, NULL);
    ncs_supplier *supplier = open_supplier(client, "c", NULL, NULL);
    browse(s, "channels/c");
    WAIT_UNTIL(shows_paused(s, supplier));
    assert_contains(page_text(s, "#groups td.state"), "failing");
    assert_contains(page_text(s, "#groups .failure"), HOSTILE_REASON_SHOWN);

    start_sub(s, "c", "--exec=exit 3");
    send_samples(supplier, 1, 1);
    AWAIT_TEXT(s, TOP_CONSUMER " .failure", "status 3");
    assert_string_equal(page_text(s, TOP_CONSUMER " [data-title=Discarded]"), "1failed");
    assert_quiet_console(s);
}

static void requests_responders_newest_values_and_patterns_show(site *s) {
    watch(s, "");
    start_sub(s, "c", "Open", "--respond", "--exec=:", "--as=motor");
    process *panel = start_sub(s, "c*", "--max-rate=0.001", "--as=panel");
    run_ncs(s, 0, "request", "c", "Open");
    process_await_out(panel, "Open");
    run_ncs(s, 0, "pub", "c", "Open", "{}");
    run_ncs(s, 0, "pub", "c", "Open", "{}");
    AWAIT_TEXT(s, STATE, "3 listed");
    assert_int_equal(page_count(s, ROWS " .badge"), 1);
    assert_string_equal(page_text(s, ROWS ":last-child .badge"), "request");

    page_click(s, ".tabs a");
    AWAIT_TEXT(s, "#responders", "motor");
    assert_string_equal(page_text(s, "#requests [data-title=Replied]"), "1");
    assert_string_equal(page_text(s, TOP_CONSUMER " .state"),
                        "oklatest, at most 0.001/s1 superseded");
    assert_contains(page_text(s, ".figures"), "Superseded1");
    page_click(s, ".crumb");
    AWAIT_TEXT(s, "#patterns:not([hidden]) code", "c*");
    assert_quiet_console(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_event_appears_decoded_with_its_defaults),
        SITE_TEST(a_silent_supplier_is_named_with_its_type),
        SITE_TEST(a_stalled_consumer_rises_to_the_top_and_steals_no_focus),
        SITE_TEST(a_group_in_trouble_is_on_the_overview),
        SITE_TEST(the_page_recovers_after_a_service_restart),
        SITE_TEST(the_page_says_what_is_missing_until_it_comes),
        SITE_TEST(users_text_stays_text),
        SITE_TEST(a_filter_narrows_the_list_and_a_bad_one_is_explained),
        SITE_TEST(a_pause_holds_the_list_and_keys_move_through_it),
        SITE_TEST(new_events_do_not_move_a_scrolled_list),
        SITE_TEST(a_bookmark_keeps_the_filter_and_the_plot),
        SITE_TEST(an_export_is_what_ncs_sub_prints),
        SITE_TEST(a_flood_is_sampled_and_the_list_is_bounded),
        SITE_TEST(lost_consumers_are_listed_newest_first),
        SITE_TEST(a_failing_consumer_shows_its_reason_as_text_and_then_its_dead_letter),
        SITE_TEST(a_failing_group_a_paused_worker_and_failed_discards_show),
        SITE_TEST(requests_responders_newest_values_and_patterns_show),
    };
    select_tests();
    return cmocka_run_group_tests(tests, page_start, page_stop) != 0;
}
