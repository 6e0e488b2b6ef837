/* Tracking the ranges of rows that a channel's queues have yet to read. */
#include "ncservice/engine/backlog/batch_log.h"

void batch_log_init(batch_log *self) {
    *self = (batch_log){0};
    list_init(&self->readers);
    list_init(&self->outgoing);
    list_init(&self->writing);
}

void batch_log_add_reader(batch_log *self, log_reader *added) {
    list_init(&added->ranges);
    list_append(&self->readers, &added->in_log);
}

void batch_log_add_range(batch_log *self, row_range *added, list *before) {
    list_insert_before(before, &added->in_reader);
    self->ranges++;
    self->replays += added->is_replay;
}

void batch_log_remove_range(batch_log *self, row_range *old) {
    list_remove(&old->in_reader);
    self->ranges--;
    self->replays -= old->is_replay;
}

bool batch_log_will_read(const batch_log *self, uint64_t position) {
    if (!self->ranges) return false;
    LIST_EACH (each, &self->readers, log_reader, in_log) {
        const row_range *first = LIST_FRONT(&each->ranges, row_range, in_reader);
        const row_range *last = LIST_BACK(&each->ranges, row_range, in_reader);
        if (first && first->from <= position && position < last->until) return true;
    }
    return false;
}
