/* Random operations on a channel whose memory is so small that its batches keep moving to disk and
 * back, with slow and failing disks, crashes and clean stops, checked against the history.
 *
 * ENGINE_SEED is the first seed and ENGINE_RUNS their number. A failure prints its steps. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/engine/dice.h"
#include "tests/unit/engine/history.h"

enum { RUNS = 300, STEPS = 150, MAX_BATCH = 6, GRACE = 100000, LONG_RETENTION = 3600000 };

static struct run {
    history past;
    char names[STEPS][8];
    int joins;
    /* What holds for the whole run. */
    const char *reliability, *order;
    bool keeps_members, keep_last, timeouts, start_times, limits, pacing, crashes, purges;
    int retention;
} run;

static bool with_latest; /* most consumers take newest values */

/* The channel */

static const char *choose_settings(void) {
    static const char *const policies[] = {"Fifo", "Lifo", "Priority", "Deadline"};
    static char yaml[512];
    int each = run.limits && one_in(2) ? 4 + below(40) : 0;
    int all = run.limits && one_in(3) ? 8 + below(60) : 0;
    int pace = run.pacing && one_in(2) ? 30 : 0;
    bool rejects = one_in(2);
    run.past.limited |= each || (all && !rejects);
    snprintf(yaml, sizeof yaml,
             "{%sOrderPolicy: %sOrder, DiscardPolicy: %sOrder, MaxEventsPerConsumer: %d, "
             "MaxQueueLength: %d, RejectNewEvents: %s, StartTimeSupported: true, KeepLast: %s, "
             "Retention: %dms, PacingInterval: %dms, MaximumBatchSize: %d}",
             run.reliability, run.order, policies[below(4)], each, all, rejects ? "true" : "false",
             run.keep_last ? "true" : "false", run.retention, pace, pace ? 5 * below(4) : 0);
    trace("settings %s\n", yaml);
    return yaml;
}

static void publish_some(void) {
    int supplier = below(HISTORY_SUPPLIERS), count = 1 + below(MAX_BATCH);
    bool alike = one_in(2);
    sim_event events[MAX_BATCH];
    trace("supplier %d publishes", supplier);
    for (int i = 0; i < count; i++) {
        sim_event *next = &events[i];
        *next = (sim_event){.type = (sim_type)below(SIM_TYPES)};
        next->level = 1 + below(3);
        next->priority = below(3);
        next->padding = (size_t)below(300);
        if (run.timeouts && one_in(2)) next->timeout = 20 + below(600);
        if (run.start_times && one_in(6)) next->start = 20 + below(300);
        if (alike) *next = events[0];
        trace(" %u(type %d, timeout %d, start %d)", run.past.published + (unsigned)i + 1,
              next->type, (int)next->timeout, (int)next->start);
    }
    trace("\n");
    history_publish(&run.past, supplier, events, (size_t)count);
    publish_batch(run.past.suppliers[supplier], events, (size_t)count);
}

static void reconnect_supplier(int index) {
    trace("supplier %d attaches\n", index);
    assert_int_equal(attach_supplier(run.past.suppliers[index]), NCS_OK);
}

static void act_on_disk(void) {
    sim_disk *disk =
        run.past.persistent || (run.keeps_members && one_in(3)) ? rig_durable() : rig_scratch();
    const char *name = disk == rig_durable() ? "durable" : "scratch";
    if (one_in(4)) {
        disk->slow = !disk->slow;
        trace("the %s disk is %s\n", name, disk->slow ? "slow" : "quick");
        rig_run();
    } else if (run.past.failures && one_in(4)) {
        disk->failing = (uint32_t)below(32);
        disk->applied = (uint32_t)below(32);
        trace("the %s disk will fail %#x, applying %#x\n", name, disk->failing, disk->applied);
    } else {
        trace("the %s disk does a job\n", name);
        rig_finish_job(disk);
    }
}

