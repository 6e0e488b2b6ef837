/* What a history query reads, when it waits, and what it says of the events that it lacks. */
#include <string.h>

#include "tests/unit/engine/sim_supplier.h"

#define PERSISTENT "EventReliability: Persistent\n"
#define FOR_A_DAY PERSISTENT "Retention: 24h\n"

enum { PAGE_BYTES = 4096, MOST_PAGES = 1000 };

/* A client that asks for the pages of one query, and adds them up. */
typedef struct reader {
    peer peer;
    Ncs__HistoryQuery query;
    Ncs__HistoryCursor next;
    uint64_t events, damaged;
    uint64_t from, until; /* the rows that had the events */
    bool overtaken;
} reader;

static void on_page(peer *base, const Ncs__Response *response) {
    reader *self = OWNER_OF(base, reader, peer);
    if (response->body_case != NCS__RESPONSE__BODY_REPORT) return;
    const Ncs__HistoryPage *page = response->report->history;
    for (size_t i = 0; i < page->n_runs; i++) {
        self->events += page->runs[i]->count;
        self->from = MIN(self->from, page->runs[i]->row);
        self->until = MAX(self->until, page->runs[i]->row + 1);
    }
    self->damaged += page->damaged;
    self->overtaken |= page->overtaken;
    if (page->next) self->next = *page->next;
    self->query.cursor = page->next ? &self->next : NULL;
}

static reader *new_reader(int64_t from_time, int64_t until_time, bool backward) {
    static const peer_role role = {.on_response = on_page};
    reader *self = peer_new(sizeof *self, &role, "reader");
    peer_connect(&self->peer);
    self->query = (Ncs__HistoryQuery)NCS__HISTORY_QUERY__INIT;
    self->query.from_time = from_time;
    self->query.until_time = until_time;
    self->query.backward = backward;
    self->query.max_bytes = PAGE_BYTES;
    self->from = UINT64_MAX;
    return self;
}

/* Without `waits` it only sends the request. */
static ncs_status ask(reader *self, bool waits) {
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT;
    all.domain = all.type = WIRE_TEXT("*");
    Ncs__HistoryQuery query = self->query;
    query.subscription = &all;
    Ncs__Admin admin = NCS__ADMIN__INIT;
    admin.action = NCS__ADMIN__ACTION__HISTORY;
    admin.channel = WIRE_TEXT(RIG_CHANNEL);
    admin.history = &query;
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, admin, ADMIN, &admin);
    if (waits) return peer_ask(&self->peer, &request);
    request.id = ++self->peer.last_request;
    peer_tell(&self->peer, &request);
    rig_run();
    return NCS_OK;
}

static reader *read_to_end(reader *self) {
    size_t pages = 0;
    do {
        assert_true(pages++ < MOST_PAGES);
        assert_int_equal(ask(self, true), NCS_OK);
    } while (self->query.cursor);
    return self;
}

/* A row for each millisecond. */
static void publish_slowly(sim_supplier *from, size_t count) {
    while (count--) {
        publish_plain(from, 1);
        rig_wait(1);
    }
}

/* Leaves the service idle. */
static sim_supplier *start_with_rows(size_t count) {
    rig_start_with((rig_options){.disks = true}, FOR_A_DAY);
    sim_supplier *antenna = add_supplier("antenna");
    publish_slowly(antenna, count);
    rig_wait(10000);
    return antenna;
}

static void the_rows_read_follow_the_window_and_not_the_store(void **state) {
    (void)state;
    enum { WINDOW = 20, SMALL = 300, LARGE = 2400, MOST_ROWS = 250 };
    size_t read[2][2];
    for (size_t large = 0; large < 2; large++) {
        size_t side = large ? LARGE : SMALL;
        sim_supplier *antenna = start_with_rows(side);
        int64_t from = rig_utc();
        publish_slowly(antenna, WINDOW);
        int64_t until = rig_utc();
        publish_slowly(antenna, side);
        for (size_t backward = 0; backward < 2; backward++) {
            rig_durable()->rows_read = 0;
            const reader *got = read_to_end(new_reader(from, until, backward));
            assert_int_equal(got->events, WINDOW);
            assert_int_equal(got->from, side);
            assert_int_equal(got->until, side + WINDOW);
            assert_int_equal(got->damaged, 0);
            read[large][backward] = rig_durable()->rows_read;
        }
    }
    /* Eight times the rows take three more steps of bisection. */
    for (size_t backward = 0; backward < 2; backward++)
        assert_in_range(read[1][backward], WINDOW, MIN(read[0][backward] + 10, MOST_ROWS));
}

static int64_t time_to_read_until(int64_t until) {
    int64_t began = rig_steady();
    assert_int_equal(read_to_end(new_reader(0, until, false))->events, 200);
    return rig_steady() - began;
}

static void queries_pause_only_while_live_events_keep_the_service_busy(void **state) {
    (void)state;
    sim_supplier *antenna = start_with_rows(200);
    int64_t until = rig_utc();
    assert_int_equal(time_to_read_until(until), 0);

    for (int i = 0; i < 600; i++) publish_plain(antenna, 1);
    rig_wait(50);
    assert_true(time_to_read_until(until) >= 20 * MILLISECOND);

    rig_wait(1000);
    assert_int_equal(time_to_read_until(until), 0);
}

