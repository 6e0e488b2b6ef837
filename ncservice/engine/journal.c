/* A persistent channel's records. */
#include "ncservice/engine/journal.h"

#include <stdlib.h>

#include "ncservice/engine/consumer.h"
#include "ncservice/engine/known_types.h"
#include "ncservice/engine/row.h"
#include "ncservice/engine/source.h"
#include "ncservice/engine/stretch.h"
#include "ncservice/engine/supplier.h"

typedef struct amendment {
    table_node in_table;
    struct share {
        queue *queue;
        uint64_t position;
    } share;
    entry *entry; /* with a reference; NULL for a damaged batch, of which nothing is left */
    bool written; /* as it stands, in the write under way */
} amendment;

/* Marking */

bool journal_keeps(const consumer *reader) {
    const channel *home = reader->member.channel;
    if (reader->is_worker) return false;
    return home->keeps_events || (home->keeps_members && reader->member.durable);
}

void journal_mark_channel(channel *home) {
    if (!home->keeps_members) return;
    home->journal.channel_changed = true;
    archive_touch(home, ARCHIVE_DURABLE, false);
}

void journal_mark_source(source *from, bool definition) {
    channel *home = from->channel;
    if (!home->keeps_events || home->closing) return;
    from->definition_changed |= definition;
    list_append(&home->journal.sources, &from->in_journal);
    archive_touch(home, ARCHIVE_DURABLE, false);
}

void journal_mark_consumer(consumer *reader, bool definition) {
    if (!journal_keeps(reader)) return;
    reader->definition_changed |= definition;
    reader->progress_changed = true;
    archive_touch(reader->member.channel, ARCHIVE_DURABLE, false);
}

void journal_await(consumer *reader) {
    if (!journal_keeps(reader)) return;
    journal_mark_consumer(reader, true);
    reader->member.awaited =
        archive_hurry(&reader->member.channel->engine->archives[ARCHIVE_DURABLE]);
}

/* Without the memory for it, these events come again after a crash. */
static void amend(queue *owner, uint64_t position, entry *batch) {
    channel *home = owner->channel;
    if (!home->keeps_events) return;
    struct share key = {owner, position};
    amendment *found = table_find(&home->journal.amendments, &key, sizeof key);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found) return;
        found->share = key;
        if (!table_add(&home->journal.amendments, &found->in_table, found, &found->share,
                       sizeof key)) {
            free(found);
            return;
        }
    }
    if (batch && !found->entry) found->entry = entry_retain(batch);
    found->written = false;
}

void journal_mark_share(queue *owner, entry *batch) {
    amend(owner, batch->position, batch);
}

void journal_mark_lost(queue *owner, uint64_t position) {
    amend(owner, position, NULL);
}

static void free_amendment(channel *home, amendment *old) {
    table_remove(&home->journal.amendments, &old->in_table);
    if (old->entry) entry_release(old->entry);
    free(old);
}

void journal_forget(consumer *reader) {
    channel *home = reader->member.channel;
    uint64_t number = reader->member.number;
    TABLE_EACH (each, &home->journal.amendments, amendment, in_table)
        if (each->share.queue == &reader->queue) free_amendment(home, each);
    if (journal_keeps(reader) && !home->closing)
        archive_erase(&home->engine->archives[ARCHIVE_DURABLE],
                      (storage_key){home->id, STORAGE_CONSUMER, number, 0}, number + 1);
}

/* Writing */

static void put_channel(const channel *home, buffer *changes) {
    const period *periods = (const period *)(const void *)home->shelf.periods.data;
    size_t count = home->shelf.periods.size / sizeof *periods;
    Ncs__StoredChannel record = NCS__STORED_CHANNEL__INIT;
    record.name = home->name;
    record.keeps_events = home->keeps_events;
    record.types = known_types_to_wire(home, &record.n_types);
    record.period_positions = calloc(count + 1, sizeof(uint64_t));
    record.period_ends = calloc(count + 1, sizeof(int64_t));
    changes->failed |= !record.types || !record.period_positions || !record.period_ends;
    for (size_t i = 0; i < count && record.period_positions && record.period_ends; i++) {
        record.period_positions[record.n_period_positions++] = periods[i].position;
        record.period_ends[record.n_period_ends++] = periods[i].end;
    }
    changes_put(changes, (storage_key){home->id, STORAGE_CHANNEL, 0, PART_DEFINITION}, &record.base,
                NULL);
    free(record.types);
    free(record.period_positions);
    free(record.period_ends);
}

static void put_source(source *from, buffer *changes, bool lean) {
    storage_key key = {from->channel->id, STORAGE_SOURCE, from->id, PART_DEFINITION};
    if (from->definition_changed) {
        Ncs__StoredSource record = NCS__STORED_SOURCE__INIT;
        record.identity = WIRE_IDENTITY(from->identity);
        record.name = from->name;
        record.offers = source_offers_to_wire(from, 0, &record.n_offers);
        changes->failed |= !record.offers;
        changes_put(changes, key, &record.base, NULL);
        free(record.offers);
    }
    from->definition_changed = false;
    Ncs__StoredSourceProgress progress = NCS__STORED_SOURCE_PROGRESS__INIT;
    progress.accepted = lean ? from->accepted : from->taken;
    progress.settled = from->settled;
    progress.end = from->end;
    progress.finished = from->finished;
    key.part = PART_PROGRESS;
    changes_put(changes, key, &progress.base, NULL);
}

/* What is purged but still in flight is not owed after a restart, and a replay is not counted.
 * Returns how many events the first are. */
