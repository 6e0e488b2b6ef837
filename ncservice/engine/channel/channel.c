/* A channel. */
#include "ncservice/engine/channel/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/entry.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/supplier.h"
#include "ncservice/engine/roles/watcher.h"

ncs_status channel_find(const engine *owner, const char *name, channel **found) {
    ncs_status status = name_check_channel(name);
    if (status) return status;
    name_key key = name_fold(name);
    *found = table_find_text(&owner->channels, key.text);
    if (!*found)
        return fail(NCS_NOT_FOUND, "there is no channel \"%s\"%s", name,
                    owner->options.local ? " in this process" : "; \"ncs ls\" lists them");
    if (strcmp((*found)->name, name) == 0) return NCS_OK;
    return fail(NCS_CONFLICT,
                "\"%s\" differs only in letter case from channel \"%s\"; use that name", name,
                (*found)->name);
}

/* The grace period */

static void end_grace(channel *self) {
    timer_cancel(&self->engine->timers, &self->grace);
    if (self->held) queue_destroy(self->held);
    free(self->held);
    self->held = NULL;
}

static void on_grace_over(timer *fired) {
    channel *self = OWNER_OF(fired, channel, grace);
    if (grace_goes_on(self->engine, fired)) return;
    end_grace(self);
    LIST_EACH (each, &self->roles[ROLE_CONSUMER], consumer, member.in_channel)
        if (each->unheard_from) returning_give_up(each);
    ledger_enforce(self);
}

void channel_begin_grace(channel *self) {
    engine *owner = self->engine;
    if (self->had_grace) return;
    self->had_grace = true;
    timer_set(&owner->timers, &self->grace, clock_after(owner->now.steady, owner->options.grace));
    if (self->keeps_events || !owner->options.grace) return;
    /* Without the memory, returning consumers are still told that there may be a gap. */
    self->held = malloc(sizeof *self->held);
    if (self->held) queue_init(self->held, self, NULL);
}

/* Life */

ncs_status channel_create(engine *owner, const char *name, uint64_t id, channel **created) {
    const settings *values = cdb_settings(owner->tree, name);
    ncs_status status = cdb_check_case(owner->tree, name);
    if (status) return status;
    if (table_count(&owner->channels) >= MAX_CHANNELS)
        return fail(NCS_LIMIT,
                    "cannot create channel \"%s\": service \"%s\" is at its limit of %d channels",
                    name, owner->options.name, MAX_CHANNELS);
    if (values->connection_reliability == RELIABILITY_PERSISTENT && !owner->host.durable)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" is configured as persistent, but a local channel has no disk; "
                    "open it through a service, or make its reliability BestEffort",
                    name);
    size_t length = strlen(name);
    channel *self = calloc(1, sizeof *self + 2 * (length + 1));
    if (!self) return fail_memory();
    self->name = self->key + length + 1;
    memcpy(self->name, name, length + 1);
    memcpy(self->key, name_fold(name).text, length + 1);
    if (!table_add(&owner->channels, &self->in_table, self, self->key, length)) {
        free(self);
        return fail_memory();
    }
    self->engine = owner;
    self->created = owner->now.utc;
    self->id = id;
    self->settings = values;
    self->keeps_members = values->connection_reliability == RELIABILITY_PERSISTENT;
    self->keeps_events = values->event_reliability == RELIABILITY_PERSISTENT;
    for (int i = 0; i < ARCHIVE_COUNT; i++) self->seats[i].channel = self;
    shelf_init(self);
    journal_init(self);
    keep_last_init(self);
    lost_init(self);
    journal_mark_channel(self);
    self->has_delayed = self->settings->start_time_supported;
    self->grace.fire = on_grace_over;
    list_init(&self->queues);
    list_init(&self->groups);
    ledger_retune(self);
    for (int i = 0; i < ROLE_COUNT; i++) list_init(&self->roles[i]);
    const engine_host *host = &owner->host;
    if (host->had_channel && host->had_channel(host->user, name)) channel_begin_grace(self);
    if (host->channel_changed) host->channel_changed(host->user, name, self->created);
    *created = self;
    return NCS_OK;
}

ncs_status channel_open(engine *owner, const char *name, channel **opened) {
    ncs_status status = channel_find(owner, name, opened);
    if (status != NCS_NOT_FOUND) return status;
    status = channel_create(owner, name, ++owner->last_channel, opened);
    if (status) return status;
    groups_retune(*opened);
    shelf_age(*opened);
    return NCS_OK;
}

void channel_free(channel *self) {
    self->closing = true;
    for (int i = 0; i < ROLE_COUNT; i++)
        LIST_EACH (each, &self->roles[i], member, in_channel)
            member_remove(each, DISCARD_CLOSED, NULL);
    end_grace(self);
    keep_last_forget(self, NULL, NULL);
    lost_free(self);
    shelf_free(self);
    journal_free(self);
    known_types_free(self);
    table_remove(&self->engine->channels, &self->in_table);
    free(self);
}

void channel_destroy(channel *self) {
    const engine_host *host = &self->engine->host;
    char reason[NAME_MAX_CHANNEL + 32];
    snprintf(reason, sizeof reason, "channel \"%s\" was destroyed", self->name);
    uint64_t pending = 0;
    LIST_EACH (each, &self->roles[ROLE_CONSUMER], consumer, member.in_channel)
        pending += each->queue.pending;
    log_write(host->log, NCS_LOG_INFO, "%s, with %" PRIu64 " pending event%s", reason, pending,
              pending == 1 ? "" : "s");
    self->closing = true;
    storage_key all = {.channel = self->id, .kind = STORAGE_ANY};
    if (self->keeps_members) archive_erase(&self->engine->archives[ARCHIVE_DURABLE], all, 0);
    if (!self->keeps_events) archive_erase(&self->engine->archives[ARCHIVE_SCRATCH], all, 0);
    tombstone_add_channel(self, reason);
    TABLE_EACH (each, &self->members, member, by_identity)
        if (each->role != &consumer_role || !consumer_of(each)->group)
            member_shut_out(each, reason);
    if (host->channel_changed) host->channel_changed(host->user, self->name, 0);
    channel_free(self);
}

