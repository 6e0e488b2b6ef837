/* A consumer of several channels as a whole: opening it, passing its selection on, draining it and
 * closing it. */
#include "clients/c/pattern/pattern_consumer.h"

#include <stdlib.h>

#include "cdb/channel_list.h"
#include "clients/c/pattern/child.h"
#include "clients/c/pattern/links.h"

/* Passing the selection on */

/* A service that is out of reach holds nothing up, as its link states the selection on returning.
 * Only a named channel must agree to the consumer becoming ready. */
static bool is_awaited(child *self) {
    const attachment *base = child_base(self);
    if (list_is_linked(&self->request.in_connection)) return true;
    if (base->phase == PHASE_ATTACHED || base->phase == PHASE_ENDED) return false;
    if (self->role == CHILD_NAMED) return self->parent->is_becoming_ready;
    return self->role == CHILD_MATCHED &&
           (base->phase == PHASE_ATTACHING ||
            (base->trouble.status == NCS_BUSY && child_base(self->link)->phase == PHASE_ATTACHED));
}

/* It looks from the back, as the last to ask is as a rule the last to be answered. */
static child *find_awaited(pattern_consumer *self) {
    for (list *at = self->children.previous; at != &self->children; at = at->previous)
        if (is_awaited(OWNER_OF(at, child, in_parent))) return OWNER_OF(at, child, in_parent);
    return NULL;
}

static ncs_status await_answers(pattern_consumer *self) {
    attachment *base = &self->consumer.base;
    call_deadline deadline = client_deadline(base->client, base->client->timeout_ms);
    deadline.last_progress = &base->last_progress;
    for (child *late; !base->closed && (late = find_awaited(self));) {
        ncs_status status = client_wait(base->client, &deadline);
        if (status == NCS_TIMEOUT && child_base(late)->phase != PHASE_ATTACHED)
            return attachment_explain(child_base(late));
        if (status == NCS_TIMEOUT)
            error_set("service \"%s\" did not answer %s", child_base(late)->service,
                      ncs_last_error());
        if (status) return status;
    }
    return base->closed ? fail(NCS_CLOSED, "the consumer was closed") : NCS_OK;
}

static void update_children(pattern_consumer *self) {
    CHILD_EACH (each, self) child_update(each);
    self->consumer.selection.switched = false;
}

static ncs_status become_ready(pattern_consumer *self) {
    selection *whole = &self->consumer.selection;
    whole->ready = self->is_becoming_ready = true;
    self->refusal.status = NCS_OK;
    update_children(self);
    ncs_status status = await_answers(self);
    self->is_becoming_ready = false;
    failure outcome = self->refusal.status ? self->refusal : failure_keep(status);
    if (!outcome.status) {
        whole->ready_since = clock_since_boot();
        return NCS_OK;
    }
    whole->ready = false;
    if (!whole->base->closed) update_children(self);
    return failure_restore(&outcome);
}

static ncs_status spread(selection *whole, bool ready) {
    pattern_consumer *self = pattern_consumer_of(whole->base);
    if (ready && !whole->ready) return become_ready(self);
    update_children(self);
    await_answers(self);
    return NCS_OK;
}

/* Draining */

/* A link's answer comes after the matches of all the channels that exist by then. So it tells
 * whether a channel is gone, or only out of reach. */
static ncs_status drain_on_service(child *self, const call_deadline *deadline) {
    if (self->role == CHILD_MATCHED && !self->is_there) {
        attachment *link = child_base(self->link);
        link->references++;
        ncs_status status = consumer_drain(consumer_of(link), deadline);
        attachment_release(link);
        if (status || !self->is_there) return status;
    }
    return consumer_drain(&self->consumer, deadline);
}

/* One that has ended, or whose channel is gone, may still have something in its inbox. */
static ncs_status drain_child(child *self, const call_deadline *deadline) {
    ncs_consumer *own = &self->consumer;
    ncs_status status = drain_on_service(self, deadline);
    if (status && own->base.phase != PHASE_ENDED) return status;
    status = NCS_OK;
    acks_begin_drain(&own->acks);
    for (uint64_t last = own->inbox.added;
         !status && !own->dispatch.stopping && dispatch_has_work_up_to(&own->dispatch, last);)
        status = client_wait(own->base.client, deadline);
    acks_end_drain(&own->acks);
    if (status != NCS_TIMEOUT) return status;
    return fail(status, "consumer \"%s\" did not drain channel \"%s\" within %d ms", own->base.name,
                own->base.channel, deadline->timeout_ms);
}

/* A reference keeps a child on the list while the lock is released, unless the parent closes. */
ncs_status pattern_consumer_drain(ncs_consumer *parent, const call_deadline *deadline) {
    pattern_consumer *self = pattern_consumer_of(&parent->base);
    bool is_own = runner_is_current(&parent->runner);
    CHILD_EACH (each, self) is_own |= runner_is_current(&each->consumer.runner);
    if (is_own) return fail(NCS_INVALID, "a handler cannot drain its own consumer");
    ncs_status status = NCS_OK;
    child *next = LIST_FRONT(&self->children, child, in_parent);
    while (next && !status && !parent->base.closed) {
        child *each = next;
        child_base(each)->references++;
        status = drain_child(each, deadline);
        next = parent->base.closed ? NULL : LIST_AFTER(&self->children, each, child, in_parent);
        attachment_release(child_base(each));
    }
    if (parent->base.closed) return fail(NCS_CLOSED, "the consumer was closed");
    return !status && parent->base.phase == PHASE_ENDED ? attachment_explain(&parent->base)
                                                        : status;
}

