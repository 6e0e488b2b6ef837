/* What a consumer is told of suppliers, and when a channel is silent. */
#include <stdio.h>

#include "schemas/supplier_notice.h"
#include "tests/unit/engine/sim_supplier.h"

#define EVERY_SECOND "ExpectedInterval: 1s\n"

/* A consumer that asks for supplier notices. It writes down each of those, and each event's number.
 * It has an empty roster, and so cannot return after a restart. */
typedef struct watchdog {
    peer peer;
    buffer text;
    size_t shown;
    bool subscribes;
    uint32_t prefetch;
    uint64_t events, notices, missed;
    Ncs__Ack ack;
} watchdog;

static void on_response(peer *base, const Ncs__Response *response) {
    static const char *const words[] = {"",     "present", "joined", "closed",
                                        "lost", "silent",  "resumed"};
    watchdog *self = OWNER_OF(base, watchdog, peer);
    if (response->body_case != NCS__RESPONSE__BODY_SUPPLIER_NOTICE) return;
    const Ncs__SupplierNotice *notice = response->supplier_notice;
    if (notice->kind == NOTICE_KIND(CLOSING)) return;
    self->notices++;
    self->missed += notice->missed;
    buffer_printf(&self->text, " %s:%s%s%s", words[notice->kind], notice->name,
                  *notice->type ? "/" : "", notice->type);
}

static void on_delivery(peer *base, const delivery_header *header, const blob *batch) {
    (void)header;
    static batch_map map;
    watchdog *self = OWNER_OF(base, watchdog, peer);
    assert_int_equal(batch_scan(batch, &map), NCS_OK);
    self->events += map.header.count;
    for (uint32_t i = 0; i < map.header.count; i++) {
        event_record event = batch_record(batch, &map, i);
        buffer_printf(&self->text, " %u",
                      event.body_size >= sizeof(uint32_t) ? get32(event.body) : 0);
    }
}

static void destroy(peer *base) {
    buffer_free(&OWNER_OF(base, watchdog, peer)->text);
}

static void attach_watchdog(watchdog *self) {
    Ncs__Subscription all = NCS__SUBSCRIPTION__INIT, *subscriptions[] = {&all};
    all.domain = all.type = WIRE_TEXT("*");
    Ncs__Interest interest = NCS__INTEREST__INIT;
    interest.subscriptions = subscriptions;
    interest.n_subscriptions = self->subscribes;
    interest.ready = true;
    interest.prefetch = self->prefetch;
    Ncs__Roster roster = NCS__ROSTER__INIT;
    roster.received = self->notices;
    Ncs__ConsumerState state = NCS__CONSUMER_STATE__INIT;
    state.interest = &interest;
    state.roster = &roster;
    state.received = self->events;
    state.ack = &self->ack;
    Ncs__Attach attach = NCS__ATTACH__INIT;
    attach.role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach.consumer = &state;
    assert_int_equal(peer_attach(&self->peer, &attach), NCS_OK);
}

/* With a prefetch of 0 it subscribes to nothing. */
static watchdog *add_watchdog(uint32_t prefetch) {
    static const peer_role role = {on_response, on_delivery, destroy};
    watchdog *self = peer_new(sizeof *self, &role, "watchdog");
    ncs__ack__init(&self->ack);
    self->subscribes = prefetch;
    self->prefetch = prefetch;
    attach_watchdog(self);
    return self;
}

/* Acknowledges events and notices until no more come. */
static void catch_up(watchdog *self) {
    for (uint64_t before = UINT64_MAX; before != self->events + self->notices;) {
        before = self->events + self->notices;
        Ncs__Request request = NCS__REQUEST__INIT;
        request.handle = RIG_HANDLE;
        self->ack.settled = self->events;
        SET_REQUEST(request, ack, ACK, &self->ack);
        peer_tell(&self->peer, &request);
        SET_REQUEST(request, suppliers_told, SUPPLIERS_TOLD, self->notices);
        peer_tell(&self->peer, &request);
        rig_run();
        while (rig_scratch() && rig_finish_job(rig_scratch())) {
        }
    }
}

