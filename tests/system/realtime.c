/* Real-time suppliers of samples, and the logbook. */
#include "tests/system/realtime.h"

logbook *logbook_new(site *s) {
    logbook *book = site_alloc(s, sizeof *book);
    book->told = recorder_new(s);
    return book;
}

void logbook_state(ncs_state state, const char *channel, const char *reason, void *user) {
    record_state(state, channel, reason, ((logbook *)user)->told);
}

void logbook_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *user) {
    logbook *book = user;
    record_fate(fate, first, count, reason, book->told);
    for (uint64_t i = first; i < first + count; i++)
        if (i >= LOGBOOK_SIZE || atomic_exchange(&book->fates[i], (uint8_t)fate))
            book->misreports++;
}

void logbook_queued(uint64_t first, uint64_t count, const char *reason, void *user) {
    logbook *book = user;
    for (uint64_t i = first; i < first + count; i++)
        if (i >= LOGBOOK_SIZE || !*reason || book->fates[i] ||
            atomic_exchange(&book->queued[i], true))
            book->misreports++;
    book->queued_count += count;
}

void expect_fates(logbook *book, uint64_t first, uint64_t last, ncs_fate fate) {
    for (uint64_t i = first; i <= last; i++) {
        WAIT_UNTIL(book->fates[i]);
        if (book->fates[i] != fate) FAIL("event %d has fate %d", (int)i, book->fates[i]);
    }
    assert_int_equal(book->misreports, 0);
}

void begin_outage(site *s, logbook *book) {
    size_t before = recorder_states(book->told, NCS_STATE_RECONNECTING);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(book->told, NCS_STATE_RECONNECTING) > before);
}

ncs_realtime *open_realtime(ncs_client *client, logbook *book, ncs_realtime_options options) {
    options.size = sizeof options;
    options.on_state = logbook_state;
    options.on_fate = logbook_fate;
    options.on_queued = logbook_queued;
    options.user = book;
    ncs_realtime *supplier = NULL;
    assert_ok(ncs_realtime_open(client, "fridge", &options, &supplier));
    assert_ok(ncs_realtime_declare(supplier, SAMPLE, NULL));
    return supplier;
}

ncs_status stage_sample(ncs_realtime *supplier, int64_t source, int64_t value, uint64_t *number) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.source = source;
    sample.number = value;
    ncs_publish_options options = {.size = sizeof options, .number = number};
    return ncs_realtime_publish(supplier, &sample.base, &options);
}

void stage_samples(ncs_realtime *supplier, int64_t first, int64_t last) {
    for (int64_t i = first; i <= last; i++) assert_ok(stage_sample(supplier, 0, i, NULL));
}

ncs_realtime_stats realtime_stats(ncs_realtime *supplier) {
    ncs_realtime_stats stats = {.size = sizeof stats};
    assert_ok(ncs_realtime_get_stats(supplier, &stats));
    return stats;
}