static void crash(void) {
    bool lands = one_in(2);
    trace("crash, and the write under way %s\n", lands ? "lands" : "is lost");
    history_crash(&run.past);
    rig_crash(lands);
    reconnect_supplier(below(HISTORY_SUPPLIERS));
}

static void restart(void) {
    trace("a clean stop and a start\n");
    rig_durable()->failing = rig_scratch()->failing = 0;
    bool slow[] = {rig_durable()->slow, rig_scratch()->slow};
    rig_durable()->slow = rig_scratch()->slow = false;
    assert_true(rig_restart());
    history_restart(&run.past);
    rig_durable()->slow = slow[0];
    rig_scratch()->slow = slow[1];
    reconnect_supplier(below(HISTORY_SUPPLIERS));
}

static void purge(void) {
    trace("purge\n");
    rig_purge();
    history_purge(&run.past);
}

static void act_on_channel(void) {
    int choice = below(100), number = below(HISTORY_SUPPLIERS);
    if (choice < 45) {
        publish_some();
    } else if (choice < 70) {
        act_on_disk();
    } else if (choice < 85) {
        int time = 1 + below(150);
        trace("%d ms pass\n", time);
        rig_wait(time);
    } else if (choice < 92) {
        reconnect_supplier(number);
    } else if (choice < 95) {
        assert_int_equal(rig_reload(choose_settings()), NCS_OK);
    } else if (choice < 96 && run.purges) {
        purge();
    } else if (choice >= 95 && run.crashes && one_in(2)) {
        restart();
    } else if (choice >= 96 && run.crashes) {
        crash();
    }
}

/* Consumers */

static void choose_wishes(place *own) {
    sim_interest *wants = &own->program->wants;
    own->type = one_in(2) ? SIM_TYPES : below(SIM_TYPES);
    own->filtered = one_in(3);
    wants->subscriptions[0].type = own->type == SIM_TYPES ? "*" : sim_type_names[own->type];
    wants->subscriptions[0].filters[0] = own->filtered ? "$level > 1" : NULL;
    wants->prefetch = one_in(4) ? 0 : 1 + (uint32_t)below(8);
    wants->limit = run.limits && one_in(4) ? 4 + (uint64_t)below(30) : 0;
    run.past.limited |= wants->limit != 0;
    trace("%s wants type %d, filtered %d, prefetch %u, limit %d\n", own->program->peer.name,
          own->type, own->filtered, wants->prefetch, (int)wants->limit);
}

static void attach_place(place *own) {
    trace("%s attaches\n", own->program->peer.name);
    assert_int_equal(attach_consumer(own->program), NCS_OK);
    history_check(&run.past);
}

static void take_place(place *own) {
    char *name = run.names[run.joins++];
    snprintf(name, sizeof *run.names, "c%u", (uint8_t)run.joins);
    *own = (place){.program = new_consumer(name)};
    sim_interest *wants = &own->program->wants;
    choose_wishes(own);
    if (run.keeps_members && one_in(2)) wants->durable = name;
    if (run.retention && one_in(2)) wants->from = SIM_FROM_START;
    if (run.keep_last && one_in(2)) wants->from = SIM_FROM_LAST;
    wants->unready = one_in(4);
    wants->latest = with_latest && !one_in(4);
    if (wants->latest && one_in(3)) wants->max_rate = 5 + below(50);
    if (wants->latest) trace("%s takes newest values, at a rate of %g\n", name, wants->max_rate);
    trace("%s joins: durable %d, from %u, unready %d\n", name, !!wants->durable, wants->from,
          wants->unready);
    history_join(&run.past, own, run.retention == LONG_RETENTION);
    if (wants->unready) {
        attach_place(own);
        if (run.purges && one_in(3)) purge();
        wants->unready = false;
        history_join(&run.past, own, run.retention == LONG_RETENTION);
        assert_int_equal(tell_interest(own->program), NCS_OK);
    } else {
        attach_place(own);
    }
}

