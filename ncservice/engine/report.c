/* Building the JSON of a channel and its members. jansson's setters take a NULL object or value as
 * a failure, and free the rest. */
#include "ncservice/engine/report.h"

#include <limits.h>

#include "base/units.h"
#include "ncservice/engine/backlog/disk_share.h"
#include "ncservice/engine/core/transfer.h"
#include "ncservice/engine/roles/group/worker.h"
#include "ncservice/engine/roles/supplier.h"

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

/* NULL if it is not connected. */
static const char *transport_of(const member *subject) {
    const connection *client = subject->connection;
    if (!client || !client->peer || !client->service->host.peer_transport) return NULL;
    return client->service->host.peer_transport(client->peer);
}

static json_t *report_member(const member *subject) {
    return json_pack("{sI ss ss sI sb ss?}", "id", (json_int_t)subject->number, "name",
                     subject->name, "host", subject->host, "pid", (json_int_t)subject->pid,
                     "connected", subject->connection != NULL, "transport", transport_of(subject));
}

static json_t *report_supplier(const supplier *subject) {
    return merge(report_member(&subject->member),
                 json_pack("{sI ss?}", "published", (json_int_t)subject->published, "waiting",
                           subject->waiting));
}

static json_t *report_subscription(const subscription *subject) {
    json_t *filters = json_array();
    for (size_t i = 0; i < subject->filter_count; i++) {
        const subscription_filter *each = subject->filters[i];
        filters =
            append(filters, json_pack("{ss sI ss?}", "expression", each->text, "errors",
                                      (json_int_t)each->errors, "last_error", each->last_error));
    }
    return json_pack("{ss ss so}", "domain", subject->domain, "type", subject->type, "filters",
                     filters);
}

#define REASON(name) (1U << DISCARD_##name)

/* The reasons that can befall a consumer while it stays, and a group. */
enum {
    OF_CONSUMERS = REASON(LIMIT) | REASON(EXPIRED) | REASON(PURGED) | REASON(UNREADABLE) |
                   REASON(DAMAGED) | REASON(RESTART) | REASON(FAILED),
    OF_GROUPS =
        OF_CONSUMERS | REASON(DISMISSED) | REASON(UNDELIVERABLE) | REASON(LAPSED) | REASON(KICKED),
};

static json_t *report_discards(const uint64_t *outcomes, unsigned reasons) {
    json_t *counts = json_object();
    for (outcome i = 0; i < DISCARD_REASONS; i++)
        if (reasons >> i & 1)
            counts = merge(counts, json_pack("{sI}", outcome_name(i), (json_int_t)outcomes[i]));
    return json_pack("{sI so}", "discarded", (json_int_t)outcomes_lost(outcomes), "discards",
                     counts);
}

static json_int_t delivered(const consumer *subject) {
    return (json_int_t)subject->base.queue.outcomes[OUTCOME_HANDLED];
}

/* A parked consumer with nothing pending is owed nothing, and most never return. */
static bool is_listed(const consumer *subject) {
    return subject->kind == CONSUMER_PLAIN &&
           (!subject->base.queue.parked || subject->base.queue.pending);
}

static double seconds(int64_t nanoseconds) {
    return (double)(nanoseconds - nanoseconds % MILLISECOND) / SECOND;
}

/* Adds them to `all`, which it takes over. */
static json_t *report_subscriptions(json_t *all, const selector *wanted) {
    for (size_t i = 0; i < wanted->subscriptions.count; i++)
        all = append(all, report_subscription(&wanted->subscriptions.items[i]));
    return all;
}

static json_t *report_failures(const consumer *subject) {
    const retries *own = &subject->retries;
    json_t *last = own->reason ? json_pack("{ss ss sI}", "reason", (const char *)own->reason->data,
                                           "time", format_time(own->time).text, "deliveries",
                                           (json_int_t)own->deliveries)
                               : json_null();
    return json_pack("{sI sI so}", "dead", (json_int_t)dead_letters_count(&subject->dead_letters),
                     "retrying", (json_int_t)subject->base.queue.retrying, "last_failure", last);
}

static json_t *report_latest(const queue *own) {
    double rate = own->latest.max_rate;
    return json_pack("{sb so sI}", "latest", own->latest.enabled, "max_rate",
                     rate > 0 ? json_real(rate) : json_null(), "superseded",
                     (json_int_t)own->outcomes[OUTCOME_SUPERSEDED]);
}

