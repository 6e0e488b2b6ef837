/* Queueing, bounding and sending a consumer's notices about suppliers. */
#include "ncservice/engine/roles/consumer/supplier_notices.h"

#define REVIEW_INTERVAL (500 * MILLISECOND)

enum {
    /* The most that are sent ahead of the program, unless an event needs them. */
    WINDOW = 256,
    /* From here on, what comes and goes before the consumer hears of it is only counted. */
    CROWDED = 1024,
    /* From here on notices no longer wait for events, and sent ones are not kept for resending. */
    FULL = 4 * CROWDED,
    MAX_KNOWN = 2 * MAX_CONNECTIONS,
};

typedef struct queued {
    list in_list;
    Ncs__SupplierNotice *notice;
    uint64_t position; /* it follows the supplier's events before this, and precedes the others */
    /* It comes from the consumer's roster, and the service has yet to find it true. */
    bool unsure;
    bool announced; /* as CLOSING */
} queued;

typedef struct line {
    table_node in_table;
    identity supplier;
    list notices;
} line;

static channel *channel_of(const supplier_notices *self) {
    return self->owner->member.channel;
}

static bool is_departure(const Ncs__SupplierNotice *notice) {
    return notice->kind == NOTICE_KIND(CLOSED) || notice->kind == NOTICE_KIND(LOST);
}

static bool is_arrival(const Ncs__SupplierNotice *notice) {
    return notice->kind == NOTICE_KIND(PRESENT) || notice->kind == NOTICE_KIND(JOINED);
}

static queued *new_queued(supplier_notices *self, const Ncs__SupplierNotice *notice) {
    queued *made = calloc(1, sizeof *made);
    if (made && (made->notice = supplier_notice_copy(notice))) return made;
    free(made);
    self->failed = true;
    return NULL;
}

static void free_queued(queued *old) {
    list_remove(&old->in_list);
    free(old->notice);
    free(old);
}

/* Lines */

static line *find_line(const supplier_notices *self, identity supplier) {
    return table_find(&self->lines, &supplier, sizeof supplier);
}

/* Takes the notice over. False when out of memory. */
static bool line_up(supplier_notices *self, queued *one, bool at_front) {
    identity supplier = supplier_notice_subject(one->notice);
    line *own = find_line(self, supplier);
    if (!own && (own = calloc(1, sizeof *own))) {
        own->supplier = supplier;
        list_init(&own->notices);
        if (!table_add(&self->lines, &own->in_table, own, &own->supplier, sizeof supplier)) {
            free(own);
            own = NULL;
        }
    }
    if (!own) {
        free_queued(one);
        self->failed = true;
        return false;
    }
    list_insert_before(at_front ? own->notices.next : &own->notices, &one->in_list);
    self->waiting++;
    self->departures += is_departure(one->notice);
    self->listing |= one->notice->kind == NOTICE_KIND(PRESENT);
    return true;
}

/* The line stays, even if it is now empty. */
static queued *step_out(supplier_notices *self, queued *one) {
    list_remove(&one->in_list);
    self->waiting--;
    self->departures -= is_departure(one->notice);
    return one;
}

static void close_if_empty(supplier_notices *self, line *own) {
    if (!own || !list_is_empty(&own->notices)) return;
    table_remove(&self->lines, &own->in_table);
    free(own);
}

static const source *source_of(const supplier_notices *self, identity supplier) {
    return table_find(&channel_of(self)->backlog.sources, &supplier, sizeof supplier);
}

static uint64_t position_of(const supplier_notices *self, const Ncs__SupplierNotice *notice) {
    if (is_arrival(notice)) return 0;
    const source *from = source_of(self, supplier_notice_subject(notice));
    return from && from->has_supplier ? from->end : channel_of(self)->backlog.position;
}

static void append(supplier_notices *self, const Ncs__SupplierNotice *notice, bool unsure) {
    queued *added = new_queued(self, notice);
    if (!added) return;
    added->position = position_of(self, notice);
    added->unsure = unsure;
    line_up(self, added, false);
}

/* Taking notices */

/* The notice in the line that begins what this one ends, or NULL. */
static queued *find_beginning(const line *own, const Ncs__SupplierNotice *ending) {
    bool departs = is_departure(ending);
    if (!own || (!departs && ending->kind != NOTICE_KIND(RESUMED))) return NULL;
    queued *found = NULL;
    LIST_EACH (each, &own->notices, queued, in_list) {
        const Ncs__SupplierNotice *earlier = each->notice;
        if (departs ? earlier->kind == NOTICE_KIND(JOINED)
                    : earlier->kind == NOTICE_KIND(SILENT) && !strcmp(earlier->type, ending->type))
            found = each;
    }
    return found;
}

