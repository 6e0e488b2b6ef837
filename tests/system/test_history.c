/* History queries, through the C API. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/system/persistence.h"
#include "tests/system/scene.h"

#define RETAINED PERSISTENT_EVENTS "Retention: 1h\n"

enum { MOST = 40000 };

typedef struct seen_event {
    char channel;
    bool is_sample;
    int64_t number, accepted;
    uint64_t position;
} seen_event;

typedef struct answer {
    seen_event events[MOST];
    size_t count;
} answer;

/* The channels' names begin with different letters. */
static void note(const ncs_event *event, void *user) {
    answer *all = user;
    size_t size = 0;
    const void *bytes = ncs_event_bytes(event, &size);
    bool is_sample = strcmp(ncs_event_type_name(event), "probe.Sample") == 0;
    Probe__Sample *sample = is_sample ? probe__sample__unpack(NULL, size, bytes) : NULL;
    if (all->count < MOST)
        all->events[all->count++] =
            (seen_event){*ncs_event_channel(event), is_sample, sample ? sample->number : 0,
                         ncs_event_accepted(event), ncs_event_position(event)};
    if (sample) probe__sample__free_unpacked(sample, NULL);
}

static bool close_history(void *slot) {
    ncs_history_close(slot);
    return true;
}

/* The recorder may be NULL. */
static ncs_status open_history(site *s, ncs_client *client, const char *channels,
                               ncs_history_options options, recorder *r, ncs_history **opened) {
    options.size = sizeof options;
    options.on_loss = r ? record_loss : NULL;
    options.user = r;
    ncs_history **slot = site_alloc(s, sizeof(void *));
    site_defer(s, STAGE_THREADS, close_history, slot);
    ncs_status status = ncs_history_open(client, channels, &options, slot);
    if (opened) *opened = *slot;
    return status;
}

static void read_up_to(ncs_history *history, size_t count, answer *into) {
    for (const ncs_event *event = NULL; into->count < count; note(event, into)) {
        assert_ok(ncs_history_next(history, &event));
        if (!event) break;
    }
}

static answer *ask(site *s, ncs_client *client, const char *channels, ncs_history_options options,
                   recorder *r) {
    static answer got;
    got.count = 0;
    ncs_history *history = NULL;
    assert_ok(open_history(s, client, channels, options, r, &history));
    read_up_to(history, MOST, &got);
    return &got;
}

static void assert_numbers(const answer *got, int64_t first, int64_t last) {
    assert_int_equal(got->count, last - first + 1);
    for (size_t i = 0; i < got->count; i++)
        assert_int_equal(got->events[i].number, first + (int64_t)i);
}

/* Against what a live consumer saw */

static int compare_events(const void *first, const void *second) {
    const seen_event *one = first, *other = second;
    if (one->accepted != other->accepted) return one->accepted < other->accepted ? -1 : 1;
    if (one->channel != other->channel) return one->channel - other->channel;
    return one->position < other->position ? -1 : 1;
}

