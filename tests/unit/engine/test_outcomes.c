/* Random publishing, subscribing, limits, expiry, groups, retries, dead letters, purges, kicks,
 * destroys, lapses and restarts. After each step, every event that was owed must be pending,
 * handled, dead or discarded, and each program must have been told what was counted.
 *
 * ENGINE_SEED is the first seed and ENGINE_RUNS their number. A failure prints its steps. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/engine/accounts.h"
#include "tests/unit/engine/dice.h"

enum { RUNS = 150, STEPS = 150, CONSUMERS = 3, WORKERS = 4, CLIENTS = CONSUMERS + WORKERS };
/* By then the service has stored all that it puts off, and told every loss. */
enum { SETTLING_TIME = 120, LONGEST_PAUSE = 10000 };

typedef struct client {
    sim_program program; /* with no consumer until it starts */
    account *account;
    int type;
    bool connected;
    bool removed;     /* for good, so it must be refused */
    bool must_return; /* only it knows what it handled before a crash */
    bool from_before_restart, from_before_stop;
    bool has_repeats; /* likewise, until it has been sent those again */
} client;

static struct run {
    accounts model;
    client clients[CLIENTS];
    sim_supplier *supplier;
    char names[STEPS + CLIENTS + 1][8];
    int starts;
    bool failures, persistent, timeouts, limits, channel_limit, in_order;
    /* After a restart, a best-effort channel holds the events after this one until that time. */
    uint32_t held_after;
    int64_t held_until;
} run;

#define EACH_CLIENT(each)                                                                          \
    for (client * (each) = run.clients; (each) < run.clients + CLIENTS; (each)++)

static void check(bool all_told) {
    EACH_CLIENT(each)
    if (each->connected) program_acknowledge(&each->program, &each->account->seen);
    accounts_check(&run.model, rig_info(), all_told);
}

/* Clients */

static void disconnect(client *own) {
    if (own->connected) account_disconnect(&run.model, own->account, own->type);
    own->connected = false;
}

static void handle(client *own, uint64_t count) {
    const sim_consumer *real = own->program.consumer;
    for (uint64_t i = 0; i < count; i++) {
        sim_type type = run.model.types[arrival_at(real, real->ack.settled + i)->number];
        assert_true(own->type == ANY_TYPE || own->type == (int)type);
    }
    program_settle(&own->program, count, &own->account->seen);
}

static void fail_one(client *own, bool counts) {
    Ncs__Outcome__Kind kind = one_in(2) ? NCS__OUTCOME__KIND__RETRY : NCS__OUTCOME__KIND__REJECT;
    int delay = one_in(4) ? 0 : 1 + below(50);
    trace("%s fails: kind %d, delay %d\n", own->program.consumer->peer.name, kind, delay);
    program_fail(&own->program, kind, delay, counts, &own->account->seen);
}

/* Often enough for a job to run out of tries. */
static void keep_failing(client *own) {
    for (int i = 0; i <= GROUP_TRIES; i++) {
        trace("%s fails again\n", own->program.consumer->peer.name);
        program_fail(&own->program, NCS__OUTCOME__KIND__RETRY, 1, true, &own->account->seen);
        accounts_wait(&run.model, 1);
        rig_wait(1);
        check(false);
    }
}

static uint64_t inherited_losses(const account *books) {
    uint64_t lapsed = 0;
    const json_t *each = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(rig_info(), "lost_consumers"), i, each)
        if (!strcmp(json_string_value(json_object_get(each, "name")), books->name))
            lapsed = strcmp(json_string_value(json_object_get(each, "reason")), "lapsed")
                         ? 0
                         : info_count(each, "events");
    const json_t *entry = account_find(books, rig_info());
    assert_true(info_count(json_object_get(entry, "discards"), "lapsed") >= lapsed);
    return info_count(entry, "discarded");
}

