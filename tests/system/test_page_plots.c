/* The event browser's plots, in a headless web browser against real daemons. */
#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/page.h"

#define STATE "#events h2"
#define CHART "const chart = Chart.getChart(document.querySelector('#plot canvas'));"

/* Starts the daemons, and returns a supplier once the page watches its channel. */
static ncs_supplier *watch(site *s, const char *query) {
    site_start(s);
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "c", "sensor", NULL);
    page_open(s, http_url(s, site_start_browser(s, NULL),
                          site_format(s, "#/channels/c/events?%s", query)));
    AWAIT_TEXT(s, STATE, "watching");
    return supplier;
}

/* What a script makes of the plot's `chart`, as text. */
static const char *of_chart(site *s, const char *expression) {
    return json_string_value(
        page_run(s, site_format(s, CHART "return chart ? String(%s) : ''", expression), NULL));
}

/* The unbroken pieces of each line as they are drawn, such as "left: 1 2 | 3; right: 4". Lines are
 * in the order of their first values, and a supplier's id is written as "(id)". */
static bool drawn(site *s, const char *lines) {
    return strcmp(lines, of_chart(s, "chart.data.datasets.map(({label, data}, i) => [data[0].y,"
                                     "  label.replace(/\\([0-9a-f]{6}\\)/, '(id)') + ': ' +"
                                     "  chart.getDatasetMeta(i).dataset.segments.map((piece) =>"
                                     "    data.slice(piece.start, piece.end + 1)"
                                     "      .map(({y}) => y).join(' ')).join(' | ')])"
                                     ".sort(([a], [b]) => a - b).map(([, text]) => text)"
                                     ".join('; ')")) == 0;
}

static const char *colour_of(site *s, const char *label) {
    return of_chart(
        s, site_format(s, "chart.data.datasets.find(({label}) => label === '%s')?.borderColor",
                       label));
}

static void choose_split(site *s, const char *value) {
    page_click(s, site_format(s, "#split [value='%s']", value));
}

static void small_values_are_readable_and_a_nan_is_a_gap(site *s) {
    watch(s, "plot=body.absolute_diff");
    process *pub = process_start(s, ARGS("ncs", "pub", "c", FRIDGE_TYPE, FRIDGE_PROTO));
    process_write(pub, "{\"absolute_diff\": 2.5e-12}\n");
    WAIT_UNTIL(drawn(s, "ncs: 2.5e-12"));
    assert_string_equal(of_chart(s,
                                 "(chart.tooltip.setActiveElements([{datasetIndex: 0, index: 0}],"
                                 " {x: 0, y: 0}), chart.tooltip.body[0].lines)"),
                        "ncs: 2.5e-12");
    assert_contains(of_chart(s, "chart.scales.y.ticks.map(({label}) => label)"), ",2.5e-12,");

    process_write(pub, "{\"absolute_diff\": \"NaN\"}\n{\"absolute_diff\": 3e-12}\n"
                       "{\"absolute_diff\": \"-Infinity\"}\n{\"absolute_diff\": 4e-12}\n");
    WAIT_UNTIL(drawn(s, "ncs: 2.5e-12 | 3e-12 | 4e-12"));
    assert_contains(page_text(s, "#plot h2"), "3 values");
    assert_quiet_console(s);
}

static const char *event_line(site *s, const char *name, int dish, int number) {
    return site_format(s,
                       "{\"type\": \"Sample\", \"name\": \"%s\", \"data\": {\"dish\": %d},"
                       " \"body\": {\"number\": %d}}\n",
                       name, dish, number);
}