static void publish_at_random(site *s, uint64_t *dice, answer *live) {
    static const char *const names[] = {"alarms", "mount", "weather"};
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_consumer(client, "alarms,mount,weather", NULL, recorder_new(s));
    assert_ok(ncs_subscribe_all(consumer, note, live, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_supplier *suppliers[4];
    for (size_t i = 0; i < 4; i++) suppliers[i] = open_supplier(client, names[i % 3], NULL, NULL);
    for (int round = 0; round < 60; round++) {
        ncs_supplier *from = suppliers[draw_below(dice, 4)];
        unsigned size = draw_below(dice, 12);
        for (unsigned left = size ? size * size : 2; left > 0; left--)
            assert_ok(publish_sample(from, 0, draw_below(dice, 1000), size ? 40 * size : 600000));
        if (!draw_below(dice, 4)) send_alarms(from, 2);
        if (draw_below(dice, 2)) assert_ok(ncs_flush(from, PATIENCE_MS));
        if (round % 20) continue;
        /* A late joiner's copies of the last events get rows of their own. */
        ncs_consumer *late = NULL;
        ncs_consumer_options options = {sizeof options, .from = NCS_FROM_LAST};
        assert_ok(ncs_consumer_open(client, "mount", &options, &late));
        assert_ok(ncs_subscribe_all(late, record_event, recorder_new(s), NULL));
        assert_ok(ncs_consumer_ready(late));
        assert_ok(ncs_consumer_close(&late));
    }
    for (size_t i = 0; i < 4; i++) assert_ok(ncs_supplier_close(&suppliers[i]));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
}

static bool is_asked_for(const seen_event *one, const ncs_history_options *asked, char channel) {
    return (!channel || one->channel == channel) && one->accepted >= asked->from_time &&
           (!asked->until_time || one->accepted < asked->until_time) &&
           one->position > asked->after && (!asked->before || one->position < asked->before) &&
           (!asked->type || one->is_sample) &&
           (!asked->filter || (one->is_sample && one->number < 30));
}

static void check_random_query(site *s, ncs_client *client, uint64_t *dice, const answer *live) {
    const seen_event *low = &live->events[draw_below(dice, (unsigned)live->count)];
    const seen_event *high = low + draw_below(dice, (unsigned)(live->events + live->count - low));
    char channel = (char)(draw_below(dice, 2) ? low->channel : 0);
    ncs_history_options asked = {0};
    if (draw_below(dice, 2)) asked.from_time = low->accepted - draw_below(dice, 2);
    if (draw_below(dice, 2)) asked.until_time = high->accepted + draw_below(dice, 2);
    if (channel && draw_below(dice, 2)) asked.after = low->position;
    if (channel == high->channel && draw_below(dice, 2)) asked.before = high->position;
    if (draw_below(dice, 2)) asked.last = 1 + draw_below(dice, 1U << draw_below(dice, 13));
    if (draw_below(dice, 3) == 0) asked.type = "probe.S*";
    if (asked.type && draw_below(dice, 2)) asked.filter = "$number < 30";

    size_t matching = 0, at = 0;
    for (size_t i = 0; i < live->count; i++)
        matching += is_asked_for(&live->events[i], &asked, channel);
    size_t skipped = asked.last && matching > asked.last ? matching - asked.last : 0;
    recorder *told = recorder_new(s);
    const answer *got =
        ask(s, client, channel ? site_format(s, "%c*", channel) : "weather,*", asked, told);
    assert_int_equal(got->count, matching - skipped);
    for (const seen_event *each = live->events; each < live->events + live->count; each++) {
        if (!is_asked_for(each, &asked, channel) || at++ < skipped) continue;
        const seen_event *given = &got->events[at - 1 - skipped];
        assert_int_equal(given->channel, each->channel);
        assert_int_equal(given->position, each->position);
        assert_int_equal(given->accepted, each->accepted);
        assert_int_equal(given->number, each->number);
    }
    assert_int_equal(recorder_lines(told, "loss"), 0);
}

static void any_query_gives_what_a_live_consumer_saw_in_that_window(site *s) {
    uint64_t dice = number_from_environment("HISTORY_SEED", 3);
    site_configure(s, "alarms", RETAINED);
    site_configure(s, "mount", RETAINED "KeepLast: true\n");
    site_configure(s, "weather", PERSISTENT_EVENTS "RetentionBytes: 1G\n");
    site_start(s);
    answer *live = site_alloc(s, sizeof *live);
    publish_at_random(s, &dice, live);
    site_restart_service(s);
    publish_at_random(s, &dice, live);
    assert_in_range(live->count, 2000, MOST - 1);
    qsort(live->events, live->count, sizeof *live->events, compare_events);
    ncs_client *client = site_client(s, NULL);
    for (unsigned i = number_from_environment("HISTORY_RUNS", 150); i > 0; i--)
        check_random_query(s, client, &dice, live);
}

/* Its end */

static void later_events_are_left_out_and_a_restart_costs_none(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t i = 1; i <= 300; i++) assert_ok(publish_sample(supplier, 0, i, 10000));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    ncs_history *history = NULL;
    assert_ok(open_history(s, client, "fridge", (ncs_history_options){0}, NULL, &history));
    send_samples(supplier, 301, 310);
    answer *got = site_alloc(s, sizeof *got);
    read_up_to(history, 10, got);

    assert_int_equal(process_stop(s->service), 0);
    const ncs_event *event = NULL;
    while (!ncs_history_next(history, &event) && event) note(event, got);
    assert_in_range(got->count, 10, 299);
    site_start_service(s, NULL);
    WAIT_UNTIL(!ncs_history_next(history, &event));
    note(event, got);
    read_up_to(history, MOST, got);
    assert_numbers(got, 1, 300);
}

static void a_query_does_not_go_on_in_a_new_channel_of_the_same_name(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    ncs_history *history = NULL;
    for (int life = 0; life < 2; life++) {
        ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
        for (int64_t i = 1; i <= 4; i++) assert_ok(publish_sample(supplier, 0, i, 600000));
        assert_ok(ncs_supplier_close(&supplier));
        if (life) break;
        assert_ok(open_history(s, client, "fridge", (ncs_history_options){0}, NULL, &history));
        assert_ok(ncs_admin_destroy(client, "fridge"));
    }
    const ncs_event *event = NULL;
    assert_ok(ncs_history_next(history, &event));
    assert_fails(ncs_history_next(history, &event), NCS_NOT_FOUND, "destroyed");
}

static void a_query_fails_once_its_client_is_closed(site *s) {
    ncs_supplier *supplier = open_supplier(fridge_start(s, RETAINED), "fridge", NULL, NULL);
    for (int64_t i = 1; i <= 2; i++) assert_ok(publish_sample(supplier, 0, i, 600000));
    assert_ok(ncs_supplier_close(&supplier));
    ncs_client *client = NULL;
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, &client));
    ncs_history *history = NULL;
    assert_ok(open_history(s, client, "fridge", (ncs_history_options){0}, NULL, &history));
    ncs_client_close(&client);
    const ncs_event *event = NULL;
    assert_ok(ncs_history_next(history, &event));
    assert_fails(ncs_history_next(history, &event), NCS_CLOSED, "closed");
}

