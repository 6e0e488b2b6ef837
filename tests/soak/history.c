/* The checker of the soak's history. */
#include "tests/soak/history.h"

#include "tests/soak/journal.h"
#include "tests/system/check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Beside the values of ncs_fate. */
enum { FATE_UNTOLD = 0, FATE_WITHDRAWN = 100 };
enum { GROWTH = 4096 };

/* A responder can be put off its processor between the library's last check and its handler. */
enum { LATE_MS = 250 };

typedef struct event_record {
    uint32_t source;
    uint8_t seat, fate;
    bool delivered;
    uint32_t last_answer; /* the last query that gave it, from 1 */
    int64_t accepted;     /* as a query gave it, or 0 */
} event_record;

typedef struct sighting {
    const reader *by; /* the latest to handle it */
    bool unmarked, retried, rejected;
    bool excluded, purged; /* it must not come, and in the first case is not owed either */
    uint32_t dead_in;      /* the last audit of the place, from 1, in which it was a dead letter */
} sighting;

/* The events since the last audit, and the dead letters of that audit, that a place has neither
 * handled nor has as dead letters now. */
typedef struct shortfall {
    uint64_t owed, first_owed;
    uint64_t doubtful; /* perhaps never accepted, accepted before ready, or lost with a service */
    uint64_t lost_with_service;
    uint64_t dead; /* the dead letters, which are not short */
} shortfall;

typedef struct request_record {
    source *from;
    int64_t deadline, begun_at; /* 0 until they are known */
    bool ended;
    ncs_status status;
} request_record;

static history_totals totals;
static request_record *requests;
static uint32_t request_count, requests_audited;

/* Makes an array of `count` items long enough for `wanted`. New items are zero. */
static void *grown(void *items, size_t size, size_t count, size_t wanted) {
    size_t had = (count + GROWTH - 1) / GROWTH * GROWTH;
    if (wanted <= had) return items;
    size_t room = (wanted + GROWTH - 1) / GROWTH * GROWTH;
    char *more = realloc(items, room * size);
    require(more);
    memset(more + had * size, 0, (room - had) * size);
    return more;
}

uint32_t history_publish(source *from, uint32_t count) {
    channel_history *channel = from->channel;
    uint32_t first = channel->count;
    channel->events = grown(channel->events, sizeof(event_record), first, first + count);
    from->numbers = grown(from->numbers, sizeof(uint32_t), from->count, from->count + count);
    for (uint32_t i = 0; i < count; i++) {
        from->numbers[from->count++] = channel->count;
        channel->events[channel->count++] = (event_record){from->id, .seat = (uint8_t)from->seat};
    }
    return first;
}

static bool must_reach_nobody(const event_record *event) {
    return event->fate == FATE_WITHDRAWN || event->fate == NCS_FATE_REFUSED;
}

static void settle_fate(channel_history *channel, uint32_t number, int fate) {
    event_record *event = &channel->events[number];
    if (event->fate != FATE_UNTOLD)
        journal_fault("promise 3", "%s: event %u has two fates", channel->name, number);
    event->fate = (uint8_t)fate;
    if (event->delivered && must_reach_nobody(event))
        journal_fault("promise 3", "%s: event %u was delivered, and then refused", channel->name,
                      number);
}

void history_withdraw(source *from, uint32_t count) {
    while (count--) settle_fate(from->channel, from->numbers[--from->count], FATE_WITHDRAWN);
}

void history_fate(source *from, ncs_fate fate, uint64_t first, uint64_t count) {
    if (first == 0 || first - 1 + count > from->count) {
        journal_fault("promise 3", "supplier %u was told of events that it never had", from->id);
        return;
    }
    if (fate != NCS_FATE_ACCEPTED && !from->giving_up)
        journal_fault("promise 5", "%s: supplier %u gave up events unasked", from->channel->name,
                      from->id);
    for (uint64_t i = 0; i < count; i++)
        settle_fate(from->channel, from->numbers[first - 1 + i], (int)fate);
    from->told += (uint32_t)count;
    if (fate == NCS_FATE_ACCEPTED) totals.accepted += count;
}

void history_service_restarted(channel_history *channel, bool died) {
    channel->service_restarted = true;
    if (!died) return;
    channel->service_died = true;
    channel->count_at_death = channel->count;
}

void history_channel_audited(channel_history *channel) {
    channel->service_restarted = channel->service_died = channel->reader_died = false;
    channel->audited = channel->count;
    channel->handled = 0;
    if (channel->may_discard) channel->may_discard--;
}