/* It finds no place: it is new, or its last one is gone. */
static void open_account(client *own, bool returns, uint64_t received) {
    account *books = own->account;
    if (own->from_before_restart && !run.persistent && run.model.now < run.held_until) {
        account_owe_since(&run.model, books, run.held_after);
        books->replaying = true;
    } else if (books->is_group) {
        /* A group that lapsed leaves what its workers were not told to the next of its name. */
        books->owed = inherited_losses(books);
        run.model.may_discard |= books->owed > 0;
    }
    if (returns && !books->is_group) assert_int_equal(books->seen.told[TOLD_GAPS], 1);
    if (!own->from_before_restart && !own->from_before_stop && !books->is_group)
        run.model.handled += received;
}

static void attach(client *own) {
    sim_consumer *real = own->program.consumer;
    account *books = own->account;
    bool returns = real->sessions, had_place = books->open;
    uint64_t received = program_unpurged(&own->program);
    trace("%s attaches\n", real->peer.name);
    ncs_status status = program_attach(&own->program, &books->seen);
    assert_int_equal(status, own->removed ? NCS_CLOSED : NCS_OK);
    if (status) {
        *own = (client){.account = books};
        return;
    }
    books->durable = real->wants.durable != NULL;
    account_connect(&run.model, books, own->type);
    own->connected = true;
    if (!had_place) open_account(own, returns, received);
    if (own->from_before_restart && !run.persistent && !books->listed_for_restart) {
        books->listed_for_restart = true;
        memcpy(run.model.lost[run.model.lost_count].name, books->name, sizeof books->name);
        run.model.lost[run.model.lost_count++].reason = "restart";
    }
    own->must_return = own->from_before_restart = own->from_before_stop = false;
}

static void start(client *own, int type) {
    account *books = own->account;
    char *name = run.names[run.starts++];
    snprintf(name, sizeof *run.names, "p%u", (uint8_t)run.starts);
    bool takes_over = books->open && !books->is_group;
    if (!books->is_group && !takes_over) memcpy(books->name, name, sizeof *run.names);
    if (takes_over) memcpy(name, books->name, sizeof *run.names);
    if (!takes_over) own->type = type;
    own->program = (sim_program){.consumer = new_consumer(name)};
    sim_interest *wants = &own->program.consumer->wants;
    if (own->type != ANY_TYPE) wants->subscriptions[0].type = sim_type_names[own->type];
    wants->prefetch = (uint32_t)below(4);
    if (books->is_group) {
        wants->group = books->name;
    } else {
        if (takes_over || (run.model.keeps_members && one_in(2))) wants->durable = name;
        if (run.limits && one_in(2)) wants->limit = 1 + (uint64_t)below(6);
    }
    trace("%s starts: type %d, prefetch %u, limit %d, durable %d, group %s\n", name, own->type,
          wants->prefetch, (int)wants->limit, wants->durable != NULL,
          wants->group ? wants->group : "-");
    attach(own);
}

static void pass_time(int milliseconds) {
    EACH_CLIENT(each) if (each->must_return && milliseconds > ACCOUNT_GRACE / 20) attach(each);
    trace("%d ms pass\n", milliseconds);
    accounts_wait(&run.model, milliseconds);
    rig_wait(milliseconds);
}

static void let_settle(void) {
    pass_time(SETTLING_TIME);
    check(true);
    pass_time(SETTLING_TIME);
}

/* What a program did is known only once it has acknowledged that, so it must not go before. */
static void skip_repeats(client *own) {
    if (!own->has_repeats) return;
    if (!own->connected) attach(own);
    if (!own->program.consumer) return;
    trace("%s catches up\n", own->program.consumer->peer.name);
    set_suspended(own->program.consumer, false);
    while (program_unsettled(&own->program)) {
        handle(own, program_unsettled(&own->program));
        check(false);
    }
    own->has_repeats = false;
}

static void forget(client *own) {
    disconnect(own);
    *own = (client){.account = own->account, .type = own->type};
}

