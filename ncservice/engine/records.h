/* A persistent channel's records: itself, its sources, and its consumers with their places. Each is
 * marked when it changes, and written as it stands in the next write. Marking does nothing for what
 * is not kept. */
#ifndef ENGINE_JOURNAL_H
#define ENGINE_JOURNAL_H

#include "ncservice/engine/state.h"

/* The rows of a record: what seldom changes, and what changes with every batch. */
enum { PART_DEFINITION = 0, PART_PROGRESS = 1 };

typedef struct journal {
    bool channel_changed;
    list sources;
    table amendments; /* shares from which events were taken out of turn */
} journal;

void journal_init(channel *home);
void journal_free(channel *home);

void journal_mark_channel(channel *home);
void journal_mark_source(source *from, bool definition);
void journal_mark_consumer(consumer *reader, bool definition);
void journal_mark_share(queue *owner, entry *batch);

/* The queue has counted its share of that batch as damaged, and must not after a restart again. */
void journal_mark_lost(queue *owner, uint64_t position);

bool journal_keeps(const consumer *reader);

/* Holds back all that is sent to the consumer until its record is written as it stands now. */
void journal_await(consumer *reader);
/* The same after a discard. If the consumer heard of that, or got later events, and a crash then
 * undid it, the service would count as handled what the consumer has lost. */
void journal_await_discard(consumer *reader);

/* The consumer is going for good. */
void journal_forget(consumer *reader);

/* For the archive. A `lean` write has none of the events that await acceptance, so the records must
 * not speak of them; after one, or after a failure, everything is written again. */
void journal_collect(channel *home, buffer *changes, bool lean);
void journal_written(channel *home, bool whole);

#endif
