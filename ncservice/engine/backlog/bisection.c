/* Bisecting a batch log. A damaged row tells no time, and nor does one that repeats earlier events,
 * so the search looks past those. */
#include "ncservice/engine/backlog/bisection.h"

#include "ncservice/engine/backlog/row.h"

enum { PROBE_ROWS = 32, PROBE_BYTES = 2048 };

static uint64_t middle_of(const bisection *self) {
    return self->low + (self->high - self->low) / 2;
}

storage_job bisection_next_read(const bisection *self, const backlog *home) {
    bool goes_on = self->untelling_until;
    return (storage_job){
        .from = backlog_key(home, STORAGE_BATCH, MAX(middle_of(self), self->untelling_until)),
        .until = self->high,
        .max_ids = goes_on ? PROBE_ROWS : 1,
        .max_bytes = PROBE_BYTES,
        .only_values = true};
}

/* Returns whether the row told on which side it lies. */
static bool narrow_by_row(bisection *self, const storage_row *row) {
    Ncs__StoredBatch *head = NULL;
    if (row->key.part || row_read_batch(row, &head)) return false;
    uint64_t end = row->key.id + head->count;
    bool tells = !head->repeat || end <= self->position;
    if (end <= self->position || (tells && head->utc < self->since))
        self->low = end;
    else if (tells)
        self->high = middle_of(self);
    ncs__stored_batch__free_unpacked(head, NULL);
    return tells;
}

void bisection_narrow(bisection *self, const storage_job *read) {
    size_t count = read->outcome.status ? 0 : read->row_count;
    self->untelling_until = 0;
    for (size_t i = 0; i < count; i++)
        if (narrow_by_row(self, &read->rows[i])) return;
    uint64_t next = count && !read->complete ? read->rows[count - 1].key.id + 1 : self->high;
    if (next < self->high)
        self->untelling_until = next;
    else
        self->high = middle_of(self);
}