/* What it lacks */

static void publish_past_the_limit(ncs_supplier *supplier, int64_t first) {
    for (int64_t i = first; i < first + 40; i++) {
        assert_ok(publish_sample(supplier, 0, i, 100000));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
}

static void a_window_that_reaches_beyond_what_is_retained_is_told(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS "RetentionBytes: 2M\n");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    int64_t before = utc_ns();
    publish_past_the_limit(supplier, 1);
    recorder *told = recorder_new(s);
    const answer *got = ask(s, client, "fridge", (ncs_history_options){0}, told);
    seen_event oldest = got->events[0];
    assert_in_range(oldest.number, 15, 30);
    assert_numbers(got, oldest.number, 40);
    ask(s, client, "fridge", (ncs_history_options){.from_time = oldest.accepted}, told);
    ask(s, client, "fridge", (ncs_history_options){.from_time = before, .last = 3}, told);
    assert_int_equal(recorder_lines(told, "loss"), 0);

    assert_numbers(ask(s, client, "fridge", (ncs_history_options){.from_time = before}, told),
                   oldest.number, 40);
    assert_int_equal(
        ask(s, client, "fridge", (ncs_history_options){.until_time = before}, told)->count, 0);
    assert_int_equal(recorder_losses(told, NCS_LOSS_GAP), 2);
    assert_int_equal(recorder_lines(told, "the history of channel \"fridge\" begins at 2"), 2);

    ncs_history *history = NULL;
    assert_ok(open_history(s, client, "fridge", (ncs_history_options){0}, told, &history));
    publish_past_the_limit(supplier, 41);
    read_up_to(history, MOST, site_alloc(s, sizeof(answer)));
    assert_int_equal(recorder_lines(told, "would read next are no longer retained"), 1);
    ask(s, client, "fridge", (ncs_history_options){.after = oldest.position}, told);
    assert_int_equal(recorder_lines(told, "would read next are no longer retained"), 2);
}

