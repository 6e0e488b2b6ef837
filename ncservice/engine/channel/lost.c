/* The consumers that a channel has lost. */
#include "ncservice/engine/channel/lost.h"

#include <stdlib.h>

#include "base/units.h"
#include "ncservice/engine/attach.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/notices.h"

static void forget(channel *home, lost_consumer *old) {
    list_remove(&old->in_channel);
    home->lost.count--;
    free(old);
}

/* A group whose next worker is still to be told makes way last. */
static void make_room(channel *home) {
    if (home->lost.count < MAX_LOST_CONSUMERS) return;
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel) {
        if (each->awaits_worker) continue;
        forget(home, each);
        return;
    }
    forget(home, LIST_FRONT(&home->lost.recent, lost_consumer, in_channel));
}

/* NULL when out of memory. The totals and the log then still have the loss. */
static lost_consumer *add(channel *home, const lost_consumer *facts, const char *name,
                          const char *host) {
    size_t name_size = strlen(name) + 1, host_size = strlen(host) + 1;
    lost_consumer *added = malloc(sizeof *added + name_size + host_size);
    if (!added) return NULL;
    *added = *facts;
    memcpy(added->name, name, name_size);
    added->host = memcpy(added->name + name_size, host, host_size);
    make_room(home);
    list_append(&home->lost.recent, &added->in_channel);
    home->lost.count++;
    return added;
}

static lost_consumer *add_consumer(const consumer *reader, outcome reason, int64_t events) {
    const member *base = &reader->member;
    channel *home = base->channel;
    lost_consumer facts = {.identity = base->identity,
                           .number = base->number,
                           .pid = base->pid,
                           .is_group = reader->group != NULL,
                           .time = home->engine->now.utc,
                           .reason = reason,
                           .events = events,
                           .position = home->committed};
    journal_mark_channel(home);
    return add(home, &facts, base->name, base->host);
}

void lost_add_departure(const consumer *leaving, outcome reason, uint64_t events) {
    channel *home = leaving->member.channel;
    for (int i = 0; i < OUTCOME_COUNT; i++) home->lost.outcomes[i] += leaving->queue.outcomes[i];
    if (home->keeps_members) archive_touch(home, ARCHIVE_DURABLE, false);
    if (reason == DISCARD_CLOSED) return;
    lost_consumer *added = add_consumer(leaving, reason, (int64_t)events);
    if (!added) return;
    added->session = leaving->member.session;
    uint64_t decided = MAX(leaving->settled, leaving->purge_told);
    added->settled = decided - leaving->session_start;
    added->purged = leaving->purge_through - MIN(leaving->purge_through, decided);
    added->sent = leaving->sent - leaving->session_start;
    /* A group that never became ready has only what it took over itself. */
    bool has_news = leaving->queue.ready;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        added->untold[i] = news_untold(leaving, i);
        has_news |= added->untold[i] > 0;
    }
    added->awaits_worker = added->is_group && reason == DISCARD_LAPSED && has_news;
}

void lost_add_restart(const consumer *reader, int64_t events) {
    channel *home = reader->member.channel;
    home->lost.gaps++;
    add_consumer(reader, DISCARD_RESTART, events);
    log_write(home->engine->host.log, NCS_LOG_WARNING,
              "%s may have a gap in channel \"%s\", as the restart lost what was pending for it",
              member_describe(&reader->member).text, home->name);
}

/* Returning */

static lost_consumer *find_consumer(const channel *home, const identity *who) {
    lost_consumer *newest = NULL;
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel)
        if (identity_equal(&each->identity, who)) newest = each;
    return newest;
}

/* A consumer that was only frozen still handles the events that were on their way to it. */
static void credit_received(channel *home, lost_consumer *earlier, const Ncs__Attach *attach) {
    if (earlier->session != attach->session) return;
    uint64_t received = MIN(attach->consumer->received, earlier->sent);
    uint64_t fresh = received - MIN(received, earlier->settled);
    uint64_t purged = MIN(fresh, earlier->purged);
    uint64_t count = MIN(fresh - purged, (uint64_t)earlier->events);
    earlier->settled += fresh;
    earlier->purged -= purged;
    home->lost.outcomes[DISCARD_PURGED] -= purged;
    earlier->events -= (int64_t)count;
    home->lost.outcomes[earlier->reason] -= count;
    home->lost.outcomes[OUTCOME_HANDLED] += purged + count;
    journal_mark_channel(home);
}

void lost_note_return(const consumer *reader, const Ncs__Attach *attach) {
    channel *home = reader->member.channel;
    lost_consumer *earlier = find_consumer(home, &reader->member.identity);
    if (attach_follows_restart(home->engine, attach) && (!earlier || !home->keeps_events)) {
        lost_add_restart(reader, UNKNOWN_COUNT);
        return;
    }
    if (earlier) credit_received(home, earlier, attach);
    home->lost.gaps += !earlier || earlier->position < home->committed;
}

void lost_pass_to_group(consumer *holder) {
    channel *home = holder->member.channel;
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel) {
        if (!each->awaits_worker || strcmp(each->name, holder->member.name) != 0) continue;
        each->awaits_worker = false;
        for (int i = 0; i < DISCARD_REASONS; i++) {
            home->lost.outcomes[i] -= each->untold[i];
            holder->queue.outcomes[i] += each->untold[i];
        }
        if (each->position == home->committed) continue;
        home->lost.gaps++;
        error_set("group \"%s\" lapsed at %s, and was not owed what came after that", each->name,
                  format_time(each->time).text);
        news_add_gap(holder, ncs_last_error());
    }
}

/* Storing */

Ncs__StoredLostConsumer **lost_to_store(const channel *home, size_t *count) {
    size_t most = home->lost.count + 1;
    Ncs__StoredLostConsumer **all = malloc(most * (sizeof(void *) + sizeof **all));
    *count = 0;
    if (!all) return NULL;
    Ncs__StoredLostConsumer *next = (Ncs__StoredLostConsumer *)(all + most);
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel) {
        ncs__stored_lost_consumer__init(next);
        next->identity = WIRE_IDENTITY(each->identity);
        next->name = each->name;
        next->host = each->host;
        next->pid = each->pid;
        next->id = each->number;
        next->group = each->is_group;
        next->time = each->time;
        next->reason = each->reason;
        next->events = each->events;
        next->position = each->position;
        all[(*count)++] = next++;
    }
    return all;
}

void lost_restore(channel *home, const Ncs__StoredLostConsumer *stored) {
    lost_consumer facts = {.number = stored->id,
                           .pid = stored->pid,
                           .is_group = stored->group,
                           .time = stored->time,
                           .reason = (outcome)stored->reason,
                           .events = stored->events,
                           .position = stored->position};
    if (stored->reason < DISCARD_REASONS &&
        identity_read(&facts.identity, stored->identity.data, stored->identity.len))
        add(home, &facts, stored->name, stored->host);
}

void lost_init(channel *home) {
    list_init(&home->lost.recent);
}

void lost_free(channel *home) {
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel) forget(home, each);
}
