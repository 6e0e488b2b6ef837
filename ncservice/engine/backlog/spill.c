/* Moving the oldest batches to disk. That starts at half the budget, well before suppliers would
 * have to wait. */
#include "ncservice/engine/backlog/spill.h"

#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/folding.h"

enum { MAX_WRITE_BYTES = 8 * 1024 * 1024 };

/* Frees the memory of one stored entry: of its frame, or of its claims. False if there is none.
 * `*read_back` is set if a queue had read it for a choice that is still to be made. */
static bool free_oldest(backlogs *all, bool *read_back) {
    if (folding_is_due(all) && folding_fold_oldest(all, read_back)) return true;
    entry *oldest = LIST_POP(&all->stored, entry, in_line);
    if (!oldest) return false;
    entry_retain(oldest);
    bool had_folded = oldest->folded;
    if (folding_fold_plain(oldest)) {
        list_append(&all->evicted, &oldest->in_line);
        *read_back |= had_folded;
    }
    entry_evict(oldest);
    entry_release(oldest);
    return true;
}

void spill_run(backlogs *all) {
    const memory_budget *memory = &all->service->memory;
    uint64_t target = memory->size / 2;
    bool read_back = false;
    while (memory->used > target && free_oldest(all, &read_back)) {
    }

    /* What was read back would be read again and again if newer batches left it no room. */
    if ((memory->used <= target && !read_back) || !all->scratch.storage || all->scratch.writing ||
        all->service->stopping)
        return;
    /* Going somewhat below the mark makes each write worth its cost. */
    uint64_t excess = memory->used - MIN(memory->used, target);
    uint64_t wanted = MIN(excess + memory->size / 16, MAX_WRITE_BYTES);
    while (all->spilling < wanted && !backlogs_disk_is_spent(all)) {
        entry *oldest = LIST_FRONT(&all->unstored, entry, in_line);
        if (!oldest || !batch_writes_add(oldest)) break;
        all->spilling += entry_footprint(oldest);
    }
}