static void close_client(client *own) {
    trace("%s closes\n", own->program.consumer->peer.name);
    peer_detach(&own->program.consumer->peer);
    forget(own);
    if (!own->account->is_group && !own->account->durable)
        account_close(&run.model, own->account, NULL);
}

static void cut_off(client *own) {
    trace("%s loses its connection\n", own->program.consumer->peer.name);
    peer_drop(&own->program.consumer->peer);
    disconnect(own);
}

static void freeze(client *own) {
    peer *real = &own->program.consumer->peer;
    trace("%s freezes\n", real->name);
    real->silent = true;
    pass_time(RIG_CLIENT_TIMEOUT - ACCOUNT_GRACE / 2);
    pass_time(ACCOUNT_GRACE / 2);
    real->silent = false;
    assert_null(real->link);
    disconnect(own);
    if (!own->account->is_group && !own->account->durable)
        account_lapse(&run.model, own->account, "timeout");
}

static void act_as(client *own) {
    sim_consumer *real = own->program.consumer;
    int choice = below(100);
    if (own->connected && choice >= 75) skip_repeats(own);
    if (!real) {
        if (choice < 50) start(own, one_in(2) ? ANY_TYPE : below(2));
    } else if (!own->connected) {
        if (choice < 40) attach(own);
    } else if (choice < 5 && run.failures) {
        keep_failing(own);
    } else if (choice < 25 && run.failures) {
        for (int count = 1 + below(3); count; count--) fail_one(own, true);
    } else if (choice < 65) {
        int count = below((int)program_unsettled(&own->program) + 1);
        trace("%s handles %d\n", real->peer.name, count);
        handle(own, (uint64_t)count);
    } else if (choice < 75) {
        trace("%s is suspended: %d\n", real->peer.name, !real->wants.suspended);
        set_suspended(real, !real->wants.suspended);
    } else if (choice < 83) {
        close_client(own);
    } else if (choice < 93) {
        cut_off(own);
    } else if (choice < 98 && (real->wants.durable || real->wants.group)) {
        let_settle();
        check(false);
        pass_time(SETTLING_TIME);
        cut_off(own);
        forget(own);
    } else if (choice >= 98) {
        freeze(own);
    }
}

/* The channel */

static void publish_some(void) {
    sim_event events[6];
    int count = 1 + below(COUNT_OF(events));
    trace("publish");
    for (int i = 0; i < count; i++) {
        events[i] = (sim_event){.type = (sim_type)below(SIM_TYPES)};
        events[i].priority = below(3);
        events[i].padding = (size_t)below(200);
        if (run.timeouts && one_in(2)) events[i].timeout = 10 + below(600);
        accounts_publish(&run.model, events[i].type);
        trace(" %u(type %d, timeout %d)", run.model.published, events[i].type,
              (int)events[i].timeout);
    }
    trace("\n");
    publish_batch(run.supplier, events, (size_t)count);
    assert_int_equal(run.supplier->accepted, run.supplier->published);
}

static uint64_t purged_or_open(const json_t *report) {
    return info_count(json_object_get(report, "discards"), "purged") +
           info_count(report, "purging");
}

static void purge(void) {
    EACH_CLIENT(each) if (each->account->replaying) skip_repeats(each);
    trace("purge\n");
    uint64_t before = purged_or_open(rig_info()), count = rig_purge();
    assert_int_equal(purged_or_open(rig_info()) - before, count);
    run.model.may_discard = true;
    run.model.keeps_newest = false;
    run.held_after = run.model.published;
    /* The unread part of a replay goes with no count. */
    for (account *each = run.model.all; each < run.model.all + ACCOUNTS; each++) {
        const json_t *entry = account_find(each, rig_info());
        if (each->parked) each->parked_after = run.model.published;
        each->owed_is_unknown |= each->replaying && !entry;
        if (!each->replaying || !entry) continue;
        uint64_t counted = info_count(entry, each->is_group ? "events" : "delivered") +
                           info_count(entry, "pending") + info_count(entry, "dead") +
                           info_count(entry, "discarded");
        if (counted < each->owed) assert_int_not_equal(rig_last_purge()->replays, 0);
        run.model.owed -= each->owed - counted;
        each->owed = counted;
    }
}

