/* Creates, reconfigures and destroys a channel, and holds the callbacks by which its backlog
 * reaches the layers above. */
#include "ncservice/engine/lifecycle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/pattern_places.h"
#include "ncservice/engine/records.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/group/group_role.h"

/* What the backlog asks of its channel */

static void collect_durable(store_client *writes, buffer *changes, bool partial) {
    channel *home = OWNER_OF(writes, channel, backlog.durable);
    if (home->backlog.keeps_events) acceptance_collect(home, changes, partial);
    records_collect(home, changes, partial);
}

static void written_durable(store_client *writes, bool succeeded, bool partial) {
    channel *home = OWNER_OF(writes, channel, backlog.durable);
    if (succeeded) sources_written(&home->backlog);
    records_written(home, succeeded, partial);
    if (home->backlog.keeps_events) acceptance_written(home, succeeded);
}

static void collect_scratch(store_client *writes, buffer *changes, bool partial) {
    channel *home = OWNER_OF(writes, channel, backlog.scratch);
    acceptance_collect(home, changes, partial);
    if (!partial) keep_last_collect(&home->last, changes);
}

static void written_scratch(store_client *writes, bool succeeded, bool partial) {
    (void)partial;
    acceptance_written(OWNER_OF(writes, channel, backlog.scratch), succeeded);
}

static void source_ended(backlog *events, uint32_t source_id, bool finished) {
    const channel *home = OWNER_OF(events, channel, backlog);
    LIST_EACH (each, &events->queues, queue, in_backlog) queue_forget_source(each, source_id);
    for (member_kind kind = KIND_CONSUMER; kind < KIND_COUNT; kind++)
        LIST_EACH (each, &home->by_kind[kind], member, in_channel)
            each->role->source_ended(each, source_id, finished);
}

static const backlog_listener listener = {
    .durable = {collect_durable, written_durable},
    .scratch = {collect_scratch, written_scratch},
    .source_ended = source_ended,
};

/* The grace period */

static void end_grace(channel *home) {
    timer_cancel(&home->service->timers, &home->grace);
    if (home->held) discard_queue(home->held);
    free(home->held);
    home->held = NULL;
}

static void on_grace_over(timer *fired) {
    channel *home = OWNER_OF(fired, channel, grace);
    if (runtime_extend_grace(home->service, fired)) return;
    end_grace(home);
    home->backlog.in_grace = false;
    if (home->backlog.vanished_count) backlog_sweep_soon(&home->backlog);
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
        if (each->base.doubts.unheard_from) returning_give_up(each);
    length_limit_enforce(&home->backlog);
}

void lifecycle_begin_grace(channel *home) {
    runtime *service = home->service;
    if (home->had_grace) return;
    home->had_grace = home->backlog.in_grace = true;
    runtime_set_timer(service, &home->grace, service->options.grace);
    if (home->backlog.keeps_events || home->was_kept || !service->options.grace) return;
    /* Without the memory, returning consumers are still told that there may be a gap. */
    home->held = malloc(sizeof *home->held);
    if (home->held) queue_init(home->held, &home->backlog, 0, NULL);
}

/* Creating */

static ncs_status check_new(const directory *all, const char *name, const settings *values) {
    const runtime *service = all->service;
    ncs_status status = cdb_check_case(service->tree, name);
    if (status) return status;
    if (table_count(&all->channels) >= MAX_CHANNELS)
        return fail(NCS_LIMIT,
                    "cannot create channel \"%s\": service \"%s\" is at its limit of %d channels",
                    name, service->options.name, MAX_CHANNELS);
    if (values->connection_reliability == RELIABILITY_PERSISTENT && !service->host.durable)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" is configured as persistent, but the service has no store",
                    name);
    return NCS_OK;
}

ncs_status lifecycle_create(directory *all, const char *name, uint64_t id, channel **created) {
    runtime *service = all->service;
    ncs_status status = cdb_prepare(service->tree, name);
    if (status) return status;
    const settings *values = cdb_settings(service->tree, name);
    status = check_new(all, name, values);
    if (status) return status;

    size_t length = strlen(name);
    channel *home = calloc(1, sizeof *home + 2 * (length + 1));
    if (!home) return fail_memory();
    home->name = home->key + length + 1;
    memcpy(home->name, name, length + 1);
    memcpy(home->key, name_fold(name).text, length + 1);
    if (!table_add(&all->channels, &home->in_directory, home, home->key, length)) {
        free(home);
        return fail_memory();
    }
    home->directory = all;
    home->service = service;
    home->created = service->now.utc;
    home->grace.fire = on_grace_over;
    backlog_init(&home->backlog, &all->backlogs, id, values, &listener);
    positions_begin_epoch(&home->backlog.positions, 0, service->now.utc, all->positions_used);
    sources_init(&home->backlog);
    backlog_mark_record(&home->backlog);
    length_limit_configure(&home->backlog);
    home->types = (known_types){.backlog = &home->backlog, .channel_name = home->name};
    keep_last_init(&home->last, &home->backlog, home->name);
    lost_init(&home->lost);
    lost_init(&home->lost_others);
    presence_init(&home->presence, &home->backlog, home->name, &home->grace);
    silence_init(&home->silence, &home->presence);
    list_init(&home->groups);
    list_init(&home->dead_letters);
    list_init(&home->commands.waiting);
    for (int i = 0; i < KIND_COUNT; i++) list_init(&home->by_kind[i]);

    const engine_host *host = &service->host;

    if (host->channel_changed) host->channel_changed(host->user, name, home->created);
    *created = home;
    return NCS_OK;
}