/* If there is a crowd, drops the waiting notice that this one ends. Returns whether this one must
 * be dropped too. */
static bool cancel_out(supplier_notices *self, line *own, const Ncs__SupplierNotice *notice) {
    if ((is_departure(notice) ? self->departures : self->waiting) < CROWDED) return false;
    queued *beginning = find_beginning(own, notice);
    if (!beginning) return false;
    /* If it had come back, this departure takes the place of the earlier one. */
    bool had_left = false;
    LIST_EACH (each, &own->notices, queued, in_list)
        had_left |= is_departure(notice) && is_departure(each->notice);
    bool drops_all = notice->kind == NOTICE_KIND(CLOSED) && !had_left;
    LIST_EACH (each, &own->notices, queued, in_list)
        if (drops_all || each == beginning || (had_left && is_departure(each->notice)))
            free_queued(step_out(self, each));
    self->missed++;
    return !had_left;
}

/* The service cannot know that a supplier which died in its absence has been replaced. */
static bool replaces(const supplier_notices *self, const Ncs__SupplierNotice *notice,
                     const queued *known) {
    const channel *home = channel_of(self);
    identity old = supplier_notice_subject(known->notice);
    return known->unsure && notice->kind == NOTICE_KIND(RESUMED) && *notice->name &&
           strcmp(notice->name, known->notice->name) == 0 &&
           strcmp(notice->host, known->notice->host) == 0 && !presence_is_unsure(&home->presence) &&
           !table_find(&home->members, &old, sizeof old);
}

static void end_known_silence(supplier_notices *self, queued *known, const char *what) {
    char text[ERROR_SIZE];
    Ncs__SupplierNotice resumed = *known->notice;
    resumed.kind = NOTICE_KIND(RESUMED);
    resumed.missed = 0;
    resumed.time = channel_of(self)->service->now.utc;
    presence_describe(&channel_of(self)->presence, &resumed, what, text);
    append(self, &resumed, false);
    subscriber_wake(self->owner);
    free_queued(known);
}

/* Returns whether the notice is news to the consumer. */
static bool track_silences(supplier_notices *self, const Ncs__SupplierNotice *notice) {
    bool begins = notice->kind == NOTICE_KIND(SILENT), closes = notice->kind == NOTICE_KIND(CLOSED);
    if (!begins && !closes && notice->kind != NOTICE_KIND(RESUMED)) return true;
    bool was_known = false;
    LIST_EACH (each, &self->silences, queued, in_list) {
        if (!closes && strcmp(each->notice->type, notice->type) != 0) continue;
        if (supplier_notice_is_about(each->notice, supplier_notice_subject(notice))) {
            was_known = true;
            each->unsure = false;
            if (!begins) free_queued(each);
        } else if (replaces(self, notice, each)) {
            end_known_silence(self, each, "has been replaced by a namesake");
        }
    }
    queued *added = begins && !was_known ? new_queued(self, notice) : NULL;
    if (added) list_append(&self->silences, &added->in_list);
    return closes || begins != was_known;
}

static void notify(presence_listener *listener, const Ncs__SupplierNotice *notice) {
    supplier_notices *self = OWNER_OF(listener, supplier_notices, listener);
    line *own = find_line(self, supplier_notice_subject(notice));
    bool is_news = track_silences(self, notice);
    queued *first = own ? LIST_FRONT(&own->notices, queued, in_list) : NULL;
    if (first && first->unsure && is_arrival(notice))
        free_queued(step_out(self, first));
    else if (is_news && !cancel_out(self, own, notice))
        append(self, notice, false);
    close_if_empty(self, own);
    subscriber_wake(self->owner);
}

/* Sending */

static void respond(const supplier_notices *self, Ncs__SupplierNotice *notice) {
    Ncs__Response response = NCS__RESPONSE__INIT;
    SET_RESPONSE(response, supplier_notice, SUPPLIER_NOTICE, notice);
    member_respond(&self->owner->member, &response);
}

static void keep_unconfirmed(supplier_notices *self, uint64_t most) {
    for (; self->unconfirmed_count > most; self->unconfirmed_count--)
        free_queued(LIST_POP(&self->unconfirmed, queued, in_list));
}

static void send_one(supplier_notices *self, queued *one) {
    one->notice->missed += self->missed;
    self->missed = 0;
    one->unsure = false;
    respond(self, one->notice);
    list_append(&self->unconfirmed, &step_out(self, one)->in_list);
    self->sent++;
    self->unconfirmed_count++;
    keep_unconfirmed(self, FULL);
}

