/* The one place where an event stops being pending. */
#include "ncservice/engine/backlog/outcome.h"

#include "ncservice/engine/roles/consumer/consumer.h"

const char *outcome_name(outcome reason) {
    static const char *const names[DISCARD_REASONS] = {
        "limit",  "expired", "purged", "unreadable", "damaged", "dismissed", "undeliverable",
        "lapsed", "timeout", "kicked", "denied",     "restart", "closed"};
    return names[reason];
}

/* A limit or a deadline may discard for as long as the consumer lives, so only the first time is
 * logged. The other reasons have log lines that say more. */
static void log_first_discard(const queue *owner, outcome reason) {
    if (owner->outcomes[reason] || reason > DISCARD_UNREADABLE || reason == DISCARD_PURGED) return;
    log_write(owner->channel->engine->host.log, NCS_LOG_INFO,
              "channel \"%s\" has begun to discard events for %s, with the reason \"%s\"",
              owner->channel->name, member_describe(&owner->consumer->member).text,
              outcome_name(reason));
}

void outcome_record(queue *owner, outcome result, uint64_t count, consumer *reporter) {
    consumer *reader = owner->consumer;
    owner->pending -= count;
    if (!reader || !count) return;
    log_first_discard(owner, result);
    owner->outcomes[result] += count;
    queue_changed(owner);
    if (!reporter) {
        journal_await_discard(reader);
        consumer_wake(reader);
        return;
    }
    if (result != OUTCOME_HANDLED) reader->dropped[result] += count;
    if (reporter == reader) return;
    /* A worker has figures of its own beside its group's. */
    reporter->queue.outcomes[result] += count;
    if (result != OUTCOME_HANDLED) reporter->dropped[result] += count;
}

void outcome_record_unqueued(queue *owner, outcome reason, uint64_t count) {
    owner->pending += count;
    outcome_record(owner, reason, count, NULL);
}

uint64_t outcomes_lost(const uint64_t *outcomes) {
    uint64_t total = 0;
    for (int i = 0; i < DISCARD_CLOSED; i++) total += outcomes[i];
    return total;
}

void outcomes_of_channel(const channel *home, uint64_t *outcomes) {
    memcpy(outcomes, home->lost.outcomes, sizeof home->lost.outcomes);
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        for (int i = 0; i < OUTCOME_COUNT && !each->is_worker; i++)
            outcomes[i] += each->queue.outcomes[i];
}