/* What it has written down since the last call. */
static const char *take_told(watchdog *self) {
    size_t from = self->shown;
    buffer_append(&self->text, "", 1);
    self->shown = self->text.size;
    const char *text = (const char *)self->text.data + from;
    return text + (*text == ' ');
}

#define expect_told(self, text) assert_string_equal(take_told(self), text)
#define expect_silences(count)                                                                     \
    assert_int_equal(json_array_size(json_object_get(rig_info(), "silent")), count)

static void keep_publishing(sim_supplier *supplier, int seconds) {
    for (int i = 0; i < 2 * seconds; i++) {
        publish_plain(supplier, 1);
        rig_wait(500);
    }
}

/* Presence */

static void a_supplier_is_lost_after_two_seconds_and_may_join_again(void **state) {
    (void)state;
    rig_start("{}");
    sim_supplier *a = add_supplier("a");
    watchdog *dog = add_watchdog(0);
    peer_drop(&a->peer);
    rig_wait(1900);
    assert_int_equal(attach_supplier(a), NCS_OK);
    rig_wait(5000);
    expect_told(dog, "present:a");
    peer_drop(&a->peer);
    rig_wait(2000);
    expect_told(dog, "lost:a");
    assert_int_equal(attach_supplier(a), NCS_OK);
    peer_drop(&a->peer);
    rig_wait(2 * (int64_t)RIG_GRACE);
    expect_told(dog, "joined:a lost:a");
}

static void a_close_follows_the_last_event_under_an_order_policy(void **state) {
    (void)state;
    rig_start("OrderPolicy: PriorityOrder");
    watchdog *dog = add_watchdog(1);
    sim_supplier *a = add_supplier("a");
    publish(a, {.priority = 1}, {.priority = 1});
    peer_detach(&a->peer);
    sim_supplier *b = add_supplier("b");
    publish(b, {.priority = 9});
    peer_detach(&b->peer);
    expect_told(dog, "present: joined:a 1 joined:b");
    catch_up(dog);
    expect_told(dog, "3 2 closed:b closed:a");
}

static void another_suppliers_delayed_event_holds_no_notice_up(void **state) {
    (void)state;
    rig_start("StartTimeSupported: true");
    watchdog *dog = add_watchdog(1);
    publish(add_supplier("a"), {.start = 3600000});
    sim_supplier *b = add_supplier("b");
    publish_plain(b, 1);
    peer_detach(&b->peer);
    catch_up(dog);
    expect_told(dog, "present: joined:a joined:b 2 closed:b");
}

static void a_close_follows_a_backlog_on_disk(void **state) {
    (void)state;
    rig_start_with((rig_options){.disks = true, .memory = MIB}, "{}");
    watchdog *dog = add_watchdog(1);
    sim_supplier *a = add_supplier("a");
    for (int i = 0; i < 200; i++) {
        publish(a, {.padding = 10000});
        while (rig_finish_job(rig_scratch())) {
        }
    }
    assert_true(info_count(rig_info(), "disk") > 0);
    peer_detach(&a->peer);
    catch_up(dog);
    const char *told = take_told(dog);
    assert_string_equal(strstr(told, " 199 "), " 199 200 closed:a");
}

static void notices_that_a_broken_connection_lost_are_sent_again_once(void **state) {
    (void)state;
    rig_start("{}");
    watchdog *dog = add_watchdog(0);
    add_supplier("a");
    expect_told(dog, "present: joined:a");
    dog->peer.frozen = true;
    peer_detach(&add_supplier("b")->peer);
    peer_drop_unread(&dog->peer);
    attach_watchdog(dog);
    expect_told(dog, "joined:b closed:b");
    peer_drop(&dog->peer);
    peer_detach(&add_supplier("c")->peer);
    attach_watchdog(dog);
    expect_told(dog, "joined:c closed:c");
}