/* The list of who is present goes first, and whole. */
static void send_listing(supplier_notices *self) {
    if (!self->listing) return;
    self->listing = false;
    TABLE_EACH (each, &self->lines, line, in_table) {
        queued *first = LIST_FRONT(&each->notices, queued, in_list);
        if (first->notice->kind == NOTICE_KIND(PRESENT)) send_one(self, first);
        close_if_empty(self, each);
    }
}

/* Other suppliers' events do not hold a notice up, unless they are on disk, where it is not known
 * whose they are. */
static bool earlier_events_are_settled(const supplier_notices *self, const line *own,
                                       uint64_t position) {
    const queue *events = &self->owner->queue;
    if (!list_is_empty(&events->staged) && events->backlog->committed < position) return false;
    if (list_is_empty(&events->claims) || queue_settled_position(events) >= position) return true;
    const disk_range *on_disk = queue_first_range(events);
    if (identity_equal(&own->supplier, &(identity){0}) || (on_disk && on_disk->position < position))
        return false;
    const source *from = source_of(self, own->supplier);
    const queue_source *pending = from ? queue_find_source(events, from->id) : NULL;
    return !pending || !pending->claims;
}

static bool is_due(const supplier_notices *self, const line *own, const queued *first) {
    const presence *suppliers = &channel_of(self)->presence;
    if (first->unsure && presence_is_unsure(suppliers)) return false;
    /* A supplier that has been told as joined can no longer be left out. */
    if (is_arrival(first->notice))
        return self->departures < CROWDED || first != LIST_BACK(&own->notices, queued, in_list);
    return self->waiting > FULL + suppliers->count ||
           earlier_events_are_settled(self, own, first->position);
}

/* If the service then restarts, the consumer's roster still says that the supplier was not lost. */
static void announce_close(const supplier_notices *self, queued *waiting) {
    if (waiting->notice->kind != NOTICE_KIND(CLOSED) || waiting->announced) return;
    Ncs__SupplierNotice closing = *waiting->notice;
    closing.kind = NOTICE_KIND(CLOSING);
    respond(self, &closing);
    waiting->announced = true;
}

void supplier_notices_run(supplier_notices *self) {
    if (!(self->waiting || self->failed) || !self->owner->member.connection) return;
    /* When it returns, its roster shows what it lacks. */
    if (self->failed) {
        connection_send(self->owner->member.connection, NULL, NULL);
        return;
    }
    send_listing(self);
    TABLE_EACH (own, &self->lines, line, in_table) {
        if (self->sent - self->confirmed >= WINDOW) return;
        LIST_EACH (each, &own->notices, queued, in_list) {
            if (self->sent - self->confirmed >= WINDOW || !is_due(self, own, each)) {
                announce_close(self, each);
                break;
            }
            send_one(self, each);
        }
        close_if_empty(self, own);
    }
}

void supplier_notices_precede(supplier_notices *self, const claim *next) {
    if (!self->waiting) return;
    send_listing(self);
    const identity subjects[] = {next->entry->source->identity, {{0}}};
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        line *own = find_line(self, subjects[i]);
        if (!own) continue;
        LIST_EACH (each, &own->notices, queued, in_list) {
            if (each->position > claim_position(next) || each->unsure) break;
            send_one(self, each);
        }
        close_if_empty(self, own);
    }
}

void supplier_notices_confirm(supplier_notices *self, uint64_t told) {
    if (told <= self->confirmed || told > self->sent) return;
    self->confirmed = told;
    keep_unconfirmed(self, self->sent - told);
    subscriber_wake(self->owner);
}

/* Starting and returning */

/* Ends the silences from before an outage that the service has no other cause to end. */
static void on_review(timer *fired) {
    supplier_notices *self = OWNER_OF(fired, supplier_notices, review);
    channel *home = channel_of(self);
    int64_t now = home->service->now.steady;
    /* A namesake that was heard earlier counts as a replacement only now. */
    if (!self->sure_since && !presence_is_unsure(&home->presence)) {
        self->sure_since = now;
        silence_list(&home->silence, &self->listener);
        subscriber_wake(self->owner);
    }
    bool is_overdue = self->sure_since && now - self->sure_since > ABSENT_MEMORY;
    bool goes_on = !self->sure_since;
    LIST_EACH (each, &self->silences, queued, in_list) {
        if (!each->unsure) continue;
        identity who = supplier_notice_subject(each->notice);
        bool is_gone = *each->notice->name && !table_find(&home->members, &who, sizeof who);
        if ((is_gone && is_overdue) || !silence_is_judged(&home->silence, each->notice))
            end_known_silence(self, each, "is no longer expected to keep that interval");
        else
            goes_on = true;
    }
    if (goes_on) runtime_set_timer(home->service, fired, REVIEW_INTERVAL);
}

