/* What a client asks of its service, and when. */
#include <ncs/binding.h>

#include "schemas/frame.h"
#include "tests/system/harness.h"
#include "tests/system/keys.h"
#include "tests/system/relay.h"

/* The batches and demands that the relay has dropped: "u" for a batch whose answer may be put off,
 * "b" for any other, and "d". A short ZeroMQ frame is a byte of flags, its size, and its bytes. */
static const char *overheard(site *s, relay *between) {
    size_t size = relay_dropped_bytes(between);
    require(size <= RELAY_KEPT_BYTES);
    char *letters = site_alloc(s, size + 1), *next = letters;
    const uint8_t *at = relay_dropped(between), *end = at + size;
    for (; end - at >= 2 && end - at >= 2 + at[1]; at += 2 + at[1]) {
        require(at[0] == 0 && at[1] > 1);
        if (at[2] == FRAME_BATCH) *next++ = at[3] & 1 ? 'u' : 'b';
        if (at[2] != FRAME_REQUEST) continue;
        Ncs__Request *request = ncs__request__unpack(NULL, at[1] - 1U, at + 3);
        require(request);
        if (request->body_case == NCS__REQUEST__BODY_DEMAND) *next++ = 'd';
        ncs__request__free_unpacked(request, NULL);
    }
    return letters;
}

/* Of a lone event, a flush, and another lone event. The pauses only keep the events apart. */
static void expect_around_a_flush(site *s, recorder *fates, const char *expected) {
    site_start_naming(s, NULL);
    relay *between = relay_start_with_service(s, "1h");
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, fates);
    send_samples(supplier, 1, 1);
    /* This is answered only after any demand of that flush has passed the relay. */
    open_supplier(client, "weather", NULL, NULL);
    relay_set(between, RELAY_DROP_TO_SERVICE);
    pause_ms(1);
    publish_samples(supplier, 2, 2);
    assert_int_equal(ncs_flush(supplier, 0), NCS_TIMEOUT);
    /* By now the answer is overdue, and the supplier lets no more of them wait. */
    pause_ms(25);
    publish_samples(supplier, 3, 3);
    WAIT_UNTIL(count_text(overheard(s, between), "u") + count_text(overheard(s, between), "b") ==
               2);
    assert_string_equal(overheard(s, between), expected);
    relay_cut(between, RELAY_PASS);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static void a_flush_asks_for_the_answer_that_a_lone_event_let_wait(site *s) {
    expect_around_a_flush(s, NULL, "udb");
}

static void with_a_fate_callback_no_answer_may_wait(site *s) {
    expect_around_a_flush(s, recorder_new(s), "bb");
}

typedef struct outage {
    relay *between;
    recorder *seen;
} outage;

/* As an interrupt check, it keeps the closing thread away as a busy machine might. */
static bool sit_out(void *user) {
    outage *self = user;
    ncs_thread_set_interrupt_check(NULL, NULL);
    relay_cut(self->between, RELAY_PASS);
    WAIT_UNTIL(recorder_states(self->seen, NCS_STATE_CONNECTED) == 1);
    return false;
}

static void a_consumer_that_returns_while_it_is_closing_still_leaves(site *s) {
    site_start_naming(s, NULL);
    outage cut = {relay_start_with_service(s, "1h"), recorder_new(s)};
    ncs_client_options patient = recorder_client_options(recorder_new(s));
    patient.timeout_ms = PATIENCE_MS;
    /* With no thread of its own, the answer to its leaving is the first thing it waits for. */
    ncs_consumer_options options = recorder_consumer_options(cut.seen, "gui");
    options.polled = true;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, &patient), "fridge", &options, &consumer));
    relay_set(cut.between, RELAY_DROP_TO_SERVICE);
    ncs_thread_set_interrupt_check(sit_out, &cut);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(recorder_states(cut.seen, NCS_STATE_CONNECTED), 1);
    WAIT_UNTIL(!site_consumer_info(s, "fridge", "gui"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_flush_asks_for_the_answer_that_a_lone_event_let_wait),
        SITE_TEST(with_a_fate_callback_no_answer_may_wait),
        SITE_TEST(a_consumer_that_returns_while_it_is_closing_still_leaves),
    };
    return RUN_TESTS(tests);
}
