/* Moving the oldest batches to disk.
 *
 * That starts at half the budget, well before suppliers would have to wait. */
#include "ncservice/engine/backlog/spill.h"

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/channel/channel.h"

enum { MAX_WRITE_BYTES = 8 * 1024 * 1024 };

static engine *engine_of(const entry *batch) {
    return batch->source->channel->engine;
}

void spill_line_up(entry *batch) {
    engine *owner = engine_of(batch);
    list_remove(&batch->in_line);
    list_append(batch->stored ? &owner->stored : &owner->unstored, &batch->in_line);
}

void spill_note_written(entry *batch) {
    engine *owner = engine_of(batch);
    if (!batch->source->channel->keeps_events) owner->spilling -= entry_footprint(batch);
    list_remove(&batch->in_line);
    if (batch->stored)
        list_append(&owner->stored, &batch->in_line);
    else if (!batch->source->channel->keeps_events)
        list_insert_before(owner->unstored.next, &batch->in_line);
}

bool spill_disk_is_spent(const engine *owner) {
    return owner->spilling + budget_disk_used(owner) >= owner->options.disk;
}

void spill_run(engine *owner) {
    uint64_t target = owner->options.memory / 2;
    for (entry *each; owner->used > target && (each = LIST_POP(&owner->stored, entry, in_line));) {
        entry_retain(each);
        stretch_fold(each);
        entry_evict(each);
        entry_release(each);
    }
    const archive *scratch = &owner->archives[ARCHIVE_SCRATCH];
    if (owner->used <= target || !scratch->storage || scratch->writing || owner->stopping) return;
    /* Going somewhat below the mark makes each write worth its cost. */
    uint64_t wanted = MIN(owner->used - target + owner->options.memory / 16, MAX_WRITE_BYTES);
    while (owner->spilling < wanted && !spill_disk_is_spent(owner)) {
        entry *oldest = LIST_FRONT(&owner->unstored, entry, in_line);
        if (!oldest || !shelf_put(oldest)) break;
        owner->spilling += entry_footprint(oldest);
    }
}