static void remove_clients(const account *of) {
    EACH_CLIENT(each) {
        if (!each->program.consumer || (of && each->account != of)) continue;
        if (each->connected) assert_int_equal(each->program.consumer->peer.ended, NCS_CLOSED);
        disconnect(each);
        each->removed = true;
        each->must_return = each->has_repeats = false;
    }
}

static void kick(account *unwanted) {
    EACH_CLIENT(each) if (each->account == unwanted) skip_repeats(each);
    check(false);
    if (!unwanted->open) return;
    trace("kick %s\n", unwanted->name);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__KICK, unwanted->name), NCS_OK);
    remove_clients(unwanted);
    account_close(&run.model, unwanted, "kicked");
}

static bool keeps_dead(const account *books) {
    return books->open && (books->is_group || books->durable) && account_find(books, rig_info());
}

/* The filter takes the events of one type, so that rows are split. */
static void change_dead(account *books, Ncs__Admin__Action action) {
    static uint32_t before[PROGRAM_EVENTS], after[PROGRAM_EVENTS];
    int type = below(ANY_TYPE + 1);
    char filter[64] = "";
    if (type != ANY_TYPE)
        snprintf(filter, sizeof filter, "$type_name == '%s'", sim_type_names[type]);
    trace("dead letters of %s: action %d, type %d\n", books->name, action, type);
    account_check_dead(books, before);
    bool retries = action == NCS__ADMIN__ACTION__DEAD_RETRY;
    uint64_t count = rig_dead(action, books->name, filter, NULL), gone = 0;
    memset(after, 0, sizeof after);
    rig_dead(NCS__ADMIN__ACTION__DEAD_LIST, books->name, "", after);
    for (uint32_t number = 0; number < PROGRAM_EVENTS; number++) {
        bool chosen = before[number] && (type == ANY_TYPE || type == (int)run.model.types[number]);
        /* Under a limit, a retry stops where there is no room. */
        if (!chosen || !retries || !run.limits)
            assert_int_equal(after[number], chosen ? 0 : before[number]);
        if (!before[number] || after[number]) continue;
        gone++;
        books->seen.rejected[number] = false;
        books->seen.least_tries[number] = 0;
        books->seen.positions[number] = 0;
    }
    assert_int_equal(count, gone);
    run.model.may_discard |= count && !retries;
    run.model.keeps_newest &= !count;
}

static void act_on_failures(account *books) {
    if (!keeps_dead(books)) return;
    if (one_in(3)) {
        trace("set aside for %s\n", books->name);
        uint64_t retrying = info_count(account_find(books, rig_info()), "retrying");
        if (retrying)
            assert_int_equal(rig_admin(NCS__ADMIN__ACTION__SET_ASIDE, books->name), NCS_OK);
    } else {
        change_dead(books,
                    one_in(3) ? NCS__ADMIN__ACTION__DEAD_PURGE : NCS__ADMIN__ACTION__DEAD_RETRY);
    }
}

static void destroy(void) {
    trace("destroy\n");
    if (one_in(2)) peer_drop(&run.supplier->peer);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__DESTROY, ""), NCS_OK);
    remove_clients(NULL);
    accounts_reset(&run.model);
    if (one_in(2)) rig_crash(false);
    assert_int_equal(attach_supplier(run.supplier), NCS_CLOSED);
    assert_int_equal(rig_admin(NCS__ADMIN__ACTION__INFO, ""), NCS_NOT_FOUND);
    run.supplier = add_supplier("supplier");
}

/* A lapse in the last moments before a crash would be undone, which the model cannot foresee. */
static bool lapse_is_near(void) {
    for (const account *each = run.model.all; each < run.model.all + ACCOUNTS; each++)
        if (each->lapse && each->lapse <= run.model.now + 4 * SETTLING_TIME) return true;
    return false;
}

