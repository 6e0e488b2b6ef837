/* A consumer that returns to a service which has lost its place is never taken back in time. Each
 * supplier closes, so the client no longer knows that supplier's events as repeats. */
#include "tests/system/outcomes.h"

#define KEPT PERSISTENT_EVENTS "KeepLast: true\n"
#define RETAINED KEPT "Retention: 1h\n"
#define RETAINED_BY_SIZE KEPT "RetentionBytes: 1M\n"
#define SHORT_GRACE ARGS("--client-timeout", "1s", "--grace", "200ms")

static void back_up(site *s) {
    run_ncs(s, 0, "backup", site_format(s, "%s/backup", s->folder));
}

/* The reader stays away until the caller thaws it. */
static void replace_store(site *s, process *reader, const char *script) {
    process_freeze(reader);
    process_kill(s->service);
    site_shell(s, script);
    site_restart_service(s);
}

static void restore(site *s, process *reader) {
    replace_store(s, reader, "cp -R backup/default data/");
}

/* Once the reader is back, it is sent 99, which shows that nothing else is on its way. */
static void assert_returns_to(site *s, process *reader, const char *numbers) {
    process_thaw(reader);
    process_await_err(reader, "reconnected");
    channel_send(s, 99, 99);
    await_printed(s, reader, site_format(s, "%s 99", numbers));
    process_await_err(reader, "gap in channel");
}

static void check_restore(site *s, const char *yaml, const char *option, const char *before,
                          const char *after) {
    channel_start(s, yaml, NULL);
    channel_send(s, 1, 2);
    back_up(s);
    channel_send(s, 3, 3);
    process *reader = start_reader(s, option);
    channel_send(s, 4, 4);
    await_printed(s, reader, before);
    restore(s, reader);
    channel_send(s, 11, 13);
    assert_returns_to(s, reader, after);
}

static void after_a_restore_one_from_last_gets_only_new_events(site *s) {
    check_restore(s, RETAINED, "--from=last", "3-4", "3-4 11-13");
}

static void after_a_restore_one_from_now_gets_only_new_events(site *s) {
    check_restore(s, RETAINED, "--as=gui", "4", "4 11-13");
}

static void after_a_restore_one_from_the_start_gets_only_new_events(site *s) {
    check_restore(s, RETAINED, "--from=start", "1-4", "1-4 11-13");
}

static void after_a_restore_one_from_a_time_gets_only_new_events(site *s) {
    check_restore(s, RETAINED, "--from=-1h", "1-4", "1-4 11-13");
}

/* The backup is of an earlier run than the one that the consumer came to. */
static void a_replay_that_a_restore_interrupts_goes_on_where_it_was(site *s) {
    channel_start(s, RETAINED, NULL);
    for (int64_t i = 1; i <= 6; i++) channel_send(s, i, i);
    back_up(s);
    site_restart_service(s);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, "gui");
    options.from = NCS_FROM_START;
    options.prefetch = 2;
    ncs_consumer *consumer = NULL;
    recorder_hold(seen);
    assert_ok(ncs_consumer_open(site_client(s, NULL), "c", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    WAIT_UNTIL(recorder_count(seen) == 1);

    size_t connections = recorder_states(seen, NCS_STATE_CONNECTED);
    process_kill(s->service);
    site_shell(s, "cp -R backup/default data/");
    site_restart_service(s);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) > connections);
    recorder_release(seen);
    drain_consumer(consumer);
    assert_samples(seen, 1, 6);
}

static void check_old_kept_event(site *s, const char *yaml, const char *channels,
                                 const char *option) {
    channel_start(s, yaml, NULL);
    channel_send(s, 1, 2);
    back_up(s);
    channel_send(s, 3, 3);
    process *reader = start_sub(s, channels, "--json", "--from=last", option);
    await_printed(s, reader, "3");
    restore(s, reader);
    process_thaw(reader);
    process_await_err(reader, "gap in channel");
    channel_send(s, 99, 99);
    await_printed(s, reader, "3 99");
}

static void a_restored_kept_event_does_not_replace_a_newer_one(site *s) {
    check_old_kept_event(s, KEPT, "c", "--as=gui");
}

static void nor_does_it_for_a_pattern(site *s) {
    check_old_kept_event(s, RETAINED, "c*", "--as=gui");
}

static void nor_does_it_for_a_durable_pattern(site *s) {
    check_old_kept_event(s, RETAINED, "c*", "--durable=gui");
}

static void check_pending_in_backup(site *s, const char *option, const char *after) {
    channel_start(s, KEPT, NULL);
    process *reader = start_reader(s, option);
    process_freeze(reader);
    channel_send(s, 1, 1);
    back_up(s);
    process_thaw(reader);
    await_printed(s, reader, "1");
    for (int64_t i = 2; i <= 3; i++) {
        channel_send(s, i, i);
        WAIT_UNTIL(printed_count(reader) == i && channel_count(s, "pending") == 0);
    }
    restore(s, reader);
    channel_send(s, 11, 11);
    assert_returns_to(s, reader, after);
}

