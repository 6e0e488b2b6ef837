/* Closing on a thread that is slow to get its turn again. */
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

#include <pthread.h>
#include <stdatomic.h>

static _Thread_local bool oversleeps;
static atomic_bool asleep, woken;

/* Stands in for the C library's. The timed waits of libncs are all by the steady clock. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int pthread_cond_timedwait(pthread_cond_t *condition,
                                                                  pthread_mutex_t *lock,
                                                                  const struct timespec *until) {
    if (!oversleeps) return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, until);
    oversleeps = false;
    pthread_mutex_unlock(lock);
    for (asleep = true; !woken;) pause_ms(2);
    return pthread_mutex_lock(lock);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static bool wake(void *unused) {
    (void)unused;
    woken = true;
    return true;
}

static ncs_status close_and_oversleep(void *consumer) {
    oversleeps = true;
    return ncs_consumer_close(consumer);
}

static void a_consumer_that_reconnects_while_it_closes_gives_up_its_durable_name(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.durable = "logger";
    options.polled = true; /* with no thread to join, its first wait is for the service */
    ncs_consumer **consumer = site_alloc(s, sizeof(ncs_consumer *));
    assert_ok(ncs_consumer_open(client, "fridge", &options, consumer));

    relay_set(between, RELAY_DROP_TO_SERVICE);
    site_defer(s, STAGE_UNBLOCK, wake, NULL);
    task *closing = task_start(s, close_and_oversleep, consumer);
    WAIT_UNTIL(asleep);
    relay_cut(between, RELAY_PASS);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CONNECTED) > 0);
    woken = true;
    assert_contains(task_expect(closing, NCS_TIMEOUT), "may not be stored");
    assert_ok(fridge_claim(client, "logger", recorder_new(s), consumer));
    assert_ok(ncs_consumer_close(consumer));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_consumer_that_reconnects_while_it_closes_gives_up_its_durable_name),
    };
    return RUN_TESTS(tests);
}
