/* Giving a supplier credit, taking its batches, and telling it its progress. */
#include "ncservice/engine/roles/supplier.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/channel/versions.h"
#include "ncservice/engine/roles/group/group.h"
#include "schemas/type.h"

enum { BUSY_WINDOW = 2 * 1024 * 1024 };
#define REVIEW_INTERVAL (500 * MILLISECOND)
#define ACK_DELAY (10 * MILLISECOND)

typedef struct inbox_item {
    list in_inbox;
    blob *frame;
    uint32_t next; /* the events before it are accepted */
} inbox_item;

static supplier *supplier_of(member *base) {
    return OWNER_OF(base, supplier, member);
}

static runtime *service_of(const supplier *self) {
    return self->member.channel->service;
}

/* Credit */

static void set_credit(supplier *self, uint64_t credit) {
    memory_budget *memory = &service_of(self)->memory;
    uint64_t outstanding = credit - self->consumed;
    uint64_t reserved = outstanding - MIN(outstanding, SUPPLIER_ALLOWANCE);
    memory->reserved = memory->reserved - self->reserved + reserved;
    memory->room_was_made |= reserved < self->reserved;
    self->reserved = reserved;
    self->has_progress |= credit != self->credit;
    connection *client = self->member.connection;
    if (client) client->largest_credit = MAX(client->largest_credit, outstanding);
    self->credit = credit;
}

static void raise_credit(supplier *self, uint64_t credit) {
    if (credit > self->credit &&
        memory_has_room(&self->source->backlog->memory, credit - self->credit))
        set_credit(self, credit);
}

static void renew_credit(supplier *self) {
    memory_budget *memory = &service_of(self)->memory;
    raise_credit(self, self->demand);
    if (self->demand > self->credit) {
        memory->refused = MAX(memory->refused, self->demand - self->credit);
        return;
    }
    raise_credit(self, self->consumed + SUPPLIER_ALLOWANCE);
    uint64_t ahead = self->consumed + MIN(BUSY_WINDOW, memory->size / 16);
    if (self->busy && ahead > self->credit)
        set_credit(self, self->credit + memory_spare(memory, ahead - self->credit));
}

/* Being held back */

static void drop_reason(supplier *self) {
    timer_cancel(&service_of(self)->timers, &self->review);
    self->has_progress |= self->waiting != NULL;
    free(self->waiting);
    self->waiting = NULL;
}

static void stop_waiting(supplier *self) {
    silence_set_held(&self->silence, false, service_of(self)->now.steady);
    drop_reason(self);
    list_remove(&self->in_waiting);
}

/* It keeps its place in the line, if it has one. */
static void join_line(supplier *self) {
    silence_set_held(&self->silence, true, service_of(self)->now.steady);
    list_append(&self->member.channel->directory->suppliers_waiting, &self->in_waiting);
}

static void await_turn(supplier *self) {
    drop_reason(self);
    join_line(self);
}

/* The reason holds counts that keep changing, so it is worked out only now and then. */
static void keep_waiting(supplier *self) {
    join_line(self);
    if (timer_is_set(&self->review)) return;
    runtime_set_timer(service_of(self), &self->review, REVIEW_INTERVAL);
    back_pressure_explain(self->member.channel);
    if (self->waiting && strcmp(self->waiting, ncs_last_error()) == 0) return;
    free(self->waiting);
    self->waiting = strdup(ncs_last_error());
    self->has_progress = true;
}

static void on_review(timer *fired) {
    supplier_wake(OWNER_OF(fired, supplier, review));
}

/* Progress */

static Ncs__Progress take_progress(supplier *self) {
    Ncs__Progress progress = NCS__PROGRESS__INIT;
    progress.accepted = self->source->accepted;
    progress.undecided = self->source->taken;
    progress.credit = self->credit;
    const group *watched = self->group ? group_find(self->member.channel, self->group) : NULL;
    if (watched) progress.worker_slots = watched->slots;
    if (self->waiting) progress.waiting = self->waiting;
    self->has_progress = false;
    self->told = progress.accepted;
    timer_cancel(&service_of(self)->timers, &self->ack);
    return progress;
}

