/* Random operations on the engine and on the reference model, compared after every step.
 *
 * ENGINE_SEED is the first seed, and ENGINE_RUNS how many are tried. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/engine/dice.h"
#include "tests/unit/engine/model.h"
#include "tests/unit/engine/sim_consumer.h"

enum { RUNS = 150, STEPS = 150, SUPPLIERS = 3 };
/* With backlogs on disk, batches and windows are small enough for memory never to hold them up. */
enum { DISK_RUNS = 20, DISK_STEPS = 500, SMALL_MEMORY = 65536, SMALL_BATCH = 6, SMALL_WINDOW = 3 };

static const char *const consumer_names[MODEL_CONSUMERS] = {"a", "b", "c", "d"};
static const char *const policies[] = {"AnyOrder", "FifoOrder", "LifoOrder", "PriorityOrder",
                                       "DeadlineOrder"};

static struct run {
    model model;
    bool on_disk;
    sim_supplier *suppliers[SUPPLIERS];
    sim_consumer *consumers[MODEL_CONSUMERS];
    int lost[MODEL_CONSUMERS];    /* events that went down with a connection */
    int checked[MODEL_CONSUMERS]; /* deliveries that were compared */
    int accepted_before;          /* this step */
    bool has_parted;              /* from the model, with good reason, which ends the run */
} run;

/* Choices */

/* One time in `odds` from 1 to `most`, and otherwise 0. */
static int sometimes(int odds, int most) {
    return below(odds) ? 0 : 1 + below(most);
}

static int some_limit(int odds) {
    if (run.on_disk) return sometimes(odds, below(8) ? 250 : 20);
    return sometimes(odds, below(3) ? 8 : 50);
}

static model_settings choose_settings(model_policy order, char *yaml, size_t size) {
    model_settings values = {.order = order};
    values.discard = (model_policy)below(COUNT_OF(policies));
    values.queue_length = some_limit(2);
    values.reject = below(3) == 0;
    values.per_consumer = some_limit(3);
    values.priority = below(3) - 1;
    values.timeout = 10 * sometimes(4, 40);
    if (run.on_disk) values.timeout *= 10;
    /* A plain backlog counts its expired events late, which the model does not. */
    if (run.on_disk && order < BY_PRIORITY && !values.queue_length && !values.per_consumer)
        values.per_consumer = MODEL_EVENTS;
    snprintf(yaml, size,
             "{OrderPolicy: %s, DiscardPolicy: %s, MaxQueueLength: %d, RejectNewEvents: %s, "
             "MaxEventsPerConsumer: %d, Priority: %d, Timeout: %dms, StartTimeSupported: true, "
             "StopTimeSupported: true}",
             policies[order], policies[values.discard], values.queue_length,
             values.reject ? "true" : "false", values.per_consumer, values.priority,
             values.timeout);
    trace("settings %s", yaml);
    return values;
}

static sim_event choose_event(void) {
    sim_event event = {.type = (sim_type)below(SIM_TYPES)};
    if (below(4) == 0) return event;
    event.level = below(4);
    event.priority = below(8) ? below(5) - 2 : EXPLICIT_ZERO;
    event.timeout = below(8) ? 10 * sometimes(3, 30) : EXPLICIT_ZERO;
    if (below(5) == 0) event.start = 10 * (below(20) - 2);
    if (below(6) == 0) event.stop = 10 * (below(30) - 2);
    if (!run.on_disk) return event;
    if (event.timeout > 0) event.timeout *= 10;
    event.start *= 5;
    event.stop *= 10;
    return event;
}

static model_wants choose_wants(void) {
    model_wants wants = {0};
    bool any = false;
    for (int slot = 0; slot <= CATCH_ALL; slot++) {
        any |= wants.subscribed[slot] = below(2) || (slot == CATCH_ALL && !any);
        wants.least_level[slot] = sometimes(3, 3);
    }
    wants.unready = below(12) == 0;
    wants.suspended = below(5) == 0;
    wants.limit = some_limit(3);
    wants.discard = (model_policy)sometimes(2, BY_DEADLINE);
    wants.prefetch = sometimes(3, 20);
    if (run.on_disk) wants.prefetch = 1 + below(SMALL_WINDOW);
    return wants;
}

static sim_interest interest_for(model_wants wants) {
    static const char *const filters[] = {NULL, "$level >= 1", "$level >= 2", "$level >= 3"};
    sim_interest out = {.unready = wants.unready,
                        .suspended = wants.suspended,
                        .limit = (uint64_t)wants.limit,
                        .discard = wants.discard,
                        .prefetch = (uint32_t)wants.prefetch};
    for (int slot = 0; slot <= CATCH_ALL; slot++) {
        if (!wants.subscribed[slot]) continue;
        out.subscriptions[slot].type = slot == CATCH_ALL ? "*" : sim_type_names[slot];
        out.subscriptions[slot].filters[0] = filters[wants.least_level[slot]];
        trace(" %s>=%d", out.subscriptions[slot].type, wants.least_level[slot]);
    }
    trace(" unready %d suspended %d limit %d %s prefetch %d", wants.unready, wants.suspended,
          wants.limit, policies[wants.discard], wants.prefetch);
    return out;
}

