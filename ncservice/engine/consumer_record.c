/* Turning a consumer or a group into its two rows, and back. */
#include "ncservice/engine/consumer_record.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/core/stored_message.h"
#include "ncservice/engine/roles/consumer/consumer_role.h"
#include "ncservice/engine/roles/consumer/departure.h"
#include "ncservice/engine/roles/group/group_role.h"
#include "ncservice/engine/roles/group/variant.h"

/* Writing */

/* What lies in a replay is matched again after a restart, and so is not counted. */
static void describe_place(const subscriber *base, bool partial, Ncs__StoredConsumerProgress *out) {
    const queue *own = &base->queue;
    out->row = queue_settled_row(own);
    out->position = queue_settled_position(own);
    out->pending = own->pending - queue_count_before(own, own->replay_until);
    out->replay_until = own->replay_until;
    out->replay_since = base->replay_since;
    out->replay_owed = base->replay_owed;
    out->purged_until = own->purged_until;
    out->passed_until = own->passed_until + 1;
    out->rewinds = own->rewinds;
    out->dead = own->outcomes[OUTCOME_DEAD];
    LIST_EACH (each, &own->staged, claim, in_queue) {
        out->pending += partial ? 0 : each->events.count;
        out->owed_last |= partial && each->entry->original;
    }
}

/* What its program may have, of the events that are pending. */
static void describe_program(consumer *reader, Ncs__StoredConsumerProgress *out) {
    subscriber *base = &reader->base;
    bool connected = base->member.connection || !list_is_empty(&reader->flight.claims);
    stored_session last = {base->member.session,
                           reader->flight.settled - reader->flight.session_start,
                           base->queue.sent_until};
    if (base->doubts.unheard_from) last = reader->resumption.stored;
    bool may_have =
        connected || (reader->kind == CONSUMER_GROUP && !list_is_empty(&group_of(reader)->workers));
    /* At a clean stop the events that were sent are marked one by one, in amendments. */
    bool exact = base->member.channel->service->stopping;
    out->doubt_until = MAX(base->doubts.until, exact ? 0 : base->doubts.marked_until);
    out->uncertain = may_have && !exact;
    out->send_limit = 1 + MAX(send_limit_choose(&base->send_limit, &base->queue, may_have),
                              base->queue.sent_until);
    out->inherited = base->doubts.inherited;
    out->connected = connected || base->doubts.unheard_from;
    out->session = last.session;
    out->session_settled = last.settled;
    out->sent_until = last.sent_until;
}

static void describe_kept_runs(const group *self, uint64_t runs[KEPT_RUNS + 1],
                               Ncs__StoredConsumerProgress *out) {
    memcpy(runs, self->kept_runs, sizeof self->kept_runs);
    runs[self->kept_run_count] = self->consumer.base.member.channel->service->first_session;
    out->kept_runs = runs;
    out->n_kept_runs = self->kept_run_count + 1;
}

static void put_definition(const consumer *reader, storage_key key, buffer *changes) {
    const member *base = &reader->base.member;
    Ncs__StoredConsumer record = NCS__STORED_CONSUMER__INIT;
    record.identity = WIRE_IDENTITY(base->identity);
    record.name = base->name;
    record.host = base->host;
    record.pid = base->pid;
    if (base->durable) record.durable = base->durable;
    record.holder = WIRE_TEXT(base->holder.text);
    record.read_only = reader->base.queue.read_only;
    if (reader->stated) record.interest = WIRE_BYTES(reader->stated->data, reader->stated->size);
    if (reader->kind == CONSUMER_GROUP) {
        record.group = true;
        record.stopped = reader->base.dismisses;
        record.stop_untold = group_of(reader)->stop_untold;
        record.variants = variants_to_store(group_of(reader), &record.n_variants);
        changes->failed |= !record.variants;
    }
    changes_put(changes, key, &record.base, NULL);
    free(record.variants);
}