static bool passes_filter(uint32_t number) {
    return number % 3 != 0;
}

bounds history_accepted(const channel_history *channel, bool filtered) {
    bounds found = {0};
    for (uint32_t number = channel->audited; number < channel->count; number++) {
        const event_record *event = &channel->events[number];
        if (must_reach_nobody(event) || (filtered && !passes_filter(number))) continue;
        found.least += event->fate == NCS_FATE_ACCEPTED || event->delivered;
        found.most++;
    }
    return found;
}

static sighting *sighting_of(place *at, uint32_t number) {
    at->sightings = grown(at->sightings, sizeof(sighting), at->sighting_count, number + 1);
    if (number >= at->sighting_count) at->sighting_count = number + 1;
    return &at->sightings[number];
}

void history_forget(place *at) {
    free(at->sightings);
    totals.dead -= at->dead;
    *at = (place){at->channel,
                  at->name,
                  .filtered = at->filtered,
                  .group = at->group,
                  .by_pattern = at->by_pattern,
                  .latest = at->latest};
}

/* A purge that timed out may still be on its way at the audit. */
void history_purged(channel_history *channel) {
    channel->may_discard = 2;
    channel->count_at_purge = UINT32_MAX;
}

void history_purge_done(channel_history *channel) {
    channel->count_at_purge = channel->count;
}

void history_destroyed(channel_history *channel) {
    history_channel_audited(channel);
    channel->counted = (counters){.known = true};
}

uint32_t history_exclude(place *at, uint32_t first) {
    uint32_t count = 0;
    for (uint32_t number = first; number < at->channel->count; number++) {
        if (at->channel->events[number].fate != NCS_FATE_ACCEPTED) continue;
        sighting_of(at, number)->excluded = true;
        count++;
    }
    return count;
}

void history_expect_purged(place *at) {
    for (uint32_t number = at->barred_from; number < at->channel->count; number++)
        if (at->channel->events[number].fate == NCS_FATE_ACCEPTED)
            sighting_of(at, number)->purged = true;
}

void history_dead_letters_purged(place *at) {
    for (sighting *seen = at->sightings; seen < at->sightings + at->sighting_count; seen++)
        seen->purged |= seen->dead_in && seen->dead_in == at->audits;
    at->dead_purged += at->dead;
}

void history_ready(place *at) {
    if (!at->ready && at->by_pattern) at->gaps = 0; /* it may have found the service late */
    if (!at->ready) at->owed_from = at->channel->count;
    at->ready = true;
}

static bool passes(const place *at, uint32_t number) {
    return !at->filtered || passes_filter(number);
}

static const char *misdelivery(const reader *to, uint32_t number, bool redelivered) {
    const channel_history *channel = to->place->channel;
    const sighting *seen = &to->place->sightings[number];
    if (!seen->by) return NULL;
    if (to->manner == EXACT) return "again, though it started after it";
    /* An event that was resent to a best-effort service may be handled, and then rejected. */
    if (seen->rejected && !(channel->traits & PERSISTENT)) return NULL;
    /* Workers' lines are read in any order, so the marked one may come first. */
    if (to->place->group) return seen->unmarked && !redelivered ? "twice, and unmarked" : NULL;
    if (seen->by == to) return "twice";
    /* A best-effort service takes to its death which of the events that are resent it had had. */
    bool resent = !(channel->traits & PERSISTENT) && number < channel->count_at_death;
    if (seen->by->closed_cleanly && !resent) return "again after a clean close";
    return redelivered ? NULL : "again, and unmarked";
}

static bool keeps_order(reader *to, const event_record *event, uint32_t number) {
    bool by_key = to->place->channel->traits & REORDERS || to->place->latest;
    uint32_t lane = by_key ? number % PRIORITIES : 0;
    __auto_type latest = &to->latest[event->seat][lane];
    if (latest->source == event->source && latest->number > number) return to->place->group;
    latest->source = event->source;
    latest->number = number;
    return true;
}

/* A dead letter returns at the end of the queue, and a retry cannot hold back the events that the
 * program has already. */
static bool may_come_late(const reader *to, const sighting *seen) {
    return seen->rejected || (seen->retried && (to->manner == BATCHES || to->manner == EXPLICIT));
}

