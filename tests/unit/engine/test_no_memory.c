/* Each of the engine's allocations fails in turn. A client may be refused or cut off, and tries
 * again; then every event must have arrived once and in order, and all memory must be back. */
#include "ncservice/engine/engine.h"
#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"
#include "tests/unit/scarcity.h"

/* The rig's own allocations are exempt, so the linker sends its calls of the engine through here.
 */
#define WITHIN_ENGINE(type, name, parameters, call)                                                \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        __attribute__((cleanup(leave_engine))) bool inside = true;                                 \
        scarcity.exempt = !inside;                                                                 \
        call;                                                                                      \
    }

static void leave_engine(const bool *inside) {
    scarcity.exempt = *inside;
}

WITHIN_ENGINE(connection *, engine_receive,
              (engine * self, void *to, connection *from, blob *frame, moment now),
              return __real_engine_receive(self, to, from, frame, now))
WITHIN_ENGINE(int64_t, engine_advance, (engine * self, moment now),
              return __real_engine_advance(self, now))
WITHIN_ENGINE(void, engine_disconnect, (engine * self, connection *gone, moment now),
              __real_engine_disconnect(self, gone, now))
WITHIN_ENGINE(void, engine_finish_job, (engine * self, storage_job *job, moment now),
              __real_engine_finish_job(self, job, now))

WITHIN_ENGINE(ncs_status, engine_configure, (engine * self, const cdb *tree, moment now),
              return __real_engine_configure(self, tree, now))

typedef struct scenario {
    const char *yaml;
    rig_options options;
    sim_interest wants;
    size_t padding;
    bool crashes;
    bool fails; /* the consumer retries one event, and rejects others */
} scenario;

/* Only one allocation fails, so a second try must work. */
#define INSIST(call) assert_true((call) == NCS_OK || (call) == NCS_OK)

static void bring_back(sim_consumer *gui, sim_supplier *mount) {
    if (!gui->peer.link) INSIST(attach_consumer(gui));
    if (!mount->peer.link) INSIST(attach_supplier(mount));
}

/* Adds what it handles to `numbers`. The waits are for what the engine tries again by itself. */
static void catch_up(sim_consumer *gui, sim_supplier *mount, buffer *numbers) {
    uint32_t newest = 0;
    for (int i = 0; i < 4; i++) {
        bring_back(gui, mount);
        while (gui->peer.link && gui->ack.settled < gui->received) {
            const sim_arrival *next = arrival_at(gui, gui->ack.settled);
            /* A job may come again, if it is marked. */
            if (!gui->wants.group || next->number > newest ||
                !(next->header.flags & DELIVERY_REDELIVERED))
                buffer_printf(numbers, "%u ", next->number);
            newest = next->number;
            acknowledge(gui, 1);
        }
        rig_wait(1100);
    }
}

static void play(const scenario *script) {
    rig_options options = script->options;
    options.fallible = true;
    rig_start_with(options, script->yaml);
    sim_consumer *gui = new_consumer("gui");
    sim_supplier *mount = new_supplier("mount");
    gui->wants = script->wants;
    INSIST(attach_consumer(gui));
    INSIST(attach_supplier(mount));
    buffer numbers = {0};
    for (int round = 0; round < 2; round++) {
        sim_event wanted = {.level = 2, .timeout = 900000, .padding = script->padding};
        for (int i = 0; i < 2; i++) publish(mount, wanted, {.type = ALARM}, wanted);
        peer_drop(&gui->peer);
        if (script->crashes && !round) rig_crash(true);
        catch_up(gui, mount, &numbers);
    }
    scarcity.failing = 0;
    size_t count = scarcity.count;
    catch_up(gui, mount, &numbers);
    buffer_append(&numbers, "", 1);
    assert_string_equal((const char *)numbers.data, "1 3 4 6 7 9 10 12 ");
    buffer_free(&numbers);
    assert_int_equal(mount->accepted, 12);
    expect_channel("memory", 0);
    scarcity.count = count;
}

enum { FAILING_EVENTS = 5, RETRIED = 2, FIRST_REJECTED = 3, LAST_REJECTED = 4 };

typedef struct logger_program {
    sim_consumer *consumer;
    bool retried, mended;
    bool handled[FAILING_EVENTS + 1];
} logger_program;

/* One that is cut off starts afresh, as a simulated consumer does not send its outcomes again. */
static void work_through(logger_program *self, const scenario *script, sim_supplier *mount) {
    for (int i = 0; i < 5; i++) {
        if (!self->consumer || !self->consumer->peer.link) self->consumer = new_consumer("gui");
        sim_consumer *gui = self->consumer;
        gui->wants = script->wants;
        bring_back(gui, mount);
        while (gui->peer.link && gui->ack.settled < gui->received) {
            uint32_t number = arrival_at(gui, gui->ack.settled)->number;
            if (number == RETRIED && !self->retried) {
                self->retried = true;
                fail_next(gui, NCS__OUTCOME__KIND__RETRY, 1);
            } else if (number >= FIRST_REJECTED && number <= LAST_REJECTED && !self->mended) {
                fail_next(gui, NCS__OUTCOME__KIND__REJECT, 0);
            } else {
                self->handled[number] = true;
                acknowledge(gui, 1);
            }
        }
        rig_wait(1100);
    }
}