static void hand_over(place *own) {
    sim_consumer *last = own->program;
    bool closes = last->peer.link && one_in(2);
    trace("%s %s, and another program takes over\n", last->peer.name, closes ? "closes" : "dies");
    if (closes) peer_detach(&last->peer);
    peer_drop(&last->peer);
    history_check(&run.past);
    if (closes) history_store_acknowledgements(own);
    history_end_program(own, closes);
    own->program = new_consumer(last->peer.name);
    own->program->wants = last->wants;
    /* A best-effort channel holds events after a restart only for those that were there before. */
    for (uint32_t i = 1; i <= run.past.published && own->counts_lost; i++)
        own->fates[i].excused = true;
    attach_place(own);
}

static void leave(place *own) {
    const char *name = own->program->peer.name;
    trace("%s leaves\n", name);
    peer_detach(&own->program->peer);
    if (own->program->wants.durable)
        assert_int_equal(rig_admin(NCS__ADMIN__ACTION__KICK, name), NCS_OK);
    own->program = NULL;
}

static void tell_wishes(place *own) {
    assert_int_equal(tell_interest(own->program), NCS_OK);
    history_store_acknowledgements(own);
}

static void act_as_consumer(int index) {
    place *own = &run.past.places[index];
    sim_consumer *program = own->program;
    int choice = below(100);
    if (!program) {
        if (choice < 30) take_place(own);
    } else if (choice < 8 && program->wants.durable) {
        hand_over(own);
    } else if (!program->peer.link) {
        if (choice < 50) attach_place(own);
    } else if (choice < 75) {
        int count = below((int)(program->received - program->ack.settled) + 1);
        trace("%s acknowledges %d\n", program->peer.name, count);
        acknowledge(program, (uint64_t)count);
    } else if (choice < 85) {
        program->wants.suspended = one_in(3);
        trace("%s is suspended: %d\n", program->peer.name, program->wants.suspended);
        tell_wishes(own);
    } else if (choice < 90) {
        choose_wishes(own);
        history_change_wishes(&run.past, own);
        tell_wishes(own);
    } else if (choice < 98) {
        trace("%s loses its connection\n", program->peer.name);
        peer_drop(&program->peer);
    } else {
        leave(own);
    }
}

/* A run */

static bool acknowledge_all(void) {
    bool any = false;
    for (place *each = run.past.places; each < run.past.places + HISTORY_PLACES; each++) {
        uint64_t count = each->program ? each->program->received - each->program->ack.settled : 0;
        if (count) acknowledge(each->program, count);
        history_check(&run.past);
        any |= count != 0;
    }
    return any;
}

static void drain(void) {
    trace("all return and drain\n");
    rig_durable()->slow = rig_scratch()->slow = false;
    rig_durable()->failing = rig_scratch()->failing = 0;
    for (int i = 0; i < HISTORY_SUPPLIERS; i++) reconnect_supplier(i);
    for (place *each = run.past.places; each < run.past.places + HISTORY_PLACES; each++) {
        if (!each->program) continue;
        history_check(&run.past);
        if (!each->program->peer.link) attach_place(each);
        set_suspended(each->program, false);
    }
    do {
        while (acknowledge_all()) {
        }
        rig_wait(1500);
    } while (acknowledge_all());
}

