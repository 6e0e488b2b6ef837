/* Channels as JSON. jansson's setters take a NULL object or value as a failure, and free the rest.
 */
#include "ncservice/engine/report.h"

#include "base/units.h"
#include "ncservice/engine/budget.h"
#include "ncservice/engine/consumer.h"
#include "ncservice/engine/delivery.h"
#include "ncservice/engine/known_types.h"
#include "ncservice/engine/supplier.h"

/* Both take over their arguments, and give NULL if either is. */

static json_t *append(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0) return array;
    json_decref(array);
    return NULL;
}

static json_t *merge(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

static json_t *report_member(const member *subject) {
    return json_pack("{sI ss ss sI sb}", "id", (json_int_t)subject->number, "name", subject->name,
                     "host", subject->host, "pid", (json_int_t)subject->pid, "connected",
                     subject->connection != NULL);
}

static json_t *report_supplier(const supplier *subject) {
    return merge(report_member(&subject->member),
                 json_pack("{sI ss?}", "published", (json_int_t)subject->published, "waiting",
                           subject->waiting));
}

static json_t *report_subscription(const subscription *subject) {
    json_t *filters = json_array();
    for (size_t i = 0; i < subject->condition_count; i++) {
        const condition *each = subject->conditions[i];
        filters =
            append(filters, json_pack("{ss sI ss?}", "expression", each->text, "errors",
                                      (json_int_t)each->errors, "last_error", each->last_error));
    }
    return json_pack("{ss ss so}", "domain", subject->domain, "type", subject->type, "filters",
                     filters);
}

static json_t *report_discards(const queue *own) {
    static const char *const reasons[DISCARD_REASONS] = {
        "limit", "expired", "purged", "unreadable", "damaged", "dismissed", "undeliverable"};
    json_t *counts = json_object();
    for (int i = 0; i < (own->consumer->group ? DISCARD_REASONS : DISCARD_DISMISSED); i++) {
        json_int_t count = (json_int_t)own->discarded[i] + (json_int_t)own->consumer->dropped[i];
        counts = merge(counts, json_pack("{sI}", reasons[i], count));
    }
    return json_pack("{sI so}", "discarded", (json_int_t)consumer_discarded(own->consumer),
                     "discards", counts);
}

static double seconds(int64_t nanoseconds) {
    return (double)(nanoseconds - nanoseconds % MILLISECOND) / SECOND;
}

static json_t *report_subscriptions(const queue *own) {
    json_t *all = json_array();
    for (size_t i = 0; i < own->interest.count; i++)
        all = append(all, report_subscription(&own->interest.subscriptions[i]));
    return all;
}

static json_t *report_consumer(const consumer *subject) {
    const queue *own = &subject->queue;
    json_t *subscriptions = report_subscriptions(own);
    json_t *report =
        merge(report_member(&subject->member),
              json_pack("{ss? sb sb sI sI sI sf}", "durable", subject->member.durable, "ready",
                        own->ready, "suspended", consumer_is_suspended(subject), "delivered",
                        (json_int_t)consumer_delivered(subject), "pending",
                        (json_int_t)own->pending, "paced", (json_int_t)delivery_paced(subject),
                        "backlog_age", seconds(queue_age(own))));
    return merge(merge(report, report_discards(own)),
                 json_pack("{sI sI so}", "slow_handlers", (json_int_t)subject->slow_handlers,
                           "filter_errors", (json_int_t)subject->filter_errors, "subscriptions",
                           subscriptions));
}

static json_t *report_work(const consumer *subject, const meter *figures) {
    double size = figures->sent ? (double)figures->bytes / (double)figures->sent : 0;
    return json_pack("{sI sf sf}", "events", (json_int_t)consumer_delivered(subject), "rate",
                     meter_rate(figures, subject->member.channel->engine->now.steady), "mean_size",
                     size);
}

static json_t *report_worker(const consumer *subject) {
    json_t *state = json_pack("{sI sI sI sb sI}", "capacity", (json_int_t)subject->window, "ready",
                              (json_int_t)delivery_room(subject), "pending",
                              (json_int_t)(subject->sent - subject->queue.settled), "suspended",
                              consumer_is_suspended(subject), "slow_handlers",
                              (json_int_t)subject->slow_handlers);
    return merge(
        merge(merge(report_member(&subject->member), state), report_work(subject, &subject->meter)),
        report_discards(&subject->queue));
}

static json_t *report_group(const group *subject) {
    const consumer *holder = subject->holder;
    json_t *workers = json_array();
    json_int_t ready = 0;
    LIST_EACH (each, &subject->workers, consumer, in_team) {
        workers = append(workers, report_worker(each));
        ready += delivery_room(each) > 0;
    }
    json_t *report = json_pack("{ss sb sb sI sI sf sI}", "name", holder->member.name, "lax",
                               subject->lax, "stopped", subject->stopped, "ready", ready, "pending",
                               (json_int_t)holder->queue.pending, "backlog_age",
                               seconds(queue_age(&holder->queue)), "dismissed",
                               (json_int_t)holder->queue.discarded[DISCARD_DISMISSED]);
    report =
        merge(merge(report, report_work(holder, &subject->meter)), report_discards(&holder->queue));
    return merge(report, json_pack("{so so}", "subscriptions", report_subscriptions(&holder->queue),
                                   "workers", workers));
}

json_t *report_groups(const channel *subject) {
    json_t *all = json_array();
    LIST_EACH (each, &subject->groups, group, in_channel) all = append(all, report_group(each));
    return all;
}

static json_t *report_summary(const channel *subject) {
    uint64_t pending = 0, discarded = subject->departed_discards;
    int64_t age = 0;
    LIST_EACH (each, &subject->roles[ROLE_CONSUMER], consumer, member.in_channel) {
        if (each->is_worker) continue;
        pending = MAX(pending, each->queue.pending);
        age = MAX(age, queue_age(&each->queue));
        discarded += consumer_discarded(each);
    }
    return json_pack("{ss ss ss sI sI sf sI}", "channel", subject->name, "service",
                     subject->engine->options.name, "created", format_time(subject->created).text,
                     "accepted", (json_int_t)subject->accepted, "pending", (json_int_t)pending,
                     "backlog_age", seconds(age), "discarded", (json_int_t)discarded);
}

json_t *report_counts(const channel *subject) {
    json_int_t consumers = 0, workers = 0;
    LIST_EACH (each, &subject->roles[ROLE_CONSUMER], consumer, member.in_channel) {
        consumers += !each->group && !each->is_worker;
        workers += each->is_worker;
    }
    return merge(report_summary(subject),
                 json_pack("{sI sI sI sI}", "suppliers", (json_int_t)subject->counts[ROLE_SUPPLIER],
                           "consumers", consumers, "workers", workers, "watchers",
                           (json_int_t)subject->counts[ROLE_WATCHER]));
}

json_t *report_members(const channel *subject) {
    json_t *types = json_array(), *suppliers = json_array(), *consumers = json_array();
    TABLE_EACH (each, &subject->types, const known_type, in_table)
        types = append(types, json_string(each->name));
    LIST_EACH (each, &subject->roles[ROLE_SUPPLIER], supplier, member.in_channel)
        suppliers = append(suppliers, report_supplier(each));
    LIST_EACH (each, &subject->roles[ROLE_CONSUMER], consumer, member.in_channel)
        if (!each->group && !each->is_worker) consumers = append(consumers, report_consumer(each));
    return merge(report_summary(subject),
                 json_pack("{sI sf sb sI so so so so}", "memory", (json_int_t)subject->bytes,
                           "pacing_interval", seconds(subject->settings->pacing_interval),
                           "persistent", subject->keeps_events, "watchers",
                           (json_int_t)subject->counts[ROLE_WATCHER], "types", types, "suppliers",
                           suppliers, "consumers", consumers, "groups", report_groups(subject)));
}

json_t *report_channel(const channel *subject) {
    return merge(report_members(subject),
                 json_pack("{so}", "settings", settings_to_json(subject->settings)));
}

/* A budget of UINT64_MAX is none. */
static json_t *report_budget(uint64_t bytes) {
    return bytes > INT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

json_t *report_service(const engine *owner) {
    const engine_options *options = &owner->options;
    json_t *report = json_pack(
        "{ss ss sI sI so sI so}", "version", NCS_VERSION, "started",
        format_time(owner->started).text, "connections", (json_int_t)owner->connection_count,
        "memory", (json_int_t)owner->used, "memory_budget", report_budget(options->memory), "disk",
        (json_int_t)budget_disk_used(owner), "disk_budget", report_budget(options->disk));
    uint64_t replicated = options->etcd_budget ? owner->archives[ARCHIVE_DURABLE].used : 0;
    return merge(report, json_pack("{sI so}", "etcd", (json_int_t)replicated, "etcd_budget",
                                   report_budget(options->etcd_budget)));
}