static void namesakes_get_a_line_each_and_the_address_keeps_another_split(site *s) {
    watch(s, "plot=body.number");
    for (int n = 1; n <= 3; n += 2)
        feed_ncs(s, 0,
                 site_format(s, "%s%s", event_line(s, "az", n, n), event_line(s, "el", 1, n + 1)),
                 "pub", "c", "--events", PROBE_PROTO);
    WAIT_UNTIL(drawn(s, "ncs (id): 1 2; ncs (id): 3 4"));
    choose_split(s, "data.dish");
    WAIT_UNTIL(strcmp(of_chart(s, "chart.data.datasets.map(({label}) => label)"), "1,3") == 0);
    choose_split(s, "name");
    WAIT_UNTIL(strcmp(of_chart(s, "chart.data.datasets.map(({label}) => label)"), "az,el") == 0);
    assert_contains(page_url(s), "plot=body.number&split=name");
    page_reload(s);
    AWAIT_TEXT(s, "#split:has([value=name]:checked)", "event name");

    AWAIT_TEXT(s, STATE, "watching");
    choose_split(s, "");
    for (int i = 0; i < 9; i++) run_ncs(s, 0, "pub", "c", "Sample", "{\"number\": 7}", "--as=loop");
    WAIT_UNTIL(strcmp(of_chart(s, "chart.data.datasets.find(({label}) => label === 'loop')"
                                  "?.data.filter(({y}) => y === 7).length"),
                      "9") == 0);
    assert_quiet_console(s);
}

static void a_line_breaks_at_an_outage_and_keeps_its_colour(site *s) {
    ncs_supplier *supplier = watch(s, "plot=body.number");
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(drawn(s, "sensor: 1"));
    const char *colour = colour_of(s, "sensor");
    process_kill(s->service);
    AWAIT_TEXT(s, STATE, "reconnecting");
    site_restart_service(s);
    AWAIT_TEXT(s, STATE, "watching");
    send_samples(supplier, 2, 2);
    WAIT_UNTIL(drawn(s, "sensor: 1 | 2"));

    ncs_client *client = site_client(s, NULL);
    for (int i = 0; i < 7; i++)
        send_samples(open_supplier(client, "c", site_format(s, "a%d", i), NULL), 3, 3);
    AWAIT_TEXT(s, "#plot h2", "9 values");
    assert_string_equal(colour_of(s, "sensor"), colour);
    assert_string_equal(
        of_chart(s, "new Set(chart.data.datasets.map((line) => line.borderColor)).size"), "8");

    send_samples(open_supplier(client, "c", "ninth", NULL), 4, 4);
    AWAIT_TEXT(s, "#plot h2", "8 of 9 lines");
    assert_string_equal(colour_of(s, "ninth"), colour);
    assert_quiet_console(s);
}

/* The events are made up, so that the test need not wait through a silence. */
static void a_line_breaks_at_a_long_silence(site *s) {
    watch(s, "plot=body.number");
    json_t *values = page_run(
        s,
        "return import(new URL('lines.js', document.querySelector('script[src$=\"main.js\"]').src))"
        ".then(({collectLines}) => collectLines([0, 1, 2, 5, 60, 61].map((v) => ({event:"
        "  {type: 'T', supplier: 's', supplier_id: '1', time: new Date(v * 1000).toISOString(),"
        "   body: {v}}})), 'body.v', '')[0].points.map(({y}) => y).join(' '))",
        NULL);
    assert_string_equal(json_string_value(values), "0 1 2 5 NaN 60 61");
}

static bool flood_is_called_a_sample(site *s, ncs_supplier *supplier) {
    send_samples(supplier, 1, 2000);
    return strstr(page_text(s, "#plot"), "This is a sample, so it may miss spikes");
}

static void a_plot_says_when_it_is_a_sample(site *s) {
    ncs_supplier *supplier = watch(s, "plot=body.number");
    send_samples(supplier, 1, 2);
    WAIT_UNTIL(drawn(s, "sensor: 1 2"));
    assert_null(strstr(page_text(s, "#plot"), "sample"));
    WAIT_UNTIL(flood_is_called_a_sample(s, supplier));
    assert_quiet_console(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(small_values_are_readable_and_a_nan_is_a_gap),
        SITE_TEST(namesakes_get_a_line_each_and_the_address_keeps_another_split),
        SITE_TEST(a_line_breaks_at_an_outage_and_keeps_its_colour),
        SITE_TEST(a_line_breaks_at_a_long_silence),
        SITE_TEST(a_plot_says_when_it_is_a_sample),
    };
    select_tests();
    return cmocka_run_group_tests(tests, page_start, page_stop) != 0;
}