static json_t *report_consumer(const consumer *subject) {
    const subscriber *base = &subject->base;
    const queue *own = &base->queue;
    json_t *wanted = report_subscriptions(json_array(), &base->own);
    json_t *report =
        merge(report_member(&base->member),
              json_pack("{ss? sb sb sI sI sI sf}", "durable", base->member.durable, "ready",
                        base->ready, "suspended", preferences_suspended(&subject->preferences),
                        "delivered", delivered(subject), "pending", (json_int_t)own->pending,
                        "paced", (json_int_t)delivery_paced(&subject->delivery), "backlog_age",
                        seconds(consumer_backlog_age(subject))));
    const char *holder = cdb_key_name(own->backlog->service->tree, base->member.holder.text);
    report = merge(report, json_pack("{ss? sb}", "key", holder, "read_only", own->read_only));
    report = merge(report, report_failures(subject));
    report = merge(report, report_latest(own));
    return merge(merge(report, report_discards(own->outcomes, OF_CONSUMERS)),
                 json_pack("{sI sI so}", "slow_handlers", (json_int_t)subject->slow_handlers,
                           "filter_errors", (json_int_t)base->filter_errors, "subscriptions",
                           wanted));
}

static json_t *report_work(const consumer *subject, const meter *figures) {
    double size = figures->sent ? (double)figures->bytes / (double)figures->sent : 0;
    return json_pack("{sI sf sf}", "events", delivered(subject), "rate",
                     meter_rate(figures, subject->base.member.channel->service->now.steady),
                     "mean_size", size);
}

static json_t *report_worker(const worker *one) {
    const consumer *subject = &one->consumer;
    int64_t now = subject->base.member.channel->service->now.steady;
    json_t *state = json_pack(
        "{sI sI sI sb sb sI sf}", "capacity", (json_int_t)subject->flight.window.usual, "ready",
        (json_int_t)worker_room(one), "pending", (json_int_t)subject->flight.count, "suspended",
        preferences_suspended(&subject->preferences), "paused", flight_is_paused(&subject->flight),
        "slow_handlers", (json_int_t)subject->slow_handlers, "busy_for",
        seconds(subject->flight.count ? now - one->meter.moved : 0));
    return merge(merge(merge(report_member(&subject->base.member), state),
                       report_work(subject, &one->meter)),
                 report_discards(subject->base.queue.outcomes, OF_CONSUMERS));
}

static json_t *report_variants(const group *subject) {
    json_t *wanted = json_array(), *absent = json_array();
    VARIANT_EACH (each, subject) {
        const selector *own = &each->selector;
        if (!own->retired) wanted = report_subscriptions(wanted, own);
        if (own->workers || (each->provisional && !own->retired)) continue;
        absent =
            append(absent, json_pack("{sI sb sI so}", "id", (json_int_t)own->number, "retired",
                                     own->retired, "max_events", (json_int_t)each->limit,
                                     "subscriptions", report_subscriptions(json_array(), own)));
    }
    return json_pack("{so so}", "subscriptions", wanted, "absent", absent);
}

static json_t *report_group(const group *subject) {
    const consumer *shared = &subject->consumer;
    const queue *jobs = group_queue(subject);
    json_t *workers = json_array();
    json_int_t ready = 0;
    LIST_EACH (each, &subject->workers, worker, in_group) {
        workers = append(workers, report_worker(each));
        ready += worker_room(each) > 0;
    }
    json_t *report =
        json_pack("{ss sb sb sI sI sf sI}", "name", group_name(subject), "lax", subject->lax,
                  "stopped", shared->base.dismisses, "ready", ready, "pending",
                  (json_int_t)jobs->pending, "backlog_age", seconds(consumer_backlog_age(shared)),
                  "dismissed", (json_int_t)jobs->outcomes[DISCARD_DISMISSED]);
    report = merge(report, report_failures(shared));
    report = merge(merge(report, report_work(shared, &subject->meter)),
                   report_discards(jobs->outcomes, OF_GROUPS));
    return merge(merge(report, report_variants(subject)),
                 json_pack("{sI so}", "group_id", (json_int_t)shared->base.member.number, "workers",
                           workers));
}

