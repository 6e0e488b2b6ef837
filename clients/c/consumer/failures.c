/* Deciding between a retry and a reject, and giving back the events that follow a retry. */
#include "clients/c/consumer/failures.h"

#include "base/text.h"

void failures_reopen(failures *self, const event_key *key, uint64_t number) {
    if (!event_sources_reopen(self->sources, key)) acks_fail_for_memory(self->acks, number);
}

static void tell(failures *self, Ncs__Outcome__Kind kind, uint64_t number, uint64_t count,
                 const char *reason, int delay_ms) {
    char text[MAX_REASON + 1];
    text_escape(text, sizeof text, reason ? reason : "");
    self->acks->failed += count;
    acks_add_outcome(self->acks, kind, number, count, text, MAX(delay_ms, 0) * MILLISECOND);
}

void failures_reject(failures *self, uint64_t number, uint64_t count, const char *reason) {
    tell(self, NCS__OUTCOME__KIND__REJECT, number, count, reason, 0);
}

static bool has_another_try(const failures *self, const event_key *key, ncs_outcome outcome) {
    const ncs_consumer_options *options = self->options;
    if ((outcome != NCS_OUTCOME_RETRY && outcome != NCS_OUTCOME_PUT_BACK) ||
        !self->acks->takes_outcomes)
        return false;
    if (options->max_deliveries) return key->failures + 1ULL < options->max_deliveries;
    return options->durable || options->group || outcome == NCS_OUTCOME_PUT_BACK;
}

void failures_note(failures *self, const event_key *key, uint64_t number, const verdict *said) {
    failures_reopen(self, key, number);
    if (has_another_try(self, key, said->outcome)) {
        tell(self, NCS__OUTCOME__KIND__RETRY, number, 1, said->reason, said->delay_ms);
        self->retried = self->must_return ? MAX(self->retried, number) : number;
        self->must_return = !self->options->group;
        return;
    }
    failures_reject(self, number, 1, said->reason);
    if (said->outcome == NCS_OUTCOME_UNREADABLE)
        losses_add_failure(self->losses, NCS_LOSS_UNREADABLE, said->reason);
    else if (!failures_become_dead_letters(self))
        losses_add_failure(self->losses, NCS_LOSS_FAILED, said->reason);
}

/* Events that were taken and put back count as seen. */
static void reopen_put_back(failures *self, const inbox_item *delivery) {
    const event_source *from = event_sources_find(self->sources, delivery->header.source);
    const uint8_t *at = delivery->next, *end = delivery->batch->data + delivery->batch->size;
    event_record record;
    for (uint32_t left = delivery->left;
         from && left > delivery->never_read && (at = batch_read_record(at, end, &record)); left--)
        failures_reopen(
            self,
            &(event_key){from->identity, delivery->base + record.index, delivery->header.floor, 0},
            acks_settled(self->acks));
}

/* If the failed event is from before a restart of the service, the service sends it again by
 * itself, with the others from then. That is, if it has kept them. */
void failures_return_later_events(failures *self) {
    if (!self->must_return) return;
    self->must_return = false;
    acks *counts = self->acks;
    bool is_current = self->retried >= counts->session_start;
    if (!is_current && !counts->place_was_kept) return;
    if (is_current) acks_return_rest(counts);
    LIST_EACH (each, &self->inbox->items, inbox_item, in_inbox) {
        if (!is_current && acks_settled(counts) >= counts->session_start) break;
        if (each->kind != INBOX_DELIVERY) continue;
        reopen_put_back(self, each);
        acks_count_unhandled(counts, each->left);
        inbox_remove(each);
    }
    acks_send(counts);
}
