/* A supplier's buffer: what it sends, and the one fate that it gives each event. */
#include "base/macros.h"
#include "clients/c/supplier/outbox.h"
#include "tests/unit/unit.h"

enum { MOST_EVENTS = 4096, HANDLE = 7 };

static outbox box;
static char offers[MOST_EVENTS]; /* a digit for each event */
static char fates[MOST_EVENTS];  /* and Accepted, Refused, Unknown, or a dot while it is open */
static batch_map map;            /* of the last frame sent */

static void on_fate(void *user, ncs_fate fate, uint64_t first, uint64_t count, const char *reason) {
    (void)user;
    assert_true(count > 0);
    assert_int_equal(*reason == '\0', fate == NCS_FATE_ACCEPTED);
    for (uint64_t i = first - 1; i < first - 1 + count; i++) {
        assert_int_equal(fates[i], '.');
        fates[i] = " ARU"[fate];
    }
}

static void begin(void) {
    outbox_init(&box, on_fate, NULL);
    memset(fates, 0, sizeof fates);
}

/* Gives up on the rest, after which every event must have its fate. */
static void finish(bool answered) {
    outbox_abandon(&box, answered, "closed");
    assert_null(strchr(fates, '.'));
    assert_int_equal(box.bytes, 0);
    assert_int_equal(box.awaited, 0);
    assert_int_equal(outbox_oldest(&box), box.published + 1);
}

static void add_event(char offer, size_t body_size) {
    event_record event = {
        .offer = (uint32_t)(offer - '0'), .count = box.published + 1, .body_size = body_size};
    offers[box.published] = offer;
    fates[box.published] = '.';
    uint8_t *at = outbox_append(&box, &event, false);
    assert_non_null(at);
    memset(at, 0, body_size);
}

/* An event for each digit, of that offer. */
static void add_batch(const char *digits) {
    for (; *digits; digits++) add_event(*digits, 8);
    outbox_seal(&box);
}

static uint64_t first_sent(void) {
    return map.header.base + map.indexes[0];
}

/* False if there is no frame. One may hold only events whose fate is open. */
static bool send_one(void) {
    blob *frame = NULL;
    assert_int_equal(outbox_next(&box, HANDLE, &frame), NCS_OK);
    if (!frame) return false;
    assert_int_equal(batch_scan(frame, &map), NCS_OK);
    assert_int_equal(map.header.handle, HANDLE);
    assert_true(map.header.settled <= strcspn(fates, "."));
    for (uint32_t i = 0; i < map.header.count; i++) {
        event_record event = batch_record(frame, &map, i);
        assert_int_equal(event.count, map.header.base + event.index);
        assert_int_equal(event.count, first_sent() + i);
        assert_int_equal(fates[event.count - 1], '.');
        assert_int_equal(offers[event.count - 1], '0' + event.offer);
    }
    outbox_mark_sent(&box);
    return true;
}

#define expect_frame(first, last)                                                                  \
    do {                                                                                           \
        assert_true(send_one());                                                                   \
        assert_int_equal(first_sent(), first);                                                     \
        assert_int_equal(first_sent() + map.header.count - 1, last);                               \
    } while (0)

static void a_batch_closes_when_it_is_full_of_events_or_of_bytes(void **state) {
    (void)state;
    begin();
    for (int i = 0; i <= BATCH_MAX_EVENTS; i++) add_event('0', 0);
    expect_frame(1, 1024);
    assert_false(send_one());
    add_event('0', MIB);
    add_event('0', 0);
    outbox_seal(&box);
    expect_frame(1025, 1025);
    expect_frame(1026, 1026);
    expect_frame(1027, 1027);
    finish(true);
}

static void room_that_was_never_committed_makes_no_batch(void **state) {
    (void)state;
    begin();
    assert_true(outbox_open_batch(&box, 100, true));
    outbox_seal(&box);
    assert_false(send_one());
    finish(true);
}