json_t *report_groups(const channel *subject) {
    json_t *all = json_array();
    LIST_EACH (each, &subject->groups, group, in_channel) all = append(all, report_group(each));
    return all;
}

static json_t *report_summary(const channel *subject) {
    uint64_t pending = 0, outcomes[OUTCOME_COUNT];
    subscribers_count_outcomes(subject, outcomes);
    int64_t age = 0;
    LIST_EACH (each, &subject->by_kind[KIND_CONSUMER], consumer, base.member.in_channel) {
        if (each->base.is_worker) continue;
        pending = MAX(pending, each->base.queue.pending);
        age = MAX(age, consumer_backlog_age(each));
    }
    return json_pack("{ss ss ss sI sI sf sI sI}", "channel", subject->name, "service",
                     subject->service->options.name, "created", format_time(subject->created).text,
                     "accepted", (json_int_t)subject->accepted, "pending", (json_int_t)pending,
                     "backlog_age", seconds(age), "discarded", (json_int_t)outcomes_lost(outcomes),
                     "dead", (json_int_t)outcomes[OUTCOME_DEAD]);
}

json_t *report_counts(const channel *subject) {
    json_int_t consumers = 0, workers = 0;
    LIST_EACH (each, &subject->by_kind[KIND_CONSUMER], consumer, base.member.in_channel) {
        consumers += is_listed(each);
        workers += each->base.is_worker;
    }
    return merge(report_summary(subject),
                 json_pack("{sI sI sI sI}", "suppliers", (json_int_t)subject->counts[KIND_SUPPLIER],
                           "consumers", consumers, "workers", workers, "watchers",
                           (json_int_t)subject->counts[KIND_WATCHER]));
}

static json_t *report_lost_client(const lost_consumer *subject) {
    json_t *events = subject->events == UNKNOWN_COUNT ? json_null() : json_integer(subject->events);
    return json_pack(
        "{sI ss ss sI so ss ss so}", "id", (json_int_t)subject->number, "name", subject->name,
        "host", subject->host, "pid", (json_int_t)subject->pid, subject->role ? "role" : "group",
        subject->role ? json_string(subject->role) : json_boolean(subject->is_group), "time",
        format_time(subject->time).text, "reason", outcome_name(subject->reason), "events", events);
}

static json_t *report_lost(const lost_consumers *lost) {
    json_t *all = json_array();
    LIST_EACH (each, &lost->recent, lost_consumer, in_channel)
        all = append(all, report_lost_client(each));
    return all;
}

static json_t *report_outcomes(const channel *subject) {
    uint64_t outcomes[OUTCOME_COUNT];
    subscribers_count_outcomes(subject, outcomes);
    json_t *superseded = json_pack("{sI}", "superseded", (json_int_t)outcomes[OUTCOME_SUPERSEDED]);
    return merge(merge(report_discards(outcomes, UINT_MAX), superseded),
                 json_pack("{sI sI sI so so}", "delivered", (json_int_t)outcomes[OUTCOME_HANDLED],
                           "gaps", (json_int_t)subject->lost.gaps, "purging",
                           (json_int_t)subscribers_count_purging(subject), "lost_consumers",
                           report_lost(&subject->lost), "lost_others",
                           report_lost(&subject->lost_others)));
}

