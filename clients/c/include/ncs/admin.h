/* Looking at channels and managing them. None of these calls creates a channel: they give
 * NCS_NOT_FOUND for one that does not exist.
 *
 * Reports are JSON text, so that they can grow, with the keys that `ncs --json` prints. The caller
 * frees them with ncs_free. */
#ifndef NCS_ADMIN_H
#define NCS_ADMIN_H

#include <ncs/client.h>
#include <ncs/type.h>

/* The naming entries, sorted by id: [{"id", "kind", "service", "endpoint"}] */
NCS_API ncs_status ncs_admin_names(ncs_client *client, char **json);

/* Every service's channels, sorted by name, with counts: [{"channel", "service", "created",
 * "accepted", "pending", "backlog_age", "discarded", "dead", "suppliers", "consumers", "workers",
 * "watchers"}]
 * It fails, naming them, if some services are down. ncs_admin_overview then shows the others. */
NCS_API ncs_status ncs_admin_channels(ncs_client *client, char **json);

/* One channel: {"channel", "service", "created", "accepted", "pending", "backlog_age", "discarded",
 * "memory", "disk", "disk_limit", "pacing_interval", "max_process_time", "persistent", "watchers",
 * "settings", "types": [name], "suppliers", "consumers", "groups", "delivered", "discards", "gaps",
 * "purging", "lost_consumers", "lost_others", "dead", "retained"}.
 *
 * "pending" and "backlog_age" are the highest among its
 * consumers and groups. "delivered", "dead", "discarded" and "discards" are sums over them, and
 * count those that have left too; "discarded" leaves out the reason "closed". "gaps" counts the
 * losses of unknown size. "settings" is as `ncs cdb show --json` prints them.
 *
 * "retained": {"from", "until", "bytes"}, or null for a channel with no Retention. The times are
 * those of the acceptance of its oldest and newest retained event, or null where they are unknown.
 *
 * "lost_consumers": [{"id", "name", "host", "pid", "group", "time", "reason", "events"}]
 * These are the last 32, the oldest first. "events" is null where the count is unknown.
 * "lost_others" has the suppliers, workers and responders lost since the service started, with
 * "role" in place of "group".
 *
 * "suppliers": [{"id", "name", "host", "pid", "connected", "published", "waiting"}]
 * "waiting" is the reason why the supplier is held back, or null.
 *
 * "consumers": [{"id", "name", "host", "pid", "connected", "durable", "ready", "suspended",
 * "delivered", "pending", "paced", "backlog_age", "discarded", "discards": {"limit", "expired",
 * "purged", "unreadable", "damaged", "restart", "failed"}, "dead", "retrying", "last_failure",
 * "slow_handlers", "filter_errors", "key", "read_only", "subscriptions":
 * [{"domain", "type", "filters": [{"expression", "errors", "last_error"}]}]}]
 *
 * "durable" is the durable name, or null. "backlog_age" is the seconds for which its oldest pending
 * event has waited. "paced" counts the pending events that the channel's pacing holds back. "dead"
 * counts its dead letters, and "retrying" the pending events that have failed and will be tried
 * again. "last_failure" is {"reason", "time", "deliveries"} for the last try that failed, or null.
 *
 * "key" names the key that last had the durable name, or is null. A consumer is "read_only" if its
 * key has Read, and not Subscribe.
 *
 * "groups": [{"name", "lax", "stopped", "ready", "pending", "backlog_age", "dismissed", "events",
 * "rate", "mean_size", "discarded", "discards", "dead", "retrying", "last_failure",
 * "subscriptions", "group_id", "absent": [{"id", "retired", "max_events", "subscriptions"}],
 * "workers": [{"id", "name", "host", "pid", "connected", "capacity", "ready", "pending",
 * "suspended", "paused", "slow_handlers", "events", "rate", "mean_size", "discarded",
 * "discards", "busy_for"}]}]
 *
 * A worker is "paused" for a while after it has failed several jobs in a row. "busy_for" is for
 * how many seconds it has held jobs and finished none. */
NCS_API ncs_status ncs_admin_info(ncs_client *client, const char *channel, char **json);

/* The whole site: {"naming": [{"endpoint", "up", "error"}], "services": [{"service", "endpoint",
 * "up", "error", "version", "started", "connections", "memory", "memory_budget", "unread", "disk",
 * "disk_budget"}], "channels": [...]}, the last two sorted by name. Each channel is as
 * ncs_admin_info gives it, less "settings". A service that does not answer has only the first four
 * keys, with the cause in "error". So has one that services.yaml names and that is not running,
 * whose "endpoint" is null. Services are read a few channels at a time, so a large site's figures
 * are not of one instant. */
NCS_API ncs_status ncs_admin_overview(ncs_client *client, char **json);

/* The newest schema of each type that the channel has seen, sorted by name. The caller releases
 * each type and frees the array with ncs_free. */
