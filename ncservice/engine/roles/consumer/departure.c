/* Moving the counts of consumers that are gone to their channel, and back if they return. */
#include "ncservice/engine/roles/consumer/departure.h"

#include <string.h>

#include "base/units.h"

static lost_consumer *add_to_list(const consumer *reader, outcome reason, int64_t events) {
    const member *base = &reader->base.member;
    channel *home = base->channel;
    lost_consumer facts = {.identity = base->identity,
                           .number = base->number,
                           .pid = base->pid,
                           .is_group = reader->kind == CONSUMER_GROUP,
                           .time = home->service->now.utc,
                           .reason = reason,
                           .events = events,
                           .position = home->backlog.committed};
    backlog_mark_record(&home->backlog);
    return lost_add(&home->lost, &facts, base->name, base->host);
}

static void list_as_lost(const consumer *leaving, outcome reason, uint64_t events) {
    lost_consumer *added = add_to_list(leaving, reason, (int64_t)events);
    if (!added) return;
    const flight *sending = &leaving->flight;
    uint64_t decided = MAX(sending->settled, sending->purge_told);
    added->session = leaving->base.member.session;
    added->settled = decided - sending->session_start;
    added->purged = sending->purge_through - MIN(sending->purge_through, decided);
    added->sent = sending->sent - sending->session_start;

    /* A group that never became ready has only what it took over itself. */
    bool has_losses = leaving->base.ready;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        added->untold[i] = notices_untold(&leaving->notices, i);
        has_losses |= added->untold[i] > 0;
    }
    added->awaits_worker = added->is_group && reason == DISCARD_LAPSED && has_losses;
}

uint64_t departure_record(consumer *leaving, outcome reason) {
    channel *home = leaving->base.member.channel;
    queue *own = &leaving->base.queue;
    queue_record_outcome(own, DISCARD_PURGED, queue_count_before(own, own->purged_until), NULL);
    uint64_t discarded = own->pending;
    queue_record_outcome(own, reason, discarded, NULL);
    discarded += dead_letters_discard(&leaving->dead_letters, reason);
    if (home->backlog.closing) return discarded;

    for (int i = 0; i < OUTCOME_COUNT; i++) home->lost.outcomes[i] += own->outcomes[i];
    backlog_mark_progress(&home->backlog);
    if (reason != DISCARD_CLOSED) list_as_lost(leaving, reason, discarded);
    return discarded;
}

void departure_record_restart(const consumer *reader, int64_t events) {
    channel *home = reader->base.member.channel;
    home->lost.gaps++;
    add_to_list(reader, DISCARD_RESTART, events);
    log_write(home->service->host.log, NCS_LOG_WARNING,
              "%s may have a gap in channel \"%s\", as the restart lost what was pending for it",
              member_describe(&reader->base.member).text, home->name);
}

/* Returning */

/* A consumer that was only frozen still handles the events that were on their way to it. */
static void credit_received(channel *home, lost_consumer *earlier, const Ncs__Attach *attach) {
    if (earlier->session != attach->session) return;
    uint64_t received = MIN(attach->consumer->received, earlier->sent);
    uint64_t fresh = received - MIN(received, earlier->settled);
    uint64_t purged = MIN(MIN(fresh, earlier->purged), home->lost.outcomes[DISCARD_PURGED]);
    uint64_t count = MIN(fresh - purged, (uint64_t)earlier->events);
    earlier->settled += fresh;
    earlier->purged -= purged;
    earlier->events -= (int64_t)count;
    home->lost.outcomes[DISCARD_PURGED] -= purged;
    home->lost.outcomes[earlier->reason] -= count;
    home->lost.outcomes[OUTCOME_HANDLED] += purged + count;
    backlog_mark_record(&home->backlog);
}

void departure_note_return(const consumer *reader, const Ncs__Attach *attach) {
    channel *home = reader->base.member.channel;
    lost_consumer *earlier = lost_find(&home->lost, &reader->base.member.identity);
    if (runtime_is_earlier_session(home->service, attach->session) &&
        (!earlier || channel_has_lost_events(home))) {
        departure_record_restart(reader, UNKNOWN_COUNT);
        return;
    }
    if (earlier) credit_received(home, earlier, attach);
    home->lost.gaps += !earlier || earlier->position < home->backlog.committed;
}

void departure_pass_to_group(consumer *successor) {
    channel *home = successor->base.member.channel;
    LIST_EACH (each, &home->lost.recent, lost_consumer, in_channel) {
        if (!each->awaits_worker || strcmp(each->name, successor->base.member.name) != 0) continue;
        each->awaits_worker = false;
        for (int i = 0; i < DISCARD_REASONS; i++) {
            home->lost.outcomes[i] -= each->untold[i];
            successor->base.queue.outcomes[i] += each->untold[i];
        }
        if (each->position == home->backlog.committed) continue;
        home->lost.gaps++;
        error_set("group \"%s\" lapsed at %s, and was not owed what came after that", each->name,
                  format_time(each->time).text);
        notices_add_gap(&successor->notices, ncs_last_error());
    }
}
