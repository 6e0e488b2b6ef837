/* Keeps a channel's length right as events move between claims and disk ranges. */
#include "ncservice/engine/backlog/range_tally.h"

#include <stdlib.h>

static bool is_counted(const entry *batch, uint32_t index) {
    return batch->on_disk[index] || (batch->tallies && batch->tallies[index]);
}

bool range_tally_prepare(entry *batch) {
    if (!batch->on_disk) batch->on_disk = calloc(batch->count, sizeof *batch->on_disk);
    return batch->on_disk != NULL;
}

void range_tally_add(const claim *folding) {
    entry *batch = folding->entry;
    for (uint32_t i = 0; i < folding->events.count; i++) {
        folding->queue->backlog->tallies.length += !is_counted(batch, folding->events.first + i);
        batch->on_disk[folding->events.first + i]++;
    }
}

void range_tally_remove(entry *batch, const bool *taken) {
    for (uint32_t i = 0; i < batch->count && batch->on_disk; i++) {
        if (!taken[i] || !batch->on_disk[i]) continue;
        batch->on_disk[i]--;
        batch->source->backlog->tallies.length -= !is_counted(batch, i);
    }
}

void range_tally_restart(backlog *home) {
    TABLE_EACH (each, &home->log.entries, entry, in_log) {
        free(each->on_disk);
        each->on_disk = NULL;
    }
    LIST_EACH (owner, &home->queues, queue, in_backlog) {
        LIST_EACH (each, &owner->on_disk.ranges, disk_range, rows.in_reader) each->counted = false;
        queue_line_up_ranges(owner);
    }
    home->tallies.length = home->tallies.count;
    home->service->memory.room_was_made = true;
}