/* Operations */

static void note_field(const char *name, int64_t value) {
    if (value) trace(" %s %d", name, value == EXPLICIT_ZERO ? 0 : (int)value);
}

static void publish_some(int from) {
    sim_event events[MODEL_BATCH];
    int count = 1 + below(below(4) ? 5 : MODEL_BATCH), variety = 1 + below(4);
    if (run.on_disk) count = 1 + below(SMALL_BATCH);
    trace("supplier %d publishes", from);
    for (int i = 0; i < count; i++) {
        events[i] = i && below(variety) ? events[i - 1] : choose_event();
        trace("\n    %d %s", run.model.published + 1 + i, sim_type_names[events[i].type]);
        note_field("level", events[i].level);
        note_field("priority", events[i].priority);
        note_field("timeout", events[i].timeout);
        note_field("start", events[i].start);
        note_field("stop", events[i].stop);
    }
    model_publish(&run.model, events, count);
    publish_batch(run.suppliers[from], events, (size_t)count);
}

static void pass_time(int milliseconds) {
    trace("%d ms pass", milliseconds);
    model_wait(&run.model, milliseconds);
    rig_wait(milliseconds);
}

static void act_on_channel(void) {
    int choice = below(20), supplier = below(SUPPLIERS);
    /* Reloads and purges are rarer, so that backlogs grow long. */
    if (run.on_disk && choice >= 14 && below(3)) choice = 0;
    if (choice < 11 && run.model.accepted == run.model.published) {
        publish_some(supplier);
    } else if (choice < 16) {
        pass_time(10 * (1 + below(12)));
    } else if (choice < 18) {
        char yaml[320];
        model_reload(&run.model, choose_settings(run.model.settings.order, yaml, sizeof yaml));
        assert_int_equal(rig_reload(yaml), NCS_OK);
    } else if (choice < 19) {
        trace("supplier %d reconnects", supplier);
        assert_int_equal(attach_supplier(run.suppliers[supplier]), NCS_OK);
    } else {
        trace("purge");
        assert_int_equal(rig_purge(), model_purge(&run.model));
    }
}

static void break_connection(int who) {
    model_consumer *ideal = &run.model.consumers[who];
    int settled = sometimes(2, 3);
    settled = MIN(settled, ideal->flight_count);
    model_settle(&run.model, ideal, settled);
    settle_quietly(run.consumers[who], (uint64_t)settled);
    model_drop(&run.model, ideal);
    run.lost[who] = (int)drop_losing(run.consumers[who], (size_t)below(5));
    run.checked[who] -= run.lost[who];
    trace("settles %d and drops, losing %d", settled, run.lost[who]);
}

static void act_while_connected(int who) {
    model_consumer *ideal = &run.model.consumers[who];
    sim_consumer *real = run.consumers[who];
    int choice = below(20);
    if (run.on_disk && choice >= 11 && below(2)) choice = 0;
    if (choice < 11) {
        int count = below(3) ? below(ideal->flight_count + 1) : ideal->flight_count;
        trace("acknowledges %d", count);
        model_settle(&run.model, ideal, count);
        model_acknowledge(&run.model, ideal);
        acknowledge(real, (uint64_t)count);
    } else if (choice < 16) {
        model_wants wants = ideal->wants;
        wants.suspended = !wants.suspended;
        if (choice < 14) wants = choose_wants();
        trace("wants");
        real->wants = interest_for(wants);
        model_change(&run.model, ideal, wants);
        assert_int_equal(tell_interest(real), NCS_OK);
    } else if (choice < 19) {
        break_connection(who);
    } else {
        trace("leaves");
        model_leave(&run.model, ideal);
        peer_detach(&real->peer);
    }
}

static void act_as_consumer(int who) {
    model_consumer *ideal = &run.model.consumers[who];
    trace("%s ", consumer_names[who]);
    if (!ideal->present) {
        trace("joins with");
        model_wants wants = choose_wants();
        model_join(&run.model, ideal, wants);
        run.consumers[who] = add_consumer(consumer_names[who], interest_for(wants));
        run.checked[who] = run.lost[who] = 0;
    } else if (ideal->away) {
        trace("returns");
        model_return(&run.model, ideal, run.lost[who]);
        run.lost[who] = 0;
        assert_int_equal(attach_consumer(run.consumers[who]), NCS_OK);
    } else {
        act_while_connected(who);
    }
}

/* Comparing */

/* When room is made, the model sends first and then accepts the events that were held back. But one
 * of those rightly overtakes an event that has to be read from disk. */