static void a_channel_that_retains_nothing_says_so(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    send_samples(open_supplier(client, "plain", NULL, NULL), 1, 3);
    recorder *told = recorder_new(s);
    ncs_history_options all = {0};
    assert_numbers(ask(s, client, "*", all, told), 1, 3);
    assert_int_equal(recorder_lines(told, "channel \"plain\" retains no events; set"), 1);
    assert_fails(open_history(s, client, "plain", all, NULL, NULL), NCS_UNSUPPORTED,
                 "retains no events");
    assert_fails(open_history(s, client, "fridge,mount", all, NULL, NULL), NCS_NOT_FOUND, "mount");
    assert_fails(open_history(s, client, "m*", all, NULL, NULL), NCS_NOT_FOUND,
                 "no channel matches");
    assert_true(json_is_null(json_object_get(site_info(s, "plain"), "retained")));
}

static void mistakes_are_refused(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    open_supplier(client, "fridge", NULL, NULL);
    static const struct {
        const char *channels;
        ncs_history_options options;
        ncs_status status;
        const char *text;
    } cases[] = {
        {"fridge", {.from_time = 2, .until_time = 1}, NCS_INVALID, "before it begins"},
        {"fridge", {.filter = "$number <"}, NCS_INVALID, "column"},
        {"fridge", {.type = "*", .descriptor = SAMPLE}, NCS_INVALID, "not both"},
        {"fridge,mount", {.after = 5}, NCS_INVALID, "one channel"},
        {"fridge", {.before = 5}, NCS_NOT_FOUND, "no event at position 5"},
        {"fridge", {.kept = 1}, NCS_UNSUPPORTED, "KeepLast"},
        {"", {0}, NCS_INVALID, "channel"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(open_history(s, client, cases[i].channels, cases[i].options, NULL, NULL),
                     cases[i].status, cases[i].text);
    assert_int_equal(ask(s, client, "fridge", (ncs_history_options){.last = 5}, NULL)->count, 0);
}

/* Which events */

static void expired_events_are_history_and_purged_types_are_not(site *s) {
    ncs_client *client = fridge_start(s, RETAINED "Timeout: 1ms\n");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_samples(supplier, 1, 3);
    send_alarms(supplier, 2);
    int64_t expired = now_ms() + 2;
    WAIT_UNTIL(now_ms() > expired);
    assert_int_equal(ask(s, client, "fridge", (ncs_history_options){0}, NULL)->count, 5);
    char *json = NULL;
    assert_ok(ncs_admin_purge_events(client, "fridge", "probe.Alarm", NULL, 0, &json));
    ncs_free(json);
    assert_numbers(ask(s, client, "fridge", (ncs_history_options){0}, NULL), 1, 3);
}

static void kept_events_are_the_newest_of_each_name(site *s) {
    ncs_client *client = fridge_start(s, "KeepLast: true\n");
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t i = 1; i <= 9; i++) {
        Probe__Sample sample = PROBE__SAMPLE__INIT;
        sample.number = i;
        ncs_publish_options options = {sizeof options,
                                       .name = site_format(s, "sensor%d", (int)i % 3)};
        assert_ok(ncs_publish(supplier, &sample.base, &options));
    }
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    assert_numbers(ask(s, client, "f*", (ncs_history_options){.kept = 1}, NULL), 7, 9);
    assert_numbers(ask(s, client, "fridge", (ncs_history_options){.kept = 1, .last = 2}, NULL), 8,
                   9);
    assert_numbers(
        ask(s, client, "fridge", (ncs_history_options){.kept = 1, .filter = "$number < 8"}, NULL),
        7, 7);
    assert_fails(open_history(s, client, "fridge", (ncs_history_options){0}, NULL, NULL),
                 NCS_UNSUPPORTED, "retains no");
}

static void a_descriptor_gets_the_writers_value_or_a_loss(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    send_alarms(supplier, 1);
    send_samples(supplier, 7, 8);
    recorder *told = recorder_new(s);
    ncs_history *history = NULL;
    const ncs_event *event = NULL;
    assert_ok(open_history(s, client, "fridge", (ncs_history_options){.descriptor = SAMPLE}, told,
                           &history));
    assert_ok(ncs_history_next(history, &event));
    assert_int_equal(((const Probe__Sample *)ncs_event_body(event))->number, 7);

    ncs_history_options swapped = {.descriptor =
                                       as_sample(s, &probe__sample_with_text_number__descriptor)};
    assert_int_equal(ask(s, client, "fridge", swapped, told)->count, 0);
    assert_int_equal(recorder_lost(told, NCS_LOSS_UNREADABLE), 2);
}

static void large_events_of_many_channels_are_merged(site *s) {
    enum { SIZE = 12 << 20 };
    site_configure(s, "east", RETAINED);
    site_configure(s, "west", RETAINED);
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *cameras[] = {open_supplier(client, "west", NULL, NULL),
                               open_supplier(client, "east", NULL, NULL)};
    for (int64_t i = 0; i < 3; i++) {
        Probe__Sample sample = PROBE__SAMPLE__INIT;
        sample.number = i;
        sample.padding = (ProtobufCBinaryData){SIZE, site_alloc(s, SIZE)};
        assert_ok(ncs_publish(cameras[i % 2], &sample.base, NULL));
        assert_ok(ncs_flush(cameras[i % 2], PATIENCE_MS));
    }
    assert_numbers(ask(s, client, "*st", (ncs_history_options){0}, NULL), 0, 2);
    assert_numbers(ask(s, client, "*st", (ncs_history_options){.last = 2}, NULL), 1, 2);
}

static void info_gives_the_span_and_size_also_after_a_crash(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    assert_true(
        json_is_null(json_object_get(json_object_get(site_info(s, "fridge"), "retained"), "from")));
    for (int64_t i = 1; i <= 3; i++) send_samples(supplier, i, i);
    const char *times[3];
    ncs_history *history = NULL;
    assert_ok(open_history(s, client, "fridge", (ncs_history_options){0}, NULL, &history));
    for (size_t i = 0; i < 3; i++) {
        const ncs_event *event = NULL;
        char *json = NULL;
        assert_ok(ncs_history_next(history, &event));
        assert_ok(ncs_event_to_json(event, &json));
        times[i] = report_text(site_parse(s, json), "accepted");
        ncs_free(json);
    }
    for (int run = 0; run < 2; run++) {
        if (run) site_restart_service(s);
        const json_t *retained = json_object_get(site_info(s, "fridge"), "retained");
        assert_string_equal(report_text(retained, "from"), times[0]);
        assert_string_equal(report_text(retained, "until"), times[2]);
        assert_in_range(report_integer(retained, "bytes"), 100, 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(any_query_gives_what_a_live_consumer_saw_in_that_window),
        SITE_TEST(later_events_are_left_out_and_a_restart_costs_none),
        EVERY_SITE_TEST(a_query_does_not_go_on_in_a_new_channel_of_the_same_name),
        SITE_TEST(a_query_fails_once_its_client_is_closed),
        EVERY_SITE_TEST(a_window_that_reaches_beyond_what_is_retained_is_told),
        EVERY_SITE_TEST(a_channel_that_retains_nothing_says_so),
        SITE_TEST(mistakes_are_refused),
        EVERY_SITE_TEST(expired_events_are_history_and_purged_types_are_not),
        EVERY_SITE_TEST(kept_events_are_the_newest_of_each_name),
        SITE_TEST(a_descriptor_gets_the_writers_value_or_a_loss),
        EVERY_SITE_TEST(large_events_of_many_channels_are_merged),
        SITE_TEST(info_gives_the_span_and_size_also_after_a_crash),
    };
    return RUN_TESTS(tests);
}