static void tell_progress(supplier *self, uint32_t request) {
    Ncs__Progress progress = take_progress(self);
    Ncs__Mark mark = mark_now(self->member.channel, false);
    if (mark.epoch) progress.mark = &mark;
    Ncs__Response response = response_with(request, 0, NCS_OK);
    SET_RESPONSE(response, progress, PROGRESS, &progress);
    member_respond(&self->member, &response);
}

static void on_ack_due(timer *fired) {
    tell_progress(OWNER_OF(fired, supplier, ack), 0);
}

/* An answer wakes three threads, which then compete with the event's own delivery. */
static void tell_now_or_later(supplier *self) {
    runtime *service = service_of(self);
    if (!self->delayed_ack || self->told < self->urgent_until || self->waiting || service->stopping)
        tell_progress(self, 0);
    else if (!timer_is_set(&self->ack))
        timer_set(&service->timers, &self->ack, clock_next_step(service->now.steady, ACK_DELAY));
}

static void set_delayed_ack(supplier *self, bool delayed) {
    self->delayed_ack = delayed;
    if (!delayed) self->urgent_until = self->last_sequence;
}

void supplier_note_progress(supplier *self) {
    self->has_progress = true;
    if (self->member.connection) supplier_wake(self);
}

/* Batches */

static bool accept_events(supplier *self, blob *frame, const batch_map *map) {
    channel *home = self->member.channel;
    bool room_was_made = home->service->memory.room_was_made;
    if (!back_pressure_lets_in(home)) return false;
    entry *added = entry_new(self->source, frame, map, home->backlog.position);
    if (added) added->resent = added->sequence <= self->source->resent;
    /* A request is no sign that the device lives, and its caller owes no further one. */
    if (added && !commands_is_request(frame, map)) silence_note_batch(&self->silence, map);
    if (!added || acceptance_take(home, added, map)) {
        /* Undoing a failure frees memory, but must not bring on the next try at once. */
        home->service->memory.room_was_made = room_was_made;
        return false;
    }
    /* Its turn is over, so that suppliers who wait for the same room share it. */
    list_remove(&self->in_waiting);
    return true;
}

/* Accepts as a batch of its own what the channel has room for, from event `first` on. */
static uint32_t accept_part(supplier *self, const blob *frame, const batch_map *map,
                            uint32_t first) {
    uint32_t count =
        (uint32_t)MIN(map->header.count - first, length_limit_room(self->source->backlog));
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
    if (*next == 0 && count <= length_limit_room(self->source->backlog) &&
        accept_events(self, frame, map))
        *next = count;
    for (uint32_t more = 1; more && *next < count; *next += more)
        more = accept_part(self, frame, map, *next);
    if (*next < count) return false;
    self->consumed += frame->size;
    set_credit(self, self->credit);
    return true;
}

/* If not, the batch only has to wait for its turn, which is not being held back. */
static bool has_its_turn(const supplier *self, const blob *frame) {
    const backlog *events = self->source->backlog;
    if (length_limit_is_behind(events)) return false;
    const store_writer *durable = &events->shared->durable;
    return events->keeps_events ? store_writer_has_room(durable, frame->size)
                                : durable->finished >= events->shared->best_effort_from;
}

static void free_inbox_item(inbox_item *old) {
    list_remove(&old->in_inbox);
    blob_release(old->frame);
    free(old);
}

static bool is_let_in(const supplier *self) {
    return length_limit_room(self->source->backlog) && back_pressure_lets_in(self->member.channel);
}