ncs_status lifecycle_open(directory *all, const char *name, channel **opened) {
    ncs_status status = channel_find(all, name, opened);
    if (status != NCS_NOT_FOUND) return status;
    status = lifecycle_create(all, name, ++all->last_channel, opened);
    if (status) return status;
    const engine_host *host = &all->service->host;
    if (host->had_channel && host->had_channel(host->user, name)) lifecycle_begin_grace(*opened);
    groups_configure(*opened);
    if ((*opened)->backlog.keeps_members) history_begin_run(&all->history);
    backlog_expire(&(*opened)->backlog);
    first_events_begin(&(*opened)->first, &all->awaited, all->service, name);
    patterns_cover_channel(*opened);
    return NCS_OK;
}

/* Reconfiguring */

static void tell_settings(const channel *home) {
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, settings, SETTINGS, channel_client_settings(home));
    TABLE_EACH (each, &home->members, member, by_identity) {
        /* Without the memory its connection ends, and it gets the settings when it returns. */
        if (notice.settings)
            member_respond(each, &notice);
        else if (each->connection)
            connection_send(each->connection, NULL, NULL);
    }
    free(notice.settings);
}

void lifecycle_reconfigure(channel *home) {
    backlog *events = &home->backlog;
    backlog_set_settings(events, cdb_settings(home->service->tree, home->name));
    length_limit_configure(events);
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
        consumer_configure(each);
    length_limit_enforce(events);
    backlog_configure_retention(events);
    if (!events->settings->keep_last) keep_last_forget(&home->last, NULL, NULL);
    groups_configure(home);
    silence_configure(&home->silence);
    home->service->memory.room_was_made = true;
    tell_settings(home);
}

/* Ending */

void lifecycle_free(channel *home) {
    home->backlog.closing = true;
    for (int i = 0; i < KIND_COUNT; i++)
        LIST_EACH (each, &home->by_kind[i], member, in_channel)
            member_remove(each, DISCARD_CLOSED, NULL);
    end_grace(home);
    first_events_end(&home->first, home->service);
    keep_last_forget(&home->last, NULL, NULL);
    lost_free(&home->lost);
    lost_free(&home->lost_others);
    silence_free(&home->silence);
    presence_free(&home->presence);
    batch_writes_free(&home->backlog);
    sources_free(&home->backlog);
    known_types_free(&home->types);
    type_versions_sweep(&home->backlog, UINT64_MAX);
    backlog_free(&home->backlog);
    table_remove(&home->directory->channels, &home->in_directory);
    free(home);
}

void lifecycle_destroy(channel *home) {
    const engine_host *host = &home->service->host;
    backlog *events = &home->backlog;
    char reason[NAME_MAX_CHANNEL + 32];
    snprintf(reason, sizeof reason, "channel \"%s\" was destroyed", home->name);
    uint64_t pending = 0;
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel)
        pending += each->queue.pending;
    log_write(host->log, NCS_LOG_INFO, "%s, with %" PRIu64 " pending event%s", reason, pending,
              pending == 1 ? "" : "s");

    events->closing = true;
    home->directory->positions_used = MAX(
        home->directory->positions_used, positions_to_public(&events->positions, events->position));
    storage_key all_rows = backlog_key(events, STORAGE_ANY, 0);
    if (events->keeps_members) store_writer_erase(&events->shared->durable, all_rows, 0);
    if (!events->keeps_events) store_writer_erase(&events->shared->scratch, all_rows, 0);
    /* If every client left in good order, none can return. */
    if (table_count(&home->members) || home->has_dropped_member || home->had_grace)
        tombstones_add_channel(&home->directory->tombstones, home->name, reason);
    TABLE_EACH (each, &home->members, member, by_identity)
        if (each->role != &group_role) member_shut_out(each, reason);
    if (host->channel_changed) host->channel_changed(host->user, home->name, 0);
    lifecycle_free(home);
}
