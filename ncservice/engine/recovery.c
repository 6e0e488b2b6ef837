/* Reading each kind of stored record back, in key order. */
#include "ncservice/engine/recovery.h"

#include <inttypes.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/disk_share.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/consumer_record.h"
#include "ncservice/engine/core/stored_message.h"
#include "ncservice/engine/format_1.h"
#include "ncservice/engine/lifecycle.h"
#include "ncservice/engine/pattern.h"
#include "ncservice/engine/records.h"
#include "ncservice/engine/roles/group/group_role.h"
#include "schemas/type.h"

/* Each takes a record, of the channel that is being restored, with the id of its key. */
typedef ncs_status restore_fn(recovery *self, uint64_t id, const ProtobufCMessage *message);

/* Rows after the stored position are from a write that was reported as failed, and were never
 * accepted. */
static void finish_channel(recovery *self) {
    const backlog *events = self->channel ? &self->channel->backlog : NULL;
    if (events && events->keeps_events && self->position_restored)
        store_writer_erase(&events->shared->durable,
                           backlog_key(events, STORAGE_BATCH, events->position), DEAD_FIRST_ID);

    self->channel = NULL;
    self->position_restored = false;
}

static ncs_status restore_channel(recovery *self, uint64_t id, const ProtobufCMessage *message) {
    const Ncs__StoredChannel *record = (const void *)message;
    runtime *service = self->directory->service;
    ncs_status status = cdb_prepare(service->tree, record->name);
    if (status) return status == NCS_INVALID ? NCS_UNSUPPORTED : status;
    const settings *values = cdb_settings(service->tree, record->name);
    reliability now =
        record->keeps_events ? values->event_reliability : values->connection_reliability;
    if (now != RELIABILITY_PERSISTENT && !record->only_saved)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" is stored with \"%sReliability: Persistent\", which the "
                    "configuration now lacks; put that back, and to be rid of the channel use "
                    "\"ncs destroy\"",
                    record->name, record->keeps_events ? "Event" : "Connection");
    channel *home = NULL;
    status = lifecycle_create(self->directory, record->name, id, &home);
    if (status) return status == NCS_INVALID ? NCS_UNSUPPORTED : status;
    finish_channel(self);
    service->restoring = true;
    self->channel = home;
    bool has_rows = record->saved && record->saved == service->options.saved;
    home->was_saved = record->saved;
    bool was_kept = has_rows && !home->backlog.keeps_events;
    /* Otherwise the grace period begins later, and a channel that was kept needs to hold nothing.
     */
    if (was_kept && record->holding) lifecycle_begin_grace(home);
    self->held = (disk_range){
        .rows.from = record->held_from, .position = record->held_from, .count = record->held};
    home->was_kept = was_kept;
    self->wants_scratch |= has_rows;
    self->kept_events = record->keeps_events || home->was_kept;
    self->directory->last_channel = MAX(self->directory->last_channel, record->last_channel);

    retention *retained = &home->backlog.retention;
    for (size_t i = 0; i < MIN(record->n_period_positions, record->n_period_ends); i++) {
        retention_period stored = {record->period_positions[i], record->period_ends[i],
                                   i < record->n_period_bytes ? record->period_bytes[i] : 0,
                                   i < record->n_period_firsts ? record->period_firsts[i] : 0,
                                   i < record->n_period_lasts ? record->period_lasts[i] : 0};
        if (!retention_restore_period(retained, stored)) return fail_memory();
    }
    retained->history_start = record->history_start;
    status = positions_restore(&home->backlog.positions, record->position_offsets,
                               record->n_position_offsets);
    for (size_t i = 0; i < record->n_lost; i++) lost_restore(&home->lost, record->lost[i]);
    return status ? status : format_1_restore_types(home, record);
}

static ncs_status restore_channel_progress(recovery *self, uint64_t id,
                                           const ProtobufCMessage *message) {
    (void)id;
    const Ncs__StoredChannelProgress *record = (const void *)message;
    channel *home = self->channel;
    home->backlog.position = home->backlog.committed = record->position;
    home->accepted = record->accepted;
    home->last_member = record->last_member;
    for (size_t i = 0; i < MIN(record->n_departed_discarded, DISCARD_REASONS); i++)
        home->lost.outcomes[i] = record->departed_discarded[i];
    home->lost.outcomes[OUTCOME_HANDLED] = record->departed_handled;
    home->lost.outcomes[OUTCOME_SUPERSEDED] = record->departed_superseded;
    home->lost.gaps = record->gaps;
    retention_restore_growth(&home->backlog.retention, record->retained_bytes,
                             record->retained_last);
    self->position_restored = true;
    self->held.rows.until = record->position;
    return home->held ? disk_range_append(home->held, &self->held) : NCS_OK;
}

