/* Counting a consumer's lost events, and calling its loss callback. */
#include "clients/c/consumer/losses.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A handler that fails on every event would otherwise write a line for each. */
#define FAILURE_LOG_INTERVAL (10 * SECOND)

static const struct {
    const char *name, *what;
} reasons[LOSS_REASONS] = {
    [0] = {"unknown", ""},
    [NCS_LOSS_GAP] = {"gap", ""},
    [NCS_LOSS_UNREADABLE] = {"unreadable", "could not be read"},
    [NCS_LOSS_LIMIT] = {"limit", "had to be discarded at a limit on pending events"},
    [NCS_LOSS_EXPIRED] = {"expired", "expired unhandled"},
    [NCS_LOSS_PURGED] = {"purged", "got purged by an operator"},
    [NCS_LOSS_DAMAGED] = {"damaged", "could not be read back from the service's disk"},
    [NCS_LOSS_LAPSED] = {"lapsed", "had no worker for longer than the grace period"},
    [NCS_LOSS_FAILED] = {"failed", "could not be handled"},
};

const char *ncs_loss_reason_name(ncs_loss_reason reason) {
    return reasons[(unsigned)reason < LOSS_REASONS ? reason : 0].name;
}

void losses_free(losses *self) {
    for (int i = 0; i < LOSS_REASONS; i++) free(self->failure_cause[i]);
    free(self->gap_cause);
}

/* From the service */

static void raise_withheld(losses *self, const Ncs__Losses *sent, bool needs_report) {
    const uint64_t totals[LOSS_REASONS] = {
        [NCS_LOSS_LIMIT] = sent->limit,   [NCS_LOSS_EXPIRED] = sent->expired,
        [NCS_LOSS_PURGED] = sent->purged, [NCS_LOSS_DAMAGED] = sent->damaged,
        [NCS_LOSS_LAPSED] = sent->lapsed, [GAPS_IN_SESSION] = sent->gaps,
    };
    for (int i = 0; i < LOSS_REASONS; i++) {
        if (needs_report) self->unreported[i] += totals[i] - MIN(totals[i], self->withheld[i]);
        self->withheld[i] = MAX(totals[i], self->withheld[i]);
    }
}

void losses_take_totals(losses *self, const Ncs__Losses *totals) {
    self->in_inbox = true;
    if (totals->gaps > self->withheld[GAPS_IN_SESSION]) {
        free(self->gap_cause);
        self->gap_cause = *totals->gap_cause ? strdup(totals->gap_cause) : NULL;
    }
    raise_withheld(self, totals, true);
}

void losses_take_skipped(losses *self, const Ncs__Losses *totals) {
    self->skipped = self->skipped_before + totals->skipped;
}

void losses_take_superseded(losses *self, const Ncs__Superseded *sent) {
    if (sent->total <= self->superseded_total) return;
    self->superseded += sent->total - self->superseded_total;
    self->superseded_total = sent->total;
}

void losses_note_attached(losses *self, const Ncs__Attached *answer, bool new_session, bool gap) {
    self->unreported[NCS_LOSS_GAP] += gap;
    if (!new_session) return;
    self->skipped_before = self->skipped;
    bool goes_on = self->base->session && answer->kept && !answer->went_back;
    if (answer->superseded && !goes_on) self->superseded_total = answer->superseded->total;
    if (!answer->kept || answer->went_back) memset(self->withheld, 0, sizeof self->withheld);
    if (answer->told) raise_withheld(self, answer->told, false);
}

/* To the program */

void losses_report(losses *self, ncs_loss_reason reason, uint64_t count, const char *detail,
                   bool quietly) {
    const attachment *base = self->base;
    self->discarded += count;
    self->gaps += !count;
    if (quietly) return;
    if (reason == NCS_LOSS_FAILED && !self->on_loss) {
        self->unlogged += count;
        if (clock_steady() < self->quiet_until) return;
        self->quiet_until = clock_steady() + FAILURE_LOG_INTERVAL;
        count = self->unlogged;
        self->unlogged = 0;
    }
    char message[ERROR_SIZE];
    if (reason == NCS_LOSS_GAP && detail)
        snprintf(message, sizeof message, "there is a gap in channel \"%s\": %s", base->channel,
                 detail);
    else if (reason == NCS_LOSS_GAP)
        snprintf(
            message, sizeof message,
            "there may be a gap in channel \"%s\": the service restarted, or did not keep this "
            "consumer's place",
            base->channel);
    else
        snprintf(message, sizeof message, "%" PRIu64 " event%s on channel \"%s\" %s%s%s", count,
                 count == 1 ? "" : "s", base->channel, reasons[reason].what, detail ? ": " : "",
                 detail ? detail : "");
    client_unlock(base->client);
    if (self->on_loss)
        self->on_loss(&(ncs_loss){reason, count, base->channel, message}, base->user);
    else
        log_write(&base->client->log, NCS_LOG_WARNING, "consumer \"%s\": %s", base->name, message);
    client_lock(base->client);
}

void losses_report_withheld(losses *self, int index, uint64_t count) {
    if (index == GAPS_IN_SESSION)
        losses_report(self, NCS_LOSS_GAP, 0, self->gap_cause, false);
    else
        losses_report(self, (ncs_loss_reason)index, index == NCS_LOSS_GAP ? 0 : count, NULL, false);
    self->unreported[index] -= count;
}

void losses_add_failure(losses *self, ncs_loss_reason reason, const char *cause) {
    free(self->failure_cause[reason]);
    self->failure_cause[reason] = cause && *cause ? strdup(cause) : NULL;
    self->failed[reason]++;
    self->has_failed = true;
}

void losses_report_failures(losses *self, bool quietly) {
    for (int i = 0; self->has_failed && i < LOSS_REASONS; i++) {
        uint64_t count = self->failed[i];
        char *cause = self->failure_cause[i];
        self->failure_cause[i] = NULL;
        if (count) losses_report(self, (ncs_loss_reason)i, count, cause, quietly);
        self->failed[i] -= count;
        free(cause);
    }
    self->has_failed = self->failed[NCS_LOSS_FAILED] || self->failed[NCS_LOSS_UNREADABLE];
}

/* Back to the service */

static uint64_t reported(const losses *self, int index) {
    return self->withheld[index] - MIN(self->withheld[index], self->unreported[index]);
}

void losses_to_wire(const losses *self, Ncs__Ack *ack) {
    ack->told_limit = reported(self, NCS_LOSS_LIMIT);
    ack->told_expired = reported(self, NCS_LOSS_EXPIRED);
    ack->told_purged = reported(self, NCS_LOSS_PURGED);
    ack->told_damaged = reported(self, NCS_LOSS_DAMAGED);
    ack->told_lapsed = reported(self, NCS_LOSS_LAPSED);
    ack->told_gaps = reported(self, GAPS_IN_SESSION);
    ack->told_gap = self->gaps && !self->unreported[NCS_LOSS_GAP];
}