static void what_was_pending_in_the_backup_does_not_come_again(site *s) {
    check_pending_in_backup(s, "--as=gui", "1-3 11");
}

static void nor_does_it_for_newest_values(site *s) {
    check_pending_in_backup(s, "--latest", "1-3 11");
}

/* The client cannot tell it from an event whose dead letter the restore has lost. */
static void a_durable_consumer_gets_it_again(site *s) {
    check_pending_in_backup(s, "--durable=gui", "1-3 1 11");
}

static void check_wrong_store(site *s, const char *option) {
    channel_start(s, PERSISTENT_EVENTS, NULL);
    process *reader = start_reader(s, option);
    channel_send(s, 1, 1);
    WAIT_UNTIL(printed_count(reader) == 1 && channel_count(s, "pending") == 0);
    run_ncs(s, 0, "suspend", "c", "gui");
    channel_send(s, 3, 5);
    replace_store(s, reader, "mv data/default right");
    process_thaw(reader);
    process_await_err(reader, "reconnected");
    run_ncs(s, 0, "resume", "c", "gui");
    channel_send(s, 11, 11);
    await_printed(s, reader, "1 11");
    replace_store(s, reader, "rm -r data/default && mv right data/default");
    assert_returns_to(s, reader, "1 11 3-5");
}

static void a_start_on_the_wrong_store_does_not_cost_the_backlog(site *s) {
    check_wrong_store(s, "--as=gui");
}

static void nor_does_it_cost_a_durable_one(site *s) {
    check_wrong_store(s, "--durable=gui");
}

static void after_a_wipe_every_event_is_new(site *s) {
    channel_start(s, RETAINED, NULL);
    channel_send(s, 1, 5);
    process *reader = start_reader(s, "--from=last");
    await_printed(s, reader, "5");
    replace_store(s, reader, "rm -r data/default");
    channel_send(s, 11, 13);
    assert_returns_to(s, reader, "5 11-13");
}

static void check_lapse(site *s, const char *yaml, const char *option, const char *before,
                        const char *after) {
    channel_start(s, yaml, SHORT_GRACE);
    channel_send(s, 1, 2);
    process *reader = start_reader(s, "--as=gui", option);
    channel_send(s, 3, 3);
    await_printed(s, reader, before);
    WAIT_UNTIL(channel_count(s, "pending") == 0);
    process_freeze(reader);
    WAIT_UNTIL(channel_lost(s, "gui"));
    channel_send(s, 11, 13);
    assert_returns_to(s, reader, after);
}

static void after_a_lapse_the_replay_begins_where_it_was(site *s) {
    check_lapse(s, RETAINED_BY_SIZE, "--prefetch=8", "3", "3 11-13");
}

static void after_a_lapse_one_from_last_ends_on_the_kept_event(site *s) {
    check_lapse(s, BEST_EFFORT "KeepLast: true\n", "--from=last", "2-3", "2-3 13");
}

static void an_old_kept_event_of_another_type_does_not_prevent_the_replay(site *s) {
    channel_start(s, RETAINED_BY_SIZE, SHORT_GRACE);
    run_ncs(s, 0, "pub", "c", "Opened", "{}");
    channel_send(s, 1, 2);
    process *reader = start_sub(s, "c", "Sample", "--json", "--as=gui", "--from=last");
    await_printed(s, reader, "2");
    WAIT_UNTIL(channel_count(s, "pending") == 0);
    process_freeze(reader);
    WAIT_UNTIL(channel_lost(s, "gui"));
    channel_send(s, 11, 13);
    assert_returns_to(s, reader, "2 11-13");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(after_a_restore_one_from_last_gets_only_new_events),
        SITE_TEST(after_a_restore_one_from_now_gets_only_new_events),
        SITE_TEST(after_a_restore_one_from_the_start_gets_only_new_events),
        SITE_TEST(after_a_restore_one_from_a_time_gets_only_new_events),
        SITE_TEST(a_replay_that_a_restore_interrupts_goes_on_where_it_was),
        SITE_TEST(a_restored_kept_event_does_not_replace_a_newer_one),
        SITE_TEST(nor_does_it_for_a_pattern),
        SITE_TEST(nor_does_it_for_a_durable_pattern),
        SITE_TEST(what_was_pending_in_the_backup_does_not_come_again),
        SITE_TEST(nor_does_it_for_newest_values),
        SITE_TEST(a_durable_consumer_gets_it_again),
        SITE_TEST(a_start_on_the_wrong_store_does_not_cost_the_backlog),
        SITE_TEST(nor_does_it_cost_a_durable_one),
        SITE_TEST(after_a_wipe_every_event_is_new),
        SITE_TEST(after_a_lapse_the_replay_begins_where_it_was),
        SITE_TEST(after_a_lapse_one_from_last_ends_on_the_kept_event),
        SITE_TEST(an_old_kept_event_of_another_type_does_not_prevent_the_replay),
    };
    return RUN_TESTS(tests);
}
