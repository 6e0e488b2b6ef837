/* A supplier as the service knows it.
 *
 * Memory is decided on when credit is given, so a batch that arrives has already been paid for. */
#include "ncservice/engine/roles/supplier.h"

#include <stdlib.h>

#include "ncservice/engine/attach.h"
#include "ncservice/engine/backlog/entry.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/group/group.h"

enum { BUSY_WINDOW = 2 * 1024 * 1024 };

#define REVIEW_INTERVAL (500 * MILLISECOND)
#define ACK_DELAY (10 * MILLISECOND)

/* A batch that could not be accepted when it came. */
typedef struct arrival {
    list in_inbox;
    blob *frame;
    uint32_t next; /* the events before it are accepted */
} arrival;

static supplier *supplier_of(member *base) {
    return OWNER_OF(base, supplier, member);
}

static engine *engine_of(const supplier *self) {
    return self->member.channel->engine;
}

/* Credit */

static void set_credit(supplier *self, uint64_t credit) {
    engine *owner = engine_of(self);
    uint64_t outstanding = credit - self->consumed;
    uint64_t reserved = outstanding - MIN(outstanding, SUPPLIER_ALLOWANCE);
    owner->reserved = owner->reserved - self->reserved + reserved;
    owner->room_was_made |= reserved < self->reserved;
    self->reserved = reserved;
    self->has_news |= credit != self->credit;
    self->credit = credit;
}

static void raise_credit(supplier *self, uint64_t credit) {
    if (credit > self->credit && budget_has_room(self->member.channel, credit - self->credit))
        set_credit(self, credit);
}

static void renew_credit(supplier *self) {
    raise_credit(self, self->demand);
    if (self->demand > self->credit) return;
    raise_credit(self, self->consumed + SUPPLIER_ALLOWANCE);
    uint64_t ahead = self->consumed + MIN(BUSY_WINDOW, engine_of(self)->options.memory / 16);
    if (self->busy && ahead > self->credit)
        set_credit(self, self->credit + budget_spare(engine_of(self), ahead - self->credit));
}

/* Being held back */

static void drop_reason(supplier *self) {
    timer_cancel(&engine_of(self)->timers, &self->review);
    self->has_news |= self->waiting != NULL;
    free(self->waiting);
    self->waiting = NULL;
}

static void stop_waiting(supplier *self) {
    drop_reason(self);
    list_remove(&self->in_starved);
}

/* It keeps its place in the line, if it has one. */
static void await_turn(supplier *self) {
    drop_reason(self);
    list_append(&engine_of(self)->starved, &self->in_starved);
}

/* The reason holds counts that keep changing, so it is worked out only now and then. */
static void keep_waiting(supplier *self) {
    engine *owner = engine_of(self);
    list_append(&owner->starved, &self->in_starved);
    if (timer_is_set(&self->review)) return;
    timer_set(&owner->timers, &self->review, owner->now.steady + REVIEW_INTERVAL);
    budget_explain(self->member.channel);
    if (self->waiting && strcmp(self->waiting, ncs_last_error()) == 0) return;
    free(self->waiting);
    self->waiting = strdup(ncs_last_error());
    self->has_news = true;
}

static void on_review(timer *fired) {
    supplier_wake(OWNER_OF(fired, supplier, review));
}

static Ncs__Progress progress_of(supplier *self) {
    Ncs__Progress progress = NCS__PROGRESS__INIT;
    progress.accepted = self->source->accepted;
    progress.undecided = self->source->taken;
    progress.credit = self->credit;
    const group *watched = self->group ? group_find(self->member.channel, self->group) : NULL;
    if (watched) progress.worker_slots = watched->slots;
    if (self->waiting) progress.waiting = self->waiting;
    self->has_news = false;
    self->told = progress.accepted;
    timer_cancel(&engine_of(self)->timers, &self->answer);
    return progress;
}

static void tell_progress(supplier *self, uint32_t request) {
    Ncs__Progress progress = progress_of(self);
    Ncs__Response response = response_with(request, 0, NCS_OK);
    SET_RESPONSE(response, progress, PROGRESS, &progress);
    member_respond(&self->member, &response);
}

static void on_answer_due(timer *fired) {
    tell_progress(OWNER_OF(fired, supplier, answer), 0);
}

/* An answer wakes three threads, which then compete with the event's own delivery. */
static void tell_news(supplier *self) {
    engine *owner = engine_of(self);
    if (!self->delayed_ack || self->told < self->hurried_until || self->waiting || owner->stopping)
        tell_progress(self, 0);
    else if (!timer_is_set(&self->answer))
        timer_set(&owner->timers, &self->answer, clock_next_step(owner->now.steady, ACK_DELAY));
}

void supplier_catch_up(member *any) {
    if (any->role == &supplier_role && supplier_of(any)->has_news)
        tell_progress(supplier_of(any), 0);
}

static void note_hurry(supplier *self, bool delayed_ack) {
    self->delayed_ack = delayed_ack;
    if (!delayed_ack) self->hurried_until = self->last_sequence;
}