static void accept_inbox(supplier *self) {
    batch_map *map = &service_of(self)->map;
    LIST_EACH (each, &self->inbox, inbox_item, in_inbox) {
        if (!is_let_in(self) || !has_its_turn(self, each->frame) || batch_scan(each->frame, map) ||
            !accept_batch(self, each->frame, map, &each->next))
            break;
        free_inbox_item(each);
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
    if (frame->shared && type_root(offer_type(&self->source->offers[map->offers[0]])))
        return fail(NCS_PROTOCOL, "a supplier shared a body that has a schema");
    return NCS_OK;
}

ncs_status supplier_receive(supplier *self, blob *frame) {
    batch_map *map = &service_of(self)->map;
    ncs_status status = check_batch(self, frame, map);
    if (!status && map->has_envelopes && map->header.count == 1)
        status = commands_receive(&self->requests, self->source, frame, map);
    if (status) return status;
    self->received += frame->size;
    self->last_sequence = map->header.base + map->indexes[map->header.count - 1];
    set_delayed_ack(self, map->header.delayed_ack);
    self->source->settled = MAX(self->source->settled, map->header.settled);
    self->busy = frame->size > SUPPLIER_ALLOWANCE / 4;
    supplier_wake(self);

    /* What it resends may have been taken from its last connection, and be on its way to disk. */
    uint32_t next = 0;
    while (next < map->header.count && map->header.base + map->indexes[next] <= self->source->taken)
        next++;
    if (list_is_empty(&self->inbox) && has_its_turn(self, frame) &&
        accept_batch(self, frame, map, &next))
        return NCS_OK;
    inbox_item *held = malloc(sizeof *held);
    if (!held) return fail_memory();
    *held = (inbox_item){.frame = blob_retain(frame), .next = next};
    list_append(&self->inbox, &held->in_inbox);
    return NCS_OK;
}

/* Offers */

/* An id costs the slots below it too, and a schema costs only the first supplier that offers it. */
static uint64_t weigh_offer(const source *own, const Ncs__Offer *offered) {
    if (offered->id < own->offer_count && own->offers[offered->id].version) return 0;
    size_t slots = MAX(offered->id + 1, own->offer_count) - own->offer_count;
    const Ncs__Type *type = offered->type;
    return slots * sizeof(offer) + TYPE_WEIGHT +
           (type_version_find(own->backlog, type->name, type->schema) ? 0 : type->schema.len);
}

static ncs_status take_offer(supplier *self, const Ncs__Offer *offered) {
    if (!offered->type || offered->id >= MAX_OFFERS) return fail(NCS_INVALID, "a malformed offer");
    member *base = &self->member;
    ncs_type *type = NULL;
    type_version *version = NULL;
    uint64_t weight = weigh_offer(self->source, offered);
    ncs_status status = name_check_word("domain", offered->domain);
    if (!status) status = member_check_quota(base, weight);
    if (!status) status = versions_admit(base, offered->type->name, offered->type->schema, &type);
    if (!status) status = type_version_open(self->source->backlog, type, 0, &version);
    if (!status) status = known_types_note(&base->channel->types, type, true);
    if (!status) status = source_add_offer(self->source, offered->id, offered->domain, version);
    if (!status) {
        self->source->offers[offered->id].in_use = true;
        self->source->offers[offered->id].published |= offered->published;
        member_weigh(base, self->declared += weight);
    }
    if (version) type_version_release(version);
    ncs_type_release(&type);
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

/* The role */

static ncs_status create(member *base) {
    supplier *self = supplier_of(base);
    list_init(&self->inbox);
    list_init(&self->requests.open);
    self->requests.member = base;
    self->review.fire = on_review;
    self->ack.fire = on_ack_due;
    ncs_status status =
        source_open(&base->channel->backlog, &base->identity, base->name, 0, &self->source);
    if (!status) source_set_supplier(self->source, true, false);
    return status;
}

static uint64_t destroy(member *base, outcome reason) {
    (void)reason;
    supplier *self = supplier_of(base);
    free(self->group);
    const channel *home = base->channel;
    presence_remove(&self->presence, self->source->finished,
                    home->had_grace || home->has_dropped_member);
    source_set_supplier(self->source, false, self->source->finished);
    source_release(self->source);
    return 0;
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

    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.refused = calloc(state->n_offers + 1, sizeof(void *));
    ncs_status status = attached.refused ? NCS_OK : fail_memory();
    for (size_t i = 0; i < state->n_offers && !status; i++) {
        status = take_offer(self, state->offers[i]);
        if (status && status != NCS_NO_MEMORY)
            status = add_refusal(&attached, state->offers[i]->id, status);
    }
    if (!status) {
        if (self->source->resent == RESENT_UNKNOWN) self->source->resent = state->sent;
        self->source->settled = MAX(self->source->settled, state->settled);
        self->last_sequence = self->source->accepted;
        raise_credit(self, SUPPLIER_ALLOWANCE);
        Ncs__Progress progress = take_progress(self);
        attached.progress = &progress;
        status = member_confirm_attach(base, request, &attached);
    }
    if (!status) {
        supplier_facts facts = {base->identity, base->number, base->name, base->host, base->pid};
        presence_attach(&base->channel->presence, &self->presence, &facts);
        silence_attach(&base->channel->silence, &self->silence, &self->presence.facts,
                       self->source);
    }
    free_refusals(&attached);
    return status;
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    supplier *self = supplier_of(base);
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_OFFER:
        status = take_offer(self, request->offer);
        break;
    case NCS__REQUEST__BODY_DEMAND:
        if (request->demand->credit > self->received + BATCH_MAX_SIZE)
            return fail(NCS_PROTOCOL, "a supplier asked for more credit than a batch can need");
        self->demand = request->demand->credit;
        set_delayed_ack(self, false);
        supplier_wake(self);
        break;
    case NCS__REQUEST__BODY_DETACH:
        commands_withdraw(&self->requests);
        /* The answer is the last word on what was accepted: the inbox is dropped, and only what is
         * being stored stays undecided. */
        if (request->id) tell_progress(self, request->id);
        self->source->finished = true;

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
    LIST_EACH (each, &self->inbox, inbox_item, in_inbox) free_inbox_item(each);
    for (size_t i = 0; i < self->source->offer_count; i++) self->source->offers[i].in_use = false;

    commands_withdraw(&self->requests);
    self->consumed = self->received = self->demand = 0;
    self->busy = self->delayed_ack = false;
    self->urgent_until = 0;
    timer_cancel(&service_of(self)->timers, &self->ack);
    set_credit(self, 0);
    stop_waiting(self);
    list_remove(&self->in_due);
    presence_disconnect(&self->presence);
    silence_disconnect(&self->silence, self->source->finished);
}

/* Accepts what it can, renews the credit, and tells the supplier. */
static void run(member *base) {
    supplier *self = supplier_of(base);
    back_pressure_shed_readers(base->channel);
    accept_inbox(self);
    if (list_is_empty(&self->inbox)) renew_credit(self);
    const store_writer *durable = &self->source->backlog->shared->durable;
    bool stuck = durable->trouble.status && self->source->taken > self->source->accepted;
    const inbox_item *next = LIST_FRONT(&self->inbox, inbox_item, in_inbox);
    if (!next && self->demand <= self->credit && !stuck)
        stop_waiting(self);
    else if (next && !stuck && is_let_in(self) && !has_its_turn(self, next->frame))
        await_turn(self);
    else
        keep_waiting(self);
    if (self->has_progress) tell_now_or_later(self);
}

/* Otherwise it would not know the fate of its last events. */
static void flush(member *base) {
    commands_withdraw(&supplier_of(base)->requests);
    if (supplier_of(base)->has_progress) tell_progress(supplier_of(base), 0);
}

static void accepted(member *base, entry *batch, const batch_map *map) {
    (void)map;
    supplier_of(base)->published += batch->count;
    supplier_note_progress(supplier_of(base));
}

const role supplier_role = {
    .kind = KIND_SUPPLIER,
    .noun = "supplier",
    .size = sizeof(supplier),
    .is_missed = true,
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .serve = serve,
    .disconnect = disconnect,
    .run = run,
    .flush = flush,
    .accepted = accepted,
};