/* Each supplier that the consumer knows counts as lost, until the service finds it present. */
static void take_roster(supplier_notices *self, const Ncs__Roster *roster) {
    const presence *suppliers = &channel_of(self)->presence;
    size_t count = MIN(roster->n_known, (size_t)MAX_KNOWN);
    for (size_t i = 0, kept = 0; i < count && kept < FULL; i++) {
        if (roster->known[i]->kind != NOTICE_KIND(SILENT)) continue;
        queued *known = new_queued(self, roster->known[i]);
        if (!known) return;
        known->unsure = true;
        list_append(&self->silences, &known->in_list);
        kept++;
    }
    for (size_t i = 0; i < count; i++) {
        char text[ERROR_SIZE];
        Ncs__SupplierNotice gone = *roster->known[i];
        if (gone.kind == NOTICE_KIND(SILENT)) continue;
        identity who = supplier_notice_subject(&gone);
        bool closed = gone.kind == NOTICE_KIND(CLOSING);
        if (!closed) gone.time = suppliers->backlog->service->now.utc;
        closed = closed || presence_saw_close(suppliers, &who);
        gone.kind = closed ? NOTICE_KIND(CLOSED) : NOTICE_KIND(LOST);
        gone.missed = 0;
        presence_describe(suppliers, &gone,
                          closed ? "has closed" : "is lost: it is gone after an outage", text);
        track_silences(self, &gone);
        append(self, &gone, !closed);
    }
}

static void start(supplier_notices *self, const Ncs__Roster *roster) {
    channel *home = channel_of(self);
    list_append(&home->presence.listeners, &self->listener.in_presence);
    if (roster) {
        self->sent = self->confirmed = roster->received;
        take_roster(self, roster);
        runtime_set_timer(home->service, &self->review, REVIEW_INTERVAL);
    }
    presence_list(&home->presence, &self->listener,
                  self->sent ? NOTICE_KIND(JOINED) : NOTICE_KIND(PRESENT));
    silence_list(&home->silence, &self->listener);
}

void supplier_notices_start(supplier_notices *self) {
    if (self->owner && !list_is_linked(&self->listener.in_presence)) start(self, NULL);
}

static void init(supplier_notices *self, subscriber *owner) {
    *self = (supplier_notices){.listener.notify = notify, .owner = owner, .review.fire = on_review};
    list_init(&self->silences);
    list_init(&self->unconfirmed);
}

void supplier_notices_start_early(supplier_notices *self, subscriber *owner) {
    init(self, owner);
    start(self, NULL);
}

/* What went down with the connection waits again. False if that is no longer kept. */
static bool resume(supplier_notices *self, uint64_t received) {
    if (received > self->sent || self->sent - received > self->unconfirmed_count) return false;
    keep_unconfirmed(self, self->sent - received);
    list newest_first;
    list_init(&newest_first);
    for (queued *each; (each = LIST_POP(&self->unconfirmed, queued, in_list));)
        list_insert_before(newest_first.next, &each->in_list);
    for (queued *each; (each = LIST_POP(&newest_first, queued, in_list));)
        line_up(self, each, true);
    self->unconfirmed_count = 0;
    self->sent = self->confirmed = received;
    return !self->failed;
}

ncs_status supplier_notices_attach(supplier_notices *self, subscriber *owner,
                                   const Ncs__Attach *attach) {
    const Ncs__Roster *roster = attach->consumer->roster;
    bool ready = attach->consumer->interest->ready;
    bool goes_on = attach->session == owner->member.session || (attach->matched && !self->sent);
    if (roster && ready && list_is_linked(&self->listener.in_presence) && goes_on &&
        resume(self, roster->received))
        return NCS_OK;
    supplier_notices_stop(self);
    if (!roster) return NCS_OK;
    init(self, owner);
    /* Notices may have reached a client that never got the answer to its becoming ready. */
    if (ready || roster->received) start(self, roster);
    return self->failed ? fail_memory() : NCS_OK;
}

void supplier_notices_stop(supplier_notices *self) {
    if (!self->owner) return;
    list_remove(&self->listener.in_presence);
    timer_cancel(&channel_of(self)->service->timers, &self->review);
    TABLE_EACH (own, &self->lines, line, in_table) {
        LIST_EACH (each, &own->notices, queued, in_list) free_queued(each);
        close_if_empty(self, own);
    }
    LIST_EACH (each, &self->silences, queued, in_list) free_queued(each);
    keep_unconfirmed(self, 0);
    *self = (supplier_notices){0};
}
