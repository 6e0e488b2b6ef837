/* Rebuilding the persistent channels from their records when the service starts. No batch is read:
 * each consumer's backlog comes back as a stretch.
 *
 * A damaged record is logged and left out, and costs only what depends on it. */
#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/group/variant.h"
#include "schemas/stored.pb-c.h"

/* Each takes a record, of the channel that is being restored, with the id of its key. */
typedef ncs_status restore_fn(channel *home, uint64_t id, const ProtobufCMessage *message);

static ncs_status open_channel(engine *owner, uint64_t id, const Ncs__StoredChannel *record) {
    const settings *values = cdb_settings(owner->tree, record->name);
    reliability now =
        record->keeps_events ? values->event_reliability : values->connection_reliability;
    if (now != RELIABILITY_PERSISTENT)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" is stored with \"%sReliability: Persistent\", which the "
                    "configuration now lacks; put that back, and to be rid of the channel use "
                    "\"ncs destroy\"",
                    record->name, record->keeps_events ? "Event" : "Connection");
    channel *home = NULL;
    ncs_status status = channel_create(owner, record->name, id, &home);
    if (status) return status == NCS_INVALID ? NCS_UNSUPPORTED : status;
    owner->restoring = home;
    home->kept_events_before = record->keeps_events;
    for (size_t i = 0; i < MIN(record->n_period_positions, record->n_period_ends); i++)
        buffer_append(&home->shelf.periods,
                      &(period){record->period_positions[i], record->period_ends[i]},
                      sizeof(period));
    if (home->shelf.periods.failed) return fail_memory();
    home->shelf.history_start = record->history_start;
    for (size_t i = 0; i < record->n_lost; i++) lost_restore(home, record->lost[i]);
    for (size_t i = 0; i < record->n_types && !status; i++) {
        ncs_type *type = NULL;
        status = type_decode(record->types[i]->name, record->types[i]->schema.data,
                             record->types[i]->schema.len, &type);
        if (!status) status = known_types_note(home, type, true);
        ncs_type_release(&type);
    }
    return status;
}

static void copy_counts(uint64_t *out, const uint64_t *stored, size_t count) {
    for (size_t i = 0; i < MIN(count, DISCARD_REASONS); i++) out[i] = stored[i];
}

static ncs_status restore_channel_progress(channel *home, uint64_t id,
                                           const ProtobufCMessage *message) {
    (void)id;
    const Ncs__StoredChannelProgress *record = (const void *)message;
    home->position = home->committed = record->position;
    home->accepted = record->accepted;
    home->last_member = record->last_member;
    copy_counts(home->lost.outcomes, record->departed_discarded, record->n_departed_discarded);
    home->lost.outcomes[OUTCOME_HANDLED] = record->departed_handled;
    home->lost.gaps = record->gaps;
    home->position_restored = true;
    return NCS_OK;
}

