/* A persistent channel's records. */
#include "ncservice/engine/records.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/group/variant.h"
#include "ncservice/engine/roles/supplier.h"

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

void journal_await_discard(consumer *reader) {
    const channel *home = reader->member.channel;
    if (home->keeps_events && reader->member.connection && !home->closing)
        reader->member.awaited = archive_hurry(&home->engine->archives[ARCHIVE_DURABLE]);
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
    record.history_start = home->shelf.history_start;
    record.lost = lost_to_store(home, &record.n_lost);
    changes->failed |=
        !record.lost || !record.types || !record.period_positions || !record.period_ends;
    for (size_t i = 0; i < count && record.period_positions && record.period_ends; i++) {
        record.period_positions[record.n_period_positions++] = periods[i].position;
        record.period_ends[record.n_period_ends++] = periods[i].end;
    }
    changes_put(changes, (storage_key){home->id, STORAGE_CHANNEL, 0, PART_DEFINITION}, &record.base,
                NULL);
    free(record.types);
    free(record.lost);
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
    size_t count = from->offer_count;
    uint64_t *positions = calloc(2 * count + 1, sizeof *positions);
    changes->failed |= !positions;
    if (!positions) return;
    for (size_t i = 0; i < count; i++) {
        positions[i] = from->offers[i].end;
        positions[count + i] = from->offers[i].purged_until;
    }
    progress.offer_ends = positions;
    progress.n_offer_ends = count;
    progress.offer_purges = positions + count;
    progress.n_offer_purges = from->has_purged ? count : 0;
    key.part = PART_PROGRESS;
    changes_put(changes, key, &progress.base, NULL);
    free(positions);
}

/* What lies in a replay is matched again after a restart, and so is not counted. */
static void describe_place(const consumer *reader, bool lean, Ncs__StoredConsumerProgress *out) {
    const queue *own = &reader->queue;
    const claim *oldest = LIST_FRONT(&own->claims, claim, in_queue);
    out->row = out->position = queue_settled_position(own);
    if (oldest) out->row = oldest->entry ? oldest->entry->position : stretch_of(oldest)->row;
    out->pending = own->pending;
    out->replay_until = own->replay_until;
    out->replay_since = own->replay_since;
    out->replay_owed = own->replay_owed;
    out->purged_until = own->purged_until;
    LIST_EACH (each, &own->claims, claim, in_queue) {
        if (claim_start(each) >= own->replay_until) break;
        out->pending -= each->entry ? each->events.count : stretch_of(each)->count;
    }
    LIST_EACH (each, &own->staged, claim, in_queue) {
        out->pending += lean ? 0 : each->events.count;
        out->owed_last |= lean && each->entry->repeat;
    }
    out->parked = own->parked;
    out->parked_at = reader->parked_at;
    out->parked_for = reader->parked_for;
}

/* What its program may have, of the events that are pending. */
static void describe_program(const consumer *reader, Ncs__StoredConsumerProgress *out) {
    const member *base = &reader->member;
    out->doubt_until = MAX(reader->doubt_until, reader->marked_until);
    out->uncertain = base->connection || !list_is_empty(&reader->flight) ||
                     (reader->group && !list_is_empty(&reader->group->workers));
    out->inherited = reader->inherited;
    out->connected = base->connection != NULL;
    out->sent_until = reader->queue.sent_until;
    out->session = base->session;
    out->session_settled = reader->settled - reader->session_start;
    if (reader->unheard_from) {
        out->connected = true;
        out->sent_until = reader->stored_sent_until;
        out->session = reader->stored_session;
        out->session_settled = reader->stored_settled;
    }
    out->connected |= !list_is_empty(&reader->flight);
}

static void put_definition(const consumer *reader, storage_key key, buffer *changes) {
    const member *base = &reader->member;
    Ncs__StoredConsumer record = NCS__STORED_CONSUMER__INIT;
    record.identity = WIRE_IDENTITY(base->identity);
    record.name = base->name;
    record.host = base->host;
    record.pid = base->pid;
    if (base->durable) record.durable = base->durable;
    if (reader->wishes) record.interest = WIRE_BYTES(reader->wishes->data, reader->wishes->size);
    if (reader->group) {
        record.group = true;
        record.stopped = reader->group->stopped;
        record.stop_untold = reader->group->stop_untold;
        record.variants = variants_to_store(reader->group, &record.n_variants);
        changes->failed |= !record.variants;
    }
    changes_put(changes, key, &record.base, NULL);
    free(record.variants);
}

static void put_consumer(consumer *reader, buffer *changes, bool lean) {
    const member *base = &reader->member;
    queue *own = &reader->queue;
    storage_key key = {base->channel->id, STORAGE_CONSUMER, base->number, PART_DEFINITION};
    if (reader->definition_changed) put_definition(reader, key, changes);

    Ncs__StoredConsumerProgress progress = NCS__STORED_CONSUMER_PROGRESS__INIT;
    describe_place(reader, lean, &progress);
    describe_program(reader, &progress);
    queue_pass_holes(own, progress.position);
    progress.holes = (uint64_t *)(void *)own->holes.data;
    progress.n_holes = own->holes.size / sizeof(uint64_t);
    progress.waiting_since = base->channel->engine->now.utc - queue_age(own);
    uint64_t discarded[DISCARD_REASONS];
    progress.settled = own->outcomes[OUTCOME_HANDLED];
    for (int i = 0; i < DISCARD_REASONS; i++) {
        discarded[i] = own->outcomes[i] - reader->dropped[i];
        progress.settled += reader->dropped[i];
    }
    progress.n_discarded = progress.n_told = progress.n_dropped = DISCARD_REASONS;
    progress.discarded = discarded;
    progress.told = reader->told;
    progress.dropped = reader->dropped;
    progress.gaps = reader->gaps;
    progress.gaps_told = reader->told[LOSS_GAPS];
    if (reader->gap_cause && progress.gaps_told < progress.gaps)
        progress.gap_cause = reader->gap_cause;
    key.part = PART_PROGRESS;
    changes_put(changes, key, &progress.base, NULL);
    reader->definition_changed = reader->progress_changed = false;
    TABLE_EACH (each, &own->views, view, in_table) each->floor_in_write = each->floor;
}

void journal_collect(channel *home, buffer *changes, bool lean) {
    journal *self = &home->journal;
    if (self->channel_changed) put_channel(home, changes);
    self->channel_changed = false;
    Ncs__StoredChannelProgress progress = NCS__STORED_CHANNEL_PROGRESS__INIT;
    progress.position = lean ? home->committed : home->position;
    progress.accepted = home->accepted + (lean ? 0 : home->awaiting);
    progress.last_member = home->last_member;
    progress.departed_handled = home->lost.outcomes[OUTCOME_HANDLED];
    progress.departed_discarded = home->lost.outcomes;
    progress.n_departed_discarded = DISCARD_REASONS;
    progress.gaps = home->lost.gaps;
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
        TABLE_EACH (each, &reader->queue.views, view, in_table)
            if (whole) each->floor_stored = each->floor_in_write;
        /* It may have been waiting for this write, to be sent events or to read its replay. */
        if (reader->member.awaited || stretch_first(&reader->queue)) consumer_wake(reader);
        if (!reader->member.awaited || member_is_awaiting(&reader->member)) continue;
        reader->member.awaited = 0;
        /* At once, as the events of this write may bring discards that it must wait for again. */
        if (reader->member.connection) delivery_run(reader);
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