static bool overtakes(int sent, int expected) {
    return run.on_disk && run.model.settings.reject && sent > run.accepted_before &&
           sent <= run.model.accepted && expected <= run.accepted_before &&
           model_sends_before(&run.model, sent, expected);
}

static void compare_consumer(int who, const json_t *report) {
    const model_consumer *ideal = &run.model.consumers[who];
    const sim_consumer *real = run.consumers[who];
    const json_t *own = info_member(report, "consumers", consumer_names[who]);
    assert_int_equal(own != NULL, ideal->present);
    if (!own) return;
    assert_int_equal(real->received, ideal->sent_count - run.lost[who]);
    for (int *next = &run.checked[who]; *next < (int)real->received; ++*next) {
        trace(" [%s gets %d]", consumer_names[who], ideal->sent[*next]);
        int sent = (int)arrival_at(real, (uint64_t)*next)->number;
        run.has_parted = overtakes(sent, ideal->sent[*next]);
        if (run.has_parted) return;
        assert_int_equal(sent, ideal->sent[*next]);
    }
    const json_t *discards = json_object_get(own, "discards");
    assert_int_equal(info_count(discards, "limit"), ideal->fates[OVER_LIMIT]);
    assert_int_equal(info_count(discards, "expired"), ideal->fates[EXPIRED]);
    assert_int_equal(info_count(discards, "purged"), ideal->fates[PURGED]);
    assert_int_equal(info_count(own, "delivered"), ideal->fates[DELIVERED]);
    assert_int_equal(info_count(own, "filter_errors"), ideal->filter_errors);
    assert_int_equal(ideal->owed, info_count(own, "delivered") + info_count(own, "pending") +
                                      info_count(own, "discarded"));
}

static void compare(void) {
    const json_t *report = rig_info();
    uint64_t accepted = 0;
    for (int i = 0; i < SUPPLIERS; i++) accepted += run.suppliers[i]->accepted;
    assert_int_equal(accepted, run.model.accepted);
    assert_int_equal(info_count(report, "accepted"), accepted);
    for (int who = 0; who < MODEL_CONSUMERS && !run.has_parted; who++)
        compare_consumer(who, report);
    run.accepted_before = run.model.accepted;
    trace("\n");
}

/* By now the absent have lapsed, and the rest have heard of every discard. */
static void wind_down(void) {
    pass_time(run.on_disk ? 6000 : 2000);
    compare();
    if (run.has_parted) return;
    for (int who = 0; who < MODEL_CONSUMERS; who++) {
        const model_consumer *ideal = &run.model.consumers[who];
        if (!ideal->present) continue;
        const Ncs__Losses *told = &run.consumers[who]->losses;
        assert_int_equal(told->limit, ideal->unsent[OVER_LIMIT]);
        assert_int_equal(told->expired, ideal->unsent[EXPIRED]);
        assert_int_equal(told->purged, ideal->unsent[PURGED]);
    }
    for (int who = 0; who < MODEL_CONSUMERS; who++)
        if (run.model.consumers[who].present) peer_detach(&run.consumers[who]->peer);
    if (run.on_disk) rig_wait(1000);
    assert_int_equal(disk_used(rig_scratch()), 0);
    expect_channel("memory", 0);
    expect_channel("accepted", run.model.published);
}

static void try_channel(bool on_disk) {
    static const model_policy orders[] = {BY_DEFAULT, BY_AGE, BY_PRIORITY, BY_DEADLINE};
    memset(&run, 0, sizeof run);
    run.on_disk = on_disk;
    char yaml[320];
    run.model.settings = choose_settings(orders[below(COUNT_OF(orders))], yaml, sizeof yaml);
    rig_start_with(
        (rig_options){.grace = MODEL_GRACE, .memory = on_disk ? SMALL_MEMORY : 0, .disks = on_disk},
        yaml);
    for (int i = 0; i < SUPPLIERS; i++) run.suppliers[i] = add_supplier("supplier");
    compare();
    int consumers = 1 + below(MODEL_CONSUMERS);
    for (int step = 0; step < (on_disk ? DISK_STEPS : STEPS); step++) {
        if (below(2))
            act_on_channel();
        else
            act_as_consumer(below(consumers));
        compare();
        if (run.has_parted) return;
    }
    wind_down();
}

static void try_in_memory(void) {
    try_channel(false);
}

static void try_on_disk(void) {
    try_channel(true);
}

static void the_engine_does_what_the_model_does(void **state) {
    (void)state;
    try_seeds(RUNS, try_in_memory);
}

static void it_does_so_with_its_backlogs_on_disk(void **state) {
    (void)state;
    try_seeds(DISK_RUNS, try_on_disk);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_engine_does_what_the_model_does, print_failed_trace),
        cmocka_unit_test_teardown(it_does_so_with_its_backlogs_on_disk, print_failed_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