void consumer_record_put(consumer *reader, buffer *changes, bool partial) {
    subscriber *base = &reader->base;
    queue *own = &base->queue;
    storage_key key = backlog_key(own->backlog, STORAGE_CONSUMER, base->member.number);
    if (base->definition_changed) put_definition(reader, key, changes);

    Ncs__StoredConsumerProgress progress = NCS__STORED_CONSUMER_PROGRESS__INIT;
    describe_place(base, partial, &progress);
    describe_program(reader, &progress);
    parking_store(&reader->parking, &progress);
    notices_store(&reader->notices, &progress);
    retries_store(&reader->retries, &progress);
    uint64_t runs[KEPT_RUNS + 1];
    if (own->backlog->is_saving) {
        if (reader->kind == CONSUMER_GROUP)
            describe_kept_runs(group_of(reader), runs, &progress);
        else
            progress.lost_place = reader->notices.lost_place;
        if (reader->dead_letters.next_id) dead_letters_put_record(&reader->dead_letters, changes);
    }
    holes_drop_before(own, progress.position);
    progress.holes = (uint64_t *)(void *)own->holes.data;
    progress.n_holes = own->holes.size / sizeof(uint64_t);
    progress.waiting_since = own->backlog->service->now.utc - consumer_backlog_age(reader);

    /* In the record, what the client discarded itself counts as settled. */
    uint64_t discarded[DISCARD_REASONS];
    progress.settled = own->outcomes[OUTCOME_HANDLED];
    for (int i = 0; i < DISCARD_REASONS; i++) {
        discarded[i] = own->outcomes[i] - own->reported[i];
        progress.settled += own->reported[i];
    }
    progress.n_discarded = progress.n_dropped = DISCARD_REASONS;
    progress.discarded = discarded;
    progress.dropped = own->reported;
    progress.superseded = own->outcomes[OUTCOME_SUPERSEDED];
    key.part = PART_PROGRESS;
    changes_put(changes, key, &progress.base, NULL);

    base->definition_changed = own->changed = false;
    TABLE_EACH (each, &own->sources, queue_source, in_table) each->floor_in_write = each->floor;
}

/* Reading */

static ncs_status restore_group(group *self, const Ncs__StoredConsumer *record) {
    channel *home = group_channel(self);
    group_subscriber(self)->dismisses = record->stopped;
    self->stop_untold = record->stop_untold;
    uint64_t last_member = home->last_member;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < record->n_variants && !status; i++)
        status = variant_restore(self, record->variants[i]);
    home->last_member = last_member;
    if (status || !record->interest.len) return status;

    /* Such a record has only what its last worker stated, and its jobs may be of any type. */
    Ncs__StoredVariant only = NCS__STORED_VARIANT__INIT;
    only.interest = record->interest;
    status = variant_restore(self, &only);
    return status ? status : variant_add_everything(self, true);
}

