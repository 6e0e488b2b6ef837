/* The batch log's part in each write: new rows, and sweeps for rows and sources to erase. */
#include "ncservice/engine/backlog/batch_writes.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/row.h"

bool batch_writes_add(entry *batch) {
    backlog *home = batch->source->backlog;
    if (!backlog_retain_next(home, batch->frame_size) || !entry_add_to_log(batch)) return false;
    list_remove(&batch->in_line);
    list_append(&home->log.outgoing, &entry_retain(batch)->in_line);
    if (!batch->repeat) source_remember(batch->source);
    store_writer_add_batch(backlog_writer(home), batch->frame_size);
    home->unwritten += entry_footprint(batch);
    backlog_mark_batches(home, true);
    return true;
}

/* Sweeping */

typedef struct row_span {
    uint64_t from, until;
} row_span;

static int compare_starts(const void *one, const void *other) {
    return COMPARE(((const row_span *)one)->from, ((const row_span *)other)->from);
}

static void sweep(backlog *home, buffer *changes) {
    row_span retained = {backlog_retained_from(home), INT64_MAX};
    uint64_t first_needed = retained.from, next = 0;
    buffer needed = {0};
    buffer_append(&needed, &retained, sizeof retained);
    LIST_EACH (reader, &home->log.readers, log_reader, in_log) {
        LIST_EACH (each, &reader->ranges, row_range, in_reader) {
            buffer_append(&needed, &(row_span){each->from, each->until}, sizeof(row_span));
            first_needed = MIN(first_needed, each->from);
        }
    }
    TABLE_EACH (each, &home->log.entries, entry, in_log)
        buffer_append(&needed, &(row_span){each->position, entry_end(each)}, sizeof(row_span));

    row_span *all = (row_span *)(void *)needed.data;
    size_t count = needed.failed ? 0 : needed.size / sizeof *all;
    if (count) qsort(all, count, sizeof *all, compare_starts);
    for (size_t i = 0; i < count; i++) {
        if (next < all[i].from)
            changes_erase(changes, backlog_key(home, STORAGE_BATCH, next), all[i].from);
        next = MAX(next, all[i].until);
    }
    changes->failed |= needed.failed;
    buffer_free(&needed);
    sources_sweep(home, first_needed);
    type_versions_sweep(home, first_needed);
}

/* Writing */

void batch_writes_collect(backlog *home, buffer *changes, bool partial) {
    batch_log *log = &home->log;
    if (log->wants_sweep || log->erasures.failed)
        sweep(home, changes);
    else
        buffer_append(changes, log->erasures.data, log->erasures.size);
    log->wants_sweep = false;
    buffer_free(&log->erasures);

    for (entry *each; !partial && (each = LIST_POP(&log->outgoing, entry, in_line));) {
        list_append(&log->writing, &each->in_line);
        /* Of a batch that nobody can ever want, only its supplier's progress needs keeping. */
        each->stored = !list_is_empty(&each->claims) || retention_holds_events(&home->retention) ||
                       log->replays;
        if (each->stored)
            row_put_batch(changes, backlog_key(home, STORAGE_BATCH, each->position), each);
    }
}

/* The entry's write is over, whether or not it is now stored. It goes back in line to spill. */
static void end_write(backlog *home, entry *batch) {
    backlogs *shared = home->shared;
    home->unwritten -= entry_footprint(batch);
    if (!home->keeps_events) shared->spilling -= entry_footprint(batch);
    list_remove(&batch->in_line);
    if (batch->stored)
        list_append(&shared->stored, &batch->in_line);
    else if (!home->keeps_events)
        list_insert_before(shared->unstored.next, &batch->in_line);
}

void batch_writes_failed(backlog *home) {
    batch_log *log = &home->log;
    log->wants_sweep = true;
    for (entry *each; (each = LIST_BACK(&log->writing, entry, in_line));) {
        each->stored = false;
        each->write_failed = true;
        list_remove(&each->in_line);
        list_insert_before(log->outgoing.next, &each->in_line);
    }
    /* Events that were only to be spilled may be handled before the disk has room. */
    for (entry *each; !home->keeps_events && (each = LIST_BACK(&log->outgoing, entry, in_line));) {
        table_remove(&log->entries, &each->in_log);
        end_write(home, each);
        entry_release(each);
    }
}

entry *batch_writes_next_written(backlog *home) {
    entry *next = LIST_POP(&home->log.writing, entry, in_line);
    if (next) end_write(home, next);
    return next;
}

void batch_writes_free(backlog *home) {
    for (entry *each; (each = LIST_POP(&home->log.writing, entry, in_line)) ||
                      (each = LIST_POP(&home->log.outgoing, entry, in_line));) {
        end_write(home, each);
        entry_release(each);
    }
}
