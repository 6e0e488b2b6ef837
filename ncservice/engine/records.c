/* Writing a channel's records, and releasing the consumers that waited for them. */
#include "ncservice/engine/records.h"

#include <stdlib.h>

#include "ncservice/engine/consumer_record.h"
#include "ncservice/engine/roles/supplier.h"

/* The record's lists all lie in one allocation, which the caller frees. NULL when out of memory. */
static void *list_periods(const retention *retained, Ncs__StoredChannel *record) {
    size_t count = 0;
    const retention_period *periods = retention_periods(retained, &count);
    uint64_t *words = calloc(5 * count + 1, sizeof *words);
    if (!words) return NULL;
    record->period_positions = words;
    record->period_bytes = words + count;
    record->period_ends = (int64_t *)words + 2 * count;
    record->period_firsts = (int64_t *)words + 3 * count;
    record->period_lasts = (int64_t *)words + 4 * count;
    for (size_t i = 0; i < count; i++) {
        record->period_positions[record->n_period_positions++] = periods[i].position;
        record->period_bytes[record->n_period_bytes++] = periods[i].bytes;
        record->period_ends[record->n_period_ends++] = periods[i].end;
        record->period_firsts[record->n_period_firsts++] = periods[i].first;
        record->period_lasts[record->n_period_lasts++] = periods[i].last;
    }
    return words;
}

static void put_channel(const channel *home, buffer *changes) {
    const backlog *events = &home->backlog;
    Ncs__StoredChannel record = NCS__STORED_CHANNEL__INIT;
    record.name = home->name;
    record.keeps_events = events->keeps_events;

    void *periods = list_periods(&events->retention, &record);
    if (events->is_saving) {
        record.saved = home->service->first_session;
        record.last_channel = home->directory->last_channel;
        record.only_saved = home->only_saved;
    }
    if (events->is_saving && home->held) {
        record.holding = true;
        record.held_from = queue_settled_row(home->held);
        record.held = home->held->pending;
    }
    record.history_start = events->retention.history_start;
    record.position_offsets = positions_to_store(&events->positions, &record.n_position_offsets);
    record.lost = lost_to_store(&home->lost, &record.n_lost);
    changes->failed |= !record.position_offsets || !record.lost || !periods;
    changes_put(changes, (storage_key){events->id, STORAGE_CHANNEL, 0, PART_DEFINITION},
                &record.base, NULL);

    free(record.lost);
    free(record.position_offsets);
    free(periods);
}

static void put_channel_progress(channel *home, buffer *changes, bool partial) {
    const backlog *events = &home->backlog;
    Ncs__StoredChannelProgress progress = NCS__STORED_CHANNEL_PROGRESS__INIT;
    progress.position = partial ? events->committed : events->position;
    progress.accepted = home->accepted + (partial ? 0 : home->awaiting);
    progress.last_member = home->last_member;
    progress.departed_handled = home->lost.outcomes[OUTCOME_HANDLED];
    progress.departed_discarded = home->lost.outcomes;
    progress.n_departed_discarded = DISCARD_REASONS;
    progress.departed_superseded = home->lost.outcomes[OUTCOME_SUPERSEDED];
    progress.gaps = home->lost.gaps;
    progress.retained_bytes = events->retention.bytes;
    const retention_period *newest = retention_period_at(&events->retention, UINT64_MAX);
    progress.retained_last = newest ? newest->last : 0;
    changes_put(changes, (storage_key){events->id, STORAGE_CHANNEL, 0, PART_PROGRESS},
                &progress.base, NULL);
}

void records_collect(channel *home, buffer *changes, bool partial) {
    backlog *events = &home->backlog;
    if (events->record_changed) put_channel(home, changes);
    events->record_changed = false;
    put_channel_progress(home, changes, partial);
    type_versions_collect(events, changes);
    sources_collect(events, changes, partial);
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
        if (each->base.queue.changed) consumer_record_put(each, changes, partial);
    if (!partial && events->keeps_events) keep_last_collect(&home->last, changes);
}

void records_mark_all(channel *home) {
    backlog_mark_record(&home->backlog);
    TABLE_EACH (each, &home->backlog.sources, source, in_table) source_mark_changed(each);
    type_versions_mark_all(&home->backlog);
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel)
        subscriber_mark_changed(each);
    keep_last_mark_all(&home->last);
    /* They must learn why they wait. */
    LIST_EACH (each, &home->by_kind[KIND_SUPPLIER], supplier, member.in_channel)
        if (each->member.connection) supplier_wake(each);
}

void records_written(channel *home, bool succeeded, bool partial) {
    bool whole = succeeded && !partial;
    if (!whole) records_mark_all(home);
    LIST_EACH (reader, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel) {
        member *base = &reader->member;
        TABLE_EACH (each, &reader->queue.sources, queue_source, in_table)
            if (whole) each->floor_stored = each->floor_in_write;
        if (succeeded) send_limit_written(&reader->send_limit);
        /* It may have been waiting for this write, to be sent events or to read its replay. */
        if (base->awaited || reader->queue.sendable || queue_first_range(&reader->queue))
            subscriber_wake(reader);
        if (!base->awaited || member_is_awaiting(base)) continue;
        base->awaited = 0;
        /* At once, as the events of this write may bring discards that it must wait for again. */
        if (base->connection) base->role->run(base);
    }
}
