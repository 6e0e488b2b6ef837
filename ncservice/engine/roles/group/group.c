/* Load-balanced groups. */
#include "ncservice/engine/roles/group/group.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/consumer/notices.h"
#include "ncservice/engine/roles/group/jobs.h"
#include "ncservice/engine/roles/group/variant.h"
#include "ncservice/engine/roles/supplier.h"

enum { DEFAULT_MAX_DELIVERIES = 5, READ_BYTES = 256 * 1024 };

static channel *channel_of(const group *self) {
    return self->holder->member.channel;
}

/* Meters */

double meter_rate(const meter *self, int64_t now) {
    int64_t elapsed = now - self->since;
    if (elapsed < SECOND && self->events > self->events_since) return self->rate;
    return elapsed > 0 ? (double)self->events_since * (double)SECOND / (double)elapsed : 0;
}

static void meter_add(meter *self, uint32_t count, int64_t now) {
    if (now - self->since >= SECOND) {
        self->rate = meter_rate(self, now);
        self->since = now;
        self->events_since = 0;
    }
    self->events += count;
    self->events_since += count;
}

void group_note_sent(consumer *worker, size_t bytes) {
    meter *both[] = {&worker->meter, &worker->team->meter};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        both[i]->sent++;
        both[i]->bytes += bytes;
    }
}

void group_note_settled(consumer *worker, uint32_t count) {
    int64_t now = worker->member.channel->engine->now.steady;
    meter_add(&worker->meter, count, now);
    meter_add(&worker->team->meter, count, now);
}

/* Life */

group *group_find(const channel *home, const char *name) {
    LIST_EACH (each, &home->groups, group, in_channel)
        if (strcmp(each->holder->member.durable, name) == 0) return each;
    return NULL;
}

bool group_keeps_place(const group *self) {
    return self->configured || channel_of(self)->keeps_members;
}

/* Any other lapses like a consumer, once it has no workers. So does one that was never ready, as it
 * has no place to keep. */
static void review_lapse(group *self) {
    engine *owner = channel_of(self)->engine;
    timer *lapse = &self->holder->member.lapse;
    if ((group_keeps_place(self) && !list_is_empty(&self->variants)) ||
        !list_is_empty(&self->workers))
        timer_cancel(&owner->timers, lapse);
    else if (!timer_is_set(lapse))
        timer_set(&owner->timers, lapse, clock_after(owner->now.steady, owner->options.grace));
}

static void retune(group *self) {
    const settings *values = channel_of(self)->settings;
    const group_settings *own = NULL;
    for (size_t i = 0; i < values->group_count; i++)
        if (strcmp(values->groups[i].name, self->holder->member.durable) == 0)
            own = &values->groups[i];
    self->configured = own;
    self->lax = own && own->lax;
    self->max_deliveries = own ? (uint32_t)own->max_deliveries : DEFAULT_MAX_DELIVERIES;
    review_lapse(self);
    variants_review(self);
    consumer_wake(self->holder);
}

ncs_status group_adopt(consumer *holder) {
    group *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    channel *home = holder->member.channel;
    self->holder = holder;
    self->meter.since = home->engine->now.steady;
    list_init(&self->workers);
    list_init(&self->ready);
    list_init(&self->variants);
    list_init(&self->lines);
    list_append(&home->groups, &self->in_channel);
    holder->group = self;
    holder->member.noun = "group";
    holder->inherited = true;
    retune(self);
    return NCS_OK;
}

void group_free(group *self) {
    for (consumer *each; (each = LIST_FRONT(&self->workers, consumer, in_team));)
        group_leave(each, true);
    jobs_recall_all(self);
    variants_free(self);
    /* The last worker's leaving has set it anew. */
    timer_cancel(&channel_of(self)->engine->timers, &self->holder->member.lapse);
    list_remove(&self->in_channel);
    self->holder->group = NULL;
    free(self);
}

static ncs_status create(channel *home, const char *name, group **created) {
    member_facts facts = {.name = name, .host = "", .durable = name};
    /* No client has this identity, so it need only differ from the other groups'. */
    put64(facts.identity.bytes, home->last_member);
    put64(facts.identity.bytes + 8, UINT64_MAX);
    member *base = NULL;
    ncs_status status = member_new(&consumer_role, home, &facts, &base);
    if (status) return status;
    status = group_adopt(consumer_of(base));
    if (status) {
        member_remove(base, DISCARD_CLOSED, NULL);
        return status;
    }
    lost_pass_to_group(consumer_of(base));
    journal_mark_consumer(consumer_of(base), true);
    *created = consumer_of(base)->group;
    return NCS_OK;
}