static void only_what_follows_an_accepted_prefix_is_sent_again(void **state) {
    (void)state;
    begin();
    add_batch("00000");
    add_batch("000");
    expect_frame(1, 5);
    expect_frame(6, 8);
    outbox_accept(&box, 2);
    outbox_accept(&box, 2);
    assert_string_equal(fates, "AA......");
    assert_int_equal(outbox_oldest(&box), 3);
    outbox_rewind(&box);
    expect_frame(3, 5);
    assert_int_equal(map.header.settled, 2);
    expect_frame(6, 8);
    outbox_accept(&box, 8);
    assert_string_equal(fates, "AAAAAAAA");
    assert_int_equal(box.bytes, 0);
    finish(false);
}

static void an_answer_after_a_reconnection_spares_the_resending(void **state) {
    (void)state;
    begin();
    add_batch("00");
    add_batch("000");
    expect_frame(1, 2);
    expect_frame(3, 5);
    outbox_rewind(&box);
    outbox_accept(&box, 3);
    expect_frame(4, 5);
    finish(true);
    assert_string_equal(fates, "AAARR");
}

static void refusing_one_offer_keeps_the_others_in_order(void **state) {
    (void)state;
    begin();
    add_batch("1001201");
    add_batch("11");
    add_event('0', 8);
    add_event('1', 8);
    assert_int_equal(outbox_refuse(&box, 1, "conflict"), NCS_OK);
    assert_string_equal(fates, "R..R..RRR.R");
    expect_frame(2, 3);
    expect_frame(5, 6);
    expect_frame(10, 10);
    assert_false(send_one());
    outbox_accept(&box, 10);
    assert_string_equal(fates, "RAARAARRRAR");
    finish(true);
}

static void what_was_sent_and_never_answered_has_an_unknown_fate(void **state) {
    (void)state;
    begin();
    add_batch("000");
    add_batch("00");
    expect_frame(1, 3);
    outbox_accept(&box, 1);
    finish(false);
    assert_string_equal(fates, "AUURR");
}

static void a_later_service_cannot_answer_for_an_earlier_one(void **state) {
    (void)state;
    begin();
    add_batch("01");
    add_batch("01");
    expect_frame(1, 2);
    outbox_rewind(&box);
    box.doubtful = box.last_sent;
    assert_int_equal(outbox_refuse(&box, 1, "conflict"), NCS_OK);
    assert_string_equal(fates, ".U.R");
    expect_frame(1, 1);
    expect_frame(3, 3);
    finish(true);
    assert_string_equal(fates, "UURR");
}

static uint32_t below(uint32_t *seed, uint64_t bound) {
    *seed = *seed * 1664525 + 1013904223;
    return (uint32_t)((*seed >> 16) % bound);
}

static void act_at_random(uint32_t *seed) {
    uint32_t choice = below(seed, 16);
    if (choice < 8) {
        add_event((char)('0' + below(seed, 3)), choice);
    } else if (choice < 10) {
        outbox_seal(&box);
    } else if (choice < 13) {
        send_one();
    } else if (choice < 14) {
        uint64_t sequence = box.last_sent - below(seed, MIN(box.last_sent, 4) + 1);
        outbox_accept(&box, sequence);
        assert_true(strcspn(fates, ".") >= sequence);
    } else {
        outbox_rewind(&box);
        if (choice == 15) assert_int_equal(outbox_refuse(&box, below(seed, 3), "conflict"), NCS_OK);
    }
}

static void every_event_gets_one_fate_whatever_happens(void **state) {
    (void)state;
    for (uint32_t run = 1; run <= 200; run++) {
        uint32_t seed = run;
        begin();
        for (int step = 0; step < 200; step++) {
            act_at_random(&seed);
            assert_int_equal(outbox_oldest(&box), strcspn(fates, ".") + 1);
        }
        finish(run % 2);
        assert_int_equal(strlen(fates), box.published);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_closes_when_it_is_full_of_events_or_of_bytes),
        cmocka_unit_test(room_that_was_never_committed_makes_no_batch),
        cmocka_unit_test(only_what_follows_an_accepted_prefix_is_sent_again),
        cmocka_unit_test(an_answer_after_a_reconnection_spares_the_resending),
        cmocka_unit_test(refusing_one_offer_keeps_the_others_in_order),
        cmocka_unit_test(what_was_sent_and_never_answered_has_an_unknown_fate),
        cmocka_unit_test(a_later_service_cannot_answer_for_an_earlier_one),
        cmocka_unit_test(every_event_gets_one_fate_whatever_happens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
