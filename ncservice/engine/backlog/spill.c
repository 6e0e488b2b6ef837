/* Moving the oldest batches to disk. That starts at half the budget, well before suppliers would
 * have to wait. */
#include "ncservice/engine/backlog/spill.h"

#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/disk_range.h"

enum { MAX_WRITE_BYTES = 8 * 1024 * 1024 };

void spill_run(backlogs *all) {
    const memory_budget *memory = &all->service->memory;
    uint64_t target = memory->size / 2;
    for (entry *each; memory->used > target && (each = LIST_POP(&all->stored, entry, in_line));) {
        entry_retain(each);
        disk_range_fold(each);
        entry_evict(each);
        entry_release(each);
    }

    if (memory->used <= target || !all->scratch.storage || all->scratch.writing ||
        all->service->stopping)
        return;
    /* Going somewhat below the mark makes each write worth its cost. */
    uint64_t wanted = MIN(memory->used - target + memory->size / 16, MAX_WRITE_BYTES);
    while (all->spilling < wanted && !backlogs_disk_is_spent(all)) {
        entry *oldest = LIST_FRONT(&all->unstored, entry, in_line);
        if (!oldest || !batch_writes_add(oldest)) break;
        all->spilling += entry_footprint(oldest);
    }
}