/* Until a worker says what it wants, the group wants everything. */
static ncs_status create_configured(channel *home, const char *name) {
    group *self = group_find(home, name);
    ncs_status status = self ? NCS_OK : create(home, name, &self);
    if (status || self->holder->queue.ready) return status;
    self->holder->has_attached = true;
    return variant_add_everything(self, false);
}

void groups_retune(channel *home) {
    const settings *values = home->settings;
    for (size_t i = 0; i < values->group_count; i++)
        if (create_configured(home, values->groups[i].name))
            log_write(home->engine->host.log, NCS_LOG_ERROR,
                      "cannot create group \"%s\" of channel \"%s\": %s", values->groups[i].name,
                      home->name, ncs_last_error());
    LIST_EACH (each, &home->groups, group, in_channel) retune(each);
}

void group_kick(group *self, const char *reason) {
    channel *home = channel_of(self);
    for (consumer *each; (each = LIST_FRONT(&self->workers, consumer, in_team));) {
        group_leave(each, true);
        member_shut_out(&each->member, reason);
        member_remove(&each->member, DISCARD_KICKED, NULL);
    }
    member_remove(&self->holder->member, DISCARD_KICKED, "an operator kicked it");
    groups_retune(home);
}

/* Workers */

ncs_status group_join(consumer *worker, const char *name) {
    channel *home = worker->member.channel;
    ncs_status status = name_check_word("group name", name);
    if (status) return status;
    if (worker->member.durable)
        return fail(NCS_INVALID, "a worker cannot be durable; its group keeps the place");
    group *self = group_find(home, name);
    status = self ? NCS_OK : create(home, name, &self);
    if (status) return status;
    worker->team = self;
    worker->is_worker = worker->member.fleeting = true;
    worker->member.noun = "worker";
    worker->meter.since = home->engine->now.steady;
    list_append(&self->workers, &worker->in_team);
    review_lapse(self);
    return NCS_OK;
}

static void give_up_on(const group *self, const consumer *worker, claim *poison) {
    log_write(channel_of(self)->engine->host.log, NCS_LOG_ERROR,
              "gave up on event %" PRIu64 " of supplier \"%s\" in group \"%s\" of channel \"%s\": "
              "%u workers left it unfinished, the last being %s",
              poison->entry->sequence + poison->events.first, poison->entry->source->name,
              self->holder->member.name, channel_of(self)->name, poison->deliveries,
              member_describe(&worker->member).text);
    claim_discard(poison, poison->events.count, false, DISCARD_UNDELIVERABLE);
}

static void mark_held(consumer *worker) {
    consumer *holder = worker->team->holder;
    LIST_EACH (each, &worker->flight, claim, in_flight) {
        each->redelivered = true;
        holder->marked_until = MAX(holder->marked_until, entry_end(each->entry));
    }
}

void group_leave(consumer *worker, bool in_order) {
    group *self = worker->team;
    if (!self) return;
    if (!in_order) mark_held(worker);
    for (claim *each; (each = LIST_BACK(&worker->flight, claim, in_flight));) {
        delivery_rewind(worker, worker->sent - each->events.count);
        if (in_order) continue;
        if (++each->deliveries >= self->max_deliveries && self->max_deliveries)
            give_up_on(self, worker, each);
    }
    list_remove(&worker->in_team);
    list_remove(&worker->in_ready);
    news_leave_group(worker);
    variant_leave(worker);
    blob_release(worker->wishes);
    worker->wishes = NULL;
    worker->team = NULL;
    /* If it returns, it is as a new worker. */
    worker->member.session = channel_of(self)->engine->next_session++;
    consumer_begin_session(worker);
    queue_changed(&self->holder->queue);
    review_lapse(self);
    consumer_wake(self->holder);
}

/* A worker also sends its interest when it only suspends or resumes, which changes no variant. */
static ncs_status share_if_new(consumer *worker, const Ncs__Interest *shared) {
    blob *packed = blob_new(ncs__interest__get_packed_size(shared));
    if (!packed) return fail_memory();
    ncs__interest__pack(shared, packed->data);
    blob *last = worker->wishes;
    bool same =
        last && last->size == packed->size && memcmp(last->data, packed->data, last->size) == 0;
    ncs_status status = same ? NCS_OK : variant_join(worker, shared);
    if (!status) worker->wishes = packed;
    blob_release(status ? packed : last);
    return status;
}

