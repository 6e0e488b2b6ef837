/* Offering backlogs to their consumers, and writing out what is left. */
#include "ncservice/engine/stopping.h"

#include <inttypes.h>

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/records.h"
#include "ncservice/engine/roles/group/group.h"

#define LONGEST_DRAIN (5 * SECOND)
#define LONGEST_STALL (500 * MILLISECOND)

#define EACH_SUBSCRIBER(each, home)                                                                \
    LIST_EACH (each, &(home)->by_kind[KIND_CONSUMER], subscriber, member.in_channel)

static bool has_program(subscriber *reader) {
    consumer *own = consumer_of(&reader->member);
    return reader->member.connection ||
           (own->kind == CONSUMER_GROUP && !list_is_empty(&group_of(own)->workers));
}

/* On best-effort channels. Dead letters count unless it is `only_connected`. */
static uint64_t count_pending(const directory *all, bool only_connected) {
    uint64_t count = 0;
    TABLE_EACH (home, &all->channels, channel, in_directory) {
        if (home->backlog.keeps_events) continue;
        EACH_SUBSCRIBER(each, home) {
            if (!only_connected || has_program(each)) count += each->queue.pending;
            if (!only_connected) count += each->queue.outcomes[OUTCOME_DEAD];
        }
    }
    return count;
}

/* Before the end */

void stopping_begin(stopping *self, bool hands_over) {
    const runtime *service = self->directory->service;
    self->drains = hands_over;
    self->began = self->last_progress = service->now.steady;
    self->directory->backlogs.best_effort_from = UINT64_MAX;
    spill_all(&self->directory->backlogs);
}

int64_t stopping_due(stopping *self) {
    const store_writer *scratch = &self->directory->backlogs.scratch;
    int64_t now = self->directory->service->now.steady;
    if (scratch->trouble.status && !self->drains) {
        self->drains = true;
        self->began = self->last_progress = now;
    }
    if (!self->drains) return scratch->writing ? NEVER : 0;
    uint64_t pending = count_pending(self->directory, true);
    if (pending != self->pending) self->last_progress = now;
    self->pending = pending;
    return pending ? MIN(self->began + LONGEST_DRAIN, self->last_progress + LONGEST_STALL) : 0;
}

/* The end */

/* It is known exactly which events were sent, so the record need not doubt the others. */
static void mark_sent(subscriber *reader) {
    LIST_EACH (each, &reader->queue.claims, claim, in_queue) {
        each->redelivered |= each->state == CLAIM_TAKEN && each->entry;
        if (!each->redelivered) continue;
        amend_marks(&reader->queue, each->entry);
        queue_mark_changed(&reader->queue);
    }
    if (has_program(reader)) queue_mark_changed(&reader->queue);
}

/* A supplier resends all that it has had no answer to. With its record, the next start knows which
 * of those events were accepted, and that nobody has handled the others. */
static void remember_suppliers(backlog *events) {
    TABLE_EACH (each, &events->sources, source, in_table)
        if (each->has_supplier) source_remember(each);
}

void stopping_stop(stopping *self) {
    runtime *service = self->directory->service;
    if (!service->stopping) {
        service->stopping = true;
        store_writer_insist(&self->directory->backlogs.durable);
        spill_all(&self->directory->backlogs);
        TABLE_EACH (home, &self->directory->channels, channel, in_directory) {
            EACH_SUBSCRIBER(each, home) if (home->backlog.keeps_events) mark_sent(each);
            remember_suppliers(&home->backlog);
        }
    }
    LIST_EACH (each, &service->connections, connection, in_runtime)
        TABLE_EACH (one, &each->members, member, by_handle) member_flush(one);
    if (service->host.durable) store_writer_hurry(&self->directory->backlogs.durable);
    if (self->has_saved) store_writer_hurry(&self->directory->backlogs.scratch);
}

/* Held events are for consumers that have yet to return from a crash, and so are no members. */
static bool has_something_to_save(const channel *home) {
    return home->backlog.keeps_members || home->counts[KIND_CONSUMER] ||
           table_count(&home->last.by_key) || (home->held && home->held->pending);
}

static bool save_channel(channel *home) {
    backlog *events = &home->backlog;
    if (!has_something_to_save(home)) return false;
    home->only_saved = !events->keeps_members;
    events->keeps_members = events->is_saving = true;
    EACH_SUBSCRIBER(each, home) {
        each->queue.is_stored = !each->is_worker;
        mark_sent(each);
    }

    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel) dead_letters_mark(each);
    records_mark_all(home);
    backlog_mark_batches(events, true);
    return true;
}

uint64_t stopping_save(stopping *self) {
    directory *all = self->directory;
    TABLE_EACH (home, &all->channels, channel, in_directory)
        if (!home->backlog.keeps_events) self->has_saved |= save_channel(home);
    if (!self->has_saved) return 0;
    TABLE_EACH (home, &all->channels, channel, in_directory) {
        backlog *events = &home->backlog;
        if (events->keeps_events || events->is_saving || !events->position) continue;
        store_writer_erase(&all->backlogs.scratch, backlog_key(events, STORAGE_ANY, 0), 0);
    }
    spill_all(&all->backlogs);
    store_writer_insist(&all->backlogs.durable);
    store_writer_insist(&all->backlogs.scratch);
    return all->service->first_session;
}

bool stopping_is_saved(const stopping *self) {
    const backlogs *all = &self->directory->backlogs;
    return self->has_saved && list_is_empty(&all->unstored) && list_is_empty(&all->over_share) &&
           store_writer_is_done(&all->scratch) && store_writer_is_done(&all->durable);
}

void stopping_report(const stopping *self, bool kept) {
    const runtime *service = self->directory->service;
    uint64_t count = count_pending(self->directory, false);
    const char *fate =
        !kept ? "they could not be written, and are lost"
        : service->options.etcd_budget
            ? "they are kept on this host, and are lost if another instance takes over"
            : "they are kept for the next start";
    if (count)
        log_write(service->host.log,
                  kept && !service->options.etcd_budget ? NCS_LOG_INFO : NCS_LOG_WARNING,
                  "best-effort channels have %" PRIu64 " pending event%s; %s", count,
                  count == 1 ? "" : "s", fate);
}