/* If the channel's own position is lost, it is at least what any other record has reached. */
static void guess_position(const recovery *self, uint64_t reached) {
    backlog *events = &self->channel->backlog;
    if (!self->position_restored)
        events->position = events->committed = MAX(events->position, reached);
}

/* Until its progress says where its events end, they may be anywhere. */
static ncs_status restore_version(recovery *self, uint64_t id, const ProtobufCMessage *message) {
    const Ncs__Type *record = (const void *)message;
    channel *home = self->channel;
    ncs_type *type = NULL;
    type_version *version = NULL;
    ncs_status status = type_decode(record->name, record->schema.data, record->schema.len, &type);
    if (!status) status = type_version_open(&home->backlog, type, (uint32_t)id, &version);
    ncs_type_release(&type);
    if (status) return status;
    version->is_written = true;
    version->end = home->backlog.position;
    type_version_keep_for_rows(version);
    type_version_release(version);
    return known_types_restore(&home->types, version, false);
}

static ncs_status restore_version_progress(recovery *self, uint64_t id,
                                           const ProtobufCMessage *message) {
    const Ncs__StoredVersionProgress *record = (const void *)message;
    backlog *events = &self->channel->backlog;
    type_version *version = type_version_numbered(events, (uint32_t)id);
    guess_position(self, record->end);
    if (!version) return NCS_OK;
    version->end = self->kept_events ? MIN(record->end, events->position) : 0;
    version->purged_until = record->purged_until;
    events->has_purged |= record->purged_until > 0;
    return known_types_restore(&self->channel->types, version, record->newest);
}

static ncs_status restore_source(recovery *self, uint64_t id, const ProtobufCMessage *message) {
    return format_1_restore_source(self->channel, (uint32_t)id, (const void *)message);
}

static ncs_status restore_source_progress(recovery *self, uint64_t id,
                                          const ProtobufCMessage *message) {
    const Ncs__StoredSourceProgress *record = (const void *)message;
    backlog *events = &self->channel->backlog;
    guess_position(self, record->end);
    source *from = source_numbered(events, (uint32_t)id);
    identity who;
    if (from)
        source_retain(from);
    else if (!identity_read(&who, record->identity.data, record->identity.len))
        return NCS_OK;
    else if (source_open(events, &who, record->name, (uint32_t)id, &from))
        return NCS_NO_MEMORY;
    from->accepted = from->taken = record->accepted;
    from->settled = record->settled;
    /* Otherwise a run may have taken events since the record was written; see forget_saved. */
    if (self->kept_events || events->service->options.etcd_budget) from->resent = record->resent;
    from->end = MIN(record->end, events->position);
    from->finished = record->finished;
    format_1_restore_offers(from, record);
    source_remember(from);
    source_release(from);
    return NCS_OK;
}

static ncs_status restore_consumer(recovery *self, uint64_t id, const ProtobufCMessage *message) {
    return consumer_record_restore(self->channel, id, (const void *)message);
}

static ncs_status restore_consumer_progress(recovery *self, uint64_t id,
                                            const ProtobufCMessage *message) {
    const Ncs__StoredConsumerProgress *record = (const void *)message;
    member *last = LIST_BACK(&self->channel->by_kind[KIND_CONSUMER], member, in_channel);
    if (!last || last->number != id) return NCS_OK;
    if (self->kept_events) guess_position(self, record->position);
    /* One that had been given all its events before a hand-over has lost nothing. Only under etcd
     * is it sure that no run has taken events since; see forget_saved. */
    bool is_drained = self->channel->was_saved && self->directory->service->options.etcd_budget &&
                      !record->pending && !record->dead && record->replay_until <= record->position;
    return consumer_record_restore_progress(consumer_of(last), record,
                                            self->kept_events || is_drained);
}