ncs_status group_take_interest(consumer *worker, const Ncs__Interest *sent) {
    if (!sent) return consumer_take_interest(worker, sent, false);
    Ncs__Interest own = *sent, shared = *sent;
    own.ready = shared.suspended = false;
    own.max_events = shared.order = shared.prefetch = shared.from = 0;
    own.prefetch = MAX(sent->prefetch, 1);
    ncs_status status = consumer_take_interest(worker, &own, false);
    consumer *holder = worker->team->holder;
    if (!status && sent->ready) status = share_if_new(worker, &shared);
    worker->listening = sent->ready && worker->variant;
    journal_await(holder);
    worker->member.awaited = MAX(worker->member.awaited, holder->member.awaited);
    return status;
}

void group_review_worker(consumer *worker) {
    if (delivery_room(worker))
        list_append(&worker->team->ready, &worker->in_ready);
    else
        list_remove(&worker->in_ready);
    consumer_wake(worker->team->holder);
}

/* Running */

static void tell_workers(const group *self, run_signal signal) {
    Ncs__Run body = NCS__RUN__INIT;
    body.signal = signal;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, run, RUN, &body);
    LIST_EACH (each, &self->workers, consumer, in_team) member_respond(&each->member, &notice);
}

static bool is_settled(const group *self) {
    const queue *own = &self->holder->queue;
    return list_is_empty(&own->claims) && list_is_empty(&own->staged);
}

static void tell_stop_if_due(group *self) {
    if (!self->stop_untold || !is_settled(self)) return;
    self->stop_untold = false;
    journal_mark_consumer(self->holder, true);
    tell_workers(self, RUN_STOP);
}

static void count_slots(group *self, uint64_t room) {
    const queue *own = &self->holder->queue;
    uint64_t slots =
        self->stopped || !list_is_empty(&own->stretches) ? 0 : room - MIN(room, own->sendable);
    if (slots == self->slots) return;
    self->slots = slots;
    LIST_EACH (each, &channel_of(self)->roles[ROLE_SUPPLIER], supplier, member.in_channel)
        if (each->group && strcmp(each->group, self->holder->member.durable) == 0)
            supplier_note_accepted(each, 0);
}

void group_run(group *self) {
    queue *own = &self->holder->queue;
    news_share_out(self);
    variants_drop_spent(self);
    jobs_assign(self);
    uint64_t room = 0;
    LIST_EACH (each, &self->ready, consumer, in_ready) room += delivery_room(each);
    if (self->lax && !room) {
        /* An event with a start time is judged when that comes. */
        for (claim *each; (each = queue_top(own));)
            claim_discard(each, each->events.count, false, DISCARD_DISMISSED);
    }
    reading_run(own, self->lax ? UINT64_MAX : room, READ_BYTES);
    tell_stop_if_due(self);
    count_slots(self, room);
    LIST_EACH (each, &self->workers, consumer, in_team) {
        consumer_answer_drains(each);
        if (self->holder->has_warnings) consumer_warn(each);
    }
    if (!list_is_empty(&self->workers)) self->holder->has_warnings = false;
}

static void set_stopped(group *self, bool stopped) {
    self->stopped = stopped;
    journal_mark_consumer(self->holder, true);
    consumer_wake(self->holder);
}

static const char *explain_wait(const group *self) {
    if (list_is_empty(&self->workers)) return ", and no worker";
    LIST_EACH (each, &self->variants, variant, in_group)
        if (!each->workers) return ", and subscriptions with no worker";
    return "";
}

ncs_status groups_signal(channel *home, run_signal signal) {
    if (list_is_empty(&home->groups))
        return fail(NCS_NOT_FOUND, "channel \"%s\" has no group", home->name);
    const group *busy = NULL;
    LIST_EACH (each, &home->groups, group, in_channel) {
        if (signal != RUN_START && (!each->stopped || (signal == RUN_STOP && each->terminating))) {
            each->stop_untold = signal == RUN_STOP;
            each->terminating = signal == RUN_TERMINATE;
            set_stopped(each, true);
        }
        tell_stop_if_due(each);
        if (signal == RUN_START ? each->stop_untold : !is_settled(each)) busy = each;
    }
    if (busy)
        return fail(
            NCS_BUSY, "group \"%s\" of channel \"%s\" has %" PRIu64 " earlier events to finish%s",
            busy->holder->member.name, home->name, busy->holder->queue.pending, explain_wait(busy));
    LIST_EACH (each, &home->groups, group, in_channel) {
        if (signal == RUN_TERMINATE || (signal == RUN_START && each->stopped))
            tell_workers(each, signal);
        if (signal == RUN_START) set_stopped(each, false);
        each->terminating = false;
    }
    return NCS_OK;
}