static void a_stalled_consumer_is_owed_few_notices_and_a_count_of_the_rest(void **state) {
    (void)state;
    enum { SUPPLIERS = 3000 };
    rig_start("{}");
    watchdog *dog = add_watchdog(0);
    sim_supplier *first = add_supplier("first");
    for (int i = 0; i < SUPPLIERS; i++) peer_detach(&add_supplier("job")->peer);
    peer_detach(&first->peer);
    add_supplier("last");
    assert_int_equal(dog->notices, 256);
    catch_up(dog);
    assert_true(dog->notices < 2500);
    assert_int_equal(dog->notices + 2 * dog->missed, 2 * SUPPLIERS + 4);
    const char *told = take_told(dog);
    expect_text(told, "closed:first");
    expect_text(told, "joined:last");
}

/* Silence */

static void each_supplier_keeps_the_interval_of_each_type_that_it_has_published(void **state) {
    (void)state;
    rig_start(EVERY_SECOND "Events:\n  alarm: {ExpectedInterval: 0}\n");
    sim_supplier *a = add_supplier("a"), *b = add_supplier("b");
    watchdog *dog = add_watchdog(0);
    publish(b, {.type = STATUS}, {.type = ALARM});
    publish_plain(a, 1);
    rig_wait(999);
    expect_told(dog, "present:a present:b");
    keep_publishing(a, 5);
    expect_told(dog, "silent:b/lab.Status");
    expect_silences(1);
    publish_plain(b, 1);
    expect_told(dog, "resumed:b/lab.Status");
    peer_detach(&b->peer);
    keep_publishing(a, 5);
    expect_told(dog, "closed:b");
    expect_silences(0);
}

static void a_slow_consumer_hears_of_a_silence_between_the_events_around_it(void **state) {
    (void)state;
    rig_start(EVERY_SECOND);
    watchdog *dog = add_watchdog(1);
    sim_supplier *a = add_supplier("a");
    publish_plain(a, 2);
    rig_wait(1100);
    publish_plain(a, 1);
    catch_up(dog);
    expect_told(dog, "present: joined:a 1 2 silent:a/lab.Status resumed:a/lab.Status 3");
}

static void
a_channel_with_no_supplier_left_is_silent_and_so_is_a_type_that_never_came(void **state) {
    (void)state;
    rig_start(EVERY_SECOND "Events:\n  Scan: {ExpectedInterval: 4s}\n");
    watchdog *dog = add_watchdog(0);
    sim_supplier *a = add_supplier("a");
    keep_publishing(a, 3);
    expect_told(dog, "present: joined:a");
    keep_publishing(a, 2);
    expect_told(dog, "silent:/Scan");
    peer_detach(&a->peer);
    rig_wait(400);
    expect_told(dog, "closed:a");
    rig_wait(200);
    expect_told(dog, "silent:");
    publish(add_supplier("b"), {.type = SCAN});
    expect_silences(0);
    expect_text(take_told(dog), "resumed:/Scan resumed:");
}

static void a_lost_supplier_is_silent_until_a_namesake_publishes_or_for_an_hour(void **state) {
    (void)state;
    rig_start("Events:\n  Status: {ExpectedInterval: 1s}\n");
    sim_supplier *a = add_supplier("a"), *b = add_supplier("b"), *c = add_supplier("c");
    watchdog *dog = add_watchdog(0);
    publish_plain(b, 1);
    peer_drop(&b->peer);
    keep_publishing(a, 30);
    expect_told(dog, "present:a present:b present:c lost:b silent:b/lab.Status");
    b = add_supplier("b");
    publish_plain(b, 1);
    expect_told(dog, "joined:b resumed:b/lab.Status");
    peer_detach(&b->peer);
    publish_plain(c, 1);
    peer_drop(&c->peer);
    keep_publishing(a, 3600);
    expect_silences(1);
    keep_publishing(a, 5);
    expect_silences(0);
}

static void a_namesake_that_came_before_a_frozen_supplier_was_lost_replaces_it(void **state) {
    (void)state;
    rig_start("Events:\n  Status: {ExpectedInterval: 1s}\n");
    sim_supplier *frozen = add_supplier("a"), *also_frozen = add_supplier("a");
    publish_plain(frozen, 1);
    publish_plain(also_frozen, 1);
    rig_wait(1500);
    sim_supplier *restarted = add_supplier("a");
    keep_publishing(restarted, 3);
    expect_silences(2);
    peer_drop(&frozen->peer);
    keep_publishing(restarted, 30);
    expect_silences(1);
    /* It replaces only one. */
    peer_drop(&also_frozen->peer);
    keep_publishing(restarted, 30);
    expect_silences(1);
}