static ncs_status restore_dead_letters(recovery *self, uint64_t id,
                                       const ProtobufCMessage *message) {
    member *last = LIST_BACK(&self->channel->by_kind[KIND_CONSUMER], member, in_channel);
    if (!last || last->number != id || !self->kept_events) return NCS_OK;
    return dead_letters_restore(&consumer_of(last)->dead_letters, (const void *)message);
}

static const struct {
    const char *noun;
    const ProtobufCMessageDescriptor *descriptors[PART_DEAD_LETTERS + 1];
    restore_fn *restore[PART_DEAD_LETTERS + 1];
} kinds[] = {
    [STORAGE_CHANNEL] = {"channel",
                         {&ncs__stored_channel__descriptor,
                          &ncs__stored_channel_progress__descriptor},
                         {restore_channel, restore_channel_progress}},
    /* The versions of its types are rows of a channel's own kind, with ids above 0. */
    [STORAGE_ANY] = {"type",
                     {&ncs__type__descriptor, &ncs__stored_version_progress__descriptor},
                     {restore_version, restore_version_progress}},
    [STORAGE_SOURCE] = {"supplier",
                        {&ncs__stored_source__descriptor, &ncs__stored_source_progress__descriptor},
                        {restore_source, restore_source_progress}},
    [STORAGE_CONSUMER] = {"consumer",
                          {&ncs__stored_consumer__descriptor,
                           &ncs__stored_consumer_progress__descriptor,
                           &ncs__stored_dead_letters__descriptor},
                          {restore_consumer, restore_consumer_progress, restore_dead_letters}},
    [STORAGE_LAST] = {.noun = "last event"},
    [STORAGE_TOMBSTONE] = {.noun = "removal"},
    [STORAGE_PATTERN] = {.noun = "pattern"},
    [STORAGE_HISTORY] = {.noun = "history"},
};

static storage_kind kind_of(const storage_key *key) {
    return key->kind == STORAGE_CHANNEL && key->id ? STORAGE_ANY : key->kind;
}

static channel *channel_of_key(const recovery *self, const storage_key *key) {
    return self->channel && self->channel->backlog.id == key->channel ? self->channel : NULL;
}

/* NCS_INVALID is damage. */
static ncs_status restore_row(recovery *self, const storage_row *row) {
    const storage_key *key = &row->key;
    channel *home = channel_of_key(self, key);
    bool opens = kind_of(key) == STORAGE_CHANNEL && key->part == PART_DEFINITION;
    if (history_is_row(key, HISTORY_LOADING))
        return fail(NCS_UNSUPPORTED,
                    "a load into etcd was never finished; run ncservice --etcd-load again");
    if (row->damaged || !row->value) return fail(NCS_INVALID, "its checksum is wrong");
    if (key->kind == STORAGE_TOMBSTONE)
        return tombstones_restore(&self->directory->tombstones, row);
    if (key->kind == STORAGE_PATTERN) return patterns_restore(self->directory, row);
    if (key->kind == STORAGE_HISTORY) return history_restore(&self->directory->history, row);
    if (!home && !opens) return NCS_OK;
    if (key->kind == STORAGE_LAST)
        return keep_last_restore(&home->last, row,
                                 self->position_restored ? home->backlog.position : UINT64_MAX);

    ncs_status status = NCS_OK;
    ProtobufCMessage *record = stored_message_unpack(kinds[kind_of(key)].descriptors[key->part],
                                                     row->value->data, row->value->size, &status);
    if (status) return status;
    status = kinds[kind_of(key)].restore[key->part](self, opens ? key->channel : key->id, record);
    protobuf_c_message_free_unpacked(record, NULL);
    return status;
}

