/* The table of counters, which gives each its key in reports, its unit and its name in /metrics. */
#include "clients/monitor/counters.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

/* clang-format off */
const counter counters[] = {
    {OF_NAMING, COUNTER_FLAG, "up", "ncs_naming_up",
     "Whether any naming daemon answers."},
    {OF_NAMING_DAEMON, COUNTER_FLAG, "up", "ncs_naming_daemon_up",
     "Whether this naming daemon answers, while any does."},
    {OF_NAMING_DAEMON, COUNTER_FLAG, "reload_refused", "ncs_naming_daemon_reload_refused",
     "Whether this naming daemon refused its last reload."},

    {OF_SERVICE, COUNTER_FLAG, "up", "ncs_service_up",
     "Whether the service answers."},
    {OF_SERVICE, COUNTER_FLAG, "reload_refused", "ncs_service_reload_refused",
     "Whether the service refused its last reload."},
    {OF_SERVICE, COUNTER_TIME, "started", "ncs_service_start_time_seconds",
     "When the service started."},
    {OF_SERVICE, COUNTER_LEVEL, "connections", "ncs_service_connections",
     "Clients connected to the service."},
    {OF_SERVICE, COUNTER_LEVEL, "channels", "ncs_service_channels",
     "Channels on the service."},
    {OF_SERVICE, COUNTER_BYTES, "memory", "ncs_service_memory_bytes",
     "Memory that holds events."},
    {OF_SERVICE, COUNTER_BYTES, "memory_budget", "ncs_service_memory_budget_bytes",
     "The most memory that may hold events."},
    {OF_SERVICE, COUNTER_BYTES, "unread", "ncs_service_unread_bytes",
     "Deliveries that clients have yet to read, counted for each client."},
    {OF_SERVICE, COUNTER_BYTES, "disk", "ncs_service_disk_bytes",
     "Disk space that holds events."},
    {OF_SERVICE, COUNTER_BYTES, "disk_budget", "ncs_service_disk_budget_bytes",
     "The most disk space that may hold events."},
    {OF_SERVICE, COUNTER_BYTES, "etcd", "ncs_service_etcd_bytes", "What persistent channels keep in etcd."},
    {OF_SERVICE, COUNTER_BYTES, "etcd_budget", "ncs_service_etcd_budget_bytes", "The most that they may keep there."},
    {OF_SERVICE, COUNTER_FLAG, "etcd_history", "ncs_service_etcd_history_growing",
     "Whether etcd's history grows because the service may not compact it."},
    {OF_SERVICE, COUNTER_LEVEL, "standbys", "ncs_service_standbys",
     "Instances that stand by to take over, for a service on etcd."},

    {OF_CHANNEL, COUNTER_TOTAL, "accepted", "ncs_channel_accepted_events_total",
     "Events accepted from suppliers."},
    {OF_CHANNEL, COUNTER_TOTAL, "discarded", "ncs_channel_discarded_events_total",
     "Events discarded for any consumer, present or past, less those given up by closing."},
    {OF_CHANNEL, COUNTER_REASONS, "discards", "ncs_channel_discarded_events_by_reason_total",
     "The same by reason, with those given up by closing."},
    {OF_CHANNEL, COUNTER_TOTAL, "gaps", "ncs_channel_gaps_total",
     "Losses of unknown size, as after a restart."},
    {OF_CHANNEL, COUNTER_LEVEL, "pending", "ncs_channel_pending_events",
     "The largest backlog of any consumer or group."},
    {OF_CHANNEL, COUNTER_LEVEL, "dead", "ncs_channel_dead_letters",
     "Dead letters of all its consumers and groups."},
    {OF_CHANNEL, COUNTER_SECONDS, "backlog_age", "ncs_channel_backlog_age_seconds",
     "How long the oldest pending event has waited."},
    {OF_CHANNEL, COUNTER_BYTES, "memory", "ncs_channel_memory_bytes",
     "Memory that holds the channel's events."},
    {OF_CHANNEL, COUNTER_BYTES, "disk", "ncs_channel_disk_bytes",
     "What the channel keeps on disk, or in etcd."},
    {OF_CHANNEL, COUNTER_BYTES, "disk_limit", "ncs_channel_disk_limit_bytes",
     "The most that it may keep there, given what the other channels keep."},
    {OF_CHANNEL, COUNTER_BYTES, "retained.bytes", "ncs_channel_retained_bytes",
     "The size of the events that it retains, if its settings retain any."},
    {OF_CHANNEL, COUNTER_TIME, "retained.from", "ncs_channel_oldest_retained_time_seconds",
     "When the oldest event that it retains was accepted, in seconds since 1970."},
    {OF_CHANNEL, COUNTER_TROUBLE, "trouble", "ncs_channel_trouble",
     "Present for each trouble that the channel itself has."},
    {OF_CHANNEL, COUNTER_LEVEL, "suppliers", "ncs_channel_suppliers",
     "Suppliers on the channel."},
    {OF_CHANNEL, COUNTER_LEVEL, "consumers", "ncs_channel_consumers",
     "Consumers on the channel, less workers and watchers."},
    {OF_CHANNEL, COUNTER_LEVEL, "watchers", "ncs_channel_watchers",
     "Watchers on the channel."},
    {OF_CHANNEL, COUNTER_TOTAL, "superseded", "ncs_channel_superseded_events_total",
     "Events that newer ones replaced, for any consumer of newest values. They are no loss."},
    {OF_CHANNEL, COUNTER_LEVEL, "responders", "ncs_channel_responders",
     "Responders on the channel."},
    {OF_CHANNEL, COUNTER_OUTCOMES, "requests", "ncs_channel_requests_total",
     "Requests, by the outcome that the service told their callers."},
    {OF_CHANNEL, COUNTER_WAITING, "requests", "ncs_channel_waiting_requests",
     "Requests that wait for a responder to have room."},

    {OF_SUPPLIER, COUNTER_FLAG, "connected", "ncs_supplier_connected",
     "Whether the supplier is connected."},
    {OF_SUPPLIER, COUNTER_FLAG, "waiting", "ncs_supplier_waiting",
     "Whether the supplier is held back."},
    {OF_SUPPLIER, COUNTER_TOTAL, "published", "ncs_supplier_published_events_total",
     "Events accepted from the supplier."},

    {OF_SILENCE, COUNTER_TIME, "since", "ncs_silent_since_seconds",
     "Present while an ExpectedInterval is missed, with the time at which the silence began."},

    {OF_CONSUMER, COUNTER_FLAG, "connected", "ncs_consumer_connected",
     "Whether the consumer is connected."},
    {OF_CONSUMER, COUNTER_TROUBLE, "trouble", "ncs_consumer_trouble",
     "Present for each trouble that the consumer has."},
    {OF_CONSUMER, COUNTER_TOTAL, "delivered", "ncs_consumer_delivered_events_total",
     "Events that the consumer has handled."},
    {OF_CONSUMER, COUNTER_LEVEL, "pending", "ncs_consumer_pending_events",
     "Events owed to the consumer and not yet handled."},
    {OF_CONSUMER, COUNTER_SECONDS, "backlog_age", "ncs_consumer_backlog_age_seconds",
     "How long its oldest pending event has waited."},
    {OF_CONSUMER, COUNTER_REASONS, "discards", "ncs_consumer_discarded_events_total",
     "Events discarded for the consumer."},
    {OF_CONSUMER, COUNTER_LEVEL, "retrying", "ncs_consumer_retrying_events",
     "Pending events that have failed, and will be tried again."},
    {OF_CONSUMER, COUNTER_LEVEL, "dead", "ncs_consumer_dead_letters",
     "Events that the consumer could not handle, kept for an operator."},
    {OF_CONSUMER, COUNTER_FAILURE, "last_failure", "ncs_consumer_failure_info",
     "Present while the consumer is failing, with the last reason."},
    {OF_CONSUMER, COUNTER_TOTAL, "slow_handlers", "ncs_consumer_slow_handlers_total",
     "Handlers that ran past MaxProcessTime."},
    {OF_CONSUMER, COUNTER_TOTAL, "filter_errors", "ncs_consumer_filter_errors_total",
     "Times that a filter failed on an event."},
    {OF_CONSUMER, COUNTER_FLAG, "latest", "ncs_consumer_latest",
     "Whether the consumer takes only the newest event of each key."},
    {OF_CONSUMER, COUNTER_LEVEL, "max_rate", "ncs_consumer_max_rate",
     "The most events a second that it takes for each key, if it has such a limit."},
    {OF_CONSUMER, COUNTER_TOTAL, "superseded", "ncs_consumer_superseded_events_total",
     "Events that newer ones replaced for the consumer. They are no loss."},

    {OF_GROUP, COUNTER_FLAG, "stopped", "ncs_group_stopped",
     "Whether the group's run is stopped."},
    {OF_GROUP, COUNTER_TROUBLE, "trouble", "ncs_group_trouble",
     "Present for each trouble that the group has."},
    {OF_GROUP, COUNTER_LEVEL, "workers", "ncs_group_workers",
     "Workers in the group."},
    {OF_GROUP, COUNTER_LEVEL, "ready", "ncs_group_ready_workers",
     "Workers with room for an event."},
    {OF_GROUP, COUNTER_TOTAL, "events", "ncs_group_delivered_events_total",
     "Events that the group has handled."},
    {OF_GROUP, COUNTER_LEVEL, "pending", "ncs_group_pending_events",
     "Events owed to the group and not yet handled."},
    {OF_GROUP, COUNTER_SECONDS, "backlog_age", "ncs_group_backlog_age_seconds",
     "How long its oldest pending event has waited."},
    {OF_GROUP, COUNTER_REASONS, "discards", "ncs_group_discarded_events_total",
     "Events discarded for the group."},
    {OF_GROUP, COUNTER_LEVEL, "retrying", "ncs_group_retrying_events",
     "Pending events that have failed, and will be tried again."},
    {OF_GROUP, COUNTER_LEVEL, "dead", "ncs_group_dead_letters",
     "Events that the group could not handle, kept for an operator."},
    {OF_GROUP, COUNTER_FAILURE, "last_failure", "ncs_group_failure_info",
     "Present while the group is failing, with the last reason."},

    {OF_WORKER, COUNTER_FLAG, "connected", "ncs_worker_connected",
     "Whether the worker is connected."},
    {OF_WORKER, COUNTER_TROUBLE, "trouble", "ncs_worker_trouble",
     "Present for each trouble that the worker has."},
    {OF_WORKER, COUNTER_FLAG, "paused", "ncs_worker_paused",
     "Whether the worker is paused, having failed several jobs in a row."},
    {OF_WORKER, COUNTER_TOTAL, "events", "ncs_worker_delivered_events_total",
     "Events that the worker has handled."},
    {OF_WORKER, COUNTER_LEVEL, "pending", "ncs_worker_pending_events",
     "Events that the worker holds."},
    {OF_WORKER, COUNTER_TOTAL, "slow_handlers", "ncs_worker_slow_handlers_total",
     "Handlers that ran past MaxProcessTime."},

    {OF_RESPONDER, COUNTER_FLAG, "connected", "ncs_responder_connected",
     "Whether the responder is connected."},
    {OF_RESPONDER, COUNTER_TROUBLE, "trouble", "ncs_responder_trouble",
     "Present for each trouble that the responder has."},
    {OF_RESPONDER, COUNTER_TOTAL, "answered", "ncs_responder_answered_requests_total",
     "Requests that the responder has answered."},
    {OF_RESPONDER, COUNTER_LEVEL, "pending", "ncs_responder_pending_requests",
     "Requests that the responder holds."},
    {0},
};
/* clang-format on */

bool counter_read(const counter *row, const json_t *report, double *value) {
    size_t length = strcspn(row->key, ".");
    const json_t *figure = json_object_getn(report, row->key, length);
    if (row->key[length]) figure = json_object_get(figure, row->key + length + 1);
    if (row->kind == COUNTER_WAITING) figure = json_object_get(figure, "waiting");
    int64_t time = 0;
    switch (row->kind) {
    case COUNTER_FLAG:
        *value = json_is_true(figure) || json_is_string(figure);
        return figure != NULL;
    case COUNTER_TIME:
        if (!json_is_string(figure) || parse_time(json_string_value(figure), &time)) return false;
        *value = (double)time / SECOND;
        return true;
    default:
        *value =
            json_is_array(figure) ? (double)json_array_size(figure) : json_number_value(figure);
        return json_is_array(figure) || json_is_number(figure);
    }
}
