/* A channel's shelf. */
#include "ncservice/engine/backlog/batch_writes.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/match.h"

/* A sweep takes time in proportion to the entries in memory, so it is not made for each change. */
#define SWEEP_DELAY (100 * MILLISECOND)

enum {
    /* Retention lets go in steps of this fraction of itself. */
    PERIODS_PER_RETENTION = 128,
    /* Suppliers that vanished may yet return and resend. This many are remembered for that. */
    MAX_VANISHED = 1024,
    PASSING_BYTES = 1024 * 1024,
};

/* Less may be only the time between reading one clock and the other. */
#define LEAST_STEP (100 * MILLISECOND)

archive_index shelf_archive(const channel *home) {
    return home->keeps_events ? ARCHIVE_DURABLE : ARCHIVE_SCRATCH;
}

static storage_key batch_key(const channel *home, uint64_t position) {
    return (storage_key){home->id, STORAGE_BATCH, position, 0};
}

/* Retention */

static period *periods_of(const channel *home, size_t *count) {
    *count = home->shelf.periods.size / sizeof(period);
    return (period *)(void *)home->shelf.periods.data;
}

uint64_t shelf_retained_from(const channel *home, int64_t since) {
    size_t count = 0;
    const period *all = periods_of(home, &count);
    for (size_t i = 0; i < count; i++)
        if (all[i].end > since) return all[i].position;
    return home->position;
}

/* The ends are dates, so as to outlast a restart. When the clock is set they move with it, and
 * each period keeps the time that it had left. */
static void follow_clock(channel *home) {
    int64_t offset = home->engine->now.utc - home->engine->now.steady;
    int64_t step = home->shelf.clock_offset ? offset - home->shelf.clock_offset : 0;
    if (home->shelf.clock_offset && step > -LEAST_STEP && step < LEAST_STEP) return;
    home->shelf.clock_offset = offset;
    size_t count = 0;
    period *all = periods_of(home, &count);
    for (size_t i = 0; i < count; i++) all[i].end += step;
    if (home->shelf.history_start > 0) home->shelf.history_start += step;
    if (step) journal_mark_channel(home);
}

static int64_t period_length(const channel *home) {
    return MAX(home->settings->retention / PERIODS_PER_RETENTION, 10 * MILLISECOND);
}

int64_t shelf_longest_retention(const channel *home) {
    return clock_after(home->settings->retention, period_length(home));
}

/* Where Retention has just been turned on, the events before the first retained one are gone. */
static void find_history_start(channel *home) {
    shelf *self = &home->shelf;
    if (!home->settings->retention == !self->history_start) return;
    size_t count = 0;
    const period *all = periods_of(home, &count);
    if (!home->settings->retention)
        self->history_start = 0;
    else if (shelf_retained_from(home, INT64_MIN) == 0)
        self->history_start = INT64_MIN;
    else
        self->history_start = count ? all->end - period_length(home) : home->engine->now.utc;
    journal_mark_channel(home);
}

void shelf_age(channel *home) {
    follow_clock(home);
    find_history_start(home);
    engine *owner = home->engine;
    int64_t retention = home->settings->retention;
    size_t count = 0, over = 0;
    period *all = periods_of(home, &count);
    while (over < count && (!retention || clock_after(all[over].end, retention) <= owner->now.utc))
        over++;
    int64_t left = over < count ? clock_after(all[over].end, retention) - owner->now.utc : NEVER;
    timer_set(&owner->timers, &home->shelf.period_over, clock_after(owner->now.steady, left));
    if (!over) return;
    if (retention) home->shelf.history_start = all[over - 1].end;
    memmove(all, all + over, (count - over) * sizeof *all);
    home->shelf.periods.size -= over * sizeof *all;
    journal_mark_channel(home);
    shelf_sweep_soon(home);
}

static int64_t new_period_end(const channel *home) {
    return home->engine->now.utc + period_length(home);
}

void shelf_retune(channel *home) {
    follow_clock(home);
    size_t count = 0;
    period *all = periods_of(home, &count);
    if (count && all[count - 1].end > new_period_end(home)) {
        all[count - 1].end = new_period_end(home);
        journal_mark_channel(home);
    }
    shelf_age(home);
}

static void on_period_over(timer *fired) {
    shelf_age(OWNER_OF(fired, channel, shelf.period_over));
}

