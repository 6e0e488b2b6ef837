/* What a child adds to an ordinary consumer. */
#include "clients/c/pattern/child.h"

#include <stdlib.h>

#define REVIEW_INTERVAL (100 * MILLISECOND)

static attachment *parent_base(const child *self) {
    return &self->parent->consumer.base;
}

/* Ending */

static void send_detach(child *self, client_connection *to, bool asks) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_DETACH);
    request.handle = child_base(self)->handle;
    if (to && (!asks || connection_call(to, &self->request, &request)))
        connection_tell(to, &request);
}

void child_end(child *self) {
    attachment *base = child_base(self);
    client_connection *connection = base->connection;
    if (base->phase == PHASE_ENDED) return;
    attachment_lose(base, NCS_CLOSED);
    send_detach(self, connection, false);
}

static void on_left(call *done, ncs_status status, Ncs__Response **response) {
    child *self = OWNER_OF(done, child, request);
    bool is_doubtful = !status && (*response)->body_case == NCS__RESPONSE__BODY_DETACHED &&
                       (*response)->detached->doubtful &&
                       acks_may_await_repeats(&self->consumer.acks);
    self->is_unsure &= status || is_doubtful;
    client_broadcast(child_base(self)->client);
}

void child_leave(child *self) {
    attachment *base = child_base(self);
    client_connection *connection = base->connection;
    if (base->phase == PHASE_ENDED) return;
    bool asks = base->phase == PHASE_ATTACHED && !connection->unresponsive;
    self->is_unsure = self->consumer.options.durable && base->opened && self->role != CHILD_LINK;
    acks_send(&self->consumer.acks);
    attachment_lose(base, fail(NCS_CLOSED, "the consumer has left channel \"%s\"", base->channel));
    self->request.done = on_left;
    send_detach(self, connection, asks);
}

/* Every member after `size` is a count of 64 bits, or the flag `suspended` with its padding. */
void child_add_stats(child *self, ncs_consumer_stats *total) {
    ncs_consumer_stats own = self->parent->stats_of(&self->consumer);
    for (size_t at = offsetof(ncs_consumer_stats, handled); at < sizeof own;
         at += sizeof(uint64_t)) {
        uint64_t sum = 0, added = 0;
        if (at == offsetof(ncs_consumer_stats, suspended)) continue;
        memcpy(&sum, (char *)total + at, sizeof sum);
        memcpy(&added, (char *)&own + at, sizeof added);
        sum += added;
        memcpy((char *)total + at, &sum, sizeof sum);
    }
}

void child_drop(child *self) {
    child_add_stats(self, &self->parent->departed);
    list_remove(&self->in_parent);
    list_remove(&self->in_ended);
    list_remove(&self->request.in_connection);
    attachment_release(child_base(self));
}

/* Any call, held event or bundle of its own would have a reference. */
static bool has_finished(child *self) {
    const attachment *base = child_base(self);
    return base->references == 1 && !base->callbacks.queued &&
           !inbox_front(&self->consumer.inbox) && !self->consumer.losses.has_failed;
}

static void retire(child *self) {
    ncs_consumer *own = &self->consumer;
    own->base.closed = own->left = true;
    /* The parent has the same table, so this runs none of the program's code. */
    subscription_table_release(own->selection.subscriptions);
    own->selection.subscriptions = NULL;
    child_drop(self);
}

static void end_parent(pattern_consumer *self, failure cause) {
    CHILD_EACH (each, self) {
        failure_restore(&cause);
        child_end(each);
    }
    failure_restore(&cause);
    attachment_lose(&self->consumer.base, NCS_CLOSED);
}

/* A link ends only if the consumer was kicked, replaced or denied, which goes for all of it. */
static child *find_cause_of_end(pattern_consumer *self) {
    LIST_EACH (each, &self->ended, child, in_ended)
        if (each->role == CHILD_LINK) return each;
    if (self->has_patterns) return NULL;
    CHILD_EACH (each, self)
        if (child_base(each)->phase != PHASE_ENDED) return NULL;
    return LIST_BACK(&self->ended, child, in_ended);
}

void children_review(timer *fired) {
    pattern_consumer *self = OWNER_OF(fired, pattern_consumer, review);
    attachment *base = &self->consumer.base;
    /* A link's refusal then fails the call that opens it, and is not told a second time. */
    if (base->is_opening) {
        client_set_timer(base->client, fired, clock_steady() + REVIEW_INTERVAL);
        return;
    }
    child *cause = base->phase == PHASE_ENDED ? NULL : find_cause_of_end(self);
    if (cause) end_parent(self, child_base(cause)->trouble);
    if (base->phase == PHASE_ENDED) return;
    LIST_EACH (each, &self->ended, child, in_ended)
        if (has_finished(each)) retire(each);
    if (!list_is_empty(&self->ended))
        client_set_timer(base->client, fired, clock_steady() + REVIEW_INTERVAL);
}

static void note_ended(child *self) {
    pattern_consumer *parent = self->parent;
    if (self->link) table_remove(&self->link->matched, &self->in_link);
    /* The program hears of a link's end from the parent. */
    child_base(self)->closed |= self->role == CHILD_LINK;
    if (!list_is_linked(&self->in_parent) || parent_base(self)->closed) return;
    list_append(&parent->ended, &self->in_ended);
    client_set_timer(parent_base(self)->client, &parent->review, clock_steady());
}

/* Its selection */

