/* A consumer's life, and draining it. */
#include "clients/c/consumer/consumer.h"

#include <stdlib.h>

#include "base/name.h"
#include "clients/c/consumer/bundle.h"
#include "clients/c/consumer/runner.h"

/* Draining */

static ncs_status drain(ncs_consumer *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    ncs_status status = NCS_OK;
    /* A request that goes down with its connection is made again on the next. */
    do {
        status = attachment_await(base, deadline);
        if (status) return status;
        receiving_acknowledge(self);
        Ncs__Request request = request_empty(NCS__REQUEST__BODY_DRAIN);
        request.handle = base->handle;
        status = connection_ask(base->connection, &request, deadline, NULL);
    } while (status && status != NCS_TIMEOUT && status != NCS_INTERRUPTED &&
             (status == NCS_UNREACHABLE || base->phase != PHASE_ATTACHED));
    if (status == NCS_NOT_FOUND && base->closed) return fail(NCS_CLOSED, "the consumer was closed");
    /* Losses, and events left from an earlier session, are known only to the inbox. */
    for (uint64_t last = self->letters_added; !status && letters_await_program(self, last);)
        status = self->stopping ? fail(NCS_CLOSED, "the consumer was closed")
                                : client_wait(base->client, deadline);
    if (status != NCS_TIMEOUT) return status;
    return fail(status, "consumer \"%s\" did not drain channel \"%s\" within %d ms%s", base->name,
                base->channel, deadline->timeout_ms, self->suspended ? ": it is suspended" : "");
}

ncs_status ncs_consumer_drain(ncs_consumer *consumer, int timeout_ms) {
    REQUIRE(consumer);
    attachment_enter(&consumer->base);
    call_deadline deadline = client_deadline(consumer->base.client, timeout_ms);
    consumer->drains++;
    ncs_status status = runner_is_current(consumer)
                            ? fail(NCS_INVALID, "a handler cannot drain its own consumer")
                            : drain(consumer, &deadline);
    consumer->drains--;
    attachment_leave(&consumer->base);
    return status;
}

ncs_status ncs_consumer_get_stats(ncs_consumer *consumer, ncs_consumer_stats *stats) {
    REQUIRE(consumer);
    REQUIRE(stats);
    attachment_enter(&consumer->base);
    bundle_note_progress(consumer);
    ncs_consumer_stats ours = {
        .handled = atomic_load(&consumer->handled) + consumer->tickets_handled,
        .discarded = consumer->discarded,
        .gaps = consumer->gaps,
        .slow_handlers = consumer->slow_handlers,
        .suspended = consumer->suspended,
        .skipped = consumer->skipped,
    };
    attachment_leave(&consumer->base);
    return options_write(stats, &ours, sizeof ours);
}

/* Life */

static bool expects_traffic(const attachment *base) {
    (void)base;
    return true;
}

static void recheck(attachment *base) {
    receiving_recheck(consumer_of(base));
}

static void stop(attachment *base) {
    consumer_of(base)->stopping = true;
    recheck(base);
}

/* A restarted service sends again what it had not stored as handled, and learns better only as
 * those events are skipped. In arrival order they all come before the first new one. */
static bool may_await_repeats(const ncs_consumer *self) {
    uint64_t last_old = MAX(self->session_start, atomic_load(&self->repeats_until));
    return self->session_start &&
           (self->base.settings->reorders || atomic_load(&self->settled) <= last_old);
}

/* Only a durable consumer needs the service to hear of it. */
static ncs_status leave(ncs_consumer *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    ncs_status status = self->durable ? attachment_await(base, deadline) : NCS_OK;
    failure outcome = failure_keep(status);
    receiving_acknowledge(self);
    Ncs__Response *answer = NULL;
    attachment_detach(base, deadline, &answer);
    bool answered = answer;
    bool doubtful = answer && answer->body_case == NCS__RESPONSE__BODY_DETACHED &&
                    answer->detached->doubtful && may_await_repeats(self);
    response_free(answer);
    if (doubtful)
        return fail(NCS_UNREACHABLE,
                    "durable consumer \"%s\" closed before it had caught up with a restart of the "
                    "service, so its last events may come again",
                    self->durable);
    if (answered || !self->durable || status == NCS_CLOSED) return NCS_OK;
    return fail(status ? status : NCS_TIMEOUT,
                "the place of durable consumer \"%s\" may not be stored, so its last events may "
                "come again: %s",
                self->durable, status ? outcome.text : "the service did not confirm it");
}

static ncs_status close_consumer(attachment *base) {
    ncs_consumer *self = consumer_of(base);
    ncs_client *client = base->client;
    call_deadline deadline = client_closing_deadline(client, client->timeout_ms);
    stop(base);
    ncs_status status = runner_finish(self, &deadline);
    if (status == NCS_TIMEOUT)
        error_set("a handler on channel \"%s\" did not return %s", base->channel, ncs_last_error());
    failure outcome = failure_keep(status);
    self->abandons =
        (self->group || self->durable) && (status || self->begun || !list_is_empty(&self->tickets));
    client_cancel_timer(client, &self->tick);
    deadline = client_deadline(client, client->timeout_ms);
    status = leave(self, &deadline);
    if (status && !outcome.status) outcome = failure_keep(status);
    self->left = true;
    client_broadcast(client);

    handlers *chosen = self->handlers;
    self->handlers = NULL;
    client_unlock(client);
    handlers_release(chosen);
    client_lock(client);
    return failure_restore(&outcome);
}

