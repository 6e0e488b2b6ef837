/* Moving the oldest batches to disk. That starts at half the budget, well before suppliers would
 * have to wait, or earlier if a large event needs the room. */
#include "ncservice/engine/backlog/spill.h"

#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/disk_share.h"
#include "ncservice/engine/backlog/folding.h"
#include "ncservice/engine/core/transfer.h"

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

/* Deliveries that frozen clients leave unread beyond the usual take the place of backlogs. */
static uint64_t memory_target(const runtime *service) {
    uint64_t size = service->memory.size, unread = transfer_unread(service);
    return size / 2 - MIN(unread - MIN(unread, size / 4), size / 4);
}

/* False when out of memory. */
static bool spill(backlogs *all, entry *batch) {
    if (!batch_writes_add(batch)) return false;
    all->spilling += entry_footprint(batch);
    return true;
}

/* It leaves the common line, so that other channels' entries get their turn. */
static void pass_over(backlog *home, entry *batch) {
    list_remove(&batch->in_line);
    list_append(&home->passed_over, &batch->in_line);
    list_append(&home->shared->over_share, &home->in_over_share);
}

static void spill_passed_over(backlog *home, uint64_t wanted) {
    LIST_EACH (each, &home->passed_over, entry, in_line)
        if (home->shared->spilling >= wanted || disk_share_is_spent(home) ||
            !spill(home->shared, each))
            return;
    list_remove(&home->in_over_share);
}

void spill_run(backlogs *all) {
    const memory_budget *memory = &all->service->memory;
    uint64_t target = MIN(memory_target(all->service), memory_ceiling(memory));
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
    LIST_EACH (each, &all->over_share, backlog, in_over_share) spill_passed_over(each, wanted);
    for (entry *oldest;
         all->spilling < wanted && (oldest = LIST_FRONT(&all->unstored, entry, in_line));) {
        backlog *home = oldest->source->backlog;
        if (!list_is_empty(&home->passed_over) || disk_share_is_spent(home))
            pass_over(home, oldest);
        else if (!spill(all, oldest))
            break;
    }
}

void spill_all(backlogs *all) {
    if (!all->scratch.storage) return;
    LIST_EACH (home, &all->over_share, backlog, in_over_share) {
        LIST_EACH (each, &home->passed_over, entry, in_line)
            if (!spill(all, each)) return;
        list_remove(&home->in_over_share);
    }
    LIST_EACH (each, &all->unstored, entry, in_line)
        if (!spill(all, each)) return;
}