static void note_outcome(reader *to, sighting *seen, delivery got) {
    seen->retried |= got.outcome == RETRIED;
    seen->rejected |= got.outcome == REJECTED;
    totals.retried += got.outcome == RETRIED;
    totals.rejected += got.outcome == REJECTED;
    if (got.outcome != HANDLED) return;
    to->place->handled += !seen->by;
    to->place->channel->handled += !seen->by;
    seen->by = to;
    totals.pooled += to->pool_cap > 0;
    seen->unmarked |= !got.redelivered;
    to->place->position = got.position;
    to->place->newest[got.number % PRIORITIES] = got.number + 1;
    totals.by_pattern += to->place->by_pattern;
    totals.delivered++;
    totals.redelivered += got.redelivered;
    totals.revived += seen->rejected;
}

void history_delivery(reader *to, delivery got) {
    place *at = to->place;
    uint32_t number = got.number;
    if (number >= at->channel->count || !got.intact) {
        journal_fault("promise 2", "%s got event %u, which nobody sent like that", at->name,
                      number);
        return;
    }
    event_record *event = &at->channel->events[number];
    event->delivered = true;
    if (must_reach_nobody(event))
        journal_fault("promise 3", "%s got event %u, which was refused", at->name, number);
    if (!passes(at, number))
        journal_fault("promise 5", "%s got event %u against its filter", at->name, number);
    /* A handler may be under way on each of its threads when the call returns. */
    uint32_t threads = to->pool_cap ? to->pool_cap : 1;
    if (to->suspended && to->manner != BATCHES && to->handled_while_suspended++ == threads)
        journal_fault("promise 5", "%s got event %u while suspended", at->name, number);

    sighting *seen = sighting_of(at, number);
    if (seen->excluded || seen->purged || (at->barred && number >= at->barred_from))
        journal_fault("promise 14", "%s got event %u against an operator's action", at->name,
                      number);
    const char *wrong = misdelivery(to, number, got.redelivered);
    if (!may_come_late(to, seen) && !keeps_order(to, event, number) && !wrong)
        wrong = "out of order";
    /* A value that is resent to a best-effort service may come again, or after a newer one. */
    if (at->latest && !(at->channel->traits & PERSISTENT) && number < at->channel->count_at_death)
        wrong = NULL;
    if (wrong) journal_fault("promise 2", "%s got event %u %s", at->name, number, wrong);
    note_outcome(to, seen, got);
}

void history_dead_letter(place *at, uint64_t number) {
    sighting *seen = number < at->sighting_count ? &at->sightings[number] : NULL;
    const char *wrong = NULL;
    if (!seen || !seen->rejected)
        wrong = "that it never rejected";
    else if (seen->excluded || seen->purged)
        wrong = "that an operator has removed";
    else if (seen->dead_in > at->audits)
        wrong = "twice";
    else if (seen->by && at->channel->traits & PERSISTENT)
        wrong = "that it has handled";
    if (wrong)
        journal_fault("promise 8", "%s has a dead letter %" PRIu64 " %s", at->name, number, wrong);
    if (seen) seen->dead_in = at->audits + 1;
}

void history_loss(place *at, uint64_t count) {
    at->discarded += count;
    at->gaps += count == 0;
    totals.discarded += count;
    totals.gaps += count == 0;
}

static bool may_be_lost_with_service(const channel_history *channel) {
    return channel->service_died && !(channel->traits & PERSISTENT);
}

/* Two suppliers' events may be accepted in any order, unless an audit lies between them. */
static bool is_superseded(const place *at, uint32_t number) {
    uint32_t newest = at->newest[number % PRIORITIES];
    if (!at->latest || newest <= at->audited) return false;
    const event_record *events = at->channel->events;
    return newest > number || events[newest - 1].source != events[number].source;
}

/* A purge also takes the events that are held for consumers that have yet to return from the crash.
 * The service does not know which of those they want, so that too is part of their gap. */
static bool may_be_in_gap(const channel_history *channel, uint32_t number) {
    return may_be_lost_with_service(channel) &&
           (number < channel->count_at_death ||
            (channel->may_discard && number < channel->count_at_purge));
}

static shortfall find_shortfall(const place *at) {
    const channel_history *channel = at->channel;
    shortfall found = {0};
    for (uint32_t number = 0; number < channel->count; number++) {
        const event_record *event = &channel->events[number];
        sighting seen = number < at->sighting_count ? at->sightings[number] : (sighting){0};
        bool is_dead = seen.dead_in > at->audits;
        found.dead += is_dead;
        if (number < at->audited && !(seen.dead_in && seen.dead_in == at->audits)) continue;
        /* Having had a value is not enough if an older one came after it. */
        bool has_it = at->latest ? is_superseded(at, number) : seen.by != NULL;
        totals.superseded += has_it && !seen.by && number >= at->owed_from && passes(at, number);
        if (has_it || is_dead || seen.excluded || !passes(at, number) || must_reach_nobody(event))
            continue;
        if (number < at->owed_from || event->fate != NCS_FATE_ACCEPTED) {
            found.doubtful++;
        } else if (may_be_in_gap(channel, number)) {
            found.doubtful++;
            found.lost_with_service += !seen.rejected; /* a dead letter leaves no gap */
        } else if (found.owed++ == 0) {
            found.first_owed = number;
        }
    }
    return found;
}