static void a_query_is_told_if_a_reload_turns_retention_off(void **state) {
    (void)state;
    start_with_rows(400);
    int64_t from = rig_utc() - 60 * SECOND;
    reader *both[] = {new_reader(from, 0, false), new_reader(from, 0, true)};
    for (size_t i = 0; i < COUNT_OF(both); i++) assert_int_equal(ask(both[i], true), NCS_OK);
    assert_int_equal(rig_reload(PERSISTENT), NCS_OK);
    rig_wait(100);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        assert_false(both[i]->overtaken);
        assert_true(read_to_end(both[i])->overtaken);
    }
}

/* As if the store had lost it to damage. */
static void lose_row(uint64_t id) {
    storage_row *all = (storage_row *)(void *)rig_durable()->rows.data;
    size_t i = 0;
    while (all[i].key.kind != STORAGE_BATCH || all[i].key.id != id) i++;
    blob_release(all[i].value);
    blob_release(all[i].payload);
    rig_durable()->rows.size -= sizeof *all;
    memmove(all + i, all + i + 1, rig_durable()->rows.size - i * sizeof *all);
}

static void lost_rows_are_counted_in_both_directions(void **state) {
    (void)state;
    start_with_rows(20);
    lose_row(7);
    lose_row(19);
    for (size_t backward = 0; backward < 2; backward++) {
        const reader *got = read_to_end(new_reader(0, 0, backward));
        assert_int_equal(got->events, 18);
        assert_int_equal(got->damaged, 2);
    }
}

static void the_oldest_rows_are_counted_if_they_are_lost(void **state) {
    (void)state;
    enum { ROWS = 600 };
    start_with_rows(ROWS);
    for (uint64_t lost = 1; lost <= ROWS; lost++) {
        lose_row(lost - 1);
        if (lost > 1 && lost % 60) continue;
        const reader *got = read_to_end(new_reader(0, 0, true));
        assert_int_equal(got->events, ROWS - lost);
        assert_int_equal(got->damaged, lost);
    }
}

static void lost_batches_that_fill_several_pages_are_counted_once(void **state) {
    (void)state;
    enum { BATCHES = 12, EACH = 700 };
    sim_supplier *antenna = start_with_rows(0);
    for (size_t i = 0; i < BATCHES; i++) {
        publish_plain(antenna, EACH);
        rig_wait(1);
    }
    rig_wait(10000);
    const uint64_t lost[] = {10, 6, 5, 4};
    for (size_t i = 0; i < 2 * COUNT_OF(lost); i++) {
        if (i % 2 == 0) lose_row(lost[i / 2] * EACH);
        reader *got = new_reader(0, 0, i % 2);
        got->query.horizon = INT64_MAX;
        read_to_end(got);
        assert_int_equal(got->damaged, (i / 2 + 1) * EACH);
        assert_int_equal(got->events + got->damaged, BATCHES * EACH);
    }
}

static void any_cursor_is_refused_or_comes_to_an_end(void **state) {
    (void)state;
    start_with_rows(200);
    reader *honest = new_reader(0, 0, false);
    assert_int_equal(ask(honest, true), NCS_OK);
    const uint64_t odd[] = {0, 1, 199, 200, 201, UINT64_MAX};
    const size_t count = COUNT_OF(odd);
    reader *hostile = new_reader(rig_utc() - 10100 * MILLISECOND, rig_utc(), false);
    for (size_t i = 0; i < 2 * count * count * count; i++) {
        hostile->next = honest->next;
        hostile->next.row = odd[i % count];
        hostile->next.from = odd[i / count % count];
        hostile->next.span = odd[i / count / count % count];
        hostile->query.backward = i >= count * count * count;
        hostile->query.cursor = &hostile->next;
        hostile->events = 0;
        assert_in_range(read_to_end(hostile)->events, 0, 100);
    }
    for (size_t i = 0; i < count; i++) {
        hostile->next = honest->next;
        hostile->next.until = odd[i];
        hostile->query.cursor = &hostile->next;
        assert_int_equal(ask(hostile, true), odd[i] == 200 ? NCS_OK : NCS_NOT_FOUND);
    }
}

static void queries_under_way_outlast_their_clients_and_end_at_a_stop(void **state) {
    (void)state;
    start_with_rows(20);
    rig_durable()->slow = true;
    reader *all[8];
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i] = new_reader(0, 0, i % 2);
        assert_int_equal(ask(all[i], false), NCS_OK);
    }
    peer_drop(&all[0]->peer);
    peer_drop(&all[5]->peer);
    while (rig_finish_job(rig_durable())) rig_wait(1);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_int_equal(all[i]->events, all[i]->peer.link ? 20 : 0);
        assert_int_equal(ask(new_reader(0, 0, false), false), NCS_OK);
    }
    assert_true(rig_restart());
    assert_int_equal(read_to_end(new_reader(0, 0, false))->events, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_rows_read_follow_the_window_and_not_the_store),
        RIG_TEST(queries_pause_only_while_live_events_keep_the_service_busy),
        RIG_TEST(a_query_is_told_if_a_reload_turns_retention_off),
        RIG_TEST(lost_rows_are_counted_in_both_directions),
        RIG_TEST(the_oldest_rows_are_counted_if_they_are_lost),
        RIG_TEST(lost_batches_that_fill_several_pages_are_counted_once),
        RIG_TEST(any_cursor_is_refused_or_comes_to_an_end),
        RIG_TEST(queries_under_way_outlast_their_clients_and_end_at_a_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