/* The other thread's close is bounded. It may be waiting for the caller's own handler, though. */
static void settle(attachment *base) {
    const ncs_consumer *self = consumer_of(base);
    call_deadline deadline = client_closing_deadline(base->client, NCS_FOREVER);
    while (!self->left && !runner_is_current(self) && !client_wait(base->client, &deadline)) {
    }
}

static void destroy(attachment *base) {
    ncs_consumer *self = consumer_of(base);
    client_cancel_timer(base->client, &self->tick);
    LIST_EACH (each, &self->inbox, letter, in_inbox) receiving_free_letter(each);
    origins_free(&self->origins);
    dispatch_free(self);
    free(self->durable);
    free(self->group);
    free(self->gap_cause);
    pthread_cond_destroy(&self->letter_came);
}

static const attachment_kind consumer_kind = {
    .consumes = true,
    .attach = receiving_attach,
    .attached = receiving_attached,
    .notice = receiving_notice,
    .delivery = receiving_delivery,
    .expects_traffic = expects_traffic,
    .reconfigured = recheck,
    .interrupted = recheck,
    .wake_waiters = recheck,
    .stop = stop,
    .close = close_consumer,
    .help_close = settle,
    .destroy = destroy,
};

static ncs_status start(ncs_consumer *self, const char *channel, const char *name) {
    attachment *base = &self->base;
    ncs_status status = attachment_open(base, channel, name);
    if (status) return status;
    status = base->closed ? fail(NCS_CLOSED, "the client was closed") : runner_start(self);
    if (!status) return NCS_OK;
    failure cause = failure_keep(status);
    if (!base->closed) attachment_close(base);
    attachment_release(base);
    return failure_restore(&cause);
}

ncs_status ncs_consumer_open(ncs_client *client, const char *channel,
                             const ncs_consumer_options *options, ncs_consumer **consumer) {
    REQUIRE(consumer);
    *consumer = NULL;
    REQUIRE(client);
    ncs_consumer_options chosen = {0};
    ncs_status status = options_read(&chosen, sizeof chosen, options);
    if (status) return status;
    if ((unsigned)chosen.discard > NCS_DISCARD_SOONEST_DEADLINE)
        return fail(NCS_INVALID, "%d is no ncs_discard", (int)chosen.discard);
    if ((unsigned)chosen.from > NCS_FROM_LAST)
        return fail(NCS_INVALID, "%d is no ncs_from", (int)chosen.from);
    if (chosen.pool && chosen.polled)
        return fail(NCS_INVALID, "a consumer is in a pool or polled, not both");
    if (chosen.pool_cap && !chosen.pool) return fail(NCS_INVALID, "pool_cap needs a pool");
    if (chosen.durable && name_check_word("durable name", chosen.durable)) return NCS_INVALID;
    if (chosen.group && name_check_word("group name", chosen.group)) return NCS_INVALID;
    if (chosen.group && (chosen.durable || chosen.from))
        return fail(NCS_INVALID,
                    "a worker takes neither `durable` nor `from`: its group keeps the place");
    if (chosen.watch && (chosen.durable || chosen.group || chosen.from))
        return fail(NCS_INVALID, "a watcher takes none of `durable`, `group` and `from`");
    ncs_consumer *self = calloc(1, sizeof *self);
    if (self && chosen.durable) self->durable = strdup(chosen.durable);
    if (self && chosen.group) self->group = strdup(chosen.group);
    if (!self || (chosen.durable && !self->durable) || (chosen.group && !self->group)) {
        free(self);
        return fail_memory();
    }
    self->base.client = client;
    self->base.kind = &consumer_kind;
    self->base.on_state = chosen.on_state;
    self->base.user = chosen.user;
    self->options = chosen;
    steady_cond_init(&self->letter_came);
    origins_init(&self->origins);
    receiving_init(self);
    client_enter(client);
    status = start(self, channel, chosen.name ? chosen.name : chosen.durable);
    client_leave(client);
    if (!status) *consumer = self;
    return status;
}

ncs_status ncs_listen(ncs_client *client, const char *channel,
                      const ProtobufCMessageDescriptor *descriptor, ncs_handler_fn *handler,
                      void *user, ncs_consumer **consumer) {
    ncs_status status = ncs_consumer_open(client, channel, NULL, consumer);
    if (status) return status;
    status = ncs_subscribe(*consumer, descriptor, handler, user, NULL);
    if (!status) status = ncs_consumer_ready(*consumer);
    if (status) ncs_consumer_close(consumer);
    return status;
}

ncs_status ncs_consumer_close(ncs_consumer **consumer) {
    if (!consumer || !*consumer) return NCS_OK;
    attachment *base = &(*consumer)->base;
    *consumer = NULL;
    return attachment_close_handle(base);
}