/* Just before it, consumers go on, so the service dies with no record of what they last did. */
static void crash(void) {
    while (lapse_is_near()) pass_time(SETTLING_TIME);
    let_settle();
    check(false);
    pass_time(SETTLING_TIME);
    for (client *each = run.clients; each < run.clients + CONSUMERS && run.persistent; each++) {
        each->must_return = each->connected;
        each->has_repeats |= each->connected;
        for (int rounds = below(4); each->connected && rounds; rounds--) {
            int count = below((int)program_unsettled(&each->program) + 1);
            trace("%s handles %d\n", each->program.consumer->peer.name, count);
            handle(each, (uint64_t)count);
            if (run.failures && one_in(4)) fail_one(each, false);
            if (rounds > 1) program_acknowledge(&each->program, &each->account->seen);
        }
    }
    int delay = one_in(3) ? 2 * ACCOUNT_GRACE : 0;
    trace("crash, and naming is back after %d ms\n", delay);
    rig_crash(one_in(2));
    assert_int_equal(attach_supplier(run.supplier), NCS_OK);
    rig_set_findable(false);
    rig_wait(delay);
    rig_set_findable(true);
    run.model.now += delay;
    EACH_CLIENT(each) {
        disconnect(each);
        each->from_before_restart = each->program.consumer != NULL;
    }
    for (account *each = run.model.all; each < run.model.all + ACCOUNTS; each++) {
        if (each->lapse) each->lapse = run.model.now + ACCOUNT_GRACE;
        each->replaying |= each->has_replayed; /* that is matched again */
    }
    if (!run.persistent) accounts_reset(&run.model);
    run.held_after = run.model.published;
    run.held_until = run.model.now + ACCOUNT_GRACE;
}

/* Nothing is lost, on any channel. The model leaves out a stop that would find no consumer to keep,
 * some that have yet to return from a crash, or a group that has lapsed. */
static void stop_cleanly(void) {
    while (lapse_is_near()) pass_time(SETTLING_TIME);
    check(false);
    bool any = run.model.keeps_members;
    EACH_CLIENT(each) if (each->from_before_restart && !run.persistent) return;
    for (account *each = run.model.all; each < run.model.all + ACCOUNTS; each++) any |= each->open;
    for (size_t i = 0; i < run.model.lost_count; i++)
        any &= !strstr(run.model.lost[i].name, "group");
    if (!any) return;
    trace("a clean stop and a start\n");
    assert_true(rig_restart());
    assert_int_equal(attach_supplier(run.supplier), NCS_OK);
    EACH_CLIENT(each) {
        each->must_return |= each->has_repeats && each->connected;
        each->from_before_stop = each->program.consumer != NULL;
        disconnect(each);
    }
    for (account *each = run.model.all; each < run.model.all + ACCOUNTS; each++) {
        if (each->lapse) each->lapse = run.model.now + ACCOUNT_GRACE;
        each->replaying |= each->has_replayed;
    }
}

static void act_on_channel(void) {
    int choice = below(100);
    if (choice < 12 && run.failures) {
        act_on_failures(&run.model.all[below(ACCOUNTS)]);
    } else if (choice < 55) {
        publish_some();
    } else if (choice < 70) {
        pass_time(1 + below(ACCOUNT_GRACE / 40));
    } else if (choice < 83) {
        pass_time(SETTLING_TIME + below(ACCOUNT_GRACE));
        check(true);
    } else if (choice < 86) {
        purge();
    } else if (choice < 90) {
        kick(&run.model.all[below(ACCOUNTS)]);
    } else if (choice < 91) {
        destroy();
    } else if (choice < 94) {
        stop_cleanly();
    } else if (run.persistent || !run.model.keeps_members) {
        crash();
    }
}

/* A run */

static bool handle_all(void) {
    bool any = false;
    EACH_CLIENT(each) {
        if (!each->connected) continue;
        any |= program_unsettled(&each->program) > 0;
        handle(each, program_unsettled(&each->program));
    }
    check(false);
    return any;
}

