/* A queue. */
#include "ncservice/engine/queue.h"

#include <stdlib.h>

#include "ncservice/engine/budget.h"
#include "ncservice/engine/consumer.h"

static bool arrived_before(const heap_node *one, const heap_node *other) {
    return claim_position(OWNER_OF(one, claim, in_waiting)) <
           claim_position(OWNER_OF(other, claim, in_waiting));
}

void queue_init(queue *self, channel *home, consumer *reader) {
    *self = (queue){.channel = home, .consumer = reader, .ready = !reader};
    self->waiting.before = arrived_before;
    list_init(&self->claims);
    list_append(&home->queues, &self->in_channel);
}

static void free_claim(claim *old) {
    budget_refund(old->view->queue->channel, sizeof *old + old->copy_bytes);
    list_remove(&old->in_queue);
    list_remove(&old->in_flight);
    entry_release(old->entry);
    free(old);
}

static void free_view(queue *self, view *old) {
    table_remove(&self->views, &old->in_table);
    free(old->routes);
    free(old);
}

void queue_destroy(queue *self) {
    list_remove(&self->in_channel);
    LIST_EACH (each, &self->claims, claim, in_queue) free_claim(each);
    while (table_count(&self->views)) free_view(self, table_first(&self->views));
    interest_free(&self->interest);
}

void queue_set_interest(queue *self, interest *wants, bool ready) {
    interest_free(&self->interest);
    self->interest = *wants;
    self->ready = ready;
    TABLE_EACH (each, &self->views, view, in_table) each->routed_version = 0;
}

view *queue_view(queue *self, source *from) {
    view *found = table_find(&self->views, &from, sizeof(void *));
    if (found) return found;
    found = calloc(1, sizeof *found);
    if (!found) return NULL;
    found->queue = self;
    found->source = from;
    if (table_add(&self->views, &found->in_table, found, &found->source, sizeof(void *)))
        return found;
    free(found);
    return NULL;
}

void queue_forget(queue *self, const source *gone) {
    view *found = table_find(&self->views, &gone, sizeof(void *));
    if (found) free_view(self, found);
}

claim *claim_new(view *from, entry *batch, span events, list *made) {
    claim *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (claim){.entry = entry_retain(batch), .view = from, .events = events};
    budget_charge(from->queue->channel, sizeof *self);
    list_append(made, &self->in_queue);
    return self;
}

static void enqueue(claim *added) {
    view *from = added->view;
    queue *self = from->queue;
    if (from->claims++ == 0) from->floor = added->entry->sequence + added->events.first - 1;
    list_append(&self->claims, &added->in_queue);
    heap_add(&self->waiting, &added->in_waiting);
    self->pending += added->events.count;
    if (self->consumer) consumer_wake(self->consumer);
}

void queue_commit(list *made, bool keep) {
    for (claim *each; (each = LIST_POP(made, claim, in_queue));) {
        if (keep)
            enqueue(each);
        else
            free_claim(each);
    }
}

claim *queue_take(queue *self) {
    claim *next = queue_next(self);
    heap_remove(&self->waiting, &next->in_waiting);
    return next;
}

void queue_put_back(claim *taken) {
    heap_add(&taken->view->queue->waiting, &taken->in_waiting);
}

void queue_settle(claim *taken, uint32_t count) {
    view *from = taken->view;
    queue *self = from->queue;
    taken->events.first += count;
    taken->events.count -= count;
    self->pending -= count;
    self->delivered += count;
    /* Only the oldest claim of all is known to be its source's oldest. Leaving the floor alone
     * otherwise is safe: it only makes the consumer remember a little more. */
    if (taken == LIST_FRONT(&self->claims, claim, in_queue))
        from->floor = taken->entry->sequence + taken->events.first - 1;
    if (taken->events.count) return;
    from->claims--;
    free_claim(taken);
}

uint64_t queue_settled_position(const queue *self) {
    const claim *oldest = LIST_FRONT(&self->claims, claim, in_queue);
    return oldest ? claim_position(oldest) : self->channel->accepted;
}