/* A budget of UINT64_MAX is none. */
static json_t *report_budget(uint64_t bytes) {
    return bytes > INT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

static json_t *report_time_if_known(int64_t time) {
    return time ? json_string(format_time(time).text) : json_null();
}

static json_t *report_retained(const retention *retained) {
    if (!retained->duration) return json_null();
    size_t count = 0;
    const retention_period *all = retention_periods(retained, &count);
    return json_pack("{so so sI}", "from", report_time_if_known(count ? all->first : 0), "until",
                     report_time_if_known(count ? all[count - 1].last : 0), "bytes",
                     (json_int_t)retained->bytes);
}

static json_t *report_space(const backlog *subject) {
    return json_pack("{sI sI so so}", "memory", (json_int_t)subject->memory.bytes, "disk",
                     (json_int_t)disk_share_used(subject), "disk_limit",
                     report_budget(disk_share_limit(subject)), "retained",
                     report_retained(&subject->retention));
}

static json_t *report_responder(const responder *one) {
    int64_t busy_for = one->holding ? one->member.channel->service->now.steady - one->moved : 0;
    return merge(report_member(&one->member),
                 json_pack("{sb sb sI sI sf sI so}", "ready", one->ready, "suspended",
                           one->suspended, "capacity", (json_int_t)one->capacity, "pending",
                           (json_int_t)one->holding, "busy_for", seconds(busy_for), "answered",
                           (json_int_t)one->answered, "subscriptions",
                           report_subscriptions(json_array(), &one->selector)));
}

static json_t *report_commands(const channel *subject) {
    json_t *responders = json_array();
    LIST_EACH (each, &subject->by_kind[KIND_RESPONDER], responder, member.in_channel)
        responders = append(responders, report_responder(each));
    const uint64_t *counts = subject->commands.outcomes;
    return json_pack("{so s{sI sI sI sI sI}}", "responders", responders, "requests", "waiting",
                     (json_int_t)subject->commands.waiting_count, "replied",
                     (json_int_t)counts[NCS__REPLY__KIND__REPLIED], "failed",
                     (json_int_t)counts[NCS__REPLY__KIND__FAILED], "not_begun",
                     (json_int_t)counts[NCS__REPLY__KIND__NOT_BEGUN], "maybe_begun",
                     (json_int_t)counts[NCS__REPLY__KIND__MAYBE_BEGUN]);
}

static int64_t longest_process_time(const settings *values) {
    int64_t longest = values->max_process_time;
    for (size_t i = 0; i < values->event_count; i++)
        longest = MAX(longest, values->events[i].max_process_time);
    return longest;
}

json_t *report_members(const channel *subject) {
    json_t *types = json_array(), *suppliers = json_array(), *consumers = json_array();
    TABLE_EACH (each, &subject->types.by_name, const known_type, in_table)
        types = append(types, json_string(each->name));
    LIST_EACH (each, &subject->by_kind[KIND_SUPPLIER], supplier, member.in_channel)
        suppliers = append(suppliers, report_supplier(each));
    LIST_EACH (each, &subject->by_kind[KIND_CONSUMER], consumer, base.member.in_channel)
        if (is_listed(each)) consumers = append(consumers, report_consumer(each));
    json_t *report = merge(report_summary(subject),
                           json_pack("{so}", "silent", silence_report(&subject->silence)));
    return merge(merge(merge(report, report_outcomes(subject)),
                       merge(report_space(&subject->backlog), report_commands(subject))),
                 json_pack("{sf sf sb sI so so so so}", "max_process_time",
                           seconds(longest_process_time(channel_settings(subject))),
                           "pacing_interval", seconds(channel_settings(subject)->pacing_interval),
                           "persistent", subject->backlog.keeps_events, "watchers",
                           (json_int_t)subject->counts[KIND_WATCHER], "types", types, "suppliers",
                           suppliers, "consumers", consumers, "groups", report_groups(subject)));
}

json_t *report_channel(const channel *subject) {
    return merge(report_members(subject),
                 json_pack("{so}", "settings", settings_to_json(channel_settings(subject))));
}

json_t *report_service(const directory *all) {
    const runtime *service = all->service;
    const engine_options *options = &service->options;
    json_t *report = json_pack(
        "{ss ss sI sI so sI so}", "version", NCS_VERSION, "started",
        format_time(service->started).text, "connections", (json_int_t)service->connection_count,
        "memory", (json_int_t)service->memory.used, "memory_budget", report_budget(options->memory),
        "disk", (json_int_t)backlogs_disk_used(&all->backlogs), "disk_budget",
        report_budget(options->disk));
    int64_t refused = options->reload_refused ? *options->reload_refused : 0;
    report = merge(
        report, json_pack("{ss?}", "reload_refused", refused ? format_time(refused).text : NULL));
    const failure *history = &all->backlogs.durable.history;
    report =
        merge(report, json_pack("{ss?}", "etcd_history", history->status ? history->text : NULL));
    const engine_host *host = &service->host;
    if (host->standbys)
        report = merge(report, json_pack("{so}", "standbys", host->standbys(host->user)));
    uint64_t replicated = options->etcd_budget ? all->backlogs.durable.used : 0;
    return merge(report, json_pack("{sI sI so}", "unread", (json_int_t)transfer_unread(service),
                                   "etcd", (json_int_t)replicated, "etcd_budget",
                                   report_budget(options->etcd_budget)));
}