/* Everyone comes back, with a worker for every job, and catches up. */
static void wind_down(void) {
    EACH_CLIENT(each) {
        if (each->program.consumer && !each->connected) attach(each);
        if (each->account->is_group && each->program.consumer) close_client(each);
        if (!each->program.consumer && (each->account->open || each->account->is_group))
            start(each, ANY_TYPE);
        if (each->connected) set_suspended(each->program.consumer, false);
        check(false);
    }
    /* The acknowledgements of one round may bring events for the next. */
    for (int idle_rounds = 0; idle_rounds < 2;) {
        idle_rounds = handle_all() ? 0 : idle_rounds + 1;
        if (idle_rounds == 1 && run.failures) pass_time(LONGEST_PAUSE);
    }
    let_settle();
    check(true);
    expect_channel("pending", 0);
    for (const account *each = run.model.all; each < run.model.all + ACCOUNTS; each++) {
        static uint32_t listed[PROGRAM_EVENTS];
        if (keeps_dead(each)) account_check_dead(each, listed);
        if (each->open && each->replaying && !each->owed_is_unknown)
            fail_msg("%s never got all that it was owed", each->name);
    }
}

static void start_channel(void) {
    static const char *const reliabilities[] = {"", "ConnectionReliability: Persistent, ",
                                                "EventReliability: Persistent, ",
                                                "EventReliability: Persistent, Retention: 24h, "};
    int level = below(COUNT_OF(reliabilities));
    run.model.keeps_members = level >= 1;
    run.persistent = level >= 2;
    run.model.retains = level == 3;
    run.failures = !one_in(3);
    run.timeouts = one_in(3);
    run.limits = one_in(2);
    run.channel_limit = run.limits && one_in(3);
    run.in_order = !one_in(4);
    run.model.may_discard = run.timeouts || run.limits;
    run.model.keeps_newest = !run.timeouts && !run.channel_limit;
    char yaml[256];
    int per_consumer = run.limits && one_in(2) ? 2 + below(20) : 0;
    int length = run.channel_limit ? 4 + below(20) : 0;
    snprintf(yaml, sizeof yaml,
             "{%sOrderPolicy: %sOrder, MaxEventsPerConsumer: %d, MaxQueueLength: %d, "
             "RejectNewEvents: false}",
             reliabilities[level], run.in_order ? "Fifo" : "Priority", per_consumer, length);
    uint64_t memory = run.in_order && !run.limits && one_in(2) ? 128 * KIB : 0;
    /* Ordered and limited queues keep their claims longer, so it takes less to move them to disk.
     */
    if ((!run.in_order || run.limits) && (per_consumer + length + level) % 3) memory = 64 * KIB;
    trace("settings %s, memory %d\n", yaml, (int)memory);
    rig_start_with((rig_options){.memory = memory, .grace = ACCOUNT_GRACE, .disks = true}, yaml);
    run.supplier = add_supplier("supplier");
}

static void try_seed(void) {
    memset(&run, 0, sizeof run);
    for (int i = 0; i < CLIENTS; i++) {
        int index = i < CONSUMERS ? i : CONSUMERS + (i - CONSUMERS) / 2;
        account *books = run.clients[i].account = &run.model.all[index];
        books->is_group = i >= CONSUMERS;
        snprintf(books->name, sizeof books->name, "group%u", (uint8_t)index);
    }
    start_channel();
    /* The channel lists only so many lost consumers. */
    for (int step = 0;
         step < STEPS && run.model.lost_count + 2 * ACCOUNTS < COUNT_OF(run.model.lost); step++) {
        if (one_in(2))
            act_on_channel();
        else
            act_as(&run.clients[below(CLIENTS)]);
        check(false);
    }
    wind_down();
}

static void every_event_has_one_outcome(void **state) {
    (void)state;
    try_seeds(RUNS, try_seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_event_has_one_outcome, print_failed_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