static void a_namesake_that_published_alongside_a_lost_supplier_does_not_replace_it(void **state) {
    (void)state;
    rig_start("Events:\n  Status: {ExpectedInterval: 1s}\n");
    sim_supplier *lost = add_supplier("a"), *other = add_supplier("a");
    publish_plain(lost, 1);
    keep_publishing(other, 1);
    publish_plain(lost, 1);
    peer_drop(&lost->peer);
    keep_publishing(other, 30);
    expect_silences(1);
}

static void a_short_break_is_no_silence(void **state) {
    (void)state;
    rig_start("ExpectedInterval: 600ms");
    sim_supplier *a = add_supplier("a");
    watchdog *dog = add_watchdog(0);
    keep_publishing(a, 3);
    peer_drop(&a->peer);
    rig_wait(1500);
    assert_int_equal(attach_supplier(a), NCS_OK);
    rig_wait(500);
    expect_told(dog, "present:a");
    rig_wait(200);
    expect_told(dog, "silent:a/lab.Status");
}

static void a_supplier_that_is_held_back_is_not_silent(void **state) {
    (void)state;
    rig_start(EVERY_SECOND "MaxQueueLength: 1\n");
    watchdog *dog = add_watchdog(1);
    sim_supplier *a = add_supplier("a");
    publish_plain(a, 2);
    rig_wait(10000);
    expect_silences(0);
    catch_up(dog);
    rig_wait(900);
    expect_silences(0);
    rig_wait(200);
    expect_silences(1);
}

static void a_reload_begins_changes_and_ends_the_watch(void **state) {
    (void)state;
    rig_start("{}");
    publish_plain(add_supplier("a"), 1);
    watchdog *dog = add_watchdog(0);
    rig_wait(5000);
    assert_int_equal(rig_reload(EVERY_SECOND), NCS_OK);
    rig_wait(900);
    expect_told(dog, "present:a");
    rig_wait(200);
    expect_told(dog, "silent:a/lab.Status");
    assert_int_equal(rig_reload("ExpectedInterval: 5s"), NCS_OK);
    expect_told(dog, "resumed:a/lab.Status");
    rig_wait(4000);
    expect_told(dog, "silent:a/lab.Status");
    assert_int_equal(rig_reload("{}"), NCS_OK);
    rig_wait(10000);
    expect_told(dog, "resumed:a/lab.Status");
    expect_silences(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_supplier_is_lost_after_two_seconds_and_may_join_again),
        RIG_TEST(a_close_follows_the_last_event_under_an_order_policy),
        RIG_TEST(another_suppliers_delayed_event_holds_no_notice_up),
        RIG_TEST(a_close_follows_a_backlog_on_disk),
        RIG_TEST(notices_that_a_broken_connection_lost_are_sent_again_once),
        RIG_TEST(a_stalled_consumer_is_owed_few_notices_and_a_count_of_the_rest),
        RIG_TEST(each_supplier_keeps_the_interval_of_each_type_that_it_has_published),
        RIG_TEST(a_slow_consumer_hears_of_a_silence_between_the_events_around_it),
        RIG_TEST(a_channel_with_no_supplier_left_is_silent_and_so_is_a_type_that_never_came),
        RIG_TEST(a_lost_supplier_is_silent_until_a_namesake_publishes_or_for_an_hour),
        RIG_TEST(a_namesake_that_came_before_a_frozen_supplier_was_lost_replaces_it),
        RIG_TEST(a_namesake_that_published_alongside_a_lost_supplier_does_not_replace_it),
        RIG_TEST(a_short_break_is_no_silence),
        RIG_TEST(a_supplier_that_is_held_back_is_not_silent),
        RIG_TEST(a_reload_begins_changes_and_ends_the_watch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