static uint64_t describe_place(const consumer *reader, bool lean,
                               Ncs__StoredConsumerProgress *out) {
    const queue *own = &reader->queue;
    out->row = out->position = own->channel->committed;
    out->pending = own->pending;
    out->replay_until = own->replay_until;
    out->replay_since = own->replay_since;
    bool found = false;
    uint64_t purged = 0;
    LIST_EACH (each, &own->claims, claim, in_queue) {
        uint64_t position = each->entry ? claim_position(each) : stretch_of(each)->position;
        if (!found && position >= reader->purged_until) {
            out->row = each->entry ? each->entry->position : stretch_of(each)->row;
            out->position = position;
            found = true;
        }
        if (position >= MAX(reader->purged_until, own->replay_until)) break;
        out->pending -= each->events.count;
        if (!found) purged += each->events.count;
    }
    LIST_EACH (each, &own->staged, claim, in_queue) {
        out->pending += lean ? 0 : each->events.count;
        out->owed_last |= lean && each->entry->repeat;
    }
    return purged;
}

static void put_consumer(consumer *reader, buffer *changes, bool lean) {
    const member *base = &reader->member;
    storage_key key = {base->channel->id, STORAGE_CONSUMER, base->number, PART_DEFINITION};
    if (reader->definition_changed) {
        Ncs__StoredConsumer record = NCS__STORED_CONSUMER__INIT;
        record.identity = WIRE_IDENTITY(base->identity);
        record.name = base->name;
        record.host = base->host;
        record.pid = base->pid;
        if (base->durable) record.durable = base->durable;
        record.group = reader->group != NULL;
        record.stopped = reader->group && reader->group->stopped;
        record.stop_untold = reader->group && reader->group->stop_untold;
        if (reader->wishes)
            record.interest = WIRE_BYTES(reader->wishes->data, reader->wishes->size);
        changes_put(changes, key, &record.base, NULL);
    }
    Ncs__StoredConsumerProgress progress = NCS__STORED_CONSUMER_PROGRESS__INIT;
    uint64_t purged = describe_place(reader, lean, &progress), dropped[DISCARD_REASONS];
    memcpy(dropped, reader->dropped, sizeof dropped);
    dropped[DISCARD_PURGED] += purged;
    queue_pass_holes(&reader->queue, progress.position);
    progress.holes = (uint64_t *)(void *)reader->queue.holes.data;
    progress.n_holes = reader->queue.holes.size / sizeof(uint64_t);
    progress.doubt_until = MAX(reader->doubt_until, reader->marked_until);
    progress.uncertain = base->connection || !list_is_empty(&reader->flight) ||
                         (reader->group && !list_is_empty(&reader->group->workers));
    progress.inherited = reader->inherited;
    progress.waiting_since = base->channel->engine->now.utc - queue_age(&reader->queue);
    progress.settled = reader->queue.settled + purged;
    progress.n_discarded = progress.n_told = progress.n_dropped = DISCARD_REASONS;
    progress.discarded = reader->queue.discarded;
    progress.told = reader->told;
    progress.dropped = dropped;
    key.part = PART_PROGRESS;
    changes_put(changes, key, &progress.base, NULL);
    reader->definition_changed = reader->progress_changed = false;
    TABLE_EACH (each, &reader->queue.views, view, in_table) each->floor_in_write = each->floor;
}

void journal_collect(channel *home, buffer *changes, bool lean) {
    journal *self = &home->journal;
    if (self->channel_changed) put_channel(home, changes);
    self->channel_changed = false;
    Ncs__StoredChannelProgress progress = NCS__STORED_CHANNEL_PROGRESS__INIT;
    progress.position = lean ? home->committed : home->position;
    progress.accepted = home->accepted + (lean ? 0 : home->awaiting);
    progress.last_member = home->last_member;
    changes_put(changes, (storage_key){home->id, STORAGE_CHANNEL, 0, PART_PROGRESS}, &progress.base,
                NULL);
    for (source *each; (each = LIST_POP(&self->sources, source, in_journal));)
        if (each->kept && !list_is_linked(&each->in_leaving)) put_source(each, changes, lean);
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        if (each->progress_changed) put_consumer(each, changes, lean);
    TABLE_EACH (each, &self->amendments, amendment, in_table) {
        row_put_share(changes, each->share.position, each->entry, each->share.queue);
        each->written = true;
    }
    if (!lean) keep_last_collect(home, changes);
}

static void mark_everything(channel *home) {
    journal_mark_channel(home);
    TABLE_EACH (each, &home->sources, source, in_table) journal_mark_source(each, true);
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        journal_mark_consumer(each, true);
    keep_last_mark_all(home);
    /* They must learn why they wait. */
    LIST_EACH (each, &home->roles[ROLE_SUPPLIER], supplier, member.in_channel)
        if (each->member.connection) supplier_wake(each);
}

void journal_written(channel *home, bool whole) {
    if (!whole) mark_everything(home);
    LIST_EACH (reader, &home->roles[ROLE_CONSUMER], consumer, member.in_channel) {
        /* It may have been waiting for this write, to be sent events or to read its replay. */
        if (reader->member.awaited || stretch_first(&reader->queue)) consumer_wake(reader);
        if (!member_is_awaiting(&reader->member)) reader->member.awaited = 0;
        if (!whole) continue;
        TABLE_EACH (each, &reader->queue.views, view, in_table)
            each->floor_stored = each->floor_in_write;
    }
    TABLE_EACH (each, &home->journal.amendments, amendment, in_table)
        if (whole && each->written) free_amendment(home, each);
}

void journal_init(channel *home) {
    list_init(&home->journal.sources);
}

void journal_free(channel *home) {
    for (int i = 0; i < ARCHIVE_COUNT; i++) {
        list_remove(&home->seats[i].in_due);
        list_remove(&home->seats[i].in_write);
    }
}
