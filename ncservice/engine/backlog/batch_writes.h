/* A channel's shelf: its batches as rows of a storage. A persistent channel writes each batch
 * before it is accepted; any other writes one only when memory is short.
 *
 * A row stays while its entry is in memory, a stretch covers it, or Retention holds it. */
#ifndef ENGINE_SHELF_H
#define ENGINE_SHELF_H

#include "ncservice/engine/state.h"

/* The events from `position` to the next period's were all accepted before `end`, in UTC. */
typedef struct period {
    uint64_t position;
    int64_t end;
} period;

typedef struct shelf {
    table entries;          /* those with a row, by position */
    list outgoing, writing; /* entries, each with a reference */
    buffer erasures;
    list leaving;              /* sources whose last row goes with the write under way */
    size_t stretches, replays; /* in its queues; the second are the unmatched among them */
    bool wants_sweep;
    timer sweep;

    buffer periods;
    timer period_over;
    /* Every event accepted from this time on is retained. It is INT64_MIN if none was ever let go,
     * and 0 without Retention. */
    int64_t history_start;
    int64_t clock_offset; /* UTC less steady time, as their ends count it; 0 until it is known */
} shelf;

void shelf_init(channel *home);

/* Call it once the channel's queues are gone. */
void shelf_free(channel *home);

archive_index shelf_archive(const channel *home);

/* Has the entry written. False when out of memory. */
bool shelf_put(entry *batch);

/* Registers an entry that was made from its row. False when out of memory. */
bool shelf_adopt(entry *batch);

/* The entry is leaving memory. */
void shelf_forget(entry *batch);

/* The source has rows, so it must outlive its entries. */
void shelf_keep_source(source *from, uint64_t end);

/* Looks soon for rows and sources that nothing needs. */
void shelf_sweep_soon(channel *home);

/* Whether the channel holds events beyond those passing through. */
bool shelf_is_backlogged(const channel *home);

/* The first position that Retention holds of the events accepted at `since` or later. */
uint64_t shelf_retained_from(const channel *home, int64_t since);

/* By this long after its acceptance, Retention has let go of an event. */
int64_t shelf_longest_retention(const channel *home);
/* Lets go of what Retention no longer holds. */
void shelf_age(channel *home);

/* The same after a reload. A shorter Retention also cuts short the period under way. */
void shelf_retune(channel *home);

/* For the archive. */
void shelf_collect(channel *home, buffer *changes, bool lean);
void shelf_written(channel *home, bool written);

#endif