static bool retain(channel *home, uint64_t position) {
    follow_clock(home);
    int64_t retention = home->settings->retention, now = home->engine->now.utc;
    size_t count = 0;
    const period *all = periods_of(home, &count);
    if (!retention || (count && now < all[count - 1].end)) return true;
    find_history_start(home);
    period added = {position, new_period_end(home)};
    buffer_append(&home->shelf.periods, &added, sizeof added);
    bool appended = !home->shelf.periods.failed;
    home->shelf.periods.failed = false;
    journal_mark_channel(home);
    shelf_age(home);
    return appended;
}

/* Entries */

bool shelf_adopt(entry *batch) {
    return table_add(&batch->source->channel->shelf.entries, &batch->in_table, batch,
                     &batch->position, sizeof batch->position);
}

void shelf_keep_source(source *from, uint64_t end) {
    if (!from->kept || list_is_linked(&from->in_leaving)) journal_mark_source(from, true);
    if (!from->kept) source_retain(from);
    from->kept = true;
    from->end = MAX(from->end, end);
    list_remove(&from->in_leaving);
}

bool shelf_put(entry *batch) {
    channel *home = batch->source->channel;
    if (!retain(home, batch->position) || !shelf_adopt(batch)) return false;
    list_remove(&batch->in_line);
    list_append(&home->shelf.outgoing, &entry_retain(batch)->in_line);
    shelf_keep_source(batch->source, entry_end(batch));
    archive *disk = &home->engine->archives[shelf_archive(home)];
    disk->waiting_batches++;
    disk->waiting_bytes += batch->frame_size;
    archive_touch(home, shelf_archive(home), true);
    return true;
}

static bool is_covered(const channel *home, const entry *batch) {
    if (entry_end(batch) > shelf_retained_from(home, INT64_MIN)) return true;
    if (!home->shelf.stretches || (!batch->folded && !home->shelf.replays)) return false;
    LIST_EACH (each, &home->queues, queue, in_channel) {
        const stretch *first = LIST_FRONT(&each->stretches, stretch, in_stretches);
        const stretch *last = LIST_BACK(&each->stretches, stretch, in_stretches);
        if (first && first->row <= batch->position && batch->position < last->until) return true;
    }
    return false;
}

void shelf_forget(entry *batch) {
    channel *home = batch->source->channel;
    list_remove(&batch->in_line);
    table_remove(&home->shelf.entries, &batch->in_table);
    if (!batch->stored || home->closing || is_covered(home, batch)) return;
    changes_erase(&home->shelf.erasures, batch_key(home, batch->position), entry_end(batch));
    archive_touch(home, shelf_archive(home), false);
}

bool shelf_is_backlogged(const channel *home) {
    return home->shelf.stretches || home->evicted || home->shelf.periods.size ||
           home->bytes > PASSING_BYTES;
}

/* Sweeping */

static void on_sweep_due(timer *fired) {
    channel *home = OWNER_OF(fired, channel, shelf.sweep);
    home->shelf.wants_sweep = true;
    archive_touch(home, shelf_archive(home), true);
}

void shelf_sweep_soon(channel *home) {
    engine *owner = home->engine;
    if (home->closing || timer_is_set(&home->shelf.sweep) ||
        !owner->archives[shelf_archive(home)].storage)
        return;
    timer_set(&owner->timers, &home->shelf.sweep, owner->now.steady + SWEEP_DELAY);
}

typedef struct range {
    uint64_t from, until;
} range;

static int compare_ranges(const void *one, const void *other) {
    uint64_t a = ((const range *)one)->from, b = ((const range *)other)->from;
    return (a > b) - (a < b);
}

static void sweep_sources(channel *home, uint64_t first_covered) {
    size_t vanished = 0;
    TABLE_EACH (each, &home->sources, source, in_table)
        vanished += !each->finished && !each->supplier;
    /* The oldest come first. */
    TABLE_EACH (each, &home->sources, source, in_table) {
        if (!each->kept || each->references > 1 || each->end > first_covered) continue;
        if (home->keeps_events && !each->finished && vanished-- <= MAX_VANISHED) {
            vanished++;
            continue;
        }
        list_append(&home->shelf.leaving, &each->in_leaving);
    }
}