/* Settings */

static policy order_of(const settings *values) {
    return values->order_policy == POLICY_ANY ? POLICY_FIFO : values->order_policy;
}

Ncs__ClientSettings *channel_client_settings(const channel *self) {
    const settings *values = self->settings;
    size_t count = values->event_count;
    Ncs__ClientSettings *out =
        malloc(sizeof *out + count * (sizeof(Ncs__TypeSettings) + sizeof(void *)));
    if (!out) return NULL;
    Ncs__TypeSettings *types = (Ncs__TypeSettings *)(out + 1);
    ncs__client_settings__init(out);
    out->max_process_time = values->max_process_time;
    out->integration_logs = values->integration_logs;
    out->start_time_supported = values->start_time_supported;
    out->stop_time_supported = values->stop_time_supported;
    out->reorders = order_of(values) != POLICY_FIFO || self->has_delayed;
    out->maximum_batch_size = (uint64_t)values->maximum_batch_size;
    out->max_event_size = budget_max_event_size(self);
    out->types = (Ncs__TypeSettings **)(types + count);
    out->n_types = count;
    for (size_t i = 0; i < count; i++) {
        ncs__type_settings__init(&types[i]);
        types[i].type = values->events[i].type;
        types[i].max_process_time = values->events[i].max_process_time;
        out->types[i] = &types[i];
    }
    return out;
}

ncs_status channel_check_settings(const channel *self, const cdb *tree) {
    const settings *now = self->settings, *next = cdb_settings(tree, self->name);
    const char *key = NULL;
    if (now->connection_reliability != next->connection_reliability) key = "ConnectionReliability";
    if (now->event_reliability != next->event_reliability) key = "EventReliability";
    if (order_of(now) != order_of(next)) key = "OrderPolicy";
    if (!key) return NCS_OK;
    return fail(NCS_CONFLICT,
                "%s of channel \"%s\" cannot change while it lives; destroy it or restart the "
                "service",
                key, self->name);
}

void channel_reconfigure(channel *self) {
    self->settings = cdb_settings(self->engine->tree, self->name);
    self->has_delayed |= self->settings->start_time_supported;
    ledger_retune(self);
    LIST_EACH (each, &self->roles[ROLE_CONSUMER], consumer, member.in_channel)
        consumer_retune(each);
    ledger_enforce(self);
    shelf_retune(self);
    if (!self->settings->keep_last) keep_last_forget(self, NULL, NULL);
    groups_retune(self);
    self->engine->room_was_made = true;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, settings, SETTINGS, channel_client_settings(self));
    TABLE_EACH (each, &self->members, member, by_identity) {
        /* Without the memory its connection ends, and it gets the settings when it returns. */
        if (notice.settings)
            member_respond(each, &notice);
        else if (each->connection)
            self->engine->host.send(each->connection->peer, NULL, NULL);
    }
    free(notice.settings);
}

/* Events */

void channel_commit(entry *stored, const batch_map *map) {
    source *from = stored->source;
    channel *self = from->channel;
    queue_commit(stored, NULL, NULL);
    self->committed = entry_end(stored);
    if (stored->repeat) return;
    keep_last_note_accepted(self);
    self->accepted += stored->count;
    self->awaiting -= stored->count;
    from->accepted = stored->last_sequence;
    if (from->supplier) supplier_note_accepted(from->supplier, stored->count);
    watchers_show(stored, map);
}

void channel_enforce(channel *self) {
    LIST_EACH (each, &self->queues, queue, in_channel) discard_enforce(each);
    ledger_enforce(self);
}

ncs_status channel_take(entry *added, const batch_map *map, queue *only) {
    source *from = added->source;
    channel *self = from->channel;
    /* Every claim is made before any is queued, so that a failure leaves nothing behind. */
    ncs_status status = NCS_OK;
    bool wanted[BATCH_MAX_EVENTS];
    candidates events = match_prepare(added, map);
    if (only) match_narrow_to_replay(&events, only, 0, false, wanted);
    LIST_EACH (each, &self->queues, queue, in_channel)
        if (!status && (!only || each == only)) status = match_entry(each, &events);
    if (!status && self->keeps_events && !shelf_put(added)) status = fail_memory();
    if (status) {
        queue_withdraw(added, NULL);
        entry_release(added);
        return status;
    }
    self->position += added->count;
    if (!added->repeat) {
        self->awaiting += added->count;
        from->taken = added->last_sequence;
        source_note_batch(from, map, self->position);
        journal_mark_source(from, false);
        if (self->settings->keep_last) keep_last_note(added, map);
    }
    if (!self->keeps_events) {
        spill_line_up(added);
        channel_commit(added, map);
    }
    entry_release(added);
    if (!self->keeps_events) channel_enforce(self);
    return NCS_OK;
}

const consumer *channel_slowest(const channel *self) {
    const queue *longest = NULL;
    LIST_EACH (each, &self->queues, queue, in_channel)
        if (each->consumer && each->pending > (longest ? longest->pending : 0)) longest = each;
    return longest ? longest->consumer : NULL;
}