static void on_updated(call *done, ncs_status status, Ncs__Response **response) {
    child *self = OWNER_OF(done, child, request);
    pattern_consumer *parent = self->parent;
    parent_base(self)->last_progress = clock_steady();
    client_broadcast(parent_base(self)->client);
    if (!status || !*response) return;
    if (parent->is_becoming_ready && self->role != CHILD_MATCHED)
        parent->refusal = failure_keep(status);
    else
        child_end(self);
}

static void send_selection(child *self) {
    attachment *base = child_base(self);
    self->consumer.selection.unsynced = true;
    if (base->phase != PHASE_ATTACHED) return;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = base->handle;
    SET_REQUEST(request, interest, INTEREST, selection_for_attach(&self->consumer.selection));
    self->request.done = on_updated;
    ncs_status status = request.interest
                            ? connection_call(base->connection, &self->request, &request)
                            : fail_memory();
    if (status) connection_break(base->connection, status);
    free(request.interest);
}

static void copy_selection(child *self, bool with_switch) {
    selection *own = &self->consumer.selection;
    const selection *whole = own->whole;
    /* Whoever changed the parent's table still has the old one, so this runs none of the program's
     * code. */
    subscription_table *old = own->subscriptions;
    own->subscriptions = subscription_table_retain(whole->subscriptions);
    subscription_table_release(old);
    own->ready = whole->ready;
    if (with_switch) own->suspended = whole->suspended;
}

void child_update(child *self) {
    selection *own = &self->consumer.selection;
    copy_selection(self, own->whole->switched);
    own->changed(own->base);
    send_selection(self);
}

/* As an attachment */

/* A list with no pattern has no links to tell of an outage under its own text. Its outage lasts
 * while any of its channels is reconnecting. */
static void report_outage(const child *changed) {
    if (!list_is_linked(&changed->in_parent)) return;
    pattern_consumer *self = changed->parent;
    attachment *base = &self->consumer.base;
    if (self->has_patterns || !base->on_state || base->closed || base->phase == PHASE_ENDED) return;
    const attachment *away = NULL;
    bool has_channel = false;
    CHILD_EACH (each, self) {
        const attachment *own = child_base(each);
        if (own->phase == PHASE_ENDED) continue;
        has_channel = true;
        if (own->phase == PHASE_ATTACHED) continue;
        away = own;
        break;
    }
    if (!has_channel || self->is_in_outage == (away != NULL)) return;
    self->is_in_outage = away != NULL;
    attachment_report(base, away ? NCS_STATE_RECONNECTING : NCS_STATE_CONNECTED,
                      away ? away->trouble.text : "");
}

static ncs_status send_attach(attachment *base, Ncs__Attach *attach) {
    child *self = child_of(base);
    attach->matched = self->role == CHILD_MATCHED;
    return self->plain->attach(base, attach);
}

static ncs_status on_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    child *self = child_of(base);
    selection *own = &self->consumer.selection;
    bool has_changed = own->unsynced;
    own->unsynced = false;
    ncs_status status = self->plain->attached(base, answer, new_session);
    if (status) return status;
    self->consumer.has_no_place = self->role == CHILD_LINK;
    parent_base(self)->last_progress = clock_steady();
    report_outage(self);
    if (has_changed) send_selection(self);
    return NCS_OK;
}

static ncs_status on_delivery(attachment *base, const delivery_header *header, blob *batch) {
    child *self = child_of(base);
    ncs_status status = self->plain->delivery(base, header, batch);
    attachment_note_delivery(parent_base(self));
    return status;
}

static void on_interrupted(attachment *base) {
    child *self = child_of(base);
    ncs_status status = base->trouble.status;
    list_remove(&self->request.in_connection);
    self->is_there &= status != NCS_UNREACHABLE && status != NCS_NOT_FOUND;
    /* Such a service takes the patterns for a channel's name. */
    if (self->role == CHILD_LINK && status == NCS_INVALID &&
        strstr(base->trouble.text, "channel name"))
        base->trouble = failure_keep(fail(
            status, "service \"%s\" is too old for channel patterns; upgrade it", self->service));
    if (base->phase == PHASE_ENDED) note_ended(self);
    self->plain->interrupted(base);
    report_outage(self);
}

/* A client that is being freed frees the parent first, whatever its references. */
static void destroy(attachment *base) {
    child *self = child_of(base);
    self->plain->destroy(base);
    if (!base->client->sync.references) return;
    dispatch_unqueue_child(&self->consumer.dispatch);
    attachment_release(parent_base(self));
}

child *child_new(pattern_consumer *parent, child_role role, bool is_durable) {
    child *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    ncs_consumer *own = &self->consumer, *whole = &parent->consumer;
    ncs_consumer_options options = whole->options;
    if (!is_durable) options.durable = NULL;
    consumer_prepare(own, whole->base.client, &options);
    self->parent = parent;
    self->role = role;
    self->plain = own->base.kind;
    self->kind = *self->plain;
    self->kind.attach = send_attach;
    self->kind.attached = on_attached;
    self->kind.delivery = on_delivery;
    self->kind.interrupted = on_interrupted;
    self->kind.help_close = NULL;
    self->kind.destroy = destroy;
    own->base.kind = &self->kind;
    own->has_no_place = role != CHILD_NAMED;
    own->selection.whole = &whole->selection;
    own->dispatch.parent = &whole->dispatch;
    whole->base.references++;
    return self;
}

void child_adopt(child *self) {
    list *all = &self->parent->children;
    list_insert_before(self->role == CHILD_LINK ? all->next : all, &self->in_parent);
    copy_selection(self, true);
    if (child_base(self)->phase == PHASE_ENDED) note_ended(self);
}
