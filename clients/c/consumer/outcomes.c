/* Keeping the outcomes that the service has not confirmed, and putting them into acknowledgements.
 */
#include "clients/c/consumer/outcomes.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* After a long outage the reasons alone could pass the size of a frame. The rest go without. */
enum { MAX_REASON_BYTES = 2 * 1024 * 1024 };

typedef struct outcome_record {
    Ncs__Outcome__Kind kind;
    uint64_t first, count, serial;
    int64_t delay;
    char *reason;
} outcome_record;

static outcome_record *records_of(const outcomes *self, size_t *count) {
    *count = self->records.size / sizeof(outcome_record);
    return (outcome_record *)(void *)self->records.data;
}

bool outcomes_add(outcomes *self, Ncs__Outcome__Kind kind, uint64_t first, uint64_t count,
                  const char *reason, int64_t delay) {
    size_t known = 0;
    outcome_record *all = records_of(self, &known), *last = self->unsent ? &all[known - 1] : NULL;
    if (!reason) reason = "";
    if (last && last->kind == kind && last->first + last->count == first && last->delay == delay &&
        strcmp(last->reason ? last->reason : "", reason) == 0) {
        last->count += count;
        return true;
    }
    outcome_record added = {
        kind, first, count, self->serial + 1, delay, *reason ? strdup(reason) : NULL};
    buffer_append(&self->records, &added, sizeof added);
    if (self->records.failed) {
        self->records.failed = false;
        free(added.reason);
        return false;
    }
    self->serial++;
    self->unsent++;
    return true;
}

/* The acknowledgement's own count says the same of them. */
static void drop_covered(outcomes *self, uint64_t settled) {
    size_t count = 0;
    outcome_record *all = records_of(self, &count);
    size_t first = count - self->unsent, kept = first;
    for (size_t i = first; i < count; i++)
        if (all[i].kind != NCS__OUTCOME__KIND__HANDLED || all[i].first + all[i].count > settled)
            all[kept++] = all[i];
    self->unsent = kept - first;
    self->records.size = kept * sizeof *all;
}

static int compare_firsts(const void *one, const void *other) {
    return COMPARE((*(Ncs__Outcome *const *)one)->first, (*(Ncs__Outcome *const *)other)->first);
}

bool outcomes_to_wire(outcomes *self, bool again, Ncs__Ack *ack) {
    drop_covered(self, ack->settled);
    size_t known = 0, bytes = 0;
    const outcome_record *all = records_of(self, &known);
    size_t count = again ? known : self->unsent;
    if (!count) return true;
    ack->outcomes = malloc(count * (sizeof(void *) + sizeof(Ncs__Outcome)));
    if (!ack->outcomes) return false;
    Ncs__Outcome *next = (Ncs__Outcome *)(ack->outcomes + count);
    for (const outcome_record *each = all + known - count; each < all + known; each++, next++) {
        ncs__outcome__init(next);
        next->kind = each->kind;
        next->first = each->first;
        next->count = each->count;
        next->delay = each->delay;
        bytes += each->reason ? strlen(each->reason) : 0;
        if (each->reason && bytes <= MAX_REASON_BYTES) next->reason = each->reason;
        ack->outcomes[ack->n_outcomes++] = next;
    }
    qsort(ack->outcomes, count, sizeof(void *), compare_firsts);
    ack->outcomes_serial = self->serial;
    self->unsent = 0;
    return true;
}

void outcomes_confirm(outcomes *self, uint64_t serial) {
    size_t count = 0, done = 0;
    outcome_record *all = records_of(self, &count);
    while (done < count && all[done].serial <= serial) free(all[done++].reason);
    if (!done) return;
    memmove(all, all + done, (count - done) * sizeof *all);
    self->records.size -= done * sizeof *all;
    self->unsent = MIN(self->unsent, count - done);
}

void outcomes_free(outcomes *self) {
    outcomes_confirm(self, UINT64_MAX);
    buffer_free(&self->records);
}