ncs_status recovery_restore_row(recovery *self, const storage_row *row) {
    directory *all = self->directory;
    const storage_key *key = &row->key;
    bool known = key->kind > STORAGE_ANY && key->kind < COUNT_OF(kinds) && kinds[key->kind].noun &&
                 key->part <= (key->kind == STORAGE_CONSUMER ? PART_DEAD_LETTERS : PART_PROGRESS);
    /* No id is used again, even one whose record is lost, as batches may still name it. A damaged
     * key may be anything, though. */
    if (key->channel < UINT32_MAX) all->last_channel = MAX(all->last_channel, key->channel);
    if (key->kind == STORAGE_SOURCE && key->id < INT32_MAX)
        all->backlogs.last_source = MAX(all->backlogs.last_source, (uint32_t)key->id);

    channel *home = channel_of_key(self, key);
    if (home && key->kind == STORAGE_CHANNEL && key->id < INT32_MAX)
        home->backlog.last_version = MAX(home->backlog.last_version, (uint32_t)key->id);
    ncs_status status =
        known ? restore_row(self, row) : fail(NCS_INVALID, "it is of no known kind");
    if (status != NCS_INVALID) return status;
    log_write(all->service->host.log, NCS_LOG_ERROR,
              "the stored record of %s %" PRIu64 " in channel \"%s\" (id %" PRIu64
              ") is damaged, and is left out: %s",
              known ? kinds[kind_of(key)].noun : "item", key->id, home ? home->name : "?",
              key->channel, ncs_last_error());
    return NCS_OK;
}

void recovery_restore_saved_row(recovery *self, const storage_row *row) {
    channel *home = self->last_saved ? self->last_saved : table_first(&self->directory->channels);
    while (home && home->backlog.id < row->key.channel) home = table_next(&home->in_directory);
    self->last_saved = home;
    if (!home || home->backlog.id != row->key.channel || !home->was_kept ||
        row->key.kind != STORAGE_LAST)
        return;
    if (keep_last_restore(&home->last, row, UINT64_MAX))
        log_write(home->service->host.log, NCS_LOG_ERROR,
                  "a last event of channel \"%s\" is left out: %s", home->name, ncs_last_error());
}

/* The records of a clean stop serve one start. Were they read again after more events had come, the
 * loss of those would go untold. Without etcd the host sees to that, by forgetting the token. */
static void forget_saved(channel *home) {
    backlog *events = &home->backlog;
    backlogs *all = events->shared;
    for (storage_kind kind = STORAGE_CHANNEL; kind <= STORAGE_CONSUMER; kind++)
        store_writer_erase(&all->durable, backlog_key(events, kind, 0), INT64_MAX);
    records_mark_all(home);
    uint64_t write = store_writer_hurry(&all->durable);
    if (home->service->options.etcd_budget) all->best_effort_from = write;
    store_writer_erase(&all->scratch,
                       backlog_key(events, home->was_kept ? STORAGE_LAST : STORAGE_ANY, 0),
                       INT64_MAX);
}

/* The store may be a backup, and then events that it lacks have had the positions that come next.
 */
static void begin_epoch(backlog *events) {
    uint64_t oldest = backlog_retained_from(events);
    LIST_EACH (each, &events->queues, queue, in_backlog)
        oldest = MIN(oldest, queue_settled_position(each));
    positions_begin_epoch(&events->positions, events->position, events->service->now.utc, 0);
    positions_forget_before(&events->positions, oldest);
    backlog_mark_record(events);
}

void recovery_finish(recovery *self, uint64_t used) {
    directory *all = self->directory;
    finish_channel(self);
    all->backlogs.durable.used = used;
    all->service->restoring = false;
    if (table_count(&all->channels)) history_begin_run(&all->history);
    TABLE_EACH (each, &all->channels, channel, in_directory) {
        if (each->was_saved) forget_saved(each);
        if (each->backlog.keeps_events || each->was_kept) dead_letters_erase_strays(each);
        begin_epoch(&each->backlog);
        if (!channel_settings(each)->keep_last) keep_last_forget(&each->last, NULL, NULL);
        LIST_EACH (reader, &each->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
            if (reader->resumption.owed_last && acceptance_repeat_last(&reader->base))
                notices_set_lost_place(&reader->notices, true);
        groups_configure(each);
        lifecycle_begin_grace(each);
        retention_guess_bytes(&each->backlog.retention, disk_share_used(&each->backlog),
                              each->backlog.position);
        backlog_expire(&each->backlog);
        backlog_sweep_soon(&each->backlog);
    }
}

bool recovery_is_persistent_channel(const storage_row *row) {
    if (kind_of(&row->key) != STORAGE_CHANNEL || row->key.part != PART_DEFINITION) return false;
    Ncs__StoredChannel *record =
        row->value ? ncs__stored_channel__unpack(NULL, row->value->size, row->value->data) : NULL;
    bool is_persistent = !record || !record->only_saved;
    if (record) ncs__stored_channel__free_unpacked(record, NULL);
    return is_persistent;
}
