/* Whose thread runs a consumer's handlers. */
#include "clients/c/consumer/runner.h"

#include "clients/c/consumer/held_event.h"

static void *run_alone(void *consumer) {
    ncs_consumer *self = consumer;
    ncs_client *client = self->base.client;
    client_lock(client);
    while (!self->stopping) {
        letters_take_turn(self, &(turn){.mode = TURN_RUN});
        if (!self->stopping && !attachment_read_directly(&self->base))
            pthread_cond_wait(&self->letter_came, &client->sync.lock);
    }
    self->thread.ended = true;
    attachment_release(&self->base);
    client_thread_end(client);
    return NULL;
}

/* In a pool */

static void run_ticket(ticket *taken) {
    const handling *chosen = taken->route.handling;
    const ncs_event *event = &taken->event;
    if (chosen->handler)
        chosen->handler(event, chosen->user);
    else
        chosen->batch_handler(&event, 1, chosen->user);
    ticket_finish(taken);
}

/* With a cap above 1 a step takes one event out, and lets another thread come for the next. */
static bool step(lane *mine) {
    ncs_consumer *self = OWNER_OF(mine, ncs_consumer, lane);
    turn now = {.mode = mine->cap > 1 ? TURN_TAKE : TURN_RUN, .rivals = pool_rivals(mine->pool)};
    client_lock(self->base.client);
    letters_take_turn(self, &now);
    if (now.ticket) {
        now.ticket->in_handler = true;
        now.ticket->thread = pthread_self();
        lane_wake(mine);
    }
    client_unlock(self->base.client);
    if (now.ticket) run_ticket(now.ticket);
    return now.over;
}

static void retire(lane *mine) {
    attachment *base = &OWNER_OF(mine, ncs_consumer, lane)->base;
    client_lock(base->client);
    attachment_leave(base);
}

ncs_status runner_start(ncs_consumer *self) {
    attachment *base = &self->base;
    if (self->options.polled) return NCS_OK;
    if (self->options.pool) {
        self->lane = (lane){.step = step, .retire = retire};
        lane_open(&self->lane, self->options.pool, self->options.pool_cap);
        lane_wake(&self->lane);
        base->client->sync.references++;
    } else {
        ncs_status status = client_thread_start(base->client, &self->thread, run_alone, self);
        if (status) return status;
    }
    base->references++;
    return NCS_OK;
}

void runner_wake(ncs_consumer *self) {
    pthread_cond_broadcast(&self->letter_came);
    attachment_stop_reading(&self->base);
    if (self->lane.pool && !self->stopping) lane_wake(&self->lane);
    attachment_wake_poller(&self->base);
}

static bool dispatches_here(const ncs_consumer *self) {
    return self->dispatching && pthread_equal(self->dispatcher, pthread_self());
}

static bool runs_here(const ticket *one) {
    return one->in_handler && pthread_equal(one->thread, pthread_self());
}

bool runner_is_current(const ncs_consumer *self) {
    LIST_EACH (each, &self->tickets, ticket, in_consumer)
        if (runs_here(each)) return true;
    return dispatches_here(self);
}

static bool runs_elsewhere(const ncs_consumer *self) {
    LIST_EACH (each, &self->tickets, ticket, in_consumer)
        if (each->in_handler) return true;
    return self->dispatching && !dispatches_here(self);
}

ncs_status runner_finish(ncs_consumer *self, const call_deadline *deadline) {
    ncs_client *client = self->base.client;
    if (dispatches_here(self)) {
        atomic_fetch_add(&self->settled, self->running_events);
        if (self->bundle) atomic_fetch_add(&self->handled, self->running_events);
        self->running_events = 0;
    }
    LIST_EACH (each, &self->tickets, ticket, in_consumer)
        if (runs_here(each)) ticket_settle(each);
    ncs_status status = client_thread_join(client, &self->thread, deadline);
    while (!status && runs_elsewhere(self)) status = client_wait(client, deadline);
    if (!self->lane.pool) return status;
    /* The caller has references of its own, so these are not the last. */
    if (lane_close(&self->lane)) {
        self->base.references--;
        client->sync.references--;
    }
    lane_disown(&self->lane);
    return status;
}