ncs_status consumer_record_restore(channel *home, uint64_t number,
                                   const Ncs__StoredConsumer *record) {
    member_facts facts = {.name = record->name,
                          .host = record->host,
                          .pid = record->pid,
                          .durable = *record->durable ? record->durable : NULL,
                          .number = number};
    if (!identity_read(&facts.identity, record->identity.data, record->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    bool is_group = record->group && facts.durable;
    member *added = NULL;
    ncs_status status = member_new(is_group ? &group_role : &consumer_role, home, &facts, &added);
    if (status) return status;
    consumer *reader = consumer_of(added);
    reader->resumption.has_attached = reader->resumption.restored = true;
    notices_set_lost_place(&reader->notices, true);
    if (is_group) return restore_group(group_of(reader), record);

    added->holder = key_from(record->holder);
    consumer_set_read_only(reader, record->read_only);
    member_await_return(added);
    if (!record->interest.len) return NCS_OK;
    Ncs__Interest *stated = stored_message_unpack(&ncs__interest__descriptor, record->interest.data,
                                                  record->interest.len, &status);
    if (status) return status;
    status = consumer_take_interest(reader, stated, false);
    ncs__interest__free_unpacked(stated, NULL);
    return status;
}

static void restore_counts(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    queue *own = &reader->base.queue;
    own->outcomes[OUTCOME_HANDLED] = record->settled;
    own->outcomes[OUTCOME_SUPERSEDED] = record->superseded;
    for (size_t i = 0; i < DISCARD_REASONS; i++) {
        own->reported[i] = i < record->n_dropped ? record->dropped[i] : 0;
        own->outcomes[i] = own->reported[i] + (i < record->n_discarded ? record->discarded[i] : 0);
        own->outcomes[OUTCOME_HANDLED] -= own->reported[i];
    }
    notices_restore(&reader->notices, record);
    retries_restore(&reader->retries, record);
    flight_begin_session(&reader->flight);
}

/* Its events were not stored. Their count is known only if none can have reached its program. */
static void count_lost_backlog(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    bool known = !record->uncertain;
    queue_record_unqueued(&reader->base.queue, DISCARD_RESTART,
                          record->dead + (known ? record->pending : 0));
    if (reader->base.ready)
        departure_record_restart(reader,
                                 known ? (int64_t)(record->dead + record->pending) : UNKNOWN_COUNT);
}

static void restore_kept_runs(group *self, const Ncs__StoredConsumerProgress *record) {
    self->kept_run_count = MIN(record->n_kept_runs, KEPT_RUNS);
    for (size_t i = 0; i < self->kept_run_count; i++)
        self->kept_runs[i] = record->kept_runs[record->n_kept_runs - self->kept_run_count + i];
}

static void restore_program(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    subscriber *base = &reader->base;
    uint64_t position = base->queue.backlog->position;
    if (record->send_limit) position = MIN(position, record->send_limit - 1);
    base->doubts.until = MAX(record->doubt_until, record->uncertain ? position : 0);
    base->doubts.inherited |= record->inherited;
    base->doubts.unheard_from = record->connected || record->sent_until > record->position;
    if (base->doubts.unheard_from)
        base->queue.sent_until = record->connected ? position : record->sent_until;
    reader->resumption.stored =
        (stored_session){record->session, record->session_settled, record->sent_until};
    reader->resumption.owed_last = record->owed_last;
}

static ncs_status restore_place(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    queue *own = &reader->base.queue;
    const backlog *home = own->backlog;
    own->purged_until = MIN(record->purged_until, home->position);
    own->passed_until = record->passed_until ? record->passed_until - 1 : record->position;
    own->rewinds = record->rewinds;
    reader->base.replay_owed = record->replay_owed;
    reader->base.replay_since = record->replay_since;
    for (size_t i = 0; i + 1 < record->n_holes; i += 2)
        buffer_append(&own->holes, &(hole){record->holes[i], record->holes[i + 1]}, sizeof(hole));
    if (own->holes.failed) return fail_memory();

    disk_range range = {.rows = {.from = record->row,
                                 .until = MIN(record->replay_until, home->position),
                                 .is_replay = true},
                        .position = record->position};
    ncs_status status = disk_range_append(own, &range);
    if (status) return status;

    /* What follows the replay is owed by the rows' shares. */
    if (range.position < range.rows.until) range.rows.from = range.position = range.rows.until;
    range.rows.until = own->parked ? reader->parking.position : home->position;
    range.rows.is_replay = false;
    range.count = record->pending;
    const moment *now = &home->service->now;
    if (record->waiting_since) range.since = now->steady - MAX(0, now->utc - record->waiting_since);
    return disk_range_append(own, &range);
}

ncs_status consumer_record_restore_progress(consumer *reader,
                                            const Ncs__StoredConsumerProgress *record,
                                            bool events_kept) {
    restore_counts(reader, record);
    if (!events_kept) {
        count_lost_backlog(reader, record);
        return NCS_OK;
    }
    notices_set_lost_place(&reader->notices, record->lost_place);
    if (reader->kind == CONSUMER_GROUP) restore_kept_runs(group_of(reader), record);
    restore_program(reader, record);
    parking_restore(&reader->parking, record);
    return restore_place(reader, record);
}