static ncs_status restore_source(channel *home, uint64_t id, const ProtobufCMessage *message) {
    const Ncs__StoredSource *record = (const void *)message;
    identity who;
    if (!identity_read(&who, record->identity.data, record->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    source *from = NULL;
    ncs_status status = source_open(home, &who, record->name, (uint32_t)id, &from);
    if (status) return status;
    /* Until its progress says where its rows end, they may be anywhere. */
    shelf_keep_source(from, home->position);
    for (size_t i = 0; i < record->n_offers && !status; i++)
        status = source_restore_offer(from, record->offers[i]);
    list_remove(&from->in_journal);
    source_release(from);
    return status;
}

static ncs_status restore_source_progress(channel *home, uint64_t id,
                                          const ProtobufCMessage *message) {
    const Ncs__StoredSourceProgress *record = (const void *)message;
    if (!home->position_restored)
        home->position = home->committed = MAX(home->position, record->end);
    source *from = source_numbered(home, (uint32_t)id);
    if (!from) return NCS_OK;
    from->accepted = from->taken = record->accepted;
    from->settled = record->settled;
    from->end = MIN(record->end, home->position);
    from->finished = record->finished;
    for (size_t i = 0; i < from->offer_count; i++) {
        offer *each = &from->offers[i];
        each->end = MIN(i < record->n_offer_ends ? record->offer_ends[i] : each->end, from->end);
        if (i < record->n_offer_purges) each->purged_until = record->offer_purges[i];
    }
    from->has_purged = record->n_offer_purges > 0;
    return NCS_OK;
}

static ncs_status restore_group(consumer *holder, const Ncs__StoredConsumer *record) {
    channel *home = holder->member.channel;
    ncs_status status = group_adopt(holder);
    if (status) return status;
    group *team = holder->group;
    team->stopped = record->stopped;
    team->stop_untold = record->stop_untold;
    uint64_t last_member = home->last_member;
    for (size_t i = 0; i < record->n_variants && !status; i++)
        status = variant_restore(team, record->variants[i]);
    home->last_member = last_member;
    if (status || !record->interest.len) return status;
    /* Such a record has only what its last worker stated, and its jobs may be of any type. */
    Ncs__StoredVariant only = NCS__STORED_VARIANT__INIT;
    only.interest = record->interest;
    status = variant_restore(team, &only);
    return status ? status : variant_add_everything(team, true);
}

static ncs_status restore_consumer(channel *home, uint64_t id, const ProtobufCMessage *message) {
    const Ncs__StoredConsumer *record = (const void *)message;
    member_facts facts = {.name = record->name,
                          .host = record->host,
                          .pid = record->pid,
                          .durable = *record->durable ? record->durable : NULL};
    if (!identity_read(&facts.identity, record->identity.data, record->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    member *base = NULL;
    uint64_t last_member = MAX(home->last_member, id);
    ncs_status status = member_new(&consumer_role, home, &facts, &base);
    home->last_member = last_member;
    if (status) return status;
    base->number = id;
    member_await_return(base);
    consumer *reader = consumer_of(base);
    reader->has_attached = reader->restored = true;
    /* Until its progress is read, it has lost its place. */
    reader->gap_untold = true;
    if (record->group && base->durable) return restore_group(reader, record);
    if (!record->interest.len) return NCS_OK;
    Ncs__Interest *wants = ncs__interest__unpack(NULL, record->interest.len, record->interest.data);
    if (!wants) return fail_memory();
    status = consumer_take_interest(reader, wants, false);
    ncs__interest__free_unpacked(wants, NULL);
    return status;
}

static void restore_counts(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    uint64_t *outcomes = reader->queue.outcomes;
    copy_counts(outcomes, record->discarded, record->n_discarded);
    copy_counts(reader->told, record->told, record->n_told);
    copy_counts(reader->dropped, record->dropped, record->n_dropped);
    outcomes[OUTCOME_HANDLED] = record->settled;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        outcomes[i] += reader->dropped[i];
        outcomes[OUTCOME_HANDLED] -= reader->dropped[i];
    }
    reader->gaps = record->gaps;
    reader->told[LOSS_GAPS] = record->gaps_told;
    if (*record->gap_cause) reader->gap_cause = strdup(record->gap_cause);
    memcpy(reader->shared_out, reader->told, sizeof reader->told);
    consumer_begin_session(reader);
}

/* Its events were not stored. Their count is known only if none can have reached its program. */
static void count_lost_backlog(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    bool known = !record->uncertain;
    if (known) outcome_record_unqueued(&reader->queue, DISCARD_RESTART, record->pending);
    if (reader->queue.ready)
        lost_add_restart(reader, known ? (int64_t)record->pending : UNKNOWN_COUNT);
}

static void restore_program(consumer *reader, const Ncs__StoredConsumerProgress *record) {
    queue *own = &reader->queue;
    uint64_t position = own->channel->position;
    reader->doubt_until = record->uncertain ? position : record->doubt_until;
    reader->inherited = record->inherited || reader->group;
    reader->unheard_from = record->connected || record->sent_until > record->position;
    if (reader->unheard_from) own->sent_until = record->connected ? position : record->sent_until;
    reader->stored_sent_until = record->sent_until;
    reader->stored_session = record->session;
    reader->stored_settled = record->session_settled;
    own->parked = record->parked && record->parked_for < DISCARD_REASONS;
    reader->parked_at = MIN(record->parked_at, position);
    reader->parked_for = own->parked ? (outcome)record->parked_for : DISCARD_LAPSED;
    returning_retune(reader);
}

static ncs_status restore_consumer_progress(channel *home, uint64_t id,
                                            const ProtobufCMessage *message) {
    const Ncs__StoredConsumerProgress *record = (const void *)message;
    consumer *reader = LIST_BACK(&home->roles[ROLE_CONSUMER], consumer, member.in_channel);
    if (!reader || reader->member.number != id) return NCS_OK;
    queue *own = &reader->queue;
    restore_counts(reader, record);
    if (!home->kept_events_before) {
        count_lost_backlog(reader, record);
        return NCS_OK;
    }
    if (!home->position_restored)
        home->position = home->committed = MAX(home->position, record->position);
    reader->gap_untold = false;
    restore_program(reader, record);
    own->purged_until = MIN(record->purged_until, home->position);
    own->replay_owed = record->replay_owed;
    reader->owed_last = record->owed_last;
    own->replay_since = record->replay_since;
    for (size_t i = 0; i + 1 < record->n_holes; i += 2)
        buffer_append(&own->holes, &(hole){record->holes[i], record->holes[i + 1]}, sizeof(hole));
    if (own->holes.failed) return fail_memory();
    stretch place = {.row = record->row, .position = record->position, .unmatched = true};
    place.until = MIN(record->replay_until, home->position);
    ncs_status status = stretch_append(own, &place);
    if (place.position < place.until) place.row = place.position = place.until;
    place = (stretch){.row = place.row,
                      .position = place.position,
                      .until = own->parked ? reader->parked_at : home->position,
                      .count = record->pending};
    const moment *now = &home->engine->now;
    if (record->waiting_since) place.since = now->steady - MAX(0, now->utc - record->waiting_since);
    return status ? status : stretch_append(own, &place);
}

static const struct {
    const char *noun;
    const ProtobufCMessageDescriptor *descriptors[2];
    restore_fn *restore[2];
} kinds[] = {
    [STORAGE_CHANNEL] = {"channel",
                         {&ncs__stored_channel__descriptor,
                          &ncs__stored_channel_progress__descriptor},
                         {NULL, restore_channel_progress}},
    [STORAGE_SOURCE] = {"supplier",
                        {&ncs__stored_source__descriptor, &ncs__stored_source_progress__descriptor},
                        {restore_source, restore_source_progress}},
    [STORAGE_CONSUMER] = {"consumer",
                          {&ncs__stored_consumer__descriptor,
                           &ncs__stored_consumer_progress__descriptor},
                          {restore_consumer, restore_consumer_progress}},
    [STORAGE_LAST] = {.noun = "last event"},
    [STORAGE_TOMBSTONE] = {.noun = "removal"},
};

/* NCS_INVALID is damage. */
static ncs_status restore_row(engine *owner, const storage_row *row) {
    const storage_key *key = &row->key;
    channel *home =
        owner->restoring && owner->restoring->id == key->channel ? owner->restoring : NULL;
    bool opens = key->kind == STORAGE_CHANNEL && key->part == PART_DEFINITION;
    if (row->damaged || !row->value) return fail(NCS_INVALID, "its checksum is wrong");
    if (key->kind == STORAGE_TOMBSTONE) return tombstone_restore(owner, row);
    if (!home && !opens) return NCS_OK;
    if (key->kind == STORAGE_LAST) return keep_last_restore(home, row);
    ProtobufCMessage *record = protobuf_c_message_unpack(kinds[key->kind].descriptors[key->part],
                                                         NULL, row->value->size, row->value->data);
    if (!record) return fail(NCS_INVALID, "it is malformed");
    ncs_status status = opens ? open_channel(owner, key->channel, (const void *)record)
                              : kinds[key->kind].restore[key->part](home, key->id, record);
    protobuf_c_message_free_unpacked(record, NULL);
    return status;
}

ncs_status engine_restore(engine *self, const storage_row *row, moment now) {
    const storage_key *key = &row->key;
    self->now = now;
    bool known =
        key->kind > STORAGE_ANY && key->kind < COUNT_OF(kinds) && key->part <= PART_PROGRESS;
    /* No id is used again, even one whose record is lost, as batches may still name it. A damaged
     * key may be anything, though. */
    if (key->channel < UINT32_MAX) self->last_channel = MAX(self->last_channel, key->channel);
    if (key->kind == STORAGE_SOURCE && key->id < INT32_MAX)
        self->next_source = MAX(self->next_source, (uint32_t)key->id);
    ncs_status status =
        known ? restore_row(self, row) : fail(NCS_INVALID, "it is of no known kind");
    if (status != NCS_INVALID) return status;
    const channel *home = self->restoring;
    log_write(self->host.log, NCS_LOG_ERROR,
              "the stored record of %s %" PRIu64 " in channel \"%s\" (id %" PRIu64
              ") is damaged, and is left out: %s",
              known ? kinds[key->kind].noun : "item", key->id,
              home && home->id == key->channel ? home->name : "?", key->channel, ncs_last_error());
    return NCS_OK;
}

void engine_restored(engine *self, uint64_t used) {
    archive *durable = &self->archives[ARCHIVE_DURABLE];
    durable->used = used;
    self->restoring = NULL;
    TABLE_EACH (each, &self->channels, channel, in_table) {
        /* These are from a write that was reported as failed, and were never accepted. */
        if (each->position_restored)
            archive_erase(durable, (storage_key){each->id, STORAGE_BATCH, each->position, 0},
                          INT64_MAX);
        if (!each->settings->keep_last) keep_last_forget(each, NULL, NULL);
        LIST_EACH (reader, &each->roles[ROLE_CONSUMER], consumer, member.in_channel)
            if (reader->owed_last && keep_last_repeat(&reader->queue)) reader->gap_untold = true;
        groups_retune(each);
        channel_begin_grace(each);
        shelf_age(each);
        shelf_sweep_soon(each);
    }
}