static void sweep(channel *home, buffer *changes) {
    range retained = {shelf_retained_from(home, INT64_MIN), INT64_MAX};
    uint64_t first_covered = retained.from, next = 0;
    buffer needed = {0};
    buffer_append(&needed, &retained, sizeof retained);
    LIST_EACH (owner, &home->queues, queue, in_channel) {
        LIST_EACH (each, &owner->stretches, stretch, in_stretches) {
            buffer_append(&needed, &(range){each->row, each->until}, sizeof(range));
            first_covered = MIN(first_covered, each->row);
        }
    }
    TABLE_EACH (each, &home->shelf.entries, entry, in_table)
        buffer_append(&needed, &(range){each->position, entry_end(each)}, sizeof(range));
    range *all = (range *)(void *)needed.data;
    size_t count = needed.failed ? 0 : needed.size / sizeof *all;
    if (count) qsort(all, count, sizeof *all, compare_ranges);
    for (size_t i = 0; i < count; i++) {
        if (next < all[i].from) changes_erase(changes, batch_key(home, next), all[i].from);
        next = MAX(next, all[i].until);
    }
    changes->failed |= needed.failed;
    buffer_free(&needed);
    sweep_sources(home, first_covered);
}

/* Writing */

void shelf_collect(channel *home, buffer *changes, bool lean) {
    shelf *self = &home->shelf;
    if (home->keeps_events && home->engine->archives[ARCHIVE_DURABLE].trouble.status)
        changes->failed |= match_again(home) != NCS_OK;
    if (self->wants_sweep || self->erasures.failed)
        sweep(home, changes);
    else
        buffer_append(changes, self->erasures.data, self->erasures.size);
    self->wants_sweep = false;
    buffer_free(&self->erasures);
    LIST_EACH (each, &self->leaving, source, in_leaving)
        if (home->keeps_events)
            changes_erase(changes, (storage_key){home->id, STORAGE_SOURCE, each->id, 0},
                          each->id + 1ULL);
    for (entry *each; !lean && (each = LIST_POP(&self->outgoing, entry, in_line));) {
        list_append(&self->writing, &each->in_line);
        /* Of a batch that nobody can ever want, only its supplier's progress needs keeping. */
        each->stored = !list_is_empty(&each->claims) || self->periods.size || self->replays;
        if (each->stored) row_put_batch(changes, batch_key(home, each->position), each);
    }
}

static void let_source_go(source *old) {
    list_remove(&old->in_leaving);
    list_remove(&old->in_journal);
    old->kept = false;
    source_release(old);
}

void shelf_written(channel *home, bool written) {
    shelf *self = &home->shelf;
    if (!written) {
        self->wants_sweep = true;
        for (entry *each; (each = LIST_BACK(&self->writing, entry, in_line));) {
            each->stored = false;
            list_remove(&each->in_line);
            list_insert_before(self->outgoing.next, &each->in_line);
        }
        /* Events that were only to be spilled may be handled before the disk has room. */
        for (entry *each;
             !home->keeps_events && (each = LIST_BACK(&self->outgoing, entry, in_line));) {
            table_remove(&self->entries, &each->in_table);
            spill_note_written(each);
            entry_release(each);
        }
        return;
    }
    LIST_EACH (each, &self->leaving, source, in_leaving) let_source_go(each);
    for (entry *each; (each = LIST_POP(&self->writing, entry, in_line));) {
        spill_note_written(each);
        if (home->keeps_events) channel_commit(each, NULL);
        entry_release(each);
    }
    channel_enforce(home);
}

/* Life */

void shelf_init(channel *home) {
    shelf *self = &home->shelf;
    list_init(&self->outgoing);
    list_init(&self->writing);
    list_init(&self->leaving);
    self->sweep.fire = on_sweep_due;
    self->period_over.fire = on_period_over;
}

void shelf_free(channel *home) {
    shelf *self = &home->shelf;
    for (entry *each; (each = LIST_POP(&self->writing, entry, in_line)) ||
                      (each = LIST_POP(&self->outgoing, entry, in_line));) {
        spill_note_written(each);
        entry_release(each);
    }
    TABLE_EACH (each, &home->sources, source, in_table)
        if (each->kept) let_source_go(each);
    timer_cancel(&home->engine->timers, &self->sweep);
    timer_cancel(&home->engine->timers, &self->period_over);
    buffer_free(&self->erasures);
    buffer_free(&self->periods);
}