static void wind_down(void) {
    drain();
    /* One that left just before a crash is back until it lapses, and may hold suppliers up. */
    for (int i = 0; i < HISTORY_SUPPLIERS; i++) {
        if (!*run.past.suppliers[i]->waiting || !run.crashes) continue;
        rig_wait(GRACE);
        drain();
    }
    for (int i = 0; i < HISTORY_SUPPLIERS; i++) {
        sim_supplier *each = run.past.suppliers[i];
        if (each->accepted < each->published) fail_msg("supplier %d waits: %s", i, each->waiting);
        peer_detach(&each->peer);
    }
    if (run.past.persistent || !run.crashes) expect_channel("accepted", run.past.published);
    for (int i = 0; i < HISTORY_PLACES; i++) {
        place *each = &run.past.places[i];
        if (!each->program) continue;
        const char *name = each->program->peer.name;
        history_check_drained(&run.past, each, info_member(rig_info(), "consumers", name));
        leave(each);
    }
    if (run.retention == LONG_RETENTION) {
        run.retention = 0;
        assert_int_equal(rig_reload(choose_settings()), NCS_OK);
    }
    rig_wait(GRACE + 1000);
    if (run.keep_last) rig_purge();
    rig_wait(1000);
    expect_channel("memory", 0);
    assert_int_equal(disk_used(rig_scratch()), 0);
    for (storage_kind kind = STORAGE_SOURCE; kind <= STORAGE_BATCH; kind++)
        if (kind != STORAGE_TOMBSTONE && kind != STORAGE_HISTORY && disk_count(rig_durable(), kind))
            fail_msg("rows of kind %d are left", kind);
}

static void on_safe(const storage_row *row) {
    history_note_safe(&run.past, row);
}

static void choose_features(void) {
    static const char *const reliabilities[] = {"", "ConnectionReliability: Persistent, ",
                                                "EventReliability: Persistent, "};
    int level = below(5), order = below(4);
    run.reliability = reliabilities[MIN(level, 2)];
    run.keeps_members = level >= 1;
    run.past.persistent = level >= 2;
    run.order = order == 0 ? "Priority" : order == 1 ? "Deadline" : "Fifo";
    run.keep_last = one_in(3);
    run.timeouts = one_in(3);
    run.start_times = one_in(4);
    run.limits = one_in(3);
    run.pacing = one_in(5);
    run.past.failures = one_in(2);
    run.crashes = !one_in(3);
    run.purges = one_in(3);
    if (run.past.persistent && one_in(2)) run.retention = one_in(3) ? 300 : LONG_RETENTION;
    run.past.in_order = order > 1 && !run.start_times;
}

/* Only a failing disk, a limit or the memory can hold a supplier back. */
static void check_none_is_held_back(void) {
    for (int i = 0; i < HISTORY_SUPPLIERS; i++)
        assert_string_equal(run.past.suppliers[i]->waiting, "");
}

static void try_seed(void) {
    memset(&run, 0, sizeof run);
    choose_features();
    rig_options options = {.memory = 16384U << below(3), .grace = GRACE, .disks = true};
    bool takes_turns = run.past.persistent && one_in(2);
    bool has_room = takes_turns && !run.past.failures && !run.limits && one_in(2);
    if (has_room) options.memory = 0;
    rig_start_with(options, choose_settings());
    if (takes_turns) {
        storage *durable = &rig_durable()->storage;
        durable->write_bytes = 500U << below(4);
        durable->write_batches = 1 + (size_t)below(3);
        trace("a write takes %zu bytes, %zu batches\n", durable->write_bytes,
              durable->write_batches);
    }
    rig_durable()->on_safe = on_safe;
    for (int i = 0; i < HISTORY_SUPPLIERS; i++) run.past.suppliers[i] = add_supplier("supplier");
    for (int step = 0; step < STEPS; step++) {
        if (below(5) < 3)
            act_on_channel();
        else
            act_as_consumer(below(HISTORY_PLACES));
        history_check(&run.past);
        if (has_room) check_none_is_held_back();
    }
    wind_down();
}

static void disks_and_crashes_lose_nothing(void **state) {
    (void)state;
    try_seeds(RUNS, try_seed);
}

static void the_newest_values_arrive_and_no_stale_one_follows(void **state) {
    (void)state;
    with_latest = true;
    try_seeds(RUNS, try_seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(disks_and_crashes_lose_nothing, print_failed_trace),
        cmocka_unit_test_teardown(the_newest_values_arrive_and_no_stale_one_follows,
                                  print_failed_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