static bool lists_the_rejected(void) {
    uint32_t tries[FAILING_EVENTS + 1] = {0};
    return rig_dead(NCS__ADMIN__ACTION__DEAD_LIST, "", "$level > 1", tries) == 2 &&
           tries[FIRST_REJECTED] && tries[LAST_REJECTED];
}

static void play_failures(const scenario *script) {
    rig_options options = script->options;
    options.fallible = true;
    rig_start_with(options, script->yaml);
    sim_supplier *mount = new_supplier("mount");
    logger_program program = {0};
    work_through(&program, script, mount);
    sim_event wanted = {.level = 2};
    publish(mount, wanted, wanted, wanted, wanted, wanted);
    work_through(&program, script, mount);
    if (script->crashes) rig_crash(true);
    assert_true(lists_the_rejected() || lists_the_rejected());
    program.mended = true;
    for (int i = 0; i < 2; i++) {
        rig_dead(NCS__ADMIN__ACTION__DEAD_RETRY, "", "", NULL);
        work_through(&program, script, mount);
    }
    scarcity.failing = 0;
    size_t count = scarcity.count;
    work_through(&program, script, mount);
    for (size_t i = 1; i <= FAILING_EVENTS; i++) assert_true(program.handled[i]);
    expect_channel("delivered", FAILING_EVENTS);
    expect_channel("dead", 0);
    expect_channel("memory", 0);
    scarcity.count = count;
}

static void sweep(scenario script) {
    size_t failing = 0;
    do {
        scarcity.count = 0;
        scarcity.failing = ++failing;
        (script.fails ? play_failures : play)(&script);
    } while (scarcity.count >= failing);
    assert_true(failing > 50);
}

#define STATUS_ONLY .subscriptions = {{"lab.Status", {"$level > 1"}}}

static void a_plain_channel_loses_nothing(void **state) {
    (void)state;
    sweep((scenario){"Timeout: 0", .wants = {STATUS_ONLY}});
}

static void an_ordered_channel_with_limits_loses_nothing(void **state) {
    (void)state;
    sweep((scenario){"OrderPolicy: PriorityOrder\nMaxQueueLength: 3\nMaxEventsPerConsumer: 50",
                     .wants = {STATUS_ONLY, .prefetch = 1}});
}

static void a_backlog_on_disk_loses_nothing(void **state) {
    (void)state;
    sweep((scenario){"Timeout: 0", .options = {.memory = 64 * KIB, .disks = true},
                     .wants = {STATUS_ONLY, .prefetch = 1}, .padding = 12000});
}

static void a_persistent_channel_loses_nothing_across_a_crash(void **state) {
    (void)state;
    sweep((scenario){"EventReliability: Persistent", .options = {.disks = true},
                     .wants = {STATUS_ONLY, .durable = "gui"}, .crashes = true});
}

static void a_group_loses_nothing(void **state) {
    (void)state;
    sweep((scenario){"{EventReliability: Persistent, Groups: {farm: {MaxDeliveries: 0}}}",
                     .options = {.disks = true}, .wants = {STATUS_ONLY, .group = "farm"},
                     .crashes = true});
}

static void a_durable_consumer_loses_no_retry_and_no_dead_letter(void **state) {
    (void)state;
    sweep((scenario){"EventReliability: Persistent", .options = {.disks = true},
                     .wants = {.durable = "gui"}, .crashes = true, .fails = true});
}

static void a_group_loses_no_retry_and_no_dead_letter(void **state) {
    (void)state;
    sweep((scenario){"Groups: {farm: {MaxDeliveries: 0}}", .wants = {.group = "farm"},
                     .fails = true});
}

static void new_settings_reach_a_client_however_memory_runs_out(void **state) {
    (void)state;
    size_t failing = 0, cut_off = 0;
    do {
        scarcity.failing = 0;
        rig_start_with((rig_options){.fallible = true}, "MaximumBatchSize: 0");
        sim_consumer *gui = join_plain("gui");
        scarcity.count = 0;
        scarcity.failing = ++failing;
        assert_int_equal(rig_reload("{MaximumBatchSize: 7, PacingInterval: 1s}"), NCS_OK);
        size_t count = scarcity.count;
        scarcity.failing = 0;
        cut_off += !gui->peer.link;
        if (!gui->peer.link) assert_int_equal(attach_consumer(gui), NCS_OK);
        assert_int_equal(gui->maximum_batch_size, 7);
        scarcity.count = count;
    } while (scarcity.count >= failing);
    assert_int_not_equal(cut_off, 0);
}

int main(void) {
    scarcity.exempt = true;
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_plain_channel_loses_nothing),
        RIG_TEST(an_ordered_channel_with_limits_loses_nothing),
        RIG_TEST(a_backlog_on_disk_loses_nothing),
        RIG_TEST(a_persistent_channel_loses_nothing_across_a_crash),
        RIG_TEST(a_group_loses_nothing),
        RIG_TEST(a_durable_consumer_loses_no_retry_and_no_dead_letter),
        RIG_TEST(a_group_loses_no_retry_and_no_dead_letter),
        RIG_TEST(new_settings_reach_a_client_however_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