/* Batches */

static uint64_t last_sequence(const batch_map *map) {
    return map->header.base + map->indexes[map->header.count - 1];
}

void supplier_note_accepted(supplier *self, uint32_t count) {
    self->published += count;
    self->has_news = true;
    if (self->member.connection) supplier_wake(self);
}

static bool accept_events(supplier *self, blob *frame, const batch_map *map) {
    engine *owner = engine_of(self);
    bool room_was_made = owner->room_was_made;
    if (!budget_lets_in(self->member.channel)) return false;
    uint64_t position = self->member.channel->position;
    if (map->header.base + map->indexes[0] <= self->source->resent)
        self->source->doubt_until = position + map->header.count;
    entry *added = entry_new(self->source, frame, map, position);
    if (!added || channel_take(added, map, NULL)) {
        /* Undoing a failure frees memory, but must not bring on the next try at once. */
        owner->room_was_made = room_was_made;
        return false;
    }
    /* Its turn is over, so that suppliers who wait for the same room share it. */
    list_remove(&self->in_starved);
    return true;
}

/* Accepts as a batch of its own what the channel has room for, from event `first` on. */
static uint32_t accept_part(supplier *self, const blob *frame, const batch_map *map,
                            uint32_t first) {
    uint32_t count = (uint32_t)MIN(map->header.count - first, ledger_room(self->member.channel));
    bool keep[BATCH_MAX_EVENTS] = {false};
    memset(keep + first, true, count);
    blob *part = count ? batch_select(frame, map, keep) : NULL;
    batch_map part_map;
    bool accepted = part && !batch_scan(part, &part_map) && accept_events(self, part, &part_map);
    blob_release(part);
    return accepted ? count : 0;
}

/* Moves `*next` past the events that it accepts, and returns whether that was all of them. */
static bool accept_batch(supplier *self, blob *frame, const batch_map *map, uint32_t *next) {
    uint32_t count = map->header.count;
    if (*next == 0 && count <= ledger_room(self->member.channel) && accept_events(self, frame, map))
        *next = count;
    for (uint32_t more = 1; more && *next < count; *next += more)
        more = accept_part(self, frame, map, *next);
    if (*next < count) return false;
    self->consumed += frame->size;
    set_credit(self, self->credit);
    return true;
}

/* If not, the batch only has to wait for its turn, which is not being held back. */
static bool fits_next_write(const supplier *self, const blob *frame) {
    return !self->member.channel->keeps_events ||
           archive_has_room(&engine_of(self)->archives[ARCHIVE_DURABLE], frame->size);
}

static void free_arrival(arrival *old) {
    list_remove(&old->in_inbox);
    blob_release(old->frame);
    free(old);
}

static bool is_let_in(const supplier *self) {
    return ledger_room(self->member.channel) && budget_lets_in(self->member.channel);
}

static void accept_inbox(supplier *self) {
    batch_map *map = &engine_of(self)->map;
    LIST_EACH (each, &self->inbox, arrival, in_inbox) {
        if (!is_let_in(self) || !fits_next_write(self, each->frame) ||
            batch_scan(each->frame, map) || !accept_batch(self, each->frame, map, &each->next))
            break;
        free_arrival(each);
    }
}

static ncs_status check_batch(const supplier *self, const blob *frame, batch_map *map) {
    if (frame->size > self->credit - self->received)
        return fail(NCS_PROTOCOL, "a supplier sent more than its credit");
    ncs_status status = batch_scan(frame, map);
    if (status) return status;
    if (map->header.base + map->indexes[0] <= self->last_sequence)
        return fail(NCS_PROTOCOL, "a supplier sent events out of order");
    if (!source_has_offers(self->source, map, true))
        return fail(NCS_PROTOCOL, "a supplier sent an event of a type that it had not offered");
    return NCS_OK;
}

ncs_status supplier_receive(supplier *self, blob *frame) {
    batch_map *map = &engine_of(self)->map;
    ncs_status status = check_batch(self, frame, map);
    if (status) return status;
    self->received += frame->size;
    self->last_sequence = last_sequence(map);
    note_hurry(self, map->header.delayed_ack);
    self->source->settled = MAX(self->source->settled, map->header.settled);
    self->busy = frame->size > SUPPLIER_ALLOWANCE / 4;
    supplier_wake(self);
    /* What it resends may have been taken from its last connection, and be on its way to disk. */
    uint32_t next = 0;
    while (next < map->header.count && map->header.base + map->indexes[next] <= self->source->taken)
        next++;
    if (list_is_empty(&self->inbox) && fits_next_write(self, frame) &&
        accept_batch(self, frame, map, &next))
        return NCS_OK;
    arrival *held = malloc(sizeof *held);
    if (!held) return fail_memory();
    *held = (arrival){.frame = blob_retain(frame), .next = next};
    list_append(&self->inbox, &held->in_inbox);
    return NCS_OK;
}