static const char *promise_against_loss(const place *at, uint64_t number) {
    if (at->latest) return "promise 10";
    if (at->channel->service_died)
        return at->channel->traits & PERSISTENT ? "promise 6" : "promise 5";
    return number < at->owed_from + 2 ? "promise 1" : "promise 3";
}

void history_audit(place *at, bool may_have_lapsed) {
    const channel_history *channel = at->channel;
    shortfall missing = find_shortfall(at);
    bool lapsed = may_have_lapsed && at->gaps;
    if (at->gaps && !lapsed && !may_be_lost_with_service(channel))
        journal_fault(channel->traits & PERSISTENT ? "promise 6" : "promise 5",
                      "%s was told of a gap that had no cause", at->name);
    if (at->discarded && !at->dead_purged && !(channel->traits & DISCARDS) && !channel->may_discard)
        journal_fault("promise 3", "%s lost %" PRIu64 " events where none may be discarded",
                      at->name, at->discarded);
    if (missing.owed > at->discarded && !lapsed)
        journal_fault(promise_against_loss(at, missing.first_owed),
                      "%s lacks %" PRIu64 " events from %" PRIu64 " on, and was told of %" PRIu64,
                      at->name, missing.owed, missing.first_owed, at->discarded);
    else if (missing.owed + missing.lost_with_service > at->discarded && !at->gaps && !at->group)
        journal_fault("promise 5", "%s lost events with its service, and was told of no gap",
                      at->name);
    /* A reader that died may have been told what the next one is told again, and a service that has
     * lost track may discard what had been handled. */
    bool exact = !at->reader_died && !channel->service_died && !may_have_lapsed;
    if (at->discarded > missing.owed + missing.doubtful + at->doubtful && exact)
        journal_fault("promise 3", "%s was told of %" PRIu64 " discards, and lacks only %" PRIu64,
                      at->name, at->discarded, missing.owed + missing.doubtful);
    totals.audited++;
    totals.dead += missing.dead - at->dead;
    at->dead = missing.dead;
    at->audits++;
    at->audited = channel->count;
    at->doubtful = missing.doubtful;
    at->handled = at->discarded = at->gaps = at->dismissed = at->dead_purged = 0;
    at->reader_died = false;
}

/* Supplier notices */

static uint32_t find_present(const reader *watchdog, const source *supplier) {
    uint32_t index = 0;
    while (index < watchdog->present_count && watchdog->present[index] != supplier) index++;
    return index;
}

bool history_is_present(const reader *watchdog, const source *supplier) {
    return find_present(watchdog, supplier) < watchdog->present_count;
}

void history_notice(reader *to, ncs_supplier_change kind, source *about) {
    bool arrives = kind == NCS_SUPPLIER_PRESENT || kind == NCS_SUPPLIER_JOINED;
    totals.notices++;
    about->told_lost |= kind == NCS_SUPPLIER_LOST;
    about->told_closed |= kind == NCS_SUPPLIER_CLOSED;
    if (about->channel != to->place->channel || arrives == history_is_present(to, about)) {
        journal_fault("promise 11", "%s was told \"%s\" of supplier %u out of turn",
                      to->place->name, ncs_supplier_change_name(kind), about->id);
    } else if (arrives) {
        require(to->present_count < MOST_PRESENT);
        to->present[to->present_count++] = about;
    } else {
        uint32_t index = find_present(to, about);
        to->present[index] = to->present[--to->present_count];
    }
}

void history_audit_supplier(source *open) {
    if (open->told_closed || (open->told_lost && !open->had_outage))
        journal_fault("promise 11", "%s: supplier %u was told as %s for no reason",
                      open->channel->name, open->id, open->told_closed ? "closed" : "lost");
    open->told_closed = open->told_lost = false;
}

/* Requests */

uint32_t history_request(source *from, uint32_t count) {
    uint32_t first = request_count;
    requests = grown(requests, sizeof *requests, first, first + count);
    while (request_count < first + count) requests[request_count++].from = from;
    from->open_requests += count;
    return first;
}