NCS_API ncs_status ncs_admin_types(ncs_client *client, const char *channel, ncs_type ***types,
                                   size_t *count);

/* `consumer` is a name, or the "id" that tells namesakes apart; NCS_CONFLICT if several have the
 * name. A kicked consumer is told, and does not reconnect; a durable one loses its place. A kick
 * also takes a group, or the id of one of its "absent" subscriptions.
 *
 * With the patterns that a consumer was opened on as `channel`, a kick removes it from every
 * service. ncs_admin_overview lists those for each service, as "patterns": [{"channels", "name",
 * "host", "pid", "durable", "key", "connected", "ready"}]. */
NCS_API ncs_status ncs_admin_suspend(ncs_client *client, const char *channel, const char *consumer);
NCS_API ncs_status ncs_admin_resume(ncs_client *client, const char *channel, const char *consumer);
NCS_API ncs_status ncs_admin_kick(ncs_client *client, const char *channel, const char *consumer);

/* With keys, a durable name stays with the key that last had it. This lets the next key that opens
 * the name have it, with its pending events. NCS_INVALID for a consumer that is not durable. */
NCS_API ncs_status ncs_admin_release_name(ncs_client *client, const char *channel,
                                          const char *consumer);

/* Discards every consumer's pending events, and tells it. `count`, which may be NULL, receives how
 * many were pending for all of them together; one whose handler has begun is handled all the same.
 */
NCS_API ncs_status ncs_admin_purge(ncs_client *client, const char *channel, uint64_t *count);

/* The same with an exact account, for which it waits up to `timeout_ms` for consumers to say what
 * they did with the events that had reached them.
 *
 * With a `type`, which is a full name, it discards only that type's events that have not been sent,
 * and its retained ones too. `schema` narrows that to the version whose id a refusal gave. Either
 * may be NULL.
 *
 * The report is {"channel", "purged", "handled", "open", "last_events", "held_events", "replays",
 * "jobs_left", "on_disk", "retained"}; docs/reference/command-line.md explains each. */
NCS_API ncs_status ncs_admin_purge_events(ncs_client *client, const char *channel, const char *type,
                                          const char *schema, int timeout_ms, char **json);

/* Dead letters are the events that a durable consumer or a group could not handle. In these calls
 * `consumer` is the name or id of one of those, or NULL for all of them, and `filter` is an
 * expression that the events must match, or NULL. */

/* Gives one page of them, each consumer's in the order they died, as a JSON array that may be
 * empty. Start with `*cursor` 0, and call again until it is 0 again. It needs Read or Subscribe.
 *
 * Each is an event as ncs_event_to_json gives it, with the position that it had, plus "consumer",
 * "reason" and "died", a time. Its "deliveries" counts the tries that it had. */
NCS_API ncs_status ncs_admin_dead_letters(ncs_client *client, const char *channel,
                                          const char *consumer, const char *filter,
                                          uint64_t *cursor, char **json);

/* The first makes them pending again, behind the other events, with new positions and all their
 * tries before them. Under a limit on pending events it waits for room, and gives NCS_TIMEOUT if
 * none comes within the client's timeout. The second discards them as purged. `count`, which may be
 * NULL, receives how many that was, also after a failure. */
NCS_API ncs_status ncs_admin_retry_dead(ncs_client *client, const char *channel,
                                        const char *consumer, const char *filter, uint64_t *count);
NCS_API ncs_status ncs_admin_purge_dead(ncs_client *client, const char *channel,
                                        const char *consumer, const char *filter, uint64_t *count);

/* Makes dead letters of the events that a durable consumer or a group is retrying, so that it goes
 * on. One whose try is under way becomes one if that fails. It needs a `consumer`; `count` may be
 * NULL. NCS_NOT_FOUND if there are none. */
NCS_API ncs_status ncs_admin_set_aside(ncs_client *client, const char *channel,
                                       const char *consumer, uint64_t *count);

/* Run control, for every group of the channel; NCS_NOT_FOUND if it has none. From a stop or a
 * terminate until the next start, the groups dismiss and count new events.
 *
 * Each waits until the events before the stop are handled, and then tells every worker. If time
 * runs out the groups stay stopped, and a stop still reaches the workers when it is due.
 * Terminating gives the "groups" of ncs_admin_info, with what each worker handled; `json` may be
 * NULL. */
NCS_API ncs_status ncs_run_start(ncs_client *client, const char *channel, int timeout_ms);
NCS_API ncs_status ncs_run_stop(ncs_client *client, const char *channel, int timeout_ms);
NCS_API ncs_status ncs_run_terminate(ncs_client *client, const char *channel, int timeout_ms,
                                     char **json);

/* Removes the channel with its events. Its clients are told, and do not reconnect. */
NCS_API ncs_status ncs_admin_destroy(ncs_client *client, const char *channel);

#endif
