/* The public calls that open, drain and close a consumer, and that receive single events. */
#include <math.h>

#include "cdb/channel_list.h"
#include "cdb/settings.h"
#include "clients/c/consumer/consumer.h"
#include "clients/c/consumer/held_event.h"
#include "clients/c/pattern/pattern_consumer.h"
#include "clients/c/reply.h"

/* A consumer's choice reaches the service as a number. */
_Static_assert((int)NCS_DISCARD_SOONEST_DEADLINE == (int)POLICY_DEADLINE,
               "ncs_discard and policy must be numbered alike");

static ncs_consumer_stats stats_of(ncs_consumer *consumer);

/* Opening and closing */

static ncs_status check_latest(ncs_consumer_options *chosen) {
    if (!isfinite(chosen->max_rate) || chosen->max_rate < 0)
        return fail(NCS_INVALID, "`max_rate` is %g, and must be a number of events a second, or 0",
                    chosen->max_rate);
    chosen->latest = chosen->latest || chosen->max_rate > 0;
    const char *clash = chosen->group     ? "a worker, as its group gets every job"
                        : chosen->respond ? "a responder, as every request needs an answer"
                        : chosen->watch   ? "a watcher, as it is owed nothing"
                        : chosen->after   ? "`after`, as newest values come out of order"
                                          : NULL;
    if (!chosen->latest || !clash) return NCS_OK;
    return fail(NCS_INVALID, "`latest` and `max_rate` do not go with %s", clash);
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
    if (check_latest(&chosen)) return NCS_INVALID;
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
    if (chosen.after && (chosen.from || chosen.group || chosen.watch))
        return fail(NCS_INVALID, "`after` goes with none of `from`, `group` and `watch`");
    if (chosen.max_deliveries && chosen.group)
        return fail(NCS_INVALID,
                    "a worker takes no `max_deliveries`; set MaxDeliveries for its group");
    if (chosen.max_deliveries && chosen.watch)
        return fail(NCS_INVALID, "a watcher takes no `max_deliveries`, as it is owed nothing");
    if (chosen.respond && (chosen.durable || chosen.group || chosen.watch || chosen.from ||
                           chosen.after || chosen.max_deliveries || chosen.max_events))
        return fail(NCS_INVALID, "a responder takes none of `durable`, `group`, `watch`, `from`, "
                                 "`after`, `max_deliveries` and `max_events`");
    if (chosen.on_supplier && (chosen.group || chosen.watch || chosen.respond))
        return fail(NCS_INVALID,
                    "%s takes no `on_supplier`; open a consumer with no subscription beside it",
                    chosen.respond ? "a responder" : "a worker or a watcher");
    client_enter(client);
    status = is_channel_list(channel)
                 ? pattern_consumer_open(client, channel, &chosen, stats_of, consumer)
                 : consumer_open(client, channel, &chosen, consumer);
    client_leave(client);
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

/* Progress */

ncs_status ncs_consumer_drain(ncs_consumer *consumer, int timeout_ms) {
    REQUIRE(consumer);
    attachment_enter(&consumer->base);
    call_deadline deadline = client_deadline(consumer->base.client, timeout_ms);
    ncs_status status = consumer->dispatch.is_parent ? pattern_consumer_drain(consumer, &deadline)
                                                     : consumer_drain(consumer, &deadline);
    attachment_leave(&consumer->base);
    return status;
}

static ncs_consumer_stats stats_of(ncs_consumer *consumer) {
    bundle_note_progress(&consumer->bundles);
    ncs_consumer_stats ours = {
        .handled = acks_handled(&consumer->acks),
        .discarded = consumer->losses.discarded,
        .gaps = consumer->losses.gaps,
        .slow_handlers = consumer->timing.slow_handlers,
        .suspended = consumer->selection.suspended,
        .skipped = consumer->losses.skipped,
        .failed = consumer->acks.failed,
        .superseded = consumer->losses.superseded,
    };
    return ours;
}

ncs_status ncs_consumer_get_stats(ncs_consumer *consumer, ncs_consumer_stats *stats) {
    REQUIRE(consumer);
    REQUIRE(stats);
    attachment_enter(&consumer->base);
    ncs_consumer_stats ours =
        consumer->dispatch.is_parent ? pattern_consumer_stats(consumer) : stats_of(consumer);
    attachment_leave(&consumer->base);
    return options_write(stats, &ours, sizeof ours);
}

/* Receiving */

static ncs_status receive(ncs_consumer *consumer, int timeout_ms, held_choice choice,
                          const ncs_event **events, size_t most, size_t *count) {
    REQUIRE(consumer);
    if (!consumer->options.polled)
        return fail(NCS_INVALID, "only a consumer opened with `polled` can receive");
    attachment_enter(&consumer->base);
    call_deadline deadline = client_deadline(consumer->base.client, timeout_ms);
    pace_note_batch(&consumer->acks.pace, most);
    ncs_status status = NCS_OK;
    if (consumer->base.responds) most = 1; /* a request must not wait for others */
    while (!status && *count < most) {
        events[*count] = held_event_take(&consumer->dispatch, &choice);
        if (!events[*count]) {
            status = dispatch_await(&consumer->dispatch, &deadline);
        } else if (event_may_begin(events[*count])) {
            ++*count;
        } else {
            client_unlock(consumer->base.client);
            ncs_event_release(&events[*count]);
            client_lock(consumer->base.client);
        }
    }
    attachment_leave(&consumer->base);
    return *count ? NCS_OK : status;
}

ncs_status ncs_receive(ncs_consumer *consumer, int timeout_ms, const ncs_event **event) {
    REQUIRE(event);
    *event = NULL;
    size_t count = 0;
    held_choice choice = {.timed = consumer && !consumer->options.explicit_ack};
    return receive(consumer, timeout_ms, choice, event, 1, &count);
}

ncs_status ncs_receive_batch(ncs_consumer *consumer, int timeout_ms, const ncs_event **events,
                             size_t max_batch, size_t *count) {
    REQUIRE(count);
    *count = 0;
    REQUIRE(events);
    if (!max_batch) return fail(NCS_INVALID, "a batch must have room for an event");
    return receive(consumer, timeout_ms, (held_choice){0}, events, max_batch, count);
}

void ncs_event_release(const ncs_event **event) {
    ncs_events_release(event, 1);
}

void ncs_events_release(const ncs_event **events, size_t count) {
    for (size_t i = 0; events && i < count; i++) {
        if (!events[i] || !events[i]->is_reply) continue;
        reply_free(events[i]);
        events[i] = NULL;
    }
    for (size_t first = 0, end = 0; events && first < count;) {
        end = first;
        /* Each channel of a consumer of several settles its own. */
        while (end < count && events[end] && events[end]->channel == events[first]->channel) end++;
        if (end > first) held_events_release(events + first, end - first);
        if (end == first) first++;
        while (first < end) events[first++] = NULL;
    }
}