static request_record *request_of(uint64_t number) {
    require(number < request_count);
    return &requests[number];
}

static void request_fault(uint64_t number, const char *wrong) {
    journal_fault("promise 12", "%s: request %" PRIu64 " %s", requests[number].from->channel->name,
                  number, wrong);
}

/* The lines of caller and responder are read in any order, so each new one is checked. */
static void check_request(uint64_t number) {
    const request_record *self = &requests[number];
    if (self->begun_at && self->ended && self->status != NCS_OK && self->status != NCS_MAYBE_BEGUN)
        request_fault(number, "was begun, and its caller was told otherwise");
    if (self->deadline && self->begun_at > self->deadline + LATE_MS)
        request_fault(number, "was begun after its timeout");
}

void history_request_made(uint64_t number, int64_t deadline) {
    request_of(number)->deadline = deadline;
    check_request(number);
}

void history_request_begun(uint64_t number, int64_t time) {
    if (request_of(number)->begun_at) request_fault(number, "was begun twice");
    requests[number].begun_at = time;
    check_request(number);
}

void history_request_ended(uint64_t number, ncs_status status, uint64_t echo) {
    request_record *self = request_of(number);
    if (self->ended) request_fault(number, "has two outcomes");
    if (!status && echo != number) request_fault(number, "got the reply to another");
    self->from->open_requests -= !self->ended;
    self->ended = true;
    self->status = status;
    totals.replies += status == NCS_OK;
    totals.not_begun += status == NCS_NOT_BEGUN;
    check_request(number);
}

void history_audit_requests(void) {
    for (; requests_audited < request_count; requests_audited++) {
        const request_record *self = &requests[requests_audited];
        if (self->ended && !self->status && !self->begun_at)
            request_fault(requests_audited, "has a reply, and was never begun");
    }
}

/* History queries */

static uint32_t answer_count;

static const char *misanswer(const channel_history *channel, const query_answer *answer,
                             const queried_event *got) {
    if (got->number >= channel->count) return "which nobody sent";
    const event_record *event = &channel->events[got->number];
    if (must_reach_nobody(event)) return "which was refused";
    if (event->last_answer == answer_count) return "twice";
    if (got->accepted < answer->from || got->accepted >= answer->until) return "outside its window";
    if (event->accepted && event->accepted != got->accepted) return "with another time than before";
    if (got == answer->events) return NULL;
    if (got->accepted < got[-1].accepted || got->position <= got[-1].position)
        return "out of order";
    for (const queried_event *earlier = got; earlier-- > answer->events;) {
        if (earlier->number < channel->count &&
            channel->events[earlier->number].source == event->source)
            return earlier->number > got->number ? "out of its supplier's order" : NULL;
    }
    return NULL;
}

static bool is_in_window(const channel_history *channel, const query_answer *answer,
                         uint32_t number) {
    const event_record *event = &channel->events[number];
    if (event->accepted) return event->accepted >= answer->from && event->accepted < answer->until;
    return number >= channel->queried && event->fate == NCS_FATE_ACCEPTED;
}

void history_query(channel_history *channel, const query_answer *answer) {
    answer_count++;
    for (const queried_event *got = answer->events; got < answer->events + answer->count; got++) {
        const char *wrong = misanswer(channel, answer, got);
        if (wrong) {
            journal_fault("promise 13", "%s: a query gave event %u %s", channel->name, got->number,
                          wrong);
            return;
        }
        channel->events[got->number].last_answer = answer_count;
        channel->events[got->number].accepted = got->accepted;
    }
    uint32_t begun[SUPPLIERS_A_CHANNEL] = {0}; /* by seat: the supplier whose events have begun */
    uint32_t holes[SUPPLIERS_A_CHANNEL] = {0};
    for (uint32_t number = 0; number < channel->count; number++) {
        const event_record *event = &channel->events[number];
        if (event->last_answer == answer_count) {
            begun[event->seat] = event->source;
        } else if (is_in_window(channel, answer, number)) {
            bool is_hole = begun[event->seat] == event->source;
            begun[event->seat] = 0;
            if (answer->gap && (!is_hole || holes[event->seat]++ < answer->overtaken)) continue;
            journal_fault("promise 13", "%s: a query lacks event %u", channel->name, number);
            return;
        }
    }
    totals.queried += answer->count;
    totals.whole_answers += answer->count && !answer->gap;
}

history_totals history_sum(void) {
    return totals;
}