ncs_consumer_stats pattern_consumer_stats(ncs_consumer *parent) {
    pattern_consumer *self = pattern_consumer_of(&parent->base);
    ncs_consumer_stats total = self->departed;
    CHILD_EACH (each, self) child_add_stats(each, &total);
    total.suspended = parent->selection.suspended;
    return total;
}

/* Closing. Nothing else changes the list of children once the parent is closed. */

static void keep_first(failure *first, ncs_status status) {
    if (status && !first->status) *first = failure_keep(status);
}

/* All requests are sent before any answer is awaited, so that they share one write to disk. */
static ncs_status leave(pattern_consumer *self) {
    ncs_client *client = self->consumer.base.client;
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    CHILD_EACH (each, self) child_leave(each);
    child *unsure = NULL;
    CHILD_EACH (each, self) {
        while (list_is_linked(&each->request.in_connection) && !client_wait(client, &deadline)) {
        }
        list_remove(&each->request.in_connection);
        if (each->is_unsure) unsure = each;
    }
    if (!unsure) return NCS_OK;
    return fail(NCS_UNREACHABLE,
                "the place of durable consumer \"%s\" on channel \"%s\" may not be stored, so its "
                "last events may come again",
                self->consumer.options.durable, child_base(unsure)->channel);
}

static ncs_status close_parent(attachment *base) {
    pattern_consumer *self = pattern_consumer_of(base);
    ncs_consumer *whole = &self->consumer;
    ncs_client *client = base->client;
    call_deadline deadline = client_closing_deadline(client, client->timeout_ms);
    links_stop(self);
    client_cancel_timer(client, &self->review);
    CHILD_EACH (each, self) {
        each->consumer.base.closed = true;
        each->consumer.has_unfinished = whole->has_unfinished;
        each->consumer.holds_unbegun = whole->holds_unbegun;
        each->kind.stop(child_base(each));
    }
    failure outcome = failure_keep(consumer_finish(whole, &deadline));
    CHILD_EACH (each, self) keep_first(&outcome, consumer_finish(&each->consumer, &deadline));
    keep_first(&outcome, leave(self));
    deadline = client_deadline(client, client->timeout_ms);
    CHILD_EACH (each, self) {
        attachment *own = child_base(each);
        consumer_clear(&each->consumer);
        if (own->callbacks.queued) callbacks_flush(&client->callbacks, &own->callbacks, &deadline);
        base->lost_callback |= own->lost_callback;
    }
    CHILD_EACH (each, self) child_drop(each);
    if (base->phase != PHASE_ENDED)
        attachment_lose(base, fail(NCS_CLOSED, "the consumer was closed"));
    consumer_clear(whole);
    return failure_restore(&outcome);
}

/* Opening */

static ncs_status open_named(pattern_consumer *self, const char *channel) {
    const attachment *base = &self->consumer.base;
    CHILD_EACH (each, self)
        if (strcmp(child_base(each)->channel, channel) == 0) return NCS_OK;
    child *added = child_new(self, CHILD_NAMED, true);
    if (!added) return fail_memory();
    ncs_consumer_options options = self->consumer.options;
    options.name = base->name;
    ncs_consumer *opened = NULL;
    ncs_status status = consumer_attach(&added->consumer, channel, &options, &opened);
    if (status) return status;
    /* Then the client is closing, and closes this one too. */
    if (base->closed) return fail(NCS_CLOSED, "the client was closed");
    child_adopt(added);
    return NCS_OK;
}

static ncs_status open_children(pattern_consumer *self) {
    const attachment *base = &self->consumer.base;
    ncs_status status = self->has_patterns ? links_open(self) : NCS_OK;
    channel_item item;
    for (const char *rest = base->channel; !status && channel_list_next(&rest, &item);)
        if (!item.is_pattern) status = open_named(self, item.text);
    if (!status && base->closed) return fail(NCS_CLOSED, "the client was closed");
    return status ? status : runner_start(&self->consumer.runner);
}

static void stay(attachment *base) {
    (void)base;
}

ncs_status pattern_consumer_open(ncs_client *client, const char *channels,
                                 const ncs_consumer_options *options, stats_fn *stats_of,
                                 ncs_consumer **opened) {
    if (options->after)
        return fail(NCS_INVALID,
                    "a consumer of several channels takes no `after`, as each channel has its own "
                    "positions; use a durable name, store the channel and the position with each "
                    "row, and skip the events that are stored already");
    const char *refused = options->group     ? "`group`, as a group belongs to one channel"
                          : options->watch   ? "`watch`, as a watcher samples one channel"
                          : options->respond ? "`respond`; open a responder on each channel"
                                             : NULL;
    if (refused) return fail(NCS_INVALID, "a consumer of several channels takes no %s", refused);
    pattern_consumer *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    ncs_consumer *whole = &self->consumer;
    attachment *base = &whole->base;
    consumer_prepare(whole, client, options);
    self->kind = *base->kind;
    self->kind.close = close_parent;
    base->kind = &self->kind;
    base->locate = stay;
    whole->dispatch.is_parent = true;
    whole->selection.spread = spread;
    list_init(&self->children);
    list_init(&self->ended);
    self->review.fire = children_review;
    self->stats_of = stats_of;
    self->has_patterns = strchr(channels, '*');
    ncs_status status =
        attachment_begin(base, channels, options->name ? options->name : options->durable);
    if (status) return status;
    status = open_children(self);
    if (status) return attachment_give_up(base, status);
    *opened = whole;
    return NCS_OK;
}