void supplier_run(supplier *self) {
    accept_inbox(self);
    if (list_is_empty(&self->inbox)) renew_credit(self);
    const archive *durable = &engine_of(self)->archives[ARCHIVE_DURABLE];
    bool stuck = durable->trouble.status && self->source->taken > self->source->accepted;
    const arrival *next = LIST_FRONT(&self->inbox, arrival, in_inbox);
    if (!next && self->demand <= self->credit && !stuck)
        stop_waiting(self);
    else if (next && !stuck && is_let_in(self) && !fits_next_write(self, next->frame))
        await_turn(self);
    else
        keep_waiting(self);
    if (self->has_news) tell_news(self);
}

/* The role */

static ncs_status create(member *base) {
    supplier *self = supplier_of(base);
    list_init(&self->inbox);
    self->review.fire = on_review;
    self->answer.fire = on_answer_due;
    ncs_status status = source_open(base->channel, &base->identity, base->name, 0, &self->source);
    if (!status) self->source->supplier = self;
    return status;
}

static void free_refusals(Ncs__Attached *attached) {
    for (size_t i = 0; i < attached->n_refused; i++) free(attached->refused[i]);
    free(attached->refused);
}

static ncs_status add_refusal(Ncs__Attached *attached, uint32_t id, ncs_status status) {
    size_t size = strlen(ncs_last_error()) + 1;
    Ncs__RefusedOffer *refusal = malloc(sizeof *refusal + size);
    if (!refusal) return fail_memory();
    ncs__refused_offer__init(refusal);
    refusal->id = id;
    refusal->status = status;
    refusal->error = memcpy(refusal + 1, ncs_last_error(), size);
    attached->refused[attached->n_refused++] = refusal;
    return NCS_OK;
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    supplier *self = supplier_of(base);
    const Ncs__SupplierState *state = request->attach->supplier;
    if (state->n_offers > MAX_OFFERS) return fail(NCS_LIMIT, "the supplier offers too many types");
    if (*state->group && !self->group) {
        if (name_check_word("group name", state->group)) return NCS_INVALID;
        self->group = strdup(state->group);
        if (!self->group) return fail_memory();
    }
    quota_move(&self->source->stake, base->connection);
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.refused = calloc(state->n_offers + 1, sizeof(void *));
    ncs_status status = attached.refused ? NCS_OK : fail_memory();
    for (size_t i = 0; i < state->n_offers && !status; i++) {
        status = source_offer(self->source, base, state->offers[i]);
        if (status && status != NCS_NO_MEMORY)
            status = add_refusal(&attached, state->offers[i]->id, status);
    }
    if (!status) {
        if (request->attach->session != base->session && !self->source->taken)
            self->source->resent = state->sent;
        self->source->finished = false;
        self->source->settled = MAX(self->source->settled, state->settled);
        self->last_sequence = self->source->accepted;
        raise_credit(self, SUPPLIER_ALLOWANCE);
        Ncs__Progress progress = progress_of(self);
        attached.progress = &progress;
        status = attach_confirm(base, request, &attached);
    }
    free_refusals(&attached);
    return status;
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    supplier *self = supplier_of(base);
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_OFFER:
        status = source_offer(self->source, base, request->offer);
        break;
    case NCS__REQUEST__BODY_DEMAND:
        if (request->demand->credit > self->received + FRAME_MAX_SIZE)
            return fail(NCS_PROTOCOL, "a supplier asked for more credit than a batch can need");
        self->demand = request->demand->credit;
        note_hurry(self, false);
        supplier_wake(self);
        break;
    case NCS__REQUEST__BODY_DETACH:
        /* The answer is the last word on what was accepted: the inbox is dropped, and
         * only what is being stored stays undecided. */
        if (request->id) tell_progress(self, request->id);
        self->source->finished = true;
        journal_mark_source(self->source, false);
        member_remove(base, DISCARD_CLOSED, NULL);
        return NCS_OK;
    default:
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a supplier");
    }
    connection_answer(base->connection, request, status);
    return NCS_OK;
}

static void disconnect(member *base) {
    supplier *self = supplier_of(base);
    LIST_EACH (each, &self->inbox, arrival, in_inbox) free_arrival(each);
    for (size_t i = 0; i < self->source->offer_count; i++) self->source->offers[i].in_use = false;
    quota_move(&self->source->stake, NULL);
    self->consumed = self->received = self->demand = 0;
    self->busy = self->delayed_ack = false;
    self->hurried_until = 0;
    timer_cancel(&engine_of(self)->timers, &self->answer);
    set_credit(self, 0);
    stop_waiting(self);
    list_remove(&self->in_due);
}

static uint64_t destroy(member *base, outcome reason) {
    (void)reason;
    free(supplier_of(base)->group);
    supplier_of(base)->source->supplier = NULL;
    source_release(supplier_of(base)->source);
    return 0;
}

const role supplier_role = {
    ROLE_SUPPLIER, "supplier", sizeof(supplier), create, attach, serve, disconnect, destroy,
};
